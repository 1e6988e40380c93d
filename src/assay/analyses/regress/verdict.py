"""Where a regression goes wrong, and how well its ranges cover."""

import numpy as np

from assay.analyses.metrics import Outcomes
from assay.analyses.ranges import coverage_blocks, learn_ranges
from assay.analyses.records import Evaluation, Evidence
from assay.analyses.registry import BASELINE
from assay.analyses.supervised.families.baseline import describe_recent
from assay.analyses.supervised.verdict import SupervisedJudging
from assay.blocks import Block, Scatter
from assay.data.rows import Rows
from assay.language import paragraph, say
from assay.models.baseline import BaselineRegressor

_DOTS = 1_000


class RegressJudging(SupervisedJudging):
    companion_metrics = ("rmse", "mae", "r2")

    def evaluate(self, evidence: Evidence) -> Evaluation:
        evaluation = super().evaluate(evidence)
        if evaluation.predictions is None:
            return evaluation
        training = evidence.training.take(np.flatnonzero(evidence.folds.validated))
        predicted, recipe = evaluation.predictions, evidence.candidate(BASELINE).recipe
        ranges = learn_ranges(training, predicted[training.positions], recipe, self.study.interval)
        if len(evidence.holdout):
            sentence, table = coverage_blocks(ranges, evidence.holdout, predicted[evidence.holdout.positions])
            evaluation.verdict.insert(1, sentence)
            evaluation.sections[0].blocks.append(table)
        evaluation.additions["ranges"] = ranges
        return evaluation

    def describe_baseline(self, evidence: Evidence, score: str) -> str:
        baseline = evidence.trained(BASELINE).model.estimator
        if isinstance(baseline, BaselineRegressor):
            return super().describe_baseline(evidence, score)
        return paragraph(describe_recent(baseline), say("It scores {baseline}.", baseline=score))

    def diagnose(self, evidence: Evidence, outcomes: Outcomes, rows: Rows) -> list[Block]:
        true, predicted, *_ = outcomes.take(evidence.rng.permutation(len(rows))[:_DOTS])
        note = say("{count:,} rows, drawn at random.", count=_DOTS) if len(rows) > _DOTS else ""
        label = say("Predicted {target}", target=str(self.study.target))
        return [
            Scatter(
                say("Actual against predicted"),
                label,
                str(self.study.target),
                predicted,
                true,
                diagonal=True,
                note=note,
            ),
            Scatter(
                say("Residuals"),
                label,
                say("Actual minus predicted"),
                predicted,
                true - predicted,
                mark_y=0.0,
                note=note,
            ),
        ]
