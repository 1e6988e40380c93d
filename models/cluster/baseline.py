"""The clustering that finds nothing: what any other has to beat."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from assay.models.base import Estimator
from assay.models.cluster.checks import learn_rows, new_rows


class SingleCluster(ClusterMixin, Estimator):
    """Put every row in cluster 0.

    Attributes
    ----------
    labels_
        Zeros.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.

    Examples
    --------
    >>> SingleCluster().fit([[0], [9]]).predict([[5]]).tolist()
    [0]
    """

    unmet_checks: ClassVar[dict[str, str]] = {"check_clustering": "It is meant to find no clusters."}

    def fit(self, X: Any, y: Any = None) -> Self:
        self.labels_ = np.zeros(len(learn_rows(self, X)), np.intp)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.zeros(len(new_rows(self, X)), np.intp)
