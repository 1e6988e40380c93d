"""Fitting from sums over batches of rows, for a table that is too large to hold."""

from typing import Any

import numpy as np
import pandas as pd

from assay.errors import unknown


class LearnsFromSums:
    """A fitted estimator that can be fitted again, on more rows, without holding them.

    The columns, categories and classes stay those of the first fit. The result is that of `fit` on all rows:

        while not model.fit_sums(reduce(add, (model.sums(X, y) for X, y in batches))):
            pass
    """

    @property
    def takes_sums(self) -> bool:
        """Whether its settings allow it."""
        return True

    def sums(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """What the fit needs to know of these rows. The sums of two batches add up with `+`."""
        raise NotImplementedError

    def fit_sums(self, total: Any) -> bool:
        """Learn from the sums of all the rows. False asks for another pass over them."""
        raise NotImplementedError


def class_places(classes: np.ndarray, y: Any) -> np.ndarray:
    """Each label's place among the classes of an earlier fit."""
    labels = np.asarray(y)
    places = pd.Index(classes).get_indexer(labels)
    if places.min() < 0:
        raise unknown("class", str(labels[places.argmin()]), list(map(str, classes)))
    return places
