"""What every estimator offers a study, beyond scikit-learn's `fit` and `predict`."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, clone

from assay.analyses.registry import Plan, Settings, Shape
from assay.blocks import Block
from assay.codec import storable
from assay.data.prepared import Form, TrainingRows


class Estimator(BaseEstimator):
    """`__init__` only stores. Learned state ends in `_`, and holds only what `assay.codec` can save."""

    takes: ClassVar[Form] = "scaled"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("assay."):
            storable(cls)

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        return Plan()

    def fit_each(self, search: Sequence[Settings], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Yield a fitted copy for each of the settings, in order. Override this to share work among them."""
        for settings in search:
            yield clone(self).set_params(**settings).fit(X, y, **fit)

    def explain(self, rows: TrainingRows) -> list[Block]:
        """Say what was learned, in a size that does not grow with the rows. Findings lead the report."""
        raise NotImplementedError
