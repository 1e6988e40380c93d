"""What every estimator offers a study, beyond scikit-learn's `fit` and `predict`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from assay.blocks import Block
from assay.codec import storable

Form = Literal["table", "design", "scaled"]
"""The frame that a study prepares for an estimator.

table:  numbers and categories as they are, with their missing values.
design: numbers in the user's units, imputed; a 0/1 column for each category but the first.
scaled: numbers imputed and scaled; a 0/1 column for every category.
"""

Settings = dict[str, Any]


class Shape(NamedTuple):
    """The training rows, the columns of the estimator's form, and the classes (0 where there are none)."""

    rows: int
    columns: int
    classes: int = 0
    layout: tuple[int, ...] | None = None
    """(height, width, channels) when the columns are an image; (steps, channels) when a sequence."""


@dataclass(frozen=True)
class Plan:
    """How a study uses an estimator on a table of one shape. Nothing here depends on the clock."""

    settings: Settings = field(default_factory=dict)
    """Where a study departs from the class's defaults. These alone apply under `tune=false`."""
    search: Sequence[Settings] = ()
    """Changes to `settings` that tuning compares. The first wins a tie."""
    max_rows: int | None = None
    """Fit on a sample of this size when there are more rows."""
    skip: str | None = None
    """Why it is not run on this table unless the user names it."""


class TrainingRows(NamedTuple):
    """What an estimator was fitted on."""

    X: pd.DataFrame
    y: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    target: str = "y"
    sources: Mapping[str, str] | None = None
    """The user's column behind each column of X; the 0/1 columns of one category share theirs."""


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
