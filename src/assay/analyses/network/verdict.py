"""The verdict on a network study's winner."""

import math
import warnings
from itertools import takewhile

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.comparing import LEVEL, corrected_t_test, validation_share, winner_and_score
from assay.analyses.judging import Judging
from assay.analyses.metrics import Outcomes, interval
from assay.analyses.network.explain import arc_table
from assay.analyses.network.fitting import NetworkFitting, NetworkScoring, Trial, simplest_within_noise
from assay.analyses.network.support import arc_support, resample_count
from assay.analyses.records import Evaluation, Evidence, Standing
from assay.analyses.registry import BASELINE
from assay.blocks import Block, Finding, Section, Table, Text
from assay.language import counted, paragraph, say
from assay.models.network.estimator import BayesianNetwork
from assay.models.network.inference import ApproximationWarning

_PREDICTED_ROWS = 5_000
_PREDICTED_COLUMNS = 40
_FIRM = 0.8


class NetworkJudging(Judging[NetworkFitting]):
    companion_metrics = ("parameters",)

    def method_notes(self, training_rows: int) -> list[str]:
        meaning = say(
            "log_likelihood is the mean natural logarithm of the probability that a network gives to a "
            "row's known cells. Nearer zero is better. It compares networks over the same states only: "
            "more intervals always lower it."
        )
        simplest = say(
            "Among networks within two standard deviations of the best, the fewest parameters win."
        )
        return [
            meaning,
            simplest,
            *tuning.notes(self.study, nested=False),
            *super().method_notes(training_rows),
        ]

    def rank(self, standings: list[Standing]) -> list[Standing]:
        """Of the networks that beat the baseline, the simplest within noise of the best comes first."""
        ranked, metric = super().rank(standings), self.scoring.metric
        networks = list(takewhile(lambda standing: standing.model != BASELINE, ranked))
        if len(networks) < 2 or not networks[0].folds:
            return ranked
        trials = [
            Trial(each.mean(metric), each.deviation(metric), each.mean("parameters")) for each in networks
        ]
        winner = networks[simplest_within_noise(trials)]
        return sorted(ranked, key=lambda standing: standing is not winner)

    def evaluate(self, evidence: Evidence) -> Evaluation:
        model, rows = evidence.final, evidence.all_rows if evidence.refits else evidence.training
        states = self.scoring.states(model, self.fitting.sample(evidence.winner, rows))
        resamples = resample_count(states, self.study.effort)
        arcs = arc_support(model.estimator, states, resamples, evidence.rng)
        evaluation = Evaluation({}, [], [])
        if len(evidence.holdout):
            evaluation = _holdout_evaluation(self.scoring, evidence)
        evaluation.verdict.insert(0, _summary(arcs))
        if len(arcs):
            evaluation.sections.insert(0, _support_section(arcs, resamples))
        if evidence.folds.count:
            comparison = _comparison(self.scoring, evidence)
            evaluation.sections.append(Section(say("How the methods compare"), [comparison]))
            clear = _beats_baseline(self.scoring, evidence, comparison.frame.at[BASELINE, "p_value"])
            if len(evidence.standings) > 1 and not clear:
                message = say(
                    "No network is clearly better than independent columns on rows that it has not seen."
                )
                remedy = say(
                    "Do not rely on its arcs. More rows, or fewer intervals (prepare.bins), may show some."
                )
                evaluation.verdict.append(Finding("no_better_than_baseline", message, remedy))
        evaluation.files = {"network.bif": model.estimator.to_bif(), "arcs.csv": arcs}
        return evaluation


