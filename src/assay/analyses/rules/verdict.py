"""List the rules of all the baskets, and test them on baskets that they were not mined from."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtr
from sklearn.base import clone

from assay.analyses.fitted import Model
from assay.analyses.judging import Judging
from assay.analyses.records import Evaluation, Evidence, Scores
from assay.analyses.registry import BASELINE
from assay.analyses.rules.fitting import RulesFitting, rule_scores
from assay.blocks import Block, Finding, Graph, Scatter, Section, Table, Text
from assay.language import counted, listed, metric_title, paragraph, say
from assay.models.rules.lattice import size
from assay.study import Study

LEVEL = 0.05
LISTED_RULES, DRAWN_RULES, DRAWN_FOR_ONE_ITEM = 1_000, 20, 6
HOLDS, UNCONFIRMED, UNTESTED, FAILS = STATUSES = "holds", "unconfirmed", "untested", "fails"
FEW_RULES = 100
"""With no more rules than this in all, the redundant ones are listed too, as a textbook lists them."""
_FEW_ITEMSETS = 1_000
_SIDES = ["antecedent", "consequent"]
_MEASURES = ["count", "support", "confidence", "lift"]


class RulesJudging(Judging[RulesFitting]):
    def method_notes(self, training_rows: int) -> list[str]:
        note = say(
            "Each fold mines its own rules. The baseline's rules have no condition, so their lift is 1."
        )
        return [note, *super().method_notes(training_rows)]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        # The rules are reported even where the baseline wins.
        name = next((each.model for each in evidence.standings if each.model != BASELINE), BASELINE)
        winner, scores = evidence.final.name, {}
        if len(evidence.holdout):
            for each in (name, BASELINE):
                trained = evidence.trained(each).model
                scores[each] = rule_scores(trained.estimator, trained.prepare(evidence.holdout), self.study)
        holdout, sections = scores.get(winner, {}), _score_sections(scores, self.study)
        if name == BASELINE:
            return Evaluation(holdout, [Text(say("No miner ran, so there are no rules."))], sections)

        model = evidence.final if name == winner else self._reported(evidence, name)
        rules, miner = _listed_rules(model.estimator), model.estimator
        files: dict[str, pd.DataFrame | str] = {"itemsets.csv": _flat(miner.marked_itemsets())}
        verdict: list[Block] = [_summary(miner, rules), *_in_every_basket(miner)]
        if len(evidence.holdout):
            tested = files["tested_rules.csv"] = _flat(self._test(evidence, model))
            rules = rules.merge(tested.drop(columns=_MEASURES), "left", _SIDES).fillna({"status": UNTESTED})
            verdict += _test_results(_most_telling_first(tested), scores[name], scores[BASELINE], evidence)
        rules = files["rules.csv"] = _most_telling_first(rules)
        if rules.empty:
            message = say(
                "No rule is frequent and confident enough, so only the commonest items are recommended."
            )
            verdict.append(
                Finding("no_rules", message, say("Lower rules.min_confidence or rules.min_support."))
            )
        else:
            sections.insert(0, Section(say("The rules"), _rule_blocks(rules)))
        return Evaluation(holdout, verdict, sections, files)

    def _reported(self, evidence: Evidence, name: str) -> Model:
        trained = evidence.trained(name)
        if not evidence.refits:
            return trained.model
        return self.fitting.fit(evidence.candidate(name), trained.settings, evidence.all_rows)[0]

    def _test(self, evidence: Evidence, model: Model) -> pd.DataFrame:
        """Held-out baskets cannot test a rule that they helped to find, so the others are mined alone.

        That takes the reported model's support and intervals, so that both speak of the same rules.
        """
        miner = model.estimator
        if evidence.refits:
            training = self.fitting.sample(evidence.candidate(model.name), evidence.training)
            miner = clone(miner).set_params(min_support=miner.min_count_ / miner.n_baskets_)
            miner.fit(model.prepare(training))
        return tested_rules(miner, model.prepare(evidence.holdout))


def tested_rules(miner: Any, holdout: pd.DataFrame) -> pd.DataFrame:
    """The miner's rules with their held-out measures, and a `status`.

    A rule holds if Fisher's exact test finds its sides associated, at a false discovery rate of 5%. It fails
    if, at the same rate, its lift is shown to be below 1 or its confidence below the minimum.
    """
    from scipy.stats import false_discovery_control, hypergeom

    rules, again = miner.measure(), miner.measure(holdout)
    both, left, right = again[["count", "antecedent_count", "consequent_count"]].to_numpy().T
    p_values = false_discovery_control(np.clip(hypergeom.sf(both - 1, len(holdout), right, left), 0, 1))
    against = np.minimum(
        hypergeom.cdf(both, len(holdout), right, left), bdtr(both, left, miner.min_confidence)
    )
    fails = false_discovery_control(np.clip(2 * against, 0, 1)) <= LEVEL  # Twice, for the two tests.
    return rules[[*_SIDES, *_MEASURES]].assign(
        **{f"holdout_{name}": again[name] for name in _MEASURES},
        p_value=p_values,
        status=np.select([fails, p_values <= LEVEL], [FAILS, HOLDS], UNCONFIRMED),
    )


def _score_sections(scores: dict[str, Scores], study: Study) -> list[Section]:
    note = say(
        "Lift and confidence are pooled over the rules. hit_rate: one item of each basket is hidden, and "
        "found among {count} recommendations. The baseline recommends the commonest items.",
        count=study.rules.recommendations,
    )
    table = Table(
        say("Hold-out scores"),
        pd.DataFrame(scores).rename(index=metric_title).rename_axis(say("Metric")),
        note,
    )
    return [Section(say("Scores on the hold-out"), [table])] if scores else []


def _listed_rules(miner: Any) -> pd.DataFrame:
    rules = _flat(miner.measure())[[*_SIDES, *_MEASURES]].assign(redundant=False)
    if size(miner.lattice_) > _FEW_ITEMSETS or len(every := miner.rules()) > FEW_RULES:
        return rules
    others = _flat(every)[[*_SIDES, *_MEASURES]].assign(redundant=True)
    return pd.concat([rules, others], ignore_index=True).drop_duplicates(_SIDES)


def as_text(lists: pd.Series) -> pd.Series:
    joined = pc.binary_join(pa.array(lists).cast(pa.list_(pa.string())), ", ")
    return pd.Series(joined.to_pandas().array, lists.index, "str")


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(
        **{name: as_text(frame[name]) for name in ("items", "antecedent", "consequent") if name in frame}
    )


def _most_telling_first(rules: pd.DataFrame) -> pd.DataFrame:
    """By status, then by the lift where it was mined: choosing by the held-out lift would flatter it."""
    keys = [-rules["lift"]]
    if "status" in rules:
        keys.append(pd.Index(STATUSES).get_indexer(rules["status"]))
    if "redundant" in rules:
        keys.append(rules["redundant"])
    return rules.take(np.lexsort(keys))


def _summary(miner: Any, rules: pd.DataFrame) -> Text:
    sentences = [
        say(
            "Found {rules} with a confidence of at least {confidence:.4g} and a support of at least "
            "{support:.3g} ({count:,} of {baskets:,} baskets).",
            rules=counted(len(rules), "rule"),
            confidence=miner.min_confidence,
            support=miner.min_count_ / miner.n_baskets_,
            count=miner.min_count_,
            baskets=miner.n_baskets_,
        )
    ]
    if redundant := int(rules["redundant"].sum()):
        sentences.append(say("Simpler rules make {count:,} of them redundant.", count=redundant))
    if miner.min_support is None:
        sentences.append(
            say("The support was chosen to give a readable number of rules; rules.min_support sets it.")
        )
    return Text(paragraph(*sentences))


def _in_every_basket(miner: Any) -> list[Finding]:
    items = miner.items_[miner.item_counts_ == miner.n_baskets_]
    message = say("Every basket that was mined holds {items}.", items=listed(items))
    remedy = say("Such an item is in no useful rule and doubles the itemsets, so it is best removed.")
    return [Finding("item_in_every_basket", message, remedy, "note")] if len(items) else []


def _test_results(rules: pd.DataFrame, own: Scores, baseline: Scores, evidence: Evidence) -> list[Block]:
    if rules.empty:
        return []
    sentences = [
        say(
            "Of the {rules} found without the {baskets}, those baskets confirm {holds:,}, refute {fails:,} "
            "and leave {unconfirmed:,} open.",
            rules=counted(len(rules), "rule"),
            baskets=counted(len(evidence.holdout), "held-out basket"),
            holds=(rules["status"] == HOLDS).sum(),
            fails=(rules["status"] == FAILS).sum(),
            unconfirmed=(rules["status"] == UNCONFIRMED).sum(),
        )
    ]
    if (best := rules.iloc[0])["status"] == HOLDS:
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
                count=evidence.holdout.study.rules.recommendations,
                own=own["hit_rate"],
                baseline=baseline["hit_rate"],
            )
        )
    return [*map(Text, sentences), *_doubts(rules)]


def _doubts(rules: pd.DataFrame) -> list[Block]:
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
        remedy = say(
            "Do not act on those that tested_rules.csv marks. A higher rules.min_support gives fewer."
        )
        many = len(failed) > len(rules) / 5
        doubts.append(Finding("rules_do_not_hold", message, remedy, "warning" if many else "note"))
    return doubts


def _rule_blocks(rules: pd.DataFrame) -> list[Block]:
    words = {
        HOLDS: say("holds"),
        UNCONFIRMED: say("unconfirmed"),
        UNTESTED: say("untested"),
        FAILS: say("fails"),
    }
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
    shown = rules.head(LISTED_RULES).replace({"status": words}).filter(list(headers))
    if rules["redundant"].any():
        shown[say("Redundant")] = np.where(rules["redundant"], "✓", "")
    shown = shown.round({"confidence": 3, "holdout_confidence": 3, "lift": 2, "holdout_lift": 2})
    note = say(
        "Lift is the confidence over the item's share of all baskets. A rule is redundant if it has several "
        "items on its right, or adds no confidence to one with fewer conditions. Such rules are listed only "
        "when there are at most {count} in all.",
        count=FEW_RULES,
    )
    if "status" in rules:
        testing = say(
            "A rule holds if Fisher's exact test confirms it on the held-out baskets, at a false discovery "
            "rate of 5%. It fails if they show its lift to be below 1, or its confidence below the minimum. "
            "It is untested if it is redundant, or was not found without them."
        )
        note = paragraph(note, testing)
    if len(shown) < len(rules):
        note = paragraph(note, say("The first {count:,} are shown; rules.csv has all.", count=len(shown)))
    # One item may end all the strongest rules, and a picture of those alone would show little.
    drawn = rules.groupby("consequent", sort=False).head(DRAWN_FOR_ONE_ITEM).head(DRAWN_RULES)
    arcs = list(zip(drawn["antecedent"], drawn["consequent"], drawn["lift"].tolist(), strict=True))
    nodes = list(dict.fromkeys([*drawn["antecedent"], *drawn["consequent"]]))
    support, confidence, lift = rules.head(LISTED_RULES)[["support", "confidence", "lift"]].to_numpy().T
    blocks: list[Block] = [
        Table(say("Rules, the strongest first"), shown.rename(columns=headers), note, searchable=True),
        Graph(
            say("The strongest rules for each item"), nodes, arcs, note=say("Thicker arrows have more lift.")
        ),
    ]
    if len(rules) > DRAWN_RULES:
        title = say("Support, confidence and lift")
        blocks.append(
            Scatter(title, say("Support"), say("Confidence"), support, confidence, lift, say("Lift"))
        )
    return blocks
