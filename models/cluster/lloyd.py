"""Lloyd's rounds and the k-means++ start.

The rounds give exactly Lloyd's answer with less work. Hamerly's bounds skip the rows that cannot change
cluster. The rest are screened by a single-precision matrix product whose error is bounded, and measured
directly when that cannot tell two centres apart: a fit on 16 columns or more takes half the time. Only rows
that change cluster touch the sums.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from assay.models.cluster.checks import plain_rows
from assay.models.cluster.distances import TILE, as_columns, reduced_distances
from assay.models.cluster.runs import RUN, multiply_run
from assay.models.threads import inner_kernel, kernel, lean_kernel, parallel_map, row_blocks, vector_kernel


class KMeansRun(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    rounds: int


def seed_centres(X: np.ndarray, weights: np.ndarray, k: int, random: np.random.RandomState) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn in proportion to squared distance, add the most helpful."""
    blocks = row_blocks(len(X), max(2**17 // X.shape[1], TILE))
    columns = parallel_map(lambda block: as_columns(X[block]), blocks)
    errors, chosen = np.full(len(X), np.inf), []
    trials = np.empty((2 + int(np.log(k)), len(X)))

    def try_rows(candidates: np.ndarray, place: int) -> np.ndarray:
        block, reduced = blocks[place], reduced_distances(candidates, columns[place], 2.0)
        return _keep_nearer(reduced, errors[block], weights[block], block.start, trials)

    for step in range(k):
        uniforms = random.random_sample(len(trials) if step else 1)
        running = np.cumsum(weights * errors if step else weights)
        draws = running[:-1].searchsorted(uniforms * running[-1], "right")
        best = np.argmin(sum(parallel_map(partial(try_rows, X[draws]), range(len(blocks)))))
        errors[:] = trials[best]
        chosen.append(draws[best])
    return X[chosen]


def run_lloyd(X: np.ndarray, weights: np.ndarray, start: np.ndarray, max_iter: int, tol: float) -> KMeansRun:
    """Stop when no row changes cluster, or the squared moves of the centres sum to no more than `tol`."""
    centres, (k, width), blocks = start.copy(), start.shape, _blocks(X, start)
    labels, upper, lower = np.full(len(X), -1), np.empty(len(X)), np.empty(len(X))
    moves, clearance = np.zeros(k), np.zeros(k)
    # For each cluster: the weighted sum of its rows less its centre, their weight, and how many they are.
    sums = np.zeros((k, width + 2))

    def reassign(block: slice) -> tuple[int, np.ndarray]:
        rows = _rows_to_check(labels[block], upper[block], lower[block], moves, clearance)
        found = _assign(X[block], rows, centres, upper[block], lower[block])
        return _relabel(X[block], weights[block], rows, found, labels[block], centres)

    for rounds in range(1, max_iter + 1):  # noqa: B007
        counts, changes = zip(*parallel_map(reassign, blocks), strict=True)
        if not any(counts):
            break
        sums += sum(changes[1:], changes[0])
        if not sums[:, -1].all():
            _fill_empty(X, weights, centres, labels, sums, upper)
        if _move_centres(centres, sums, moves, clearance) <= tol:
            parallel_map(reassign, blocks)
            break
    else:
        parallel_map(reassign, blocks)
    inertia = np.einsum("i,i->", weights, squared_errors(X, centres, labels))
    return KMeansRun(centres, labels, float(inertia), rounds)


def nearest_centres(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each row's nearest centre; the first of them on a tie."""
    labels, size = np.empty(len(X), np.intp), min(_blocks(X, centres)[0].stop, 2**14)
    places = np.arange(size)

    def assign(block: slice) -> None:
        upper, lower = np.empty((2, block.stop - block.start))
        labels[block] = _assign(X[block], places[: len(upper)], centres, upper, lower)
        if not upper.max() < 1e140:
            plain_rows(X[block])  # Refuses NaN and values that overflow.

    parallel_map(assign, row_blocks(len(X), size))
    return labels


def _blocks(X: np.ndarray, centres: np.ndarray) -> list[slice]:
    pieces = min(max(len(X) * (centres.size + 200) // 2**21, 1), 8)
    return row_blocks(len(X), -(-len(X) // pieces))


def _fill_empty(
    X: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Give each empty cluster one of the rows farthest from their centres. With none left, it stays put."""
    empty = np.flatnonzero(sums[:, -1] == 0)
    sums[empty] = 0
    errors = squared_errors(X, centres, labels)
    rounding = 1e-30 * np.einsum("ij,ij->i", centres, centres)[labels]
    errors[(weights == 0) | (errors <= rounding)] = 0
    farthest = np.argsort(-errors, kind="stable")[: len(empty)]
    farthest = farthest[errors[farthest] > 0]
    sums += _relabel(X, weights, farthest, empty, labels, centres)[1]
    upper[farthest] = np.inf


@vector_kernel
def squared_errors(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    errors = np.empty(len(X))
    for i in range(len(X)):
        total, label = 0.0, labels[i]
        for f in range(X.shape[1]):
            total += (X[i, f] - centres[label, f]) ** 2
        errors[i] = total
    return errors


@vector_kernel
def _keep_nearer(
    reduced: np.ndarray, errors: np.ndarray, weights: np.ndarray, first: int, trials: np.ndarray
) -> np.ndarray:
    """Each row's error with each candidate added, and the candidates' weighted totals."""
    totals = np.empty(len(reduced))
    for trial in range(len(reduced)):
        total = 0.0
        for i in range(np.uintp(len(errors))):
            error = reduced[trial, i] if reduced[trial, i] < errors[i] else errors[i]
            trials[trial, np.uintp(first) + i] = error
            total += weights[i] * error
        totals[trial] = total
    return totals


@kernel
def _rows_to_check(
    labels: np.ndarray, upper: np.ndarray, lower: np.ndarray, moves: np.ndarray, clearance: np.ndarray
) -> np.ndarray:
    """Loosen the bounds by the centres' moves, and list the rows that may have a nearer centre now."""
    fastest, largest, second = 0, 0.0, 0.0
    for cluster in range(len(moves)):
        if moves[cluster] > largest:
            fastest, largest, second = cluster, moves[cluster], largest
        elif moves[cluster] > second:
            second = moves[cluster]
    rows, count = np.empty(len(labels), np.intp), 0
    for i in range(len(labels)):
        label = labels[i]
        upper[i] += moves[label]
        lower[i] -= second if label == fastest else largest
        rows[count] = i
        count += not ((label >= 0) & ((upper[i] < lower[i]) | (upper[i] < clearance[label])))
    return rows[:count]


@vector_kernel
def _assign(
    X: np.ndarray, rows: np.ndarray, centres: np.ndarray, upper: np.ndarray, lower: np.ndarray
) -> np.ndarray:
    """The rows' nearest centres. Sets a bound above that distance, and one below that to any other."""
    k, width = centres.shape
    origin, reach = np.empty(width), 1e-140
    for f in range(width):
        total = 0.0
        for c in range(k):
            total += centres[c, f]
        origin[f] = total / k
        for c in range(k):
            reach = abs(centres[c, f] - origin[f]) if abs(centres[c, f] - origin[f]) > reach else reach
    # In single precision, |x|² + |c|² − 2x·c is off by less than slack (|x|² + |c|²).
    slack, scale = (width + 8) * 1.2e-7, 1 / reach
    screen, norms = np.zeros((width + -width % 4, k + -k % 4), np.float32), np.empty(k + -k % 4, np.float32)
    for c in range(len(norms)):
        total = 1e-25 if c < k else np.inf
        for f in range(width if c < k else 0):
            x = (centres[c, f] - origin[f]) * scale
            screen[f, c] = -2 * x
            total += x * x
        norms[c] = total * (1 - slack)
    tile, run = np.zeros((RUN, len(screen)), np.float32), np.zeros(len(screen) * RUN, np.float32)
    lengths, found, products = np.empty(RUN), np.empty(len(rows), np.intp), np.empty(4 * RUN, np.float32)
    ranks = np.empty(3 * RUN, np.float32)  # Lines of the lowest score, the next, and whose the lowest is.
    for start in range(0, len(rows), RUN):
        count = RUN if start + RUN < len(rows) else len(rows) - start
        for i in range(count):
            total, row = 0.0, rows[start + i]
            for f in range(width):
                x = (X[row, f] - origin[f]) * scale
                tile[i, f] = x
                total += x * x
            lengths[i] = total
        for f in range(0, width, 4):
            lines = run[f * RUN :]
            for i in range(RUN):
                y = tile[i, np.uintp(f) :]
                lines[i], lines[RUN + i], lines[2 * RUN + i], lines[3 * RUN + i] = y[0], y[1], y[2], y[3]
        for i in range(RUN):
            ranks[i], ranks[RUN + i], ranks[2 * RUN + i] = np.inf, np.inf, 0
        for c in range(0, k, 4):
            multiply_run(run, screen, c, width, products)
            n0, n1, n2, n3 = norms[c], norms[c + 1], norms[c + 2], norms[c + 3]
            for i in range(RUN):
                rank = _ranked((ranks[i], ranks[RUN + i], ranks[2 * RUN + i]), products[i] + n0, c)
                rank = _ranked(rank, products[RUN + i] + n1, c + 1)
                rank = _ranked(rank, products[2 * RUN + i] + n2, c + 2)
                ranks[i], ranks[RUN + i], ranks[2 * RUN + i] = _ranked(
                    rank, products[3 * RUN + i] + n3, c + 3
                )
        for i in range(count):
            row, label = np.uintp(rows[start + i]), np.uintp(np.int32(ranks[2 * RUN + i]))
            near = ranks[i] + lengths[i] * (1 + slack) + 2 * slack / (1 - slack) * norms[label]
            far = ranks[RUN + i] + lengths[i] * (1 - slack)
            if near < far and lengths[i] < 1e30:
                near, far = near * reach * reach, far * reach * reach
            else:
                near = far = np.inf
                for c in range(k):
                    total = 0.0
                    for f in range(width):
                        total += (X[row, f] - centres[c, f]) ** 2
                    if total < near:
                        label, near, far = np.uintp(c), total, near
                    elif total < far:
                        far = total
            found[start + i], upper[row], lower[row] = label, np.sqrt(near), np.sqrt(far)
    return found


@inner_kernel
def _ranked(rank: tuple[Any, Any, Any], score: float, centre: int) -> tuple[Any, Any, Any]:
    best, second, whose = rank
    winner, loser = (score, best) if score < best else (best, score)
    return winner, loser if loser < second else second, np.float32(centre) if score < best else whose


@kernel
def _relabel(
    X: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
) -> tuple[int, np.ndarray]:
    """Relabel the rows. Returns how many changed cluster, and what that adds to the clusters' sums."""
    k, width = centres.shape
    changes, moved = np.zeros((k, width + 2)), 0
    for i in range(len(rows)):
        row = rows[i]
        if found[i] != labels[row]:
            for cluster, sign in ((labels[row], -1.0), (found[i], 1.0)):
                if cluster >= 0 and weights[row] > 0:
                    weight = sign * weights[row]
                    for f in range(width):
                        changes[cluster, f] += weight * (X[row, f] - centres[cluster, f])
                    changes[cluster, width] += weight
                    changes[cluster, width + 1] += sign
            labels[row] = found[i]
            moved += 1
    return moved, changes


@lean_kernel
def _move_centres(centres: np.ndarray, sums: np.ndarray, moves: np.ndarray, clearance: np.ndarray) -> float:
    """Move each centre to its rows' mean. Returns the sum of the squared moves.

    A row within a centre's `clearance`, half the way to the next centre, can have no nearer one.
    """
    k, width = centres.shape
    shift = 0.0
    for c in range(k):
        total = 0.0
        if sums[c, width + 1] > 0 and sums[c, width] > 0:
            for f in range(width):
                moved = centres[c, f] + sums[c, f] / sums[c, width]
                step = moved - centres[c, f]
                centres[c, f] = moved
                sums[c, f] -= step * sums[c, width]  # What rounding left over counts in the next round.
                total += step * step
        moves[c], clearance[c] = np.sqrt(total), np.inf
        shift += total
        for other in range(c):
            total = 0.0
            for f in range(width):
                total += (centres[c, f] - centres[other, f]) ** 2
            half = np.sqrt(total) / 2
            clearance[c] = half if half < clearance[c] else clearance[c]
            clearance[other] = half if half < clearance[other] else clearance[other]
    return shift
