"""A user's own scikit-learn transformer as a step."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import clone

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, text_names, unused_name, with_columns
from assay.errors import InputError, unknown
from assay.language import listed, say

_MOST_DENSE_CELLS = 250_000_000


class UserStep(Step):
    """Fit a clone of a transformer, and put the columns that it gives in place of those that it was given.

    It may give a frame, an array or a sparse matrix. Words come out as categories, unless they stem from
    free text, and an infinite number as a gap. A `random_state` that is None gets the study's seed.

    Parameters
    ----------
    transformer
        Any scikit-learn transformer.
    apply_to
        The columns that it is given, as a frame. One name, not in a list, gives that column alone, as text
        vectorisers need it. None gives all the columns.

    Attributes
    ----------
    transformer_
        The fitted clone.
    inputs_
        The columns that it is given.
    types_
        The columns that it gives, each with "number", "date", "category" or "text".
    """

    def __init__(self, transformer: Any, apply_to: list[str] | str | None = None) -> None:
        self.transformer = transformer
        self.apply_to = apply_to

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        names = rows.X.columns.tolist()
        self.inputs_ = [self.apply_to] if isinstance(self.apply_to, str) else list(self.apply_to or names)
        for name in self.inputs_:
            if name not in names:
                raise unknown("feature in prepare.steps:", name, names)
        self.transformer_ = _seeded(clone(self.transformer, safe=False), rng)
        y = None if rows.y is None else rows.y.copy()
        output = self._call(lambda X: _fit_transform(self.transformer_, X, y), rows.X)
        texts, taken = text_names(rows.X), set(names) - set(self.inputs_)
        self.types_: dict[str, str] = {}
        parents = {}
        for given, (_, column) in zip(self._output_names(output), output.items(), strict=True):
            name, source = unused_name(given, taken), _source(given, self.inputs_)
            self.types_[name] = _type_of(column, from_text=source in texts)
            parents[name] = source
        return derived(rows, self._joined(rows.X, output), parents)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        output = self._call(self.transformer_.transform, X)
        if output.shape[1] != len(self.types_):
            raise InputError(
                f"The step {self._title} gave {output.shape[1]} columns, and {len(self.types_)} in training. "
                "It must learn its columns in fit."
            )
        return self._joined(X, output)

    @property
    def _title(self) -> str:
        return type(self.transformer).__name__

    def _call(self, method: Callable[[Any], Any], X: pd.DataFrame) -> pd.DataFrame:
        given = X[self.apply_to if isinstance(self.apply_to, str) else self.inputs_].copy()
        try:
            output = method(given)
        except Exception as error:
            raise InputError(
                f"The step {self._title} failed with {type(error).__name__}: {error}\nIt gets the rows "
                "before any other step, with their categories and gaps. `apply_to` chooses its columns."
            ) from error
        if issparse(output):
            if output.shape[0] * output.shape[1] > _MOST_DENSE_CELLS:
                raise InputError(
                    f"The step {self._title} gave {output.shape[1]:,} sparse columns, too many for a table. "
                    "Make it give fewer, or follow it with TruncatedSVD in a pipeline."
                )
            output = output.toarray()
        frame = pd.DataFrame(output).infer_objects()
        if len(frame) != len(X):
            raise InputError(
                f"The step {self._title} gave {len(frame):,} rows for {len(X):,}. It must give one for each."
            )
        # A step that sorts its rows would part them from their targets.
        is_reordered = X.index.is_unique and not frame.index.equals(pd.RangeIndex(len(X)))
        return frame.loc[X.index] if is_reordered and X.index.isin(frame.index).all() else frame

    def _output_names(self, output: pd.DataFrame) -> list[str]:
        if not isinstance(output.columns, pd.RangeIndex):
            return [str(name) for name in output.columns]
        try:
            return [str(name) for name in self.transformer_.get_feature_names_out()]
        except AttributeError:  # A pipeline has the method even if one of its steps lacks it.
            if output.shape[1] == len(self.inputs_):
                return self.inputs_
            return [f"{self._title}{place + 1}" for place in range(output.shape[1])]

    def _joined(self, X: pd.DataFrame, output: pd.DataFrame) -> pd.DataFrame:
        pairs = zip(self.types_.items(), output.items(), strict=True)
        columns = {name: _CONVERTERS[kind](column) for (name, kind), (_, column) in pairs}
        return with_columns(X.drop(columns=[name for name in self.inputs_ if name not in columns]), columns)

    def describe(self) -> list[Block]:
        text = say(
            "Your step {step} turned {inputs} into {outputs}.",
            step=self._title,
            inputs=listed(self.inputs_),
            outputs=listed(self.types_),
        )
        return [Text(text)]


def _seeded(transformer: Any, rng: np.random.Generator) -> Any:
    parameters = transformer.get_params() if hasattr(transformer, "get_params") else {}
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            transformer.set_params(**{name: int(rng.integers(2**31))})
    return transformer


def _fit_transform(transformer: Any, X: Any, y: np.ndarray | None) -> Any:
    if hasattr(transformer, "fit_transform"):  # Target encoders cross-fit only there.
        return transformer.fit_transform(X, y)
    transformer.fit(X, y)
    return transformer.transform(X)


def _source(output: str, inputs: list[str]) -> str:
    """The only input, or the longest whose name is a word of the output's, or else the output itself."""
    if len(inputs) == 1:
        return inputs[0]
    named = [name for name in inputs if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", output)]
    return max(named, key=len, default=output)


def _type_of(column: pd.Series, from_text: bool) -> str:
    if column.dtype.kind in "fiub":
        return "number"
    if column.dtype.kind == "M":
        return "date"
    return "text" if from_text and not isinstance(column.dtype, pd.CategoricalDtype) else "category"


def _finite(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values)


_CONVERTERS: dict[str, Callable[[pd.Series], Any]] = {
    "number": _finite,
    "date": lambda column: pd.to_datetime(column).dt.tz_localize(None).array,
    "category": pd.Categorical,
    "text": lambda column: column.astype("str").array,
}
