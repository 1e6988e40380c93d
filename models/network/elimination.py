"""Exact inference by variable elimination, a row at a time.

Only a row's unknown variables are summed out, so a few missing cells are cheap however wide the network
is. Each table waits in the bucket of its first unknown variable. Summing that variable out leaves a message
for a later bucket, and a second pass back through the buckets gives the posterior of every table's cells.
"""

import math
from typing import NamedTuple

import numpy as np

from assay.models.network.tables import Factors
from assay.models.threads import kernel

MOST_AXES = 40
_RESCALE_BELOW = 1e-50


class RowInference(NamedTuple):
    log_likelihood: np.ndarray
    """Of each row's known cells: -inf if they are impossible, NaN if the row needs more room."""
    counts: np.ndarray
    """The expected weight of each cell of each table."""
    marginals: list[np.ndarray]
    """For each variable, its posterior in each row where it is unknown."""


class Schedule(NamedTuple):
    order: np.ndarray
    room: int
    """The most cells that one row's products may have in all."""


def schedule(factors: Factors, unknown: np.ndarray, most_room: int) -> Schedule:
    """Order the variables that may be unknown. A row in which some are known needs no more room."""
    order = np.empty(np.count_nonzero(unknown), np.int64)
    widest = _order_by_least_fill(factors, unknown.copy(), order)
    return Schedule(order, int(min(most_room, widest * (len(factors.members) + len(order)))))


def eliminate(
    factors: Factors, plan: Schedule, codes: np.ndarray, weights: np.ndarray | None, marginals: bool = False
) -> RowInference:
    """Infer for each row. Without weights, only the likelihoods are computed."""
    cells = len(factors.values)
    values, mass = np.empty(cells + 2 * plan.room), np.empty(cells + 2 * plan.room)
    values[:cells], mass[:cells] = factors.values, 0
    found, cursors, posteriors = np.empty(0), np.empty(0, np.int64), []
    if marginals:
        lengths = (codes < 0).sum(axis=0) * factors.sizes
        found, cursors = np.zeros(lengths.sum()), lengths.cumsum() - lengths
        parts = zip(np.split(found, cursors[1:]), factors.sizes, strict=True)
        posteriors = [part.reshape(-1, states) for part, states in parts]
    row_weights = np.zeros(len(codes)) if weights is None else weights
    log_likelihood = _eliminate(factors, plan, codes, row_weights, values, mass, found, cursors)
    return RowInference(log_likelihood, mass[:cells].copy(), posteriors)


@kernel
def _order_by_least_fill(factors: Factors, left: np.ndarray, order: np.ndarray) -> float:
    """Take next the variable that joins the fewest new pairs of states. Return the largest product."""
    sizes, members, nodes = factors.sizes, factors.members, len(left)
    joined, costs, near = np.zeros((nodes, nodes), np.bool_), np.zeros(nodes), np.zeros(nodes, np.int64)
    for table in range(len(members)):
        for i in range(members.shape[1]):
            for j in range(i):
                u, v = members[table, i], members[table, j]
                if u >= 0 and left[u] and left[v]:
                    joined[u, v] = joined[v, u] = True
    widest = 1.0
    for step in range(len(order)):
        best = -1
        for node in range(nodes):
            if left[node] and costs[node] == 0:  # A cost of zero is out of date.
                count, fill, cells = 0, 0, float(sizes[node])
                for other in range(nodes):
                    if joined[node, other]:
                        for place in range(count if count < MOST_AXES else 0):
                            if not joined[other, near[place]]:
                                fill += sizes[other] * sizes[near[place]]
                        near[count] = other
                        count += 1
                        cells *= sizes[other]
                costs[node] = fill + 1 - 0.5 / cells if count < MOST_AXES else 1e15 + count
            if left[node] and (best < 0 or costs[node] < costs[best]):
                best = node
        order[step], left[best], cells = best, False, float(sizes[best])
        for u in range(nodes):
            if joined[best, u]:
                cells *= sizes[u]
                costs[u], joined[u, best] = 0.0, False
                for v in range(nodes):
                    if joined[u, v]:
                        costs[v] = 0.0
                    joined[u, v] |= joined[best, v] and u != v
        if cells > widest:
            widest = cells
    return widest


