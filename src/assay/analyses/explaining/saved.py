"""Reasons for the rows that a saved model is given: as a frame of contributions, and in words."""

import math
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.base import Analysis
from assay.analyses.classify.fitting import ClassifyScoring
from assay.analyses.explaining.columns import families_of, written
from assay.analyses.explaining.reasons import Explainer
from assay.analyses.records import SavedModel
from assay.data.reading import Dataset
from assay.data.reading.values.copies import copied
from assay.errors import InputError
from assay.language import say

BASE = "base"
_NEGLIGIBLE = 1e-9
"""As a share of the row's largest contribution, or of the base. Less is rounding."""


class SavedExplainer:
    def __init__(self, saved: SavedModel, analysis: Analysis, run: str | None) -> None:
        if analysis.study.kind not in ("classify", "regress") or saved.past is not None:
            what = "a forecast" if saved.past is not None else f"of the kind {analysis.study.kind}"
            raise InputError(f"Reasons need a classification or a regression. This model is {what}.")
        if saved.background is None:
            raise InputError(
                "This model was saved without the rows that reasons are measured against. "
                f"`assay rerun {run or 'RUN'} evaluate --downstream` makes one that has them."
            )
        self.model, self.scoring = saved.model, analysis.scoring
        self.families = families_of(saved.model.features, saved.columns, analysis.study)
        self.explainer = Explainer(saved.model, saved.background, self.families)

    def contributions(self, batch: Dataset) -> pd.DataFrame:
        """NaN in a row that has no prediction."""
        values = np.full((len(batch.frame), 1 + len(self.families)), np.nan)
        readable = np.setdiff1d(np.arange(len(values)), list(batch.problems))
        if len(readable):
            rows = batch.frame.take(readable)
            outputs = self._outputs(rows)
            values[readable, 0] = self.explainer.bases[outputs]
            values[readable, 1:] = self.explainer.contributions(rows, outputs)
        names = [f"{name} (input)" if name == BASE else name for name in self.families]
        return pd.DataFrame(values, columns=[BASE, *names])

    def words(self, batch: Dataset, count: int) -> dict[str, Any]:
        """The columns reason_1 and so on: the largest contributions, up or down. No more than the columns."""
        values = self.contributions(batch).to_numpy()
        least = _NEGLIGIBLE * np.abs(values).max(axis=1)
        values, names = values[:, 1:], list(self.families)
        leading = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
        digits = 2 if self.scoring.has_classes else 3
        reasons = np.full(leading.T.shape, None)
        for place in np.unique(leading):
            rows, ranks = np.nonzero((leading == place) & (np.abs(values[:, place]) > least)[:, None])
            for row, rank, cause in zip(rows, ranks, self._causes(batch, names[place], rows), strict=True):
                reasons[rank, row] = f"{cause}: {signed(values[row, place], digits)}"
        return {f"reason_{rank}": pd.array(texts, "str") for rank, texts in enumerate(reasons, 1)}

    def _outputs(self, rows: pd.DataFrame) -> np.ndarray:
        """The place of the positive class, or else of each row's predicted one."""
        if not isinstance(self.scoring, ClassifyScoring):
            return np.zeros(len(rows), np.intp)
        if (positive := self.scoring.positive(self.model.classes.tolist())) is not None:
            return np.full(len(rows), positive)
        return self.scoring.predicted(self.model, self.model.estimate(rows))

    def _causes(self, batch: Dataset, name: str, rows: np.ndarray) -> list[str]:
        """With each cell as the source spells it, so that it keeps its unit."""
        if name not in self.families[name]:
            return [say("earlier {column}", column=name)] * len(rows)
        cells = batch.frame[name].take(rows)
        spellings = copied(batch.given[name], None, True) if name in batch.given else batch.arrays[name]
        causes = []
        for cell, spelling in zip(cells.tolist(), spellings.take(rows).tolist(), strict=True):
            if pd.isna(cell):
                causes.append(say("{column} is missing", column=name))
            else:
                causes.append(f"{name} = {written(spelling if _says_more(spelling, cell) else cell)}")
        return causes


def _says_more(spelling: Any, cell: Any) -> bool:
    """A number as it was read has lost its unit, and a time its zone."""
    if isinstance(cell, pd.Timestamp):
        return isinstance(spelling, str | pd.Timestamp)
    return isinstance(cell, float) and isinstance(spelling, str) and bool(spelling.strip(" +-.0123456789e"))


def signed(value: float, digits: int) -> str:
    """To this many significant figures.

    >>> signed(0.2149, 2), signed(-0.00342, 2), signed(12345.6, 3)
    ('+0.21', '-0.0034', '+12,300')
    """
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):+,.{max(decimals, 0)}f}" if decimals < 9 else f"{value:+.{digits}g}"
