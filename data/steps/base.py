"""What every preparation step offers, and the column handling that they share."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from assay.blocks import Block, Table
from assay.codec import storable
from assay.data.frames import Part, assembled, values_of
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.language import say
from assay.models.inputs import feature_names
from assay.models.text.values import MANY_VALUES, is_text

_NUMBERED = re.compile(r"^x(\d+)")


class Step(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer around `learn` and `apply`, which check nothing and which studies call.

    `transform` gives a frame for a frame, and an array for an array, where intervals are numbered from 0.
    `__init__` only stores. Learned state ends in `_`, and holds only what `assay.codec` can save.

    Attributes
    ----------
    n_features_in_, feature_names_in_
        The columns that `fit` saw. Those of an array are called x0, x1 and so on.
    feature_names_out_
        The columns that `transform` gives.
    """

    takes_gaps: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        storable(cls)

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        """Learn from the training rows, and return them prepared. Only here may rows be dropped or added."""
        raise NotImplementedError

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        """Prepare other rows: one row out for each row in."""
        return X

    def describe(self) -> list[Block]:
        """What was learned. Nothing, if the step had nothing to do."""
        return []

    def needs_target(self) -> bool:
        return False

    def changes_rows(self) -> bool:
        """Whether `learn` drops, adds or weights rows."""
        return False

    def is_costly(self, X: pd.DataFrame) -> bool:
        """Whether learning from these rows takes long enough for the candidates to share the result."""
        return False

    def fit(self, X: Any, y: Any = None, seed: int = 0) -> Self:
        self.fit_rows(X, y, seed)
        return self

    def fit_rows(self, X: Any, y: Any = None, seed: int = 0) -> TrainingRows:
        """Fit, and return the prepared X, y and sample_weight, with any rows dropped, added or weighted."""
        frame = self._as_frame(X, reset=True)
        if y is None and self.needs_target():
            raise InputError(f"{self!r} requires y to be passed, but the target y is None.")
        check_consistent_length(frame, y)
        rows = TrainingRows(frame, None if y is None else np.asarray(y))
        prepared = self.learn(rows, np.random.default_rng(seed))
        self.feature_names_out_ = np.array(prepared.X.columns.tolist(), object)
        return prepared

    def fit_transform(self, X: Any, y: Any = None, seed: int = 0) -> Any:
        prepared = self.fit_rows(X, y, seed)
        if not self.changes_rows():
            return _shaped_like(X, prepared.X)
        message = f"{self!r} drops, adds or weights rows, which fit_transform cannot. Call fit_rows."
        warnings.warn(message, stacklevel=2)
        return self.transform(X)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "feature_names_out_")
        return _shaped_like(X, self.apply(self._as_frame(X, reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "feature_names_out_")
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # Checks them.
        if input_features is None or hasattr(self, "feature_names_in_"):
            return self.feature_names_out_.copy()
        renamed = [
            _NUMBERED.sub(lambda found: given[int(found[1])], name) for name in self.feature_names_out_
        ]
        return np.array(renamed, object)

    def _as_frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame) or X.empty:
            finite = "allow-nan" if self.takes_gaps else True
            X = check_array(X, dtype=None, ensure_all_finite=finite, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(X).infer_objects().set_axis(feature_names(self), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.takes_gaps
        tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = self.needs_target()
        return tags


def _shaped_like(given: Any, prepared: pd.DataFrame) -> Any:
    """A copy, since a prepared frame may share the caller's memory."""
    if isinstance(given, pd.DataFrame):
        return prepared.copy()
    if np.asarray(given).dtype.kind in "fiub":
        columns = (prepared[name] for name in category_names(prepared))
        intervals = [column for column in columns if categories(column).categories.dtype.kind == "O"]
        places = {column.name: column.cat.codes.where(column.notna()).to_numpy() for column in intervals}
        return with_columns(prepared, places).to_numpy(np.float64, copy=True)
    return prepared.to_numpy(copy=True)


def _dtypes(X: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    return zip(X.columns.tolist(), X.dtypes.tolist(), strict=True)


def names_of_kinds(X: pd.DataFrame, kinds: str) -> list[str]:
    return [name for name, dtype in _dtypes(X) if dtype.kind in kinds]


def number_names(X: pd.DataFrame) -> list[str]:
    return names_of_kinds(X, "fiu")


def category_names(X: pd.DataFrame) -> list[str]:
    return names_of_kinds(X, "Ob")


def text_names(X: pd.DataFrame) -> list[str]:
    """The columns of free text. `category_names` has them too, for the steps that come after it is gone."""
    return [name for name, dtype in _dtypes(X) if is_text(dtype)]


def many_valued_names(X: pd.DataFrame) -> list[str]:
    def is_many_valued(name: str, dtype: Any) -> bool:
        if isinstance(dtype, pd.CategoricalDtype) and len(dtype.categories) <= MANY_VALUES:
            return False
        return dtype.kind == "O" and not is_text(dtype) and X[name].nunique() > MANY_VALUES

    return [name for name, dtype in _dtypes(X) if is_many_valued(name, dtype)]


def wordy_names(X: pd.DataFrame) -> list[str]:
    """The columns that have n-grams: free text, and categories of many values."""
    return text_names(X) + many_valued_names(X)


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


def with_matrix(
    X: pd.DataFrame, names: Sequence[str], matrix: np.ndarray, without: Container[str] = ()
) -> pd.DataFrame:
    """Put these new columns last, and leave some others out."""
    kept = [name for name in X.columns.tolist() if name not in without]
    floats = [name for name in names_of_kinds(X, "f") if name not in without]
    places = {name: place for place, name in enumerate(kept)}
    # One matrix for all the numbers, which the next step then takes without copying.
    lines = np.vstack([numbers(X, floats).T, matrix.T])
    parts: list[Part] = [(lines, [*map(places.pop, floats), *range(len(kept), len(kept) + len(names))])]
    parts += [(values_of(X[name]), [place]) for name, place in places.items()]
    return assembled(parts, X.index, [*kept, *names])


def unused_name(name: str, taken: set[str]) -> str:
    """Name a derived column, which must not hide one of the user's. Adds the name to `taken`."""
    while name in taken:
        name += "'"
    taken.add(name)
    return name


def derived_names(X: pd.DataFrame, wanted: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From pairs of a wanted name and a parent column, each unused name and its parent."""
    taken = set(X.columns.tolist())
    return {unused_name(name, taken): parent for name, parent in wanted}


def derived(rows: TrainingRows, X: pd.DataFrame, parents: Mapping[str, str] = {}) -> TrainingRows:
    """The rows with other features. Each new one is traced through its parent to the user's column."""
    before = rows.sources or {}
    sources = dict(before) | {child: before.get(parent, parent) for child, parent in parents.items()}
    return rows._replace(X=X, sources={name: sources.get(name, name) for name in X.columns.tolist()})


def column_table(title: str, names: Collection[str], facts: Mapping[str, Any]) -> list[Block]:
    """What a step learned about each of these columns. Nothing, if there are none."""
    if not names:
        return []
    return [Table(title, pd.DataFrame(facts, pd.Index(list(names), name=say("Column"))))]


def taken(rows: TrainingRows, places: np.ndarray) -> TrainingRows:
    arrays = {name: getattr(rows, name) for name in ("y", "sample_weight", "groups", "times")}
    given = {name: values[places] for name, values in arrays.items() if values is not None}
    return rows._replace(X=rows.X.take(places), **given)


def reweighted(rows: TrainingRows, weights: np.ndarray) -> TrainingRows:
    """Multiply in more weights, and keep their mean at 1 so that penalties keep their strength."""
    combined = weights if rows.sample_weight is None else weights * rows.sample_weight
    return rows._replace(sample_weight=combined / combined.mean())
