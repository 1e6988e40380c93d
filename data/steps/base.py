"""What every preparation step offers, and the column handling that they share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.codec import storable
from assay.data.frames import Part, assembled, values_of
from assay.data.prepared import TrainingRows


class Step:
    """`__init__` only stores. Learned state ends in `_`, and holds only what `assay.codec` can save."""

    def __init_subclass__(cls) -> None:
        storable(cls)

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        """Learn from the training rows, and return them prepared. Only here may rows be dropped or added."""
        raise NotImplementedError

    def fit(self, X: pd.DataFrame, y: Any = None, seed: int = 0) -> TrainingRows:
        """`learn`, for use outside a study. The result holds the prepared X, y and sample_weight."""
        return self.learn(TrainingRows(X, None if y is None else np.asarray(y)), np.random.default_rng(seed))

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        """Prepare other rows: one row out for each row in."""
        return X

    def describe(self) -> list[Block]:
        """What was learned. Nothing, if the step had nothing to do."""
        raise NotImplementedError


def names_of_kinds(X: pd.DataFrame, kinds: str) -> list[str]:
    pairs = zip(X.columns.tolist(), X.dtypes.tolist(), strict=True)
    return [name for name, dtype in pairs if dtype.kind in kinds]


def number_names(X: pd.DataFrame) -> list[str]:
    return names_of_kinds(X, "fiu")


def category_names(X: pd.DataFrame) -> list[str]:
    return names_of_kinds(X, "Ob")


def categories(column: pd.Series) -> pd.Categorical:
    return column.array if isinstance(column.dtype, pd.CategoricalDtype) else pd.Categorical(column)


def level_counts(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The sorted text of the values that occur, and how often each does."""
    values = categories(column)
    counts = np.bincount(values.codes + np.intp(1), minlength=len(values.categories) + 1)[1:]
    tally: Counter[str] = Counter()
    for level, count in zip(values.categories.tolist(), counts.tolist(), strict=True):
        tally[str(level)] += count
    levels = sorted(+tally)
    return np.array(levels, object), np.array([tally[level] for level in levels], np.int64)


def numbers(X: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """These columns as one matrix, which may be the frame's own memory."""
    if not names:
        return np.empty((len(X), 0))
    if X.columns.tolist() != names:
        X = X.take([X.columns.get_loc(name) for name in names], axis=1)  # Thrice as fast as X[names].
    return X.to_numpy(np.float64)


def with_numbers(X: pd.DataFrame, names: Sequence[str], matrix: np.ndarray) -> pd.DataFrame:
    """Replace these columns all at once, which is far quicker than one at a time."""
    places = {name: place for place, name in enumerate(X.columns.tolist())}
    parts: list[Part] = [(matrix.T, [places.pop(name) for name in names])]
    return assembled(parts + [(values_of(X[name]), [at]) for name, at in places.items()], X.index, X.columns)


def with_columns(X: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Replace these columns, given as arrays, where they stand, and put new ones last."""
    if not columns:
        return X
    places = {name: place for place, name in enumerate(dict.fromkeys([*X.columns.tolist(), *columns]))}
    names = list(places)
    parts: list[Part] = [(values, [places.pop(name)]) for name, values in columns.items()]
    floats = [name for name in names_of_kinds(X, "f") if name in places]
    parts.append((numbers(X, floats).T, [places.pop(name) for name in floats]))
    return assembled(parts + [(values_of(X[name]), [at]) for name, at in places.items()], X.index, names)


def unused_name(name: str, taken: set[str]) -> str:
    """Name a derived column, which must not hide one of the user's. Adds the name to `taken`."""
    while name in taken:
        name += "'"
    taken.add(name)
    return name


def derived(rows: TrainingRows, X: pd.DataFrame, parents: Iterable[tuple[str, str]]) -> TrainingRows:
    """The rows with new features, each (child, parent) traced back to the user's column."""
    before = rows.sources or {}
    sources = dict(before) | {child: before.get(parent, parent) for child, parent in parents}
    return rows._replace(X=X, sources={name: sources.get(name, name) for name in X.columns.tolist()})


def taken(rows: TrainingRows, places: np.ndarray) -> TrainingRows:
    return rows._replace(
        X=rows.X.take(places),
        y=None if rows.y is None else rows.y[places],
        sample_weight=None if rows.sample_weight is None else rows.sample_weight[places],
    )


def reweighted(rows: TrainingRows, weights: np.ndarray) -> TrainingRows:
    """Multiply in more weights, and keep their mean at 1 so that penalties keep their strength."""
    combined = weights if rows.sample_weight is None else weights * rows.sample_weight
    return rows._replace(sample_weight=combined / combined.mean())
