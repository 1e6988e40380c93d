"""A Bayesian network learned from a table."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from assay.errors import InputError
from assay.models.checks import (
    check_choice,
    check_count,
    check_limit,
    check_number,
    check_positive,
    generator,
)
from assay.models.inputs import check_weights
from assay.models.network.coding import code_rows, learn_states, named_columns
from assay.models.network.constraints import Constraints, arc_matrix
from assay.models.network.fitted import FittedNetwork
from assay.models.network.learning import METHODS, STRUCTURES, NetworkLearner
from assay.models.network.parameters import PRIORS
from assay.models.network.scores import SCORES, network_score
from assay.models.network.tables import CODE, MISSING, MOST_STATES, NetworkTables, lay_out, parents_of


@dataclass(eq=False, repr=False)
class BayesianNetwork(FittedNetwork):
    """P(x) = prod_v P(x_v | the parents of v), over columns of categories.

    Parameters
    ----------
    structure
        "hill_climb" searches for the best score. "chow_liu" takes the tree of most mutual information.
        "mutual_information" tests conditional independence. A list of arcs is taken as it is.
    scoring, escape
        The search's score: "bic" or "mdl", "aic", "bdeu", "k2" or "entropy"; and whether it goes on from the
        first local maximum.
    significance, max_parents
        The level of the tests, and the most parents that a variable is given.
    required, forbidden
        Arcs, each ("parent", "child") or "parent -> child".
    prior, equivalent_sample_size
        "uniform" adds 1 to each count, "jeffreys" 1/2, and "bdeu" spreads the sample size over each table.
        "mle" adds nothing.
    incomplete
        Rows with missing cells are used by "em" or by "gibbs". "drop" leaves them out.
    max_iter, tol, n_sweeps
        EM stops after so many steps, or once a row gains less than `tol`. Gibbs sampling makes so many
        sweeps.
    hidden
        The number of states of each variable that is never seen. One that is given no arc becomes a parent of
        every column.
    random_state
        Seeds whatever is drawn.

    Attributes
    ----------
    arcs_, states_, hidden_, n_parameters_
        The (parent, child) pairs, each variable's states, the hidden variables, and the free parameters.
    network_, counts_
        The graph with its tables, and the rows behind each cell.
    method_
        How the tables were estimated: "counting", "em" or "gibbs".
    objective_trace_, n_iter_, converged_
        EM's objective at each step, the steps, and whether `tol` ended them.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.

    Examples
    --------
    >>> import pandas as pd
    >>> days = pd.DataFrame({"rain": list("yyyynnnnnn") * 5, "wet": list("yyyyynnnnn") * 5})
    >>> network = BayesianNetwork(prior="mle").fit(days)
    >>> network.arcs_
    [('rain', 'wet')]
    >>> network.query(["rain"], given={"wet": "y"}).round(3).to_dict()
    {'n': 0.2, 'y': 0.8}
    """

    structure: Any = "hill_climb"
    _: KW_ONLY
    scoring: str = "bic"
    escape: bool = True
    significance: float = 0.01
    max_parents: int = 5
    required: Any = None
    forbidden: Any = None
    prior: str | None = "uniform"
    equivalent_sample_size: float = 1.0
    incomplete: str = "em"
    hidden: Mapping[str, int] | None = None
    max_iter: int = 200
    tol: float = 1e-6
    n_sweeps: int = 90
    random_state: int | None = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_settings()
        states, codes = self._learn_columns(X)
        names, weights = list(states), check_weights(sample_weight, len(codes))
        if not weights.all():
            codes, weights = codes[weights > 0], weights[weights > 0]
        sizes = np.array([len(own) for own in states.values()])
        learner = NetworkLearner(self, names, sizes, codes, weights, generator(self.random_state))
        if self.incomplete == "drop":
            learner = learner.complete_rows()

        constraints = self._constraints(names)
        layout = learner.lay_out(constraints.required)  # Refuses a cycle before any search.
        if isinstance(self.structure, str):
            layout = learner.lay_out(learner.find_arcs(constraints))
        self.method_, (self.counts_, self.objective_trace_, self.converged_) = learner.estimate(layout)
        self.n_iter_ = len(self.objective_trace_)
        values = layout.normalise(self.counts_ + learner.prior(layout))
        self.network_ = NetworkTables(names, list(states.values()), layout, values)
        return self

    def structure_score(self, X: Any, scoring: str | None = None) -> float:
        """The graph's score on complete rows, in natural logs. Higher is better."""
        scoring = check_choice("scoring", scoring or self.scoring, SCORES)
        codes = code_rows(X, self._network, ())
        if codes.min() < 0:
            raise InputError("A structure's score needs complete rows. Drop the others, or use score.")
        layout = self._network.layout
        counts = layout.tally(codes, np.ones(len(codes)))
        return network_score(layout, counts, scoring, self.equivalent_sample_size)

    def check_arcs(self, columns: Iterable[str]) -> None:
        """Refuse, without fitting, arcs that name no variable, contradict each other or form a cycle."""
        names = [*columns, *(self.hidden or ())]
        if len(set(names)) < len(names):
            raise InputError("A hidden variable has the name of a column. Give it another.")
        lay_out(names, [1] * len(names), parents_of(self._constraints(names).required))

    def _learn_columns(self, X: Any) -> tuple[dict[str, list[Any]], np.ndarray]:
        columns = named_columns(X)
        hidden = {str(name): size for name, size in (self.hidden or {}).items()}
        for name in hidden.keys() & columns.keys():
            if columns.pop(name).notna().any():
                raise InputError(f"Hidden variable {name!r} is a column with values. Drop it, or rename one.")
        states, codes = {}, {}
        for name, column in columns.items():
            states[name], codes[name] = learn_states(name, column)
        for name, size in hidden.items():
            states[name], codes[name] = [f"s{state + 1}" for state in range(size)], np.full(len(X), MISSING)
        self.feature_names_in_, self.n_features_in_ = np.array(list(columns), object), len(columns)
        self.hidden_ = list(hidden)
        return states, np.ascontiguousarray(np.array(list(codes.values()), CODE).T)

    def _constraints(self, names: list[str]) -> Constraints:
        required, forbidden = arc_matrix(self.required, names), arc_matrix(self.forbidden, names)
        if not isinstance(self.structure, str):
            required |= arc_matrix(self.structure, names)
        for u, v in np.argwhere(required & forbidden):
            raise InputError(f"The arc {names[u]} -> {names[v]} is both required and forbidden. Choose one.")
        seen = len(names) - len(self.hidden or ())
        for node in range(seen, len(names)):
            if not (required[node].any() or required[:, node].any()):
                required[node, :seen] = ~forbidden[node, :seen]
        return Constraints(required, forbidden, check_limit("max_parents", self.max_parents))

    def _check_settings(self) -> None:
        if isinstance(self.structure, str):
            check_choice("structure", self.structure, STRUCTURES)
        check_choice("scoring", self.scoring, SCORES)
        check_choice("prior", self.prior or "mle", PRIORS)
        check_choice("method for incomplete rows", self.incomplete, METHODS)
        for name in ("max_iter", "n_sweeps"):
            check_count(name, getattr(self, name))
        check_number("significance", self.significance, zero=False, below=1)
        check_positive("equivalent_sample_size", self.equivalent_sample_size)
        check_number("tol", self.tol)
        if self.hidden is not None and not (
            isinstance(self.hidden, Mapping)
            and all(
                isinstance(size, int | np.integer) and 2 <= size <= MOST_STATES
                for size in self.hidden.values()
            )
        ):
            raise InputError(
                f"hidden is {self.hidden!r}. Give each name 2 or more states, as in {{'type': 3}}."
            )
