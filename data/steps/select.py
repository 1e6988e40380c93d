"""Keep the features that say most about the target."""

import numpy as np
import pandas as pd

from assay.blocks import Block, Table
from assay.data.information import information_beyond_chance
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, taken, text_names
from assay.language import say

_ENOUGH_ROWS = 50_000


class SelectFeatures(Step):
    """Rank by mutual information with the target, beyond what chance gives.

    Parameters
    ----------
    count
        How many columns to keep.
    keep_text
        Whether `str` columns stay besides. Free text tells nothing until it is cut into words.

    Attributes
    ----------
    scores_
        Each column's information about the target, in nats.
    kept_
        The best columns, in their order in the table.
    """

    def __init__(self, count: int = 10, keep_text: bool = False) -> None:
        self.count = count
        self.keep_text = keep_text

    def needs_target(self) -> bool:
        return True

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        some = rows
        if len(rows.X) > _ENOUGH_ROWS:
            some = taken(rows, rng.choice(len(rows.X), _ENOUGH_ROWS, replace=False))
        self.scores_ = information_beyond_chance(some.X, pd.Series(some.y), rng)
        texts = set(text_names(rows.X) if self.keep_text else ())
        ranked = sorted(self.scores_, key=lambda name: -self.scores_[name])
        best = texts.union([name for name in ranked if name not in texts][: self.count])
        self.kept_ = [name for name in self.scores_ if name in best]
        return derived(rows, self.apply(rows.X))

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        return X[self.kept_]

    def describe(self) -> list[Block]:
        scores = pd.Series(self.scores_)[self.kept_].sort_values(ascending=False).rename_axis(say("Column"))
        title = say("Selected {kept} of {all} features", kept=len(self.kept_), all=len(self.scores_))
        return [Table(title, scores.to_frame(say("Information about the target (nats)")))]
