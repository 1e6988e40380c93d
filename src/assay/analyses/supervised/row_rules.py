"""What a model that was fitted on a sample is to learn from each of the table's other rows."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from assay.analyses.fitted import Model
from assay.analyses.supervised.targets import FARTHEST
from assay.blocks import Finding
from assay.data.all_rows import AllRows
from assay.data.frames import elapsed
from assay.data.reading.parts import spelled
from assay.data.rows import Rows
from assay.language import counted, listed, say


class RowRules(NamedTuple):
    target: str | None
    """None in a kind that predicts nothing."""
    inflation: pd.Series | None
    """Each class's share of the sample over its true share, with 1 for the common ones. None if all are."""
    bounds: dict[str, tuple[float, float]]
    """For each column of numbers or dates, the values beyond which a row is left out."""

    @classmethod
    def of(cls, sample: Rows) -> Self:
        study, inflation, bounds = sample.study, None, {}
        if sample.weights is not None:
            by_class = pd.Series(sample.weights).groupby(sample.labels).mean()
            inflation = (by_class.max() / by_class).round(6)
        measured = [column.name for column in sample.features if column.type in ("number", "date")]
        for name in [*measured, str(study.target)] if study.kind == "regress" else measured:
            low, high = pd.Series(elapsed(sample.column(name))).agg(["min", "max"])
            if high > low:
                bounds[name] = low - FARTHEST * (high - low), high + FARTHEST * (high - low)
        return cls(study.target if study.kind in ("classify", "regress") else None, inflation, bounds)

    def targets(self, model: Model, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """What the estimator learns for each row, and the row's weight: 0 if it is to be left out.

        The weights give the classes their shares of the sample, for which the calibration is made.
        """
        weights = 1.0 - self._is_far(frame).any(axis=1).to_numpy()
        if self.target is None:
            return np.zeros(len(frame)), weights
        labels = frame[self.target]
        if is_classifier(model.estimator):
            classes = model.estimator.classes_
            places = _class_places(classes, labels)
            by_class = np.ones(len(classes)) if self.inflation is None else self.inflation.loc[classes]
            return classes[places], weights * np.append(by_class, 0)[places]
        with np.errstate(divide="ignore", invalid="ignore"):  # The sample may have lacked a zero.
            y = model.target_scale.forward(labels.to_numpy()) if model.target_scale else labels.to_numpy()
        y = y - model.trend.at(frame) if model.trend else y
        return y, weights * np.isfinite(y)

    def far_rows(self, table: AllRows) -> list[Finding]:
        if not self.bounds:
            return []
        far = pd.concat(table.map(self._far_cells, list(self.bounds)))
        if far.empty:
            return []
        message = say(
            "The saved model did not learn from {rows} with a value far beyond any in the sample, in "
            "{columns}. The first is row {row:,}.",
            rows=counted(len(far), "row"),
            columns=listed(far.columns[far.any()]),
            row=far.index[0] + 1,
        )
        return [
            Finding("far_rows", message, say("Check whether those values are mistakes or codes."), "note")
        ]

    def _far_cells(self, frame: pd.DataFrame) -> pd.DataFrame:
        is_far = self._is_far(frame)
        return is_far[is_far.any(axis=1)]

    def _is_far(self, frame: pd.DataFrame) -> pd.DataFrame:
        is_far = {}
        for name, (low, high) in self.bounds.items():
            values = elapsed(frame[name])
            is_far[name] = (values < low) | (values > high)
        return pd.DataFrame(is_far, frame.index)


def _class_places(classes: np.ndarray, labels: pd.Series) -> np.ndarray:
    """Each row's place among the classes, or -1. The class 1 is 1.0 in the file."""
    codes, distinct = pd.factorize(labels)
    known = classes.astype(np.float64) if labels.dtype.kind == "f" else list(map(spelled, classes))
    return np.append(pd.Index(known).get_indexer(np.asarray(distinct)), -1)[codes]
