"""The reduction that keeps nothing: what any other has to beat."""

from typing import Any, Self

import numpy as np

from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import read_matrix
from assay.models.linear.moments import Columns, moments
from assay.models.reduction.projection import Projection


@with_inherited_docs
class ColumnMeans(Projection):
    """Give every row one score, zero, and rebuild it as the column means.

    Attributes
    ----------
    mean_, n_components_
        The columns' means, and 1.

    Examples
    --------
    >>> model = ColumnMeans().fit([[0, 10], [2, 30]])
    >>> model.inverse_transform(model.transform([[5, 5]])).tolist()
    [[1.0, 20.0]]
    """

    axis_prefix = "score"

    def fit(self, X: Any, y: Any = None) -> Self:
        self.mean_ = moments(Columns(read_matrix(self, X, allow="unchecked")), correlate=False).means
        nothing = np.zeros((1, len(self.mean_)))
        self._set_axes(nothing, nothing, nothing[0], self.mean_)
        return self
