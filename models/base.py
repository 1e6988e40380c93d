"""What every estimator of ours has, beyond scikit-learn's `fit` and `predict`."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from assay.codec import storable

Settings = dict[str, Any]


class Estimator(BaseEstimator):
    """`__init__` only stores. Learned state ends in `_`, and holds only what `assay.codec` can save."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("assay."):
            storable(cls)

    def fit_each(self, search: Sequence[Settings], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Yield a fitted copy for each of the settings, in order. Override this to share work among them."""
        for settings in search:
            yield clone(self).set_params(**settings).fit(X, y, **fit)
