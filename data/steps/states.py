"""Give every column a short list of states, for models that take nothing else."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from assay.blocks import Block, Table
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, category_names, unused_name
from assay.data.steps.discretize import Discretize, interval_names, quantile_cuts
from assay.language import say
from assay.models.inputs import level_codes

_MOST_CODES = 10
_ROWS_PER_CODE = 5


class NameStates(Step):
    """Measurements become intervals. Categories, and a few repeated whole numbers, are their own states.

    Categories beyond `max_levels` share the state "(other)", which also takes unseen ones. In a tick box,
    which has one value beside its empty cells, "(empty)" is a state. Other missing cells stay missing.

    Parameters
    ----------
    method
        "quantile" or "width": how measurements are cut.
    bins
        The number of intervals.
    max_levels
        The most states of a category.

    Attributes
    ----------
    states_
        The names of each column's states.
    typical_
        A value for each state: a category, or an interval's median.
    cuts_
        The cut points of each numeric column.
    pooled_, tick_boxes_
        The columns that have the state "(other)", and those that have "(empty)".

    Examples
    --------
    >>> X = pd.DataFrame({"x": np.arange(20.0), "doors": [2, 4] * 10})
    >>> step = NameStates(bins=2)
    >>> step.fit_transform(X).iloc[0].tolist(), step.typical_["x"]
    (['(-inf, 9.5]', '2'], [4.0, 14.0])
    """

    def __init__(
        self, method: Literal["quantile", "width"] = "quantile", bins: int = 4, max_levels: int = 50
    ) -> None:
        self.method = method
        self.bins = bins
        self.max_levels = max_levels

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.states_: dict[str, list[str]] = {}
        self.typical_: dict[str, list[Any]] = {}
        self.cuts_: dict[str, np.ndarray] = {}
        self.pooled_: list[str] = []
        self.tick_boxes_: list[str] = []
        categories = set(category_names(rows.X))
        for name in rows.X.columns.tolist():
            column = rows.X[name]
            if name in categories:
                self._learn_categories(name, column)
            else:
                self._learn_numbers(name, column.dropna().to_numpy(np.float64))
            if len(self.states_[name]) <= 1 and column.hasnans:
                self.tick_boxes_.append(name)
                self._add_state(name, "(empty)", None)
        return rows._replace(X=self.apply(rows.X))

    def _learn_categories(self, name: str, column: pd.Series) -> None:
        counts = column.value_counts(sort=False)
        counts = counts[counts > 0]
        pooled = len(counts) > self.max_levels
        kept = counts.nlargest(self.max_levels - 1) if pooled else counts
        self.typical_[name] = sorted(kept.index.tolist(), key=str)
        self.states_[name] = [str(value) for value in self.typical_[name]]
        if pooled:
            self.pooled_.append(name)
            self._add_state(name, "(other)", "(other)")

    def _learn_numbers(self, name: str, values: np.ndarray) -> None:
        distinct = np.unique(values)
        coded = len(distinct) <= min(_MOST_CODES, len(values) / _ROWS_PER_CODE) and not (distinct % 1).any()
        if coded or len(distinct) <= self.bins:
            self.cuts_[name] = quantile_cuts(values, len(distinct))
            self.typical_[name] = distinct.tolist()
            self.states_[name] = [repr(value).removesuffix(".0") for value in distinct.tolist()]
            return
        cuts = self.cuts_[name] = Discretize(self.method, self.bins).cuts_of(values)
        self.states_[name] = interval_names(cuts)
        ranked = np.sort(values)
        # The lower median is a value that occurs. Only an inner interval can be empty: it gets its upper end.
        self.typical_[name] = [
            float(own[(len(own) - 1) // 2] if len(own) else cuts[code])
            for code, own in enumerate(np.split(ranked, ranked.searchsorted(cuts, "right")))
        ]

    def _add_state(self, name: str, state: str, typical: str | None) -> None:
        self.states_[name].append(unused_name(state, set(self.states_[name])))
        self.typical_[name].append(typical)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, states in self.states_.items():
            column = X[name]
            if name in self.cuts_:
                codes = self.cuts_[name].searchsorted(column.to_numpy(np.float64, na_value=np.nan))
            else:
                codes = level_codes(column, np.array(states, object))
                if name in self.pooled_:
                    codes[codes < 0] = len(states) - 1
            codes[column.isna().to_numpy()] = len(states) - 1 if name in self.tick_boxes_ else -1
            columns[name] = pd.Categorical.from_codes(codes, states, validate=False)
        return pd.DataFrame(columns, X.index, copy=False)

    def describe(self) -> list[Block]:
        frame = pd.DataFrame(
            {
                say("States"): [len(states) for states in self.states_.values()],
                say("Their names"): [
                    " | ".join(states if len(states) <= 12 else [*states[:10], "…", states[-1]])
                    for states in self.states_.values()
                ],
            },
            pd.Index(list(self.states_), name=say("Column")),
        )
        return [Table(say("The states of each variable"), frame, searchable=len(frame) > 15)]
