"""Where a classifier goes wrong, and what its decisions deliver."""

import numpy as np
import pandas as pd

from assay.analyses.classify import decisions
from assay.analyses.classify.fitting import ClassifyScoring, out_of_fold_scores
from assay.analyses.metrics import Outcomes
from assay.analyses.records import Evidence
from assay.analyses.supervised.verdict import SupervisedJudging
from assay.blocks import Block, Heatmap, SideBySide, Table
from assay.data.rows import Rows
from assay.language import paragraph, say

_MATRIX_CLASSES = 40


class ClassifyJudging(SupervisedJudging):
    scoring: ClassifyScoring
    companion_metrics = ("log_loss", "accuracy", "roc_auc")

    def describe_use(self, evidence: Evidence, outcomes: Outcomes | None) -> list[Block]:
        decision, wish = evidence.tested.decision, self.study.decide
        if decision is None or decision.positive is None:
            return []
        label = str(evidence.tested.classes[decision.positive])
        blocks: list[Block] = [decisions.describe_decision(decision, label, wish, outcomes)]
        scores = out_of_fold_scores(self.scoring, evidence, decision.positive)
        if not decisions.threshold_for(*scores, wish)[1]:
            blocks.append(decisions.unreachable_precision(wish))
        return blocks

    def diagnose(self, evidence: Evidence, outcomes: Outcomes, rows: Rows) -> list[Block]:
        labels = pd.Index(
            [str(label) for label in self.scoring.classes_with(evidence.tested, rows.labels)[0]]
        )
        cells = outcomes.truth * len(labels) + outcomes.predicted
        counts = np.bincount(cells, outcomes.weights, len(labels) ** 2).reshape(len(labels), -1)
        counts = counts.round().astype(np.int64)
        matrix = pd.DataFrame(counts, labels.rename(say("True class")), labels.rename(say("Predicted class")))
        right, true, predicted = np.diag(counts), matrix.sum(axis=1), matrix.sum(axis=0).to_numpy()
        by_class = pd.DataFrame(
            {
                say("Rows"): np.bincount(outcomes.truth, minlength=len(labels)),
                say("Precision"): pd.Series(right, true.index) / predicted,
                say("Recall"): right / true,
                "F1": 2 * right / (true + predicted),
            }
        )
        shown = np.sort(np.argsort(-true.to_numpy(), kind="stable")[:_MATRIX_CLASSES])
        note = say("The {count} commonest classes.", count=len(shown)) if len(shown) < len(labels) else ""
        if outcomes.weights is not None:
            note = paragraph(note, say("The common classes' counts are scaled up to their true shares."))
        positive = None if outcomes.positive is None else labels[outcomes.positive]
        flagging = decisions.flagging_figures(outcomes, positive) if positive is not None else []
        figures = [
            *flagging[:1],
            Heatmap(say("Confusion matrix"), matrix.iloc[shown, shown], note=note),
            *decisions.roc_figure(outcomes, labels.tolist()),
            *flagging[1:],
            *decisions.reliability_figure(outcomes, positive),
        ]
        pairs = [SideBySide(figures[start : start + 2]) for start in range(1, len(figures), 2)]
        return [figures[0], Table(say("Scores by class"), by_class.round(3)), *pairs]
