"""How one kind of study picks its winner, and what it says of it."""

from typing import Any, ClassVar, Generic, TypeVar

from assay.analyses.fitting import Fitting
from assay.analyses.records import Evaluation, Evidence, Standing
from assay.analyses.registry import BASELINE
from assay.analyses.scoring import VALIDATION_ROWS
from assay.language import say

KindOfFitting = TypeVar("KindOfFitting", bound=Fitting[Any])


class Judging(Generic[KindOfFitting]):
    companion_metrics: ClassVar[tuple[str, ...]] = ()
    """Those that the leaderboard shows beside the study's."""

    def __init__(self, fitting: KindOfFitting) -> None:
        self.fitting = fitting
        self.scoring = fitting.scoring
        self.study = fitting.study

    def rank(self, standings: list[Standing]) -> list[Standing]:
        """Best first. They come simplest first, and the simpler wins a tie.

        Without folds nothing is known of them, and the baseline goes last.
        """
        if not standings or not standings[0].folds:
            return sorted(standings, key=lambda standing: standing.model == BASELINE)

        def merit(standing: Standing) -> float:
            return float(f"{self.scoring.merit(standing.mean(self.scoring.metric)):.12g}")

        return sorted(standings, key=lambda standing: -merit(standing))

    def method_notes(self, training_rows: int) -> list[str]:
        """Sentences that a reader needs to interpret the leaderboard."""
        if training_rows <= VALIDATION_ROWS * self.study.fold_count(training_rows):
            return []
        return [say("Each fold scored a random {rows:,} of its rows.", rows=VALIDATION_ROWS)]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        """Score the winner on the hold-out, once. The report adds the leaderboard and the explanations."""
        raise NotImplementedError
