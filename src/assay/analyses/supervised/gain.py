"""Whether the winner is better than the baseline, by paired tests on rows that neither learned from."""

import numpy as np

from assay.analyses.comparing import LEVEL
from assay.analyses.metrics import Outcomes
from assay.analyses.promotion.paired import PairedTest, paired_test
from assay.analyses.records import Evidence
from assay.analyses.registry import BASELINE
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.data.rows import Rows

_BLOCKS, _LEAST_BLOCKS, _MOST_ROWS = 30, 3, 50_000
_LEAST_ROWS, _LEAST_RUNS = 20, 5
_RANKING_METRICS = ("roc_auc", "average_precision")


def beats_baseline(fitting: SupervisedFitting, evidence: Evidence, predictions: np.ndarray) -> bool:
    """`predictions` are the winner's, for each row of the table.

    The folds chose the winner, which flatters it there. So they count only at a level that allows for the
    choice, and only if the hold-out agrees in direction. The hold-out alone may also decide.
    """
    scoring, training, holdout = fitting.scoring, evidence.training, evidence.holdout
    validation = evidence.validation(BASELINE)
    if evidence.tested.name == BASELINE or validation.predictions is None:
        return False
    baseline = fitting.carried_over(evidence.trained(BASELINE).model, validation, training)

    def tested_on(rows: Rows, reference: np.ndarray) -> PairedTest | None:
        places, weights = scoring.thinned(rows.labels, rows.weights, _MOST_ROWS)
        rows, reference = rows.take(places), reference[places]
        if scoring.metric in _RANKING_METRICS:  # Constants that differ between folds would rank the rows.
            reference = np.broadcast_to(reference[0], reference.shape)
        if len(np.unique(blocks := _blocks(rows))) < _LEAST_BLOCKS:
            return None
        old: Outcomes = scoring.outcomes(baseline, reference, rows.labels, weights)
        new = scoring.outcomes(evidence.tested, predictions[rows.positions], rows.labels, weights)
        metric = scoring.function(scoring.metric)
        return paired_test(
            lambda at: metric(old.take(at)), lambda at: metric(new.take(at)), scoring.merit, blocks
        )

    validated = np.flatnonzero(evidence.folds.validated)
    in_folds = tested_on(training.take(validated), validation.predictions[validated])
    held_out = tested_on(holdout, baseline.estimate(holdout.X)) if len(holdout) else None
    if held_out and len(holdout) >= _LEAST_ROWS and held_out.p_better <= LEVEL / 2:
        return True
    rivals = len(evidence.standings) - 1
    disagrees = held_out is not None and held_out.gain < 0
    return in_folds is not None and in_folds.p_better <= LEVEL / 2 / rivals and not disagrees


def _blocks(rows: Rows) -> np.ndarray:
    """A group stays in one block, and rows in time order form runs, since their errors go together."""
    split = rows.study.split
    if split.group:
        return rows.column(split.group).factorize()[0] % _BLOCKS
    if split.time or rows.study.layout.window:
        ranks = (
            rows.column(split.time).rank(method="dense").to_numpy(np.int64) - 1
            if split.time
            else np.arange(len(rows))
        )
        return ranks * min(_BLOCKS, max(_LEAST_RUNS, int(np.sqrt(ranks.max() + 1)))) // (ranks.max() + 1)
    return np.random.default_rng(rows.study.seed).permutation(len(rows)) % _BLOCKS