@kernel
def _eliminate(
    factors: Factors,
    plan: Schedule,
    codes: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    mass: np.ndarray,
    marginals: np.ndarray,
    cursors: np.ndarray,
) -> np.ndarray:
    """`values` holds the tables, then each bucket's product and message; `mass` their posterior weights.

    `sources` lists, for each factor of a product, the place in `values` that each cell was multiplied by.
    Factor `tables + v` is the message left by variable v. Returns each row's log-likelihood.
    """
    (sizes, members, strides, starts, _), order = factors, plan.order
    tables, most = len(members), len(members) + len(sizes)
    log_likelihood, sources = np.zeros(len(codes)), np.empty(plan.room, np.uint32)
    scopes, steps = np.empty((most, MOST_AXES), np.int64), np.empty((most, MOST_AXES), np.int64)
    axes, bases, following = np.zeros((3, most), np.int64)  # By factor.
    buckets, ranks, step_of = np.zeros((3, most), np.int64)  # By variable.
    unknown, products, first_sources = np.zeros((3, most), np.int64)  # By turn.
    for rank in range(len(order)):
        ranks[order[rank]] = rank

    for row in range(len(codes)):
        count = 0
        for node in order:
            unknown[count], buckets[node] = node, -1
            count += codes[row, node] < 0

        # Fix the known variables of each table, and put it in its bucket.
        likelihood, log_scale = 1.0, 0.0
        for table in range(tables):
            base, used, first = starts[table], 0, -1
            for axis in range(members.shape[1]):
                node = members[table, axis]
                if node < 0:
                    break
                if codes[row, node] >= 0:
                    base += codes[row, node] * strides[table, axis]
                    continue
                scopes[table, used], steps[table, used] = node, strides[table, axis]
                used += 1
                if first < 0 or ranks[node] < ranks[first]:
                    first = node
            bases[table], axes[table] = base, used
            if used:
                following[table], buckets[first] = buckets[first], table
                continue
            likelihood *= values[base]
            if likelihood < _RESCALE_BELOW:
                likelihood, log_scale = 1.0, log_scale + math.log(likelihood)

        # Multiply each bucket's factors, with its own variable as the fastest axis, and sum that out.
        free, source = len(factors.values), 0
        for turn in range(count):
            node = unknown[turn]
            message, states = tables + node, sizes[node]
            used, rest, first, in_bucket, factor = 0, 1, -1, 0, buckets[node]
            while factor >= 0:
                for axis in range(axes[factor]):
                    other = scopes[factor, axis]
                    if other != node and step_of[other] == 0 and used < MOST_AXES and rest <= len(sources):
                        scopes[message, used], steps[message, used], step_of[other] = other, rest, 1
                        used, rest = used + 1, rest * sizes[other]
                        if first < 0 or ranks[other] < ranks[first]:
                            first = other
                in_bucket, factor = in_bucket + 1, following[factor]
            for axis in range(used):
                step_of[scopes[message, axis]] = 0
            cells = rest * states
            if used == MOST_AXES or source + cells * in_bucket > len(sources):
                log_scale = np.nan
                break

            for cell in range(cells):
                values[free + cell] = 1.0
            factor = buckets[node]
            while factor >= 0:
                for axis in range(axes[factor]):
                    step_of[scopes[factor, axis]] = steps[factor, axis]
                sources[source], filled = bases[factor], 1
                for axis in range(-1, used):
                    other = node if axis < 0 else scopes[message, axis]
                    for cell in range(source, source + filled * (sizes[other] - 1)):
                        sources[cell + filled] = sources[cell] + step_of[other]
                    filled, step_of[other] = filled * sizes[other], 0
                total = 0.0
                for cell in range(cells):
                    values[free + cell] *= values[sources[source + cell]]
                    total += values[free + cell]
                if 0 < total < _RESCALE_BELOW:
                    log_scale += math.log(total)
                    for cell in range(cells):
                        values[free + cell] /= total
                source, factor = source + cells, following[factor]

            products[turn], first_sources[turn + 1] = free, source
            bases[message], axes[message] = free + cells, used
            for cell in range(rest):
                total = 0.0
                for state in range(states):
                    total += values[free + cell * states + state]
                values[free + cells + cell], mass[free + cells + cell] = total, 0.0
            if used:
                following[message], buckets[first] = buckets[first], message
            else:
                likelihood, mass[free + cells] = likelihood * total, weights[row]
                if likelihood < _RESCALE_BELOW:
                    likelihood, log_scale = 1.0, log_scale + math.log(likelihood)
            free += cells + rest
        log_likelihood[row] = log_scale + math.log(likelihood)

        # Share each message's posterior weight among the cells that it summed, and pass it to their sources.
        if weights[row] > 0 and log_likelihood[row] > -np.inf:
            for table in range(tables):
                mass[bases[table]] += weights[row] * (axes[table] == 0)
            for turn in range(count - 1, -1, -1):
                node, product = unknown[turn], products[turn]
                states, base = sizes[node], bases[tables + node]
                cells = base - product
                for cell in range(cells // states):
                    share = mass[base + cell] / values[base + cell] if values[base + cell] > 0 else 0.0
                    for state in range(states):
                        values[product + cell * states + state] *= share
                        if len(cursors):
                            marginals[cursors[node] + state] += values[product + cell * states + state]
                for source in range(first_sources[turn], first_sources[turn + 1], cells):
                    for cell in range(cells):
                        mass[sources[source + cell]] += values[product + cell]
        for turn in range(count if len(cursors) else 0):
            cursors[unknown[turn]] += sizes[unknown[turn]]
    return log_likelihood
