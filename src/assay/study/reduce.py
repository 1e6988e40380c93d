"""The settings of a reduction study."""

from typing import Annotated

from pydantic import Field, PositiveInt

from assay.study.section import Section


class Reducing(Section):
    """How many components to keep."""

    components: PositiveInt | None = None
    """Keep this many, or as many as the table allows. Unset: enough for `variance`."""
    variance: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The share of the variance that the principal components must exceed."""
