"""Measure rules on baskets that they were not mined from."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtr

from assay.analyses.judging import Judging
from assay.analyses.records import Evaluation, Evidence, Scores
from assay.analyses.registry import BASELINE
from assay.analyses.rules.fitting import RulesFitting, rule_scores
from assay.blocks import Block, Finding, Graph, Scatter, Section, Table, Text
from assay.language import paragraph, say
from assay.study import Study

LEVEL = 0.05
LISTED_RULES, DRAWN_RULES, DRAWN_FOR_ONE_ITEM = 1_000, 20, 6
HOLDS, UNCONFIRMED, FAILS = "holds", "unconfirmed", "fails"


class RulesJudging(Judging[RulesFitting]):
    def method_notes(self, training_rows: int) -> list[str]:
        note = say(
            "Each fold mines its own rules. The baseline's rules have no condition, so their lift is 1."
        )
        return [note, *super().method_notes(training_rows)]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        return _judge(evidence, self.study)


def tested_rules(miner: Any, holdout: pd.DataFrame) -> pd.DataFrame:
    """The miner's rules with their held-out measures, and a `status`.

    A rule holds if Fisher's exact test finds its sides associated, at a false discovery rate of 5%. It fails
    if its lift is at most 1, or its confidence is significantly below the least that was asked for.
    """
    from scipy.stats import false_discovery_control, hypergeom

    rules, again = miner.measure(), miner.measure(holdout)
    both, left, right = again[["count", "antecedent_count", "consequent_count"]].to_numpy().T
    p_values = false_discovery_control(np.clip(hypergeom.sf(both - 1, len(holdout), right, left), 0, 1))
    fails = (again["lift"] <= 1) | (bdtr(both, left, miner.min_confidence) < LEVEL)
    return rules[["antecedent", "consequent", "count", "support", "confidence", "lift"]].assign(
        **{f"holdout_{name}": again[name] for name in ("count", "support", "confidence", "lift")},
        p_value=p_values,
        status=np.select([fails, p_values <= LEVEL], [FAILS, HOLDS], UNCONFIRMED),
    )


def _judge(evidence: Evidence, study: Study) -> Evaluation:
    models = {standing.model: evidence.trained(standing.model).model for standing in evidence.standings}
    winner = evidence.winner.algorithm.name
    # The rules are reported even where the baseline wins.
    name = next((name for name in models if name != BASELINE), BASELINE)
    holdout = models[name].prepare(evidence.holdout)
    measured = {
        key: rule_scores(models[key].estimator, models[key].prepare(evidence.holdout), study)
        for key in dict.fromkeys([name, BASELINE])
    }
    note = say(
        "Lift and confidence are pooled over the rules. hit_rate: one item of each basket is hidden, and "
        "found among {count} recommendations. The baseline recommends the commonest items.",
        count=study.rules.recommendations,
    )
    table = Table(say("Hold-out scores"), pd.DataFrame(measured).rename_axis(say("Metric")), note)
    scored = Section(say("Scores on the hold-out"), [table])
    if name == BASELINE:
        return Evaluation(measured[winner], [Text(say("No miner ran, so there are no rules."))], [scored])

    miner = models[name].estimator
    rules = tested_rules(miner, holdout)
    files = {"rules.csv": rules, "itemsets.csv": miner.marked_itemsets()}
    if study.refit and winner == name:
        final = evidence.final.estimator
        files |= {"refit_rules.csv": final.measure(), "refit_itemsets.csv": final.marked_itemsets()}
    files = {file: _flat(frame) for file, frame in files.items()}
    ranked = _most_telling_first(files["rules.csv"])
    return Evaluation(
        measured[winner],
        [*_verdict(miner, ranked, measured[name], measured[BASELINE], study, len(holdout)), *_doubts(ranked)],
        [*([Section(say("The rules"), _rule_blocks(ranked))] if len(rules) else []), scored],
        dict(files),
    )


def as_text(lists: pd.Series) -> pd.Series:
    return pd.Series(
        pc.binary_join(pa.array(lists).cast(pa.list_(pa.string())), ", ").to_pandas().array,
        lists.index,
        "str",
    )


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(
        **{name: as_text(frame[name]) for name in ("items", "antecedent", "consequent") if name in frame}
    )


def _most_telling_first(rules: pd.DataFrame) -> pd.DataFrame:
    """By status, then by the lift in training: choosing by the held-out lift would flatter it."""
    standing = rules["status"].map({HOLDS: 0, UNCONFIRMED: 1, FAILS: 2})
    return rules.take(np.lexsort([-rules["lift"], standing]))


def _verdict(
    miner: Any, rules: pd.DataFrame, own: Scores, baseline: Scores, study: Study, held: int
) -> list[Block]:
    mined = say(
        "{rules:,} rules have a confidence of at least {confidence:.4g} and a support of at least "
        "{support:.3g} ({count:,} of {baskets:,} training baskets), once redundant ones are dropped.",
        rules=len(rules),
        confidence=miner.min_confidence,
        support=miner.min_count_ / miner.n_baskets_,
        count=miner.min_count_,
        baskets=miner.n_baskets_,
    )
    if rules.empty:
        return [Text(mined)]
    tested = say(
        "On {baskets:,} held-out baskets, {holds:,} of them hold, {fails:,} fail and {unconfirmed:,} are "
        "unconfirmed.",
        baskets=held,
        holds=(rules["status"] == HOLDS).sum(),
        fails=(rules["status"] == FAILS).sum(),
        unconfirmed=(rules["status"] == UNCONFIRMED).sum(),
    )
    sentences, best = [], rules.iloc[0]
    if best["status"] == HOLDS:
        sentences.append(
            say(
                "The strongest that holds is {antecedent} → {consequent}, with a held-out confidence of "
                "{confidence:.0%} and a lift of {lift:.3g}.",
                antecedent=best["antecedent"],
                consequent=best["consequent"],
                confidence=best["holdout_confidence"],
                lift=best["holdout_lift"],
            )
        )
    if not math.isnan(own["hit_rate"]):
        sentences.append(
            say(
                "An item hidden from a held-out basket is among {count} recommendations {own:.1%} of the "
                "time, against {baseline:.1%} for the commonest items.",
                count=study.rules.recommendations,
                own=own["hit_rate"],
                baseline=baseline["hit_rate"],
            )
        )
    if miner.min_support is None:
        sentences.append(
            say("The support was chosen to give a readable number of rules; rules.min_support sets it.")
        )
    return [Text(paragraph(mined, tested)), *map(Text, sentences)]


def _doubts(rules: pd.DataFrame) -> list[Block]:
    if rules.empty:
        message = say(
            "No rule is frequent and confident enough, so only the commonest items are recommended."
        )
        return [Finding("no_rules", message, say("Lower rules.min_confidence or rules.min_support."))]
    doubts: list[Block] = []
    if not (rules["status"] == HOLDS).any():
        message = say("The held-out baskets confirm no rule.")
        remedy = say("Treat the rules as chance until more baskets confirm them.")
        doubts.append(Finding("no_better_than_baseline", message, remedy))
    if len(failed := rules[rules["status"] == FAILS]):
        message = say(
            "Rules that fail on the held-out baskets: {count:,}, such as {antecedent} → {consequent}.",
            count=len(failed),
            antecedent=failed["antecedent"].iloc[0],
            consequent=failed["consequent"].iloc[0],
        )
        remedy = say("Do not act on those that are marked. A higher rules.min_support gives fewer of them.")
        doubts.append(
            Finding(
                "rules_do_not_hold", message, remedy, "warning" if len(failed) > len(rules) / 5 else "note"
            )
        )
    return doubts


def _rule_blocks(rules: pd.DataFrame) -> list[Block]:
    words = {HOLDS: say("holds"), UNCONFIRMED: say("unconfirmed"), FAILS: say("fails")}
    headers = {
        "antecedent": say("If"),
        "consequent": say("Then"),
        "support": say("Support"),
        "confidence": say("Confidence"),
        "lift": say("Lift"),
        "holdout_confidence": say("Held-out confidence"),
        "holdout_lift": say("Held-out lift"),
        "status": say("Status"),
    }
    shown = rules.head(LISTED_RULES)
    shown = shown.assign(status=shown["status"].map(words))[list(headers)]
    shown = shown.round({"confidence": 3, "holdout_confidence": 3, "lift": 2, "holdout_lift": 2})
    note = say(
        "Lift is the confidence over the item's share of all baskets. A rule holds if Fisher's exact test "
        "confirms it on the held-out baskets, at a false discovery rate of 5%. It fails if its lift there "
        "is at most 1, or its confidence clearly below the minimum."
    )
    if len(shown) < len(rules):
        note = paragraph(note, say("The first {count:,} are shown; rules.csv has all.", count=len(shown)))
    # One item may end all the strongest rules, and a picture of those alone would show little.
    drawn = rules.groupby("consequent", sort=False).head(DRAWN_FOR_ONE_ITEM).head(DRAWN_RULES)
    arcs = list(zip(drawn["antecedent"], drawn["consequent"], drawn["lift"].tolist(), strict=True))
    nodes = list(dict.fromkeys([*drawn["antecedent"], *drawn["consequent"]]))
    support, confidence, lift = rules.head(LISTED_RULES)[["support", "confidence", "lift"]].to_numpy().T
    return [
        Table(say("Rules, the strongest first"), shown.rename(columns=headers), note, searchable=True),
        Graph(
            say("The strongest rules for each item"), nodes, arcs, note=say("Thicker arrows have more lift.")
        ),
        Scatter(
            say("Support, confidence and lift"),
            say("Support"),
            say("Confidence"),
            support,
            confidence,
            lift,
            say("Lift"),
        ),
    ]
