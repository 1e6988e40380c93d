"""The methods that a study of this kind compares, the simplest first."""

from assay.analyses.registry import Algorithm
from assay.models.network.candidates import IndependentNetwork, InformationNetwork
from assay.models.network.estimator import BayesianNetwork

ALGORITHMS = (
    Algorithm(
        "network",
        "baseline",
        "Independent columns",
        IndependentNetwork,
        "table",
        plan=IndependentNetwork.plan,
        explain=IndependentNetwork.explain,
    ),
    Algorithm(
        "network",
        "mutual_information",
        "Mutual information",
        InformationNetwork,
        "table",
        plan=InformationNetwork.plan,
        explain=InformationNetwork.explain,
    ),
    Algorithm(
        "network",
        "hill_climb",
        "Hill climbing",
        BayesianNetwork,
        "table",
        plan=BayesianNetwork.plan,
        explain=BayesianNetwork.explain,
    ),
)
