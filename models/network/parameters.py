"""The tables of a given graph, from complete rows or from rows with missing cells.

Each estimate is (N_jk + a) / (N_j + r a): the posterior mean under a Dirichlet prior of `a` for each cell,
and the maximum of the likelihood when a = 0. With missing cells, EM and Gibbs sampling supply the counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from assay.models.network.coding import distinct_rows
from assay.models.network.inference import exact_rows
from assay.models.network.sampling import GibbsChain, draw_forwards
from assay.models.network.tables import TableLayout

PRIORS = ("uniform", "jeffreys", "bdeu", "mle")


class EstimatedCounts(NamedTuple):
    counts: np.ndarray
    trace: list[float]
    """For EM, the objective per row before each update."""
    converged: bool = True


def pseudo_counts(layout: TableLayout, prior: str, sample_size: float) -> np.ndarray:
    """The prior's `a` for each cell."""
    cells = np.diff(layout.starts)
    if prior == "bdeu":
        return np.repeat(sample_size / cells, cells)
    return np.full(cells.sum(), {"uniform": 1.0, "jeffreys": 0.5, "mle": 0.0}[prior])


def starting_values(
    layout: TableLayout, codes: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Estimate each table from the rows that hold all its variables; draw one at random if there are none.

    Equal rows would make a hidden variable's states alike, and neither method could tell them apart.
    """
    counts = layout.tally(codes, weights)
    unseen = np.repeat(np.add.reduceat(counts, layout.starts[:-1]) == 0, np.diff(layout.starts))
    return layout.normalise(np.where(unseen, rng.gamma(2.0, size=len(counts)), counts + 0.5))


def expectation_maximisation(
    layout: TableLayout,
    codes: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    starts: list[np.ndarray],
    max_iter: int,
    tol: float,
) -> EstimatedCounts | None:
    """The best run's expected counts, or None if a row is too wide for exact inference.

    No step lowers the objective: the log-likelihood of the known cells plus sum(a ln(theta)).
    """
    incomplete = codes.min(axis=1) < 0
    complete = layout.tally(codes[~incomplete], weights[~incomplete])
    rows, row_weights = distinct_rows(codes[incomplete], weights[incomplete])
    runs = []
    for values in starts:
        trace: list[float] = []
        converged = False
        while len(trace) < max_iter and not converged:
            found = exact_rows(layout, values, rows, row_weights)
            if np.isnan(found.log_likelihood).any():
                return None
            objective = (found.log_likelihood * row_weights).sum() + xlogy(complete + prior, values).sum()
            trace.append(float(objective / weights.sum()))
            values = layout.normalise(found.counts + complete + prior)
            converged = len(trace) > 1 and trace[-1] - trace[-2] < tol
        runs.append(EstimatedCounts(found.counts + complete, trace, converged))
    return max(runs, key=lambda run: run.trace[-1])


def gibbs_sampling(
    layout: TableLayout,
    codes: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    values: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the missing cells given the tables, and the tables given the completed rows, in turn.

    Returns the mean counts of the last two thirds of the sweeps, and the last completed rows.
    """
    incomplete = codes.min(axis=1) < 0
    complete = layout.tally(codes[~incomplete], weights[~incomplete])
    start, _ = draw_forwards(layout, values, codes[incomplete], rng)
    chain = GibbsChain(layout, codes[incomplete], start, weights[incomplete])
    # With no prior at all, a cell that one sweep left empty could never be drawn again.
    prior = np.where(prior > 0, prior, 0.5)
    total, burn_in = np.zeros(len(values)), sweeps // 3
    for sweep in range(sweeps):
        counts = complete + chain.sweep(values, rng)
        values = np.maximum(layout.normalise(rng.gamma(counts + prior)), 1e-100)
        if sweep >= burn_in:
            total += counts
    completed = codes.copy()
    completed[incomplete] = chain.rows
    return total / (sweeps - burn_in), completed
