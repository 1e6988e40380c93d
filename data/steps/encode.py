"""Turn categories into 0/1 columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.codec import storable
from assay.data.frames import assembled
from assay.data.prepared import TrainingRows
from assay.data.steps.base import (
    Step,
    category_names,
    column_table,
    derived,
    level_counts,
    number_names,
    numbers,
    unused_name,
)
from assay.language import say
from assay.models.inputs import level_codes


@storable
class Coding(NamedTuple):
    levels: np.ndarray
    """The values that are told apart, sorted. The column after them, if there is one, is for the rest."""
    shares: np.ndarray
    """The training rows' mean of each 0/1 column, the reference's included."""
    start: int


class Encode(Step):
    """With `reference`, the first value in sorted order gets no column, as in R.

    A value that training never saw joins the rare ones if there are any. Otherwise it gets the training
    rows' shares, which for a linear model gives the average over the known values.

    Parameters
    ----------
    reference
        Whether the first value gets no column.
    max_levels
        The most columns that one category becomes. Rarer values share the last.

    Attributes
    ----------
    codings_
        The `Coding` of each category column.
    names_
        The columns that come out.
    numbers_, places_
        The numeric columns, and their places among `names_`.

    Examples
    --------
    >>> X = pd.DataFrame({"c": pd.Categorical(["a", "b", "a"])})
    >>> Encode(reference=True).fit_transform(X).to_dict("list")
    {'c=b': [0.0, 1.0, 0.0]}
    """

    def __init__(self, reference: bool = False, max_levels: int = 50) -> None:
        self.reference = reference
        self.max_levels = max_levels

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.numbers_, self.places_ = number_names(rows.X), []
        self.codings_: dict[str, Coding] = {}
        self.names_: list[str] = []
        categories, used, parents = set(category_names(rows.X)), set(self.numbers_), {}
        for name in rows.X.columns.tolist():
            if name not in categories:
                self.places_.append(len(self.names_))
                self.names_.append(name)
                continue
            coding = self.codings_[name] = self._learn_coding(rows.X[name])
            for level in [*coding.levels, "(other)"][self._skipped(coding) : len(coding.shares)]:
                self.names_.append(unused_name(f"{name}={level}", used))
                parents[self.names_[-1]] = name
        return derived(rows, self.apply(rows.X), parents)

    def _learn_coding(self, column: pd.Series) -> Coding:
        levels, counts = level_counts(column)
        if len(levels) > self.max_levels:
            common = np.sort(np.argsort(-counts, kind="stable")[: self.max_levels - 1])
            levels, counts = levels[common], np.append(counts[common], counts.sum() - counts[common].sum())
        return Coding(levels, counts / max(float(counts.sum()), 1), len(self.names_))

    def _skipped(self, coding: Coding) -> int:
        return int(self.reference and len(coding.shares) > 1)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        matrix = self._encoded(X) if self.codings_ else numbers(X, self.numbers_)
        return assembled([(matrix.T, range(len(self.names_)))], X.index, self.names_)

    def _encoded(self, X: pd.DataFrame) -> np.ndarray:
        lines = np.empty((len(self.names_), len(X)))
        lines[self.places_] = numbers(X, self.numbers_).T
        for name, coding in self.codings_.items():
            codes = level_codes(X[name], coding.levels, absent=len(coding.levels))
            shown = np.arange(self._skipped(coding), len(coding.shares))
            own = lines[coding.start : coding.start + len(shown)]
            np.equal(shown[:, None], codes, out=own)
            if len(unseen := np.flatnonzero(codes == len(coding.shares))):
                own[:, unseen] = coding.shares[shown, None]
        return lines.T

    def describe(self) -> list[Block]:
        codings = self.codings_.values()
        facts = {
            say("Values told apart"): [len(coding.levels) for coding in codings],
            say("Share of rarer values"): [coding.shares[len(coding.levels) :].sum() for coding in codings],
            say("Reference in regressions"): ["".join(coding.levels[:1]) for coding in codings],
        }
        return column_table(say("Encoding as 0/1 columns"), self.codings_, facts)
