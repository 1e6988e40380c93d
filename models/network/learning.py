"""From coded rows to a graph and its counts, whether or not cells are missing."""

from typing import Any, NamedTuple

import numpy as np

from assay.errors import InputError
from assay.models.network.constraints import Constraints
from assay.models.network.information import chow_liu, conditional_tests
from assay.models.network.parameters import (
    EstimatedCounts,
    expectation_maximisation,
    gibbs_sampling,
    pseudo_counts,
    starting_values,
)
from assay.models.network.scores import FamilyScores
from assay.models.network.search import hill_climb
from assay.models.network.tables import TableLayout, lay_out, parents_of

STRUCTURES = ("hill_climb", "chow_liu", "mutual_information")
METHODS = ("em", "gibbs", "drop")
COMPLETIONS = 2
SWEEPS_PER_COMPLETION = 15
HIDDEN_STARTS = 4


class NetworkLearner(NamedTuple):
    """`settings` is the estimator, already validated."""

    settings: Any
    names: list[str]
    sizes: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    rng: np.random.Generator

    def complete_rows(self) -> "NetworkLearner":
        whole = self.codes.min(axis=1) >= 0
        if not whole.any():
            raise InputError("Every row has a missing cell, so none can be kept. Use incomplete='em'.")
        return self._replace(codes=self.codes[whole], weights=self.weights[whole])

    def lay_out(self, arcs: np.ndarray) -> TableLayout:
        return lay_out(self.names, self.sizes.tolist(), parents_of(arcs))

    def prior(self, layout: TableLayout) -> np.ndarray:
        return pseudo_counts(layout, self.settings.prior or "mle", self.settings.equivalent_sample_size)

    def find_arcs(self, constraints: Constraints) -> np.ndarray:
        """With missing cells, by stochastic structural EM: complete the rows by one graph, learn the next.

        The first graph takes "missing" as one more state, which keeps the signal of a mostly empty column.
        It is a tree: a missing cell separates nothing, so a search would add false arcs, and the rows
        completed by them would confirm them. With a hidden variable it has only the required arcs, lest
        others explain what that one should.
        """
        missing = self.codes < 0
        if not missing.any():
            return self._search(self.codes, constraints, final=True)
        arcs = constraints.required
        if not missing.all(axis=0).any():
            marked = np.where(missing, self.sizes.astype(self.codes.dtype), self.codes)
            sizes = self.sizes + missing.any(axis=0)
            arcs = chow_liu(FamilyScores(marked, self.weights, sizes, "entropy"), constraints)
        for completion in range(1, COMPLETIONS + 1):
            _, completed = self._gibbs(self.lay_out(arcs), SWEEPS_PER_COMPLETION)
            arcs = self._search(completed, constraints, final=completion == COMPLETIONS)
        return arcs

    def estimate(self, layout: TableLayout) -> tuple[str, EstimatedCounts]:
        """The method that was used, and the counts from which the tables follow."""
        if self.codes.min() >= 0:
            return "counting", EstimatedCounts(layout.tally(self.codes, self.weights), [])
        if self.settings.incomplete == "em" and (counted := self._em(layout)):
            return "em", counted
        return "gibbs", EstimatedCounts(self._gibbs(layout, self.settings.n_sweeps)[0], [])

    def _search(self, codes: np.ndarray, constraints: Constraints, final: bool) -> np.ndarray:
        settings, sizes = self.settings, self.sizes
        if settings.structure == "hill_climb":
            scores = FamilyScores(
                codes, self.weights, sizes, settings.scoring, settings.equivalent_sample_size
            )
            return hill_climb(scores, constraints, escape=final and settings.escape)
        entropies = FamilyScores(codes, self.weights, sizes, "entropy")
        if settings.structure == "chow_liu":
            return chow_liu(entropies, constraints)
        return conditional_tests(entropies, constraints, settings.significance)

    def _em(self, layout: TableLayout) -> EstimatedCounts | None:
        rows, runs = (layout, self.codes, self.weights), HIDDEN_STARTS if self._has_hidden() else 1
        starts = [starting_values(*rows, self.rng) for _ in range(runs)]
        return expectation_maximisation(
            *rows, self.prior(layout), starts, self.settings.max_iter, self.settings.tol
        )

    def _gibbs(self, layout: TableLayout, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
        rows = layout, self.codes, self.weights
        # From random tables, a chain needs many more sweeps to find a hidden variable's meaning.
        sweeps *= HIDDEN_STARTS if self._has_hidden() else 1
        return gibbs_sampling(*rows, self.prior(layout), starting_values(*rows, self.rng), sweeps, self.rng)

    def _has_hidden(self) -> bool:
        return bool((self.codes.max(axis=0) < 0).any())
