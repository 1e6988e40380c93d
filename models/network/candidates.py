"""`BayesianNetwork` with other defaults, as a study's other candidates."""

from dataclasses import dataclass
from typing import Any

from assay.models.network.estimator import BayesianNetwork


@dataclass(eq=False, repr=False)
class IndependentNetwork(BayesianNetwork):
    """No arcs: what any structure has to beat. The parameters and attributes are `BayesianNetwork`'s.

    >>> IndependentNetwork().fit([["a", "a"], ["b", "b"]] * 20).arcs_
    []
    """

    structure: Any = ()


@dataclass(eq=False, repr=False)
class InformationNetwork(BayesianNetwork):
    """Structure by tests of conditional mutual information, or by the Chow-Liu tree.

    The parameters and attributes are `BayesianNetwork`'s.

    >>> InformationNetwork().fit([["a", "a"], ["b", "b"]] * 20).arcs_
    [('x0', 'x1')]
    """

    structure: Any = "mutual_information"
