"""The settings of a clustering study."""

from typing import Annotated

from pydantic import Field

from assay.study.section import Section


class Clustering(Section):
    """How many clusters to look for."""

    n_clusters: Annotated[int, Field(ge=2)] | None = None
    """Cut the rows into this many clusters, with or without gaps between. Unset: chosen from the data."""
    max_clusters: Annotated[int, Field(ge=2, le=200)] = 50
    """The largest number of clusters that is tried. Beyond 20, only where the best number is near 20."""
