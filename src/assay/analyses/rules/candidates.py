"""The methods that a study of this kind compares, the simplest first."""

from assay.analyses.registry import Algorithm
from assay.models.rules.apriori import Apriori
from assay.models.rules.baseline import PopularItems
from assay.models.rules.fpgrowth import FPGrowth

ALGORITHMS = (
    Algorithm(
        "rules",
        "baseline",
        "The commonest items",
        PopularItems,
        "table",
        plan=PopularItems.plan,
        explain=PopularItems.explain,
    ),
    Algorithm(
        "rules", "fpgrowth", "FP-growth", FPGrowth, "table", plan=FPGrowth.plan, explain=FPGrowth.explain
    ),
    Algorithm("rules", "apriori", "Apriori", Apriori, "table", plan=Apriori.plan, explain=Apriori.explain),
)
