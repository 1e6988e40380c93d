"""`BayesianNetwork` with other defaults, as a study's other candidates."""

from dataclasses import replace
from functools import partialmethod

from assay.models.base import Plan, Shape
from assay.models.network.estimator import BayesianNetwork


class IndependentNetwork(BayesianNetwork):
    """No arcs: what any structure has to beat.

    >>> IndependentNetwork().fit([["a", "a"], ["b", "b"]] * 20).arcs_
    []
    """

    __init__ = partialmethod(BayesianNetwork.__init__, structure=())

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        return Plan(super().plan(shape).settings)


class InformationNetwork(BayesianNetwork):
    """Structure by tests of conditional mutual information, or by the Chow-Liu tree.

    >>> InformationNetwork().fit([["a", "a"], ["b", "b"]] * 20).arcs_
    [('x0', 'x1')]
    """

    __init__ = partialmethod(BayesianNetwork.__init__, structure="mutual_information")

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        plan = super().plan(shape)
        if shape.columns > 100:  # Too many tests.
            return replace(plan, settings=plan.settings | {"structure": "chow_liu"}, search=())
        return replace(plan, search=[{"structure": "mutual_information"}, {"structure": "chow_liu"}])
