"""`BayesianNetwork` with other defaults, as a study's other candidates."""

from functools import partialmethod

from assay.models.network.estimator import BayesianNetwork


class IndependentNetwork(BayesianNetwork):
    """No arcs: what any structure has to beat. The parameters and attributes are `BayesianNetwork`'s.

    >>> IndependentNetwork().fit([["a", "a"], ["b", "b"]] * 20).arcs_
    []
    """

    __init__ = partialmethod(BayesianNetwork.__init__, structure=())


class InformationNetwork(BayesianNetwork):
    """Structure by tests of conditional mutual information, or by the Chow-Liu tree.

    The parameters and attributes are `BayesianNetwork`'s.

    >>> InformationNetwork().fit([["a", "a"], ["b", "b"]] * 20).arcs_
    [('x0', 'x1')]
    """

    __init__ = partialmethod(BayesianNetwork.__init__, structure="mutual_information")
