"""The methods that a study of this kind compares, the simplest first."""

from dataclasses import replace

from assay.analyses.registry import Algorithm, Plan, Shape
from assay.analyses.rules.explain import explain_apriori, explain_baseline, explain_fpgrowth
from assay.language import say
from assay.models.rules.apriori import Apriori
from assay.models.rules.baseline import PopularItems
from assay.models.rules.fpgrowth import FPGrowth

_MOST_ENTRIES = 3_000_000


def plan_baseline(shape: Shape) -> Plan:
    """The shape's columns are the items in an average basket."""
    return Plan(max_rows=max(_MOST_ENTRIES // max(shape.columns, 1), 10_000))


def plan_fpgrowth(shape: Shape) -> Plan:
    return replace(plan_baseline(shape), settings={"min_improvement": 0.01})


def plan_apriori(shape: Shape) -> Plan:
    return replace(plan_fpgrowth(shape), skip=say("It finds the same itemsets as FP-growth."))


ALGORITHMS = (
    Algorithm(
        "rules", "baseline", "The commonest items", PopularItems, "table", plan_baseline, explain_baseline
    ),
    Algorithm("rules", "fpgrowth", "FP-growth", FPGrowth, "table", plan_fpgrowth, explain_fpgrowth),
    Algorithm("rules", "apriori", "Apriori", Apriori, "table", plan_apriori, explain_apriori),
)
