"""The settings of a clustering study."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from assay.study.section import Section


class Clustering(Section):
    """What to cluster, and how many clusters to look for."""

    n_clusters: Annotated[int, Field(ge=2)] | None = None
    """Cut the rows into this many clusters, with or without gaps between. Unset: chosen from the data."""
    max_clusters: Annotated[int, Field(ge=2, le=200)] = 50
    """The largest number of clusters that is tried. Beyond 20, only where the best number is near 20."""
    matrix: Literal["distance", "similarity"] | None = None
    """The table is a square matrix of these, or one triangle of it. Its rows are clustered from it alone."""
    variables: bool = False
    """Cluster the numeric columns, by the size of their correlations, and not the rows."""

    @property
    def pairs(self) -> Literal["distance", "similarity"] | None:
        """What the study's table holds for each two rows, if it is a matrix."""
        return "similarity" if self.variables else self.matrix

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.matrix and self.variables:
            raise ValueError("give cluster.matrix or cluster.variables, not both")
        return self
