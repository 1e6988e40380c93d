"""The verdict on a supervised study's winner."""

import math
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.comparing import fold_score, rounded, winner_and_score
from assay.analyses.explaining.background import choose_background
from assay.analyses.explaining.drivers import find_drivers
from assay.analyses.judging import Judging
from assay.analyses.metrics import Outcomes, interval
from assay.analyses.records import Evaluation, Evidence, Scores, Standing
from assay.analyses.registry import BASELINE, title_of
from assay.analyses.supervised import comparison, gain, grouping, probing, ranking
from assay.analyses.supervised.everyday import in_everyday_terms
from assay.analyses.supervised.fitting import SupervisedFitting, estimate_rows
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.blocks import Block, Figure, Finding, KeyFigure, KeyFigures, Section, SideBySide, Table, Text
from assay.data.rows import Rows
from assay.language import metric_title, paragraph, say

_FOUR_FIGURE_ROWS = 10_000


class SupervisedJudging(Judging[SupervisedFitting]):
    scoring: SupervisedScoring

    def describe_use(self, evidence: Evidence, outcomes: Outcomes | None) -> list[Block]:
        """How the winner's estimates become decisions. The outcomes are those of the hold-out."""
        return []

    def describe_baseline(self, evidence: Evidence, score: str) -> str:
        return say("The baseline, which ignores the features, scores {baseline}.", baseline=score)

    def diagnose(self, evidence: Evidence, outcomes: Outcomes, rows: Rows) -> list[Block]:
        """Where the winner goes wrong on rows that it did not see. The first figure opens the report."""
        raise NotImplementedError

    def rank(self, standings: list[Standing]) -> list[Standing]:
        return ranking.rank(self.scoring, super().rank(standings))

    def method_notes(self, training_rows: int) -> list[str]:
        return [
            *tuning.notes(self.study, nested=training_rows <= tuning.NESTED_ROWS),
            *ranking.notes(self.study),
        ]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        name, training, holdout = evidence.tested.name, evidence.training, evidence.holdout
        out_of_fold = evidence.validation(name).predictions
        if out_of_fold is None:
            text = say(
                "{name} ({title}) was fitted to all {rows:,} rows. They are too few to test it, so no "
                "score is given.",
                name=name,
                title=title_of(str(self.study.kind), name),
                rows=len(training),
            )
            return Evaluation({}, [Text(text)], [], additions=_background(evidence, evidence.final.features))
        predictions = np.full((len(training.data.frame), *out_of_fold.shape[1:]), np.nan)
        predictions[training.positions] = out_of_fold
        if len(holdout):
            predictions[holdout.positions] = estimate_rows(evidence.tested, holdout)
        rows = holdout if len(holdout) else training.take(np.flatnonzero(evidence.folds.validated))
        outcomes = self.scoring.outcomes(
            evidence.tested, predictions[rows.positions], rows.labels, rows.weights
        )
        compared = comparison.compare(self.scoring, evidence)
        better = gain.beats_baseline(self.fitting, evidence, predictions)
        scores: Scores = {}
        headline, figures = in_everyday_terms(outcomes, rows, training, evidence.rng)
        details = self.diagnose(evidence, outcomes, rows)
        if len(holdout):
            scores, summary, table, figure = self._on_the_holdout(evidence, outcomes)
            details.insert(0, table)
            figures += [] if math.isnan(scores[self.scoring.metric]) else [figure]
        else:
            summary = self._from_the_folds(evidence)
        leading = next(place for place, block in enumerate(details) if isinstance(block, Figure))
        opening: list[Block] = [Text(headline), KeyFigures(figures)]
        charts, features = [details.pop(leading)], evidence.final.features
        title = say("The winner on the hold-out") if len(holdout) else say("The winner in cross-validation")
        sections = [Section(title, details)]
        if name != BASELINE:
            drivers = find_drivers(self.scoring, evidence, predictions)
            opening.append(drivers.sentence)
            charts.insert(0, drivers.chart)
            details += drivers.weak_spots
            sections.append(Section(say("What drives it, and which way"), drivers.blocks))
            features = drivers.ranked
        verdict = [
            *opening,
            SideBySide(charts),
            summary,
            *self.describe_use(evidence, outcomes if len(holdout) else None),
            *comparison.alternatives(self.scoring, evidence),
            *grouping.repeated_ids(self.fitting, evidence),
        ]
        if better:
            verdict += comparison.doubts(self.scoring, compared)
        elif len(compared) > 1:
            verdict.append(self._no_gain())
        fit = [comparison.comparison_table(compared), *probing.learning_curve(self.fitting, evidence)]
        sections.append(Section(say("Fit and significance"), fit, collapsed=True))
        return Evaluation(
            scores, verdict, sections, predictions=predictions, additions=_background(evidence, features)
        )

    def _on_the_holdout(
        self, evidence: Evidence, outcomes: Outcomes
    ) -> tuple[Scores, Text, Table, KeyFigure]:
        """The scores, also as a sentence, a table and a figure."""
        scoring, metric, name = self.scoring, self.scoring.metric, evidence.tested.name
        scores = scoring.scores(outcomes, list(dict.fromkeys([metric, *scoring.metrics])))
        scores = {each: score for each, score in scores.items() if each == metric or not math.isnan(score)}
        reference = self.fitting.carried_over(
            evidence.trained(BASELINE).model, evidence.validation(BASELINE), evidence.training
        )
        baseline = scoring.score(reference, evidence.holdout, list(scores))
        ends = interval(metric, outcomes, evidence.holdout, evidence.rng, scoring.function(metric))
        sentences = winner_and_score(evidence, metric, scores[metric], ends)
        score, trivial = rounded([scores[metric], baseline[metric]], ends)
        figure = KeyFigure(metric_title(metric), score, say("The baseline scores {score}", score=trivial))
        if name != BASELINE and not math.isnan(scores[metric]):
            sentences.append(self.describe_baseline(evidence, trivial))
        digits = 3 if len(evidence.holdout) < _FOUR_FIGURE_ROWS else 4
        table = pd.DataFrame({name: scores, BASELINE: baseline})
        table = table.round(digits) if scoring.has_classes else table.map(lambda x: float(f"{x:.{digits}g}"))
        table = table.rename(metric_title).rename_axis(say("Metric"))
        return scores, Text(paragraph(*sentences)), Table(say("Hold-out scores"), table), figure

    def _from_the_folds(self, evidence: Evidence) -> Text:
        winner, metric = evidence.standings[0], self.scoring.metric
        return Text(
            say(
                "{name} ({title}) was fitted to all {rows:,} rows, with none held out. Its {metric} in "
                "cross-validation is {score}, which is flattered if that chose it among several models.",
                name=winner.model,
                title=title_of(str(self.study.kind), winner.model),
                rows=len(evidence.training),
                metric=metric,
                score=fold_score(winner, metric, winner),
            )
        )

    def _no_gain(self) -> Finding:
        message = say(
            "No model is clearly better than the baseline in {metric}, on rows that it had not seen.",
            metric=self.scoring.metric,
        )
        remedy = say("Do not rely on this model. Look for more telling features or more rows.")
        return Finding("no_better_than_baseline", message, remedy)


def _background(evidence: Evidence, features: list[str]) -> dict[str, Any]:
    rows = evidence.all_rows if evidence.refits else evidence.training
    return {"background": choose_background(evidence.final, rows, features, evidence.rng)}
