"""The verdict on a network study's winner."""

import math
import warnings

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.comparing import LEVEL, corrected_t_test, validation_share, winner_and_score
from assay.analyses.judging import Judging
from assay.analyses.metrics import Outcomes, interval
from assay.analyses.network.fitting import NetworkFitting, NetworkScoring
from assay.analyses.records import Evaluation, Evidence
from assay.analyses.registry import BASELINE
from assay.blocks import Block, Finding, Section, Table, Text
from assay.language import counted, paragraph, say
from assay.models.network.estimator import BayesianNetwork
from assay.models.network.inference import ApproximationWarning

_PREDICTED_ROWS = 5_000
_PREDICTED_COLUMNS = 40


class NetworkJudging(Judging[NetworkFitting]):
    def method_notes(self, training_rows: int) -> list[str]:
        meaning = say(
            "log_likelihood is the mean natural logarithm of the probability that a network gives to a "
            "row's known cells. Nearer zero is better. It compares networks over the same states only: "
            "more intervals always lower it."
        )
        return [meaning, *tuning.notes(self.study, nested=False), *super().method_notes(training_rows)]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        return _judge(self.scoring, evidence)


def _judge(scoring: NetworkScoring, evidence: Evidence) -> Evaluation:
    holdout, metric, target = evidence.holdout, scoring.metric, scoring.study.target
    model, baseline = evidence.trained(evidence.winner.algorithm.name).model, evidence.trained(BASELINE).model
    states = scoring.states(model, holdout)
    with warnings.catch_warnings(record=True, action="always", category=ApproximationWarning) as caught:
        by_row = model.estimator.score_samples(states)
    score, independent = float(by_row.mean()), baseline.estimator.score(states)
    comparison = _comparison(scoring, evidence)
    sample = states.take(evidence.rng.permutation(len(states))[:_PREDICTED_ROWS])
    accuracies = _accuracies(model.estimator, baseline.estimator, sample, target)

    verdict: list[Block] = [_summary(evidence, by_row, independent), *_strongest(model.estimator)]
    verdict += _impossible_rows(by_row)
    if any(warning.category is ApproximationWarning for warning in caught or ()):
        message = say(
            "Some held-out rows miss too many cells for exact inference, and were scored by sampling."
        )
        remedy = say("Lower max_parents for a narrower network.")
        verdict.append(Finding("approximate_inference", message, remedy, "note"))
    clear = comparison.at[BASELINE, "p_value"] <= LEVEL and score > independent
    if len(comparison) > 1 and not clear:
        message = say(
            "No network is clearly better than independent columns, over the folds and on the hold-out."
        )
        remedy = say("Do not rely on its arcs. More rows, or fewer intervals (prepare.bins), may show some.")
        verdict.append(Finding("no_better_than_baseline", message, remedy))

    scores = {metric: score}
    if target in accuracies.index:
        scores["accuracy"] = float(accuracies.at[target, "network"])
    final = evidence.final.estimator
    return Evaluation(
        scores,
        verdict,
        [
            Section(
                say("The winner on the hold-out"),
                [_comparison_table(comparison), _accuracy_table(accuracies)],
            )
        ],
        {"network.bif": final.to_bif(), "arcs.csv": final.arc_strengths()},
    )


def _summary(evidence: Evidence, by_row: np.ndarray, independent: float) -> Text:
    score, low, high = float(by_row.mean()), math.nan, math.nan
    if math.isfinite(score):
        # No log-likelihood is positive, so their mean is minus their mean distance from zero.
        near, far = interval("mae", Outcomes(by_row, np.zeros(len(by_row))), evidence.holdout, evidence.rng)
        low, high = -far, -near
    against = say(
        "The baseline, which takes the columns to be independent, scores {baseline:.4g}: a difference of "
        "{gain:+.4g} for each row.",
        baseline=independent,
        gain=score - independent,
    )
    return Text(paragraph(*winner_and_score(evidence, "log_likelihood", score, (low, high)), against))


def _strongest(network: BayesianNetwork) -> list[Text]:
    strongest = network.arc_strengths().head(3)
    arcs = say("; ").join(f"{parent} → {child}" for parent, child, _ in strongest.itertuples(index=False))
    text = say("Its strongest arcs are: {arcs}. An arc shows dependence, not cause.", arcs=arcs)
    return [Text(text)] if arcs else []


def _impossible_rows(by_row: np.ndarray) -> list[Finding]:
    if impossible := int(np.isinf(by_row).sum()):
        message = say(
            "The winner gives a probability of zero to {rows} of the hold-out.",
            rows=counted(impossible, "row"),
        )
        return [Finding("impossible_rows", message, say("Use a prior in place of maximum likelihood."))]
    return []


def _comparison(scoring: NetworkScoring, evidence: Evidence) -> pd.DataFrame:
    best, ratio = evidence.standings[0], validation_share(evidence)
    lines = {}
    for standing in evidence.standings:
        network = evidence.trained(standing.model).model.estimator
        own, winning = standing.scores(scoring.metric), best.scores(scoring.metric)
        testable = standing is not best and np.isfinite([own, winning]).all()
        p_value = corrected_t_test(winning - own, ratio) if testable else math.nan
        lines[standing.model] = (
            len(network.arcs_),
            network.n_parameters_,
            standing.mean(scoring.metric),
            p_value,
        )
    return pd.DataFrame.from_dict(lines, "index", columns=["arcs", "parameters", "validation", "p_value"])


def _comparison_table(comparison: pd.DataFrame) -> Table:
    names = {"arcs": say("Arcs"), "parameters": say("Free parameters"), "validation": say("Validation")}
    return Table(
        say("The size of each network against its log-likelihood"),
        comparison.rename(columns=names).rename_axis(say("Model")),
        say("p is from the corrected paired t test against the winner, over the folds."),
    )


def _accuracies(
    network: BayesianNetwork, baseline: BayesianNetwork, states: pd.DataFrame, target: str | None
) -> pd.DataFrame:
    """How often each of the most strongly joined variables is predicted rightly from the rest of its row."""
    joined = network.arc_strengths()[["child", "parent"]].to_numpy().ravel()
    names = [str(name) for name in dict.fromkeys([target, *joined, *states]) if name in states]
    lines = {}
    for name in names[:_PREDICTED_COLUMNS]:
        known = states[states[name].notna()]
        if len(known):
            truth, commonest = known[name].cat.codes, baseline.table(name).to_numpy().argmax()
            right = network.predict(known, name).cat.codes == truth
            lines[name] = len(known), right.mean(), (truth == commonest).mean()
    return pd.DataFrame.from_dict(lines, "index", columns=["rows", "network", "baseline"])


def _accuracy_table(accuracies: pd.DataFrame) -> Table:
    names = {"rows": say("Rows"), "network": say("The network"), "baseline": say("The commonest state")}
    return Table(
        say("Each column predicted from the others"),
        accuracies.sort_values("network", ascending=False).rename(columns=names).rename_axis(say("Column")),
        say(
            "The share of held-out cells whose state is predicted rightly when the cell is covered up: what "
            "to expect when `assay predict` fills one in. At most {count} columns are tried.",
            count=_PREDICTED_COLUMNS,
        ),
    )