def _holdout_evaluation(scoring: NetworkScoring, evidence: Evidence) -> Evaluation:
    network, baseline = evidence.tested.estimator, evidence.trained(BASELINE).model.estimator
    states, target = scoring.states(evidence.tested, evidence.holdout), scoring.study.target
    with warnings.catch_warnings(record=True, action="always", category=ApproximationWarning) as caught:
        by_row = network.score_samples(states)
    sample = states.take(evidence.rng.permutation(len(states))[:_PREDICTED_ROWS])
    accuracies = _accuracies(network, baseline, sample, target)

    verdict: list[Block] = [
        _score_in_words(evidence, by_row, baseline.score(states)),
        *_impossible_rows(by_row),
    ]
    if any(warning.category is ApproximationWarning for warning in caught or ()):
        message = say(
            "Some held-out rows miss too many cells for exact inference, and were scored by sampling."
        )
        remedy = say("Lower max_parents for a narrower network.")
        verdict.append(Finding("approximate_inference", message, remedy, "note"))
    scores = {scoring.metric: float(by_row.mean())}
    if target in accuracies.index:
        scores["accuracy"] = float(accuracies.at[target, "network"])
    return Evaluation(
        scores, verdict, [Section(say("The winner on the hold-out"), [_accuracy_table(accuracies)])]
    )


def _beats_baseline(scoring: NetworkScoring, evidence: Evidence, folds_p_value: float) -> bool:
    """It must lead on the hold-out, and clearly so either there or over the folds."""
    if not len(evidence.holdout):
        return folds_p_value <= LEVEL
    rows = scoring.validation_sample(evidence.holdout)
    winner, baseline = (
        model.estimator.score_samples(scoring.states(model, rows))
        for model in (evidence.tested, evidence.trained(BASELINE).model)
    )
    if not np.isfinite([winner, baseline]).all() or winner.mean() <= baseline.mean():
        return False
    return folds_p_value <= LEVEL or corrected_t_test(winner - baseline, 0.0) <= LEVEL


def _score_in_words(evidence: Evidence, by_row: np.ndarray, independent: float) -> Text:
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


def _summary(arcs: pd.DataFrame) -> Text:
    if arcs.empty:
        return Text(say("The network has no arcs: no dependence between the columns was found."))
    strongest = say("; ").join(arcs["parent"].head(3) + " → " + arcs["child"].head(3))
    size = say(
        "The network has {arcs}, of which {firm:,} recurred in at least {share:.0%} of the bootstrap "
        "resamples.",
        arcs=counted(len(arcs), "arc"),
        firm=int((arcs["support"] >= _FIRM).sum()),
        share=_FIRM,
    )
    return Text(
        paragraph(
            size, say("Its strongest arcs are: {arcs}. An arc shows dependence, not cause.", arcs=strongest)
        )
    )


def _support_section(arcs: pd.DataFrame, resamples: int) -> Section:
    note = say(
        "The graph was learned again from {count} resamples of the rows. Support is the share that join the "
        "two variables, in either direction. Doubt an arc with little support. A steady direction may only "
        "reflect how ties are broken.",
        count=resamples,
    )
    table = arc_table(say("Bootstrap support of each arc"), arcs, note)
    return Section(say("How firm the arcs are"), [table])


def _impossible_rows(by_row: np.ndarray) -> list[Finding]:
    if impossible := int(np.isinf(by_row).sum()):
        message = say(
            "The winner gives a probability of zero to {rows} of the hold-out.",
            rows=counted(impossible, "row"),
        )
        return [Finding("impossible_rows", message, say("Use a prior in place of maximum likelihood."))]
    return []


def _comparison(scoring: NetworkScoring, evidence: Evidence) -> Table:
    best, ratio = evidence.standings[0], validation_share(evidence)
    lines = {}
    for standing in evidence.standings:
        network = evidence.trained(standing.model).model.estimator
        own, winning = standing.scores(scoring.metric), best.scores(scoring.metric)
        testable = standing is not best and np.isfinite([own, winning]).all()
        lines[standing.model] = {
            say("Arcs"): len(network.arcs_),
            say("Free parameters"): network.n_parameters_,
            say("Validation"): standing.mean(scoring.metric),
            "p_value": corrected_t_test(winning - own, ratio) if testable else math.nan,
        }
    return Table(
        say("The size of each network against its log-likelihood"),
        pd.DataFrame.from_dict(lines, "index").rename_axis(say("Model")),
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
