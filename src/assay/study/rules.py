"""The settings of a study of association rules."""

from typing import Annotated, Literal

from pydantic import Field

from assay.study.section import Section

BasketForm = Literal["lines", "lists", "pairs", "matrix", "categories"]


class Mining(Section):
    """How baskets are read, and which rules are kept."""

    form: BasketForm | None = None
    """A basket a line; a column of lists; (order, item) rows; a 0/1 matrix; or a table of categories."""
    order: str | None = None
    """The column that names the basket."""
    item: str | None = None
    """The column that holds the item, or the list of items."""
    min_support: Annotated[int, Field(strict=True, ge=1)] | Annotated[float, Field(gt=0, le=1)] | None = None
    """A share of the baskets, or a whole number of them. Unset: one that gives about a hundred rules."""
    min_confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """The least share of the baskets with a rule's conditions that must also hold its item. Unset: 0.5."""
    recommendations: Annotated[int, Field(ge=1, le=100)] = 3
    """How many items `predict` offers each basket."""
