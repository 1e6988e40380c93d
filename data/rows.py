"""Some of a table's rows, named by position so that nothing is copied until it is needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from assay.data.columns import Column
from assay.data.frames import assembled, gathered
from assay.data.reading import Dataset
from assay.study import Study


@dataclass(frozen=True)
class Rows:
    data: Dataset
    study: Study
    positions: np.ndarray

    @classmethod
    def all(cls, data: Dataset, study: Study) -> Self:
        return cls(data, study, np.arange(len(data.frame)))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def features(self) -> list[Column]:
        """An image or a sequence keeps its constant columns, since its shape depends on them."""
        shaped = self.study.layout.image or self.study.layout.sequence
        roles = ("feature", "constant") if shaped else ("feature",)
        reserved = set(self.study.key_columns) - {self.time_feature}
        return [
            column for column in self.data.columns if column.role in roles and column.name not in reserved
        ]

    @property
    def time_feature(self) -> str | None:
        """A model of a target learns the calendar and the trend from the column that orders the rows."""
        study = self.study
        if study.kind not in ("classify", "regress", None) or any(study.layout.model_dump().values()):
            return None
        usable = [column.name for column in self.data.columns if column.role == "feature"]
        return study.split.time if study.split.time in usable and study.split.time != study.target else None

    @property
    def X(self) -> pd.DataFrame:
        """A fresh copy of the features, indexed by position in the table."""
        names = [column.name for column in self.features]
        parts = gathered([self.data.arrays[name] for name in names], self.positions)
        return assembled(parts, self.data.frame.index.take(self.positions), names)

    @property
    def y(self) -> np.ndarray | None:
        return None if self.study.target is None else self.labels

    @cached_property
    def labels(self) -> np.ndarray:
        """The target. Numbers that name classes are whole numbers where they can be, and otherwise text."""
        whole = self.data.frame[self.study.target]
        values = whole.take(self.positions).to_numpy()
        if self.study.kind == "regress":
            return values.astype(np.float64)
        if self.study.kind == "classify" and values.dtype.kind == "f":
            known = whole.dropna().to_numpy()
            return values.astype(np.int64 if (known % 1 == 0).all() and np.abs(known).max() < 2**53 else str)
        return pd.Series(values).infer_objects().to_numpy() if whole.hasnans else values

    @cached_property
    def weights(self) -> np.ndarray | None:
        """What each row counts for in a score, where a sample holds more than its share of a rare class.

        A row of the rarest class counts for 1. None if these rows all count the same.
        """
        if self.data.weights is None or not len(self):
            return None
        weights = self.data.weights[self.positions] / self.data.weights.min()
        return weights if np.ptp(weights) else None

    def truth(self, among: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray | None]:
        """What predictions are scored against: the labels and the weights, of all these rows or of some."""
        return self.labels[among], None if self.weights is None else self.weights[among]

    @property
    def numbers(self) -> np.ndarray:
        """Each row's number in the whole table, from 1."""
        source_rows = self.data.source_rows
        return 1 + (self.positions if source_rows is None else source_rows[self.positions])

    @property
    def names(self) -> pd.Index:
        """Each row's id, or else its number in the table."""
        ids = [column.name for column in self.data.columns if column.role == "id"]
        if not ids or not self.column(ids[0]).is_unique:
            return pd.Index(self.numbers).astype(str)
        return pd.Index(self.column(ids[0]).convert_dtypes().astype(str), name=ids[0])

    def column(self, name: str) -> pd.Series:
        return self.data.frame[name].take(self.positions)

    def take(self, places: np.ndarray | slice) -> Self:
        """The rows at these places among these rows."""
        return replace(self, positions=self.positions[places])

    def joined(self, other: "Rows") -> Self:
        return replace(self, positions=np.union1d(self.positions, other.positions))

    def sample(self, size: int | None, rng: np.random.Generator) -> Self:
        """At most `size` of the rows, in their order."""
        if size is None or len(self) <= size:
            return self
        return self.take(np.sort(rng.choice(len(self), size, replace=False)))
