"""How a study of rules mines each fold, and scores the rules on other baskets."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from assay.analyses.fitted import Model
from assay.analyses.fitting import Fitting
from assay.analyses.records import Candidate, Scores
from assay.analyses.registry import BASELINE, Plan, Settings
from assay.analyses.scoring import Scoring
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.models.rules.baskets import Baskets, as_baskets
from assay.study import Study


class RulesScoring(Scoring):
    metrics: ClassVar = {"lift": True, "confidence": True, "support": True, "hit_rate": True}

    def score(self, model: Model, rows: Rows) -> Scores:
        return rule_scores(model.estimator, model.prepare(self.validation_sample(rows)), self.study)


class RulesFitting(Fitting[RulesScoring]):
    explains_all_rows = True

    def default_candidates(self) -> list[str]:
        """Every miner finds the same itemsets, so one is enough: the one whose parameters were set."""
        return [name for name in self.study.models if name != BASELINE][:1] or ["fpgrowth"]

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        plan, name = super().plan(candidate, rows), candidate.algorithm.name
        shared = self.study.rules.model_dump(include={"min_support", "min_confidence"}, exclude_none=True)
        return plan if name == BASELINE else replace(plan, settings=shared | plan.settings, skip=None)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """A support given as a count is a count of all the baskets, so a part of them gets its share."""
        name, count = candidate.algorithm.name, settings.get("min_support")
        if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 1:
            return super().fit(candidate, settings, rows)
        share = -(-int(count) * len(self.sample(candidate, rows)) // len(rows.data.frame))
        # The user's own parameters win over `settings`, so the share goes in as one of those.
        own = {name: self.study.models.get(name, {}) | {"min_support": share}}
        return Fitting(Scoring(self.study.model_copy(update={"models": own}))).fit(candidate, settings, rows)


def rule_scores(estimator: Any, prepared: pd.DataFrame, study: Study) -> Scores:
    """Confidence and lift are pooled over the rules, so that a rule that seldom applies has little say."""
    baskets = as_baskets(prepared)
    rules = estimator.measure(baskets)
    found, applied = rules["count"].sum(), rules["antecedent_count"].sum()
    by_chance = (rules["antecedent_count"] * rules["consequent_count"]).sum() / len(prepared)
    return {
        "lift": float(found / by_chance) if by_chance else math.nan,
        "confidence": float(found / applied) if applied else math.nan,
        "support": float(rules["support"].mean()),
        "hit_rate": hit_rate(
            estimator, baskets, study.rules.recommendations, np.random.default_rng(study.seed)
        ),
    }


def hit_rate(estimator: Any, baskets: Baskets, offered: int, rng: np.random.Generator) -> float:
    """Hide one item of each basket that has several: how often is it among those recommended?"""
    matrix = baskets.matrix.tocsr()
    matrix = matrix[np.flatnonzero(np.diff(matrix.indptr) > 1)]
    if not matrix.shape[0]:
        return math.nan
    places = matrix.indptr[:-1] + rng.integers(np.diff(matrix.indptr))
    hidden = baskets.items.to_numpy(zero_copy_only=False)[matrix.indices[places]]
    matrix.data[places] = False
    matrix.eliminate_zeros()
    offers = estimator.recommend(Baskets(sparse.csc_array(matrix), baskets.items), offered)
    return float((offers["item"].to_numpy(object) == hidden[offers["basket"]]).sum() / len(hidden))
