"""Classification."""

import numpy as np
import pandas as pd

from assay.analyses.classify.fitting import RARE_SHARE, ClassifyFitting, ClassifyScoring, place_of_label
from assay.analyses.classify.verdict import ClassifyJudging
from assay.analyses.records import SavedModel
from assay.analyses.supervised.analysis import SupervisedAnalysis
from assay.blocks import Block, Finding
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.errors import unknown
from assay.language import counted, say

_IMBALANCE = 10
_NAMED = 5


class ClassifyAnalysis(SupervisedAnalysis):
    scoring_class = ClassifyScoring
    fitting_class = ClassifyFitting
    judging_class = ClassifyJudging
    scoring: ClassifyScoring

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        split, blocks = super().split(data, rng)
        rows = Rows(data, self.study, split.all_rows)
        codes, classes = pd.factorize(rows.labels)
        sizes = pd.Series(np.bincount(codes), classes).rename(str).sort_values(ascending=False, kind="stable")
        for true, costs in (self.study.loss or {}).items():
            for label in (true, *costs):
                if label not in sizes.index:
                    raise unknown("class in the loss matrix:", label, sizes.index)
        positive = self.study.decide.positive
        if positive is not None and place_of_label(positive, sizes.index.tolist()) is None:
            raise unknown("class in decide.positive:", positive, sizes.index)
        true_sizes = pd.Series(np.bincount(codes, rows.weights), classes).rename(str)[sizes.index]
        return split, [*blocks, *_rare_classes(sizes, split), *_imbalance(true_sizes)]

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        classes, probabilities = saved.model.classes, saved.model.estimate(frame)
        is_boolean = any(column.boolean for column in saved.columns if column.name == self.target)
        labels = classes == "True" if is_boolean else classes
        columns = {"prediction": labels[self.scoring.predicted(saved.model, probabilities)]}
        for label, column in zip(classes.tolist(), probabilities.T, strict=True):
            columns[f"probability_{label}"] = column
        return pd.DataFrame(columns)


def _rare_classes(sizes: pd.Series, split: Split) -> list[Finding]:
    rare = sizes[sizes <= split.folds.count].iloc[::-1]
    if not len(rare):
        return []
    names = say(", ").join(
        say("{name!r} ({rows})", name=name, rows=counted(size, "row"))
        for name, size in rare.iloc[:_NAMED].items()
    )
    if len(rare) > _NAMED:
        names = say("{names} and {rest:,} more", names=names, rest=len(rare) - _NAMED)
    message = say(
        "Too rare to be in the hold-out and every fold: {classes}. Each row is still scored at most once. "
        "A class's only row is learned from, and in a random split never scored.",
        classes=names,
    )
    return [Finding("rare_class", message, say("Collect more such rows, or merge them with another class."))]


def _imbalance(sizes: pd.Series) -> list[Finding]:
    share = sizes.iloc[0] / sizes.sum()
    if share <= 1 - RARE_SHARE and (share < 0.5 or sizes.iloc[0] < _IMBALANCE * sizes.iloc[1:].median()):
        return []
    message = say(
        "The classes are imbalanced: {label!r} has {share:.1%} of the rows, so accuracy flatters any model.",
        label=sizes.index[0],
        share=share,
    )
    remedy = say(
        "Judge it by precision and recall. The settings under `decide` say how many rows are flagged."
    )
    return [Finding("imbalance", message, remedy, "note")]
