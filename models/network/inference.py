"""Answers from a network: exact where the work fits, and by likelihood weighting where it does not."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from assay.errors import InputError
from assay.models.checks import generator
from assay.models.network.elimination import RowInference, eliminate, schedule
from assay.models.network.sampling import draw_forwards, work_blocks
from assay.models.network.tables import (
    CODE,
    MISSING,
    Factors,
    NetworkTables,
    TableLayout,
    ancestry,
    c_strides,
)
from assay.models.threads import parallel_map, row_blocks

MOST_ROOM = 1 << 24
"""The cells that exact inference may multiply for one query."""
LEAST_ROOM = 1 << 14
ROOM_FOR_ALL_ROWS = 1 << 29
SAMPLES_PER_ROW = 500
_CELLS_PER_DRAW = 1 << 22


class ApproximationWarning(UserWarning):
    """The network is too wide for exact inference, so an answer was estimated by sampling."""


class Answer(NamedTuple):
    probabilities: np.ndarray
    """Over the combinations of the asked variables' states, the last changing fastest."""
    log_evidence: float
    effective_samples: float | None = None
    """None for an exact answer."""


def exact_answer(network: NetworkTables, asked: Sequence[int], given: Mapping[int, int]) -> Answer | None:
    """The joint posterior, or None if the network is too wide.

    Only ancestors of the question matter. A table of ones over the asked variables joins them, and its
    expected counts are the answer.
    """
    layout, end = network.layout, len(network.values)
    kept = sorted(ancestry(layout.parents, [*asked, *given]))
    shape, tables = [len(network.states[node]) for node in asked], np.array([*kept, -1])
    members, strides = layout.members.take(tables, 0), layout.strides.take(tables, 0)
    if (spare := members.shape[1] - len(asked)) < 0:
        members, strides = (
            np.pad(each, [(0, 0), (0, -spare)], constant_values=-1) for each in (members, strides)
        )
    members[-1], strides[-1] = [*asked] + [-1] * spare, c_strides(shape) + [0] * spare
    values = np.empty(end + math.prod(shape))
    values[:end], values[end:] = network.values, 1.0
    factors = Factors(layout.sizes, members, strides, layout.starts.take(tables), values)

    row = [0] * len(layout.sizes)
    for node in kept:
        row[node] = given.get(node, MISSING)
    codes = np.array([row], CODE)
    found = eliminate(factors, schedule(factors, codes[0] < 0, MOST_ROOM), codes, np.array([1.0]))
    log_evidence = float(found.log_likelihood[0])
    return None if math.isnan(log_evidence) else Answer(found.counts[end:], log_evidence)


def sampled_answer(
    network: NetworkTables,
    asked: Sequence[int],
    given: Mapping[int, int],
    samples: int,
    rng: np.random.Generator,
) -> Answer:
    """Estimate the joint posterior by likelihood weighting."""
    layout, kept = network.layout, ancestry(network.layout.parents, [*asked, *given])
    layout = layout._replace(order=[node for node in layout.order if node in kept])
    row = np.array([given.get(node, MISSING) for node in range(len(layout.sizes))], CODE)
    shape, cells, log_weights = layout.sizes[list(asked)], [], []
    for block in row_blocks(samples, max(1, _CELLS_PER_DRAW // len(row))):
        drawn, logs = draw_forwards(layout, network.values, np.tile(row, (block.stop - block.start, 1)), rng)
        cells.append(np.ravel_multi_index(tuple(drawn[:, asked].T), shape))
        log_weights.append(logs)
    logs = np.concatenate(log_weights)
    if logs.max() == -np.inf:
        raise InputError(
            f"None of {samples:,} samples agrees with the evidence, so it is impossible or very rare. "
            "Give less evidence, or ask for more samples."
        )
    total = logsumexp(logs)
    weights = np.exp(logs - total)
    probabilities = np.bincount(np.concatenate(cells), weights, shape.prod())
    return Answer(probabilities, float(total - math.log(samples)), float(1 / (weights @ weights)))


def exact_rows(
    layout: TableLayout,
    values: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray | None,
    marginals: bool = False,
) -> RowInference:
    """Infer exactly for each row that fits in its share of the room. The others' likelihoods are NaN."""
    factors = layout.factors(values)
    room = min(max(ROOM_FOR_ALL_ROWS // len(codes), LEAST_ROOM), MOST_ROOM)
    plan = schedule(factors, codes.min(axis=0) < 0, room)
    parts = parallel_map(
        lambda rows: eliminate(
            factors, plan, codes[rows], None if weights is None else weights[rows], marginals
        ),
        work_blocks(len(codes)),
    )
    return RowInference(
        np.concatenate([part.log_likelihood for part in parts]),
        np.sum([part.counts for part in parts], axis=0),
        [np.concatenate(pieces) for pieces in zip(*(part.marginals for part in parts), strict=True)],
    )


def infer_rows(network: NetworkTables, codes: np.ndarray, marginals: bool, seed: int | None) -> RowInference:
    """Each row's likelihood and, if wanted, the posteriors of its missing cells. Ignore the counts."""
    layout, values = network.layout, network.values
    found = exact_rows(layout, values, codes, np.ones(len(codes)) if marginals else None, marginals)
    wide = np.flatnonzero(np.isnan(found.log_likelihood))
    if not wide.size:
        return found
    warnings.warn(
        f"{wide.size:,} rows have too many missing cells for exact inference in this network. "
        f"Each was estimated from {SAMPLES_PER_ROW} weighted samples.",
        ApproximationWarning,
        stacklevel=2,
    )
    rng = generator(seed)
    missing_rows = [np.flatnonzero(column < 0) for column in codes.T] if marginals else []
    for block in row_blocks(len(wide), max(1, _CELLS_PER_DRAW // (SAMPLES_PER_ROW * codes.shape[1]))):
        rows = wide[block]
        drawn, logs = draw_forwards(layout, values, np.repeat(codes[rows], SAMPLES_PER_ROW, axis=0), rng)
        logs = logs.reshape(len(rows), SAMPLES_PER_ROW)
        totals = logsumexp(logs, axis=1)
        found.log_likelihood[rows] = totals - math.log(SAMPLES_PER_ROW)
        for node, posteriors in enumerate(found.marginals):
            unknown, states = codes[rows, node] < 0, layout.sizes[node]
            cells = drawn[:, node].reshape(logs.shape)[unknown] + states * np.arange(unknown.sum())[:, None]
            weights = np.exp(logs[unknown] - totals[unknown, None])
            shares = np.bincount(cells.ravel(), weights.ravel(), states * unknown.sum())
            posteriors[np.searchsorted(missing_rows[node], rows[unknown])] = shares.reshape(-1, states)
    return found
