"""The methods that a study of this kind compares, the simplest first."""

from dataclasses import replace
from functools import partial

from assay.analyses.network.explain import explain_network
from assay.analyses.registry import Algorithm, Plan, Shape
from assay.models.network.candidates import IndependentNetwork, InformationNetwork
from assay.models.network.estimator import BayesianNetwork

_MANY_COLUMNS = 100


def plan_baseline(shape: Shape) -> Plan:
    return Plan(plan_hill_climb(shape).settings)


def plan_mutual_information(shape: Shape) -> Plan:
    plan = plan_hill_climb(shape)
    tree = {"structure": "chow_liu"} if shape.columns > _MANY_COLUMNS else {}  # The tests would be too many.
    return replace(plan, settings=plan.settings | tree, search=())


def plan_hill_climb(shape: Shape) -> Plan:
    # A pass over the rows costs rows x columns, and a search makes a number in proportion to the columns.
    max_rows = max(1_000, 50_000_000 // max(shape.columns, 16) ** 2)
    search = [{"scoring": "bic"}, {"scoring": "aic"}, {"scoring": "bdeu"}]
    settings = {
        "prior": "bdeu",
        "equivalent_sample_size": 10.0,
        "tol": 1e-4,
        "escape": shape.columns <= _MANY_COLUMNS,
    }
    return Plan(settings, search, max_rows)


_network = partial(Algorithm, "network", takes="table", explain=explain_network)

ALGORITHMS = (
    _network("baseline", "Independent columns", IndependentNetwork, plan=plan_baseline),
    _network("mutual_information", "Mutual information", InformationNetwork, plan=plan_mutual_information),
    _network("hill_climb", "Hill climbing", BayesianNetwork, plan=plan_hill_climb),
)
