"""The lowest eigenvectors of a graph's Laplacian.

Each connected part adds an eigenvalue 0, and iterative solvers miss repeated eigenvalues. So the parts are
solved one by one, and their spectra merged.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh, splu

DIRECT_ROWS = 200
SHIFT = 1e-7
"""Makes the Laplacian invertible while keeping its lowest eigenvalues far apart once inverted."""


class Spectrum(NamedTuple):
    values: np.ndarray
    vectors: np.ndarray
    """The solutions of (D − W) v = λ D v with vᵀ D v = 1, in columns. None where all the values are 0."""
    parts: np.ndarray
    """Each row's connected part, numbered from the largest."""


def lowest_spectrum(graph: Any, count: int) -> Spectrum:
    """`graph` is a symmetric array of weights, dense or sparse, with no loops. It is overwritten."""
    parts = (
        csgraph.connected_components(graph, directed=False)[1] if sparse.issparse(graph) else _parts(graph)
    )
    parts = np.argsort(np.argsort(-np.bincount(parts), kind="stable"))[parts]
    found = parts.max() + 1
    if found >= count:
        return Spectrum(np.zeros(count), np.empty((len(parts), 0)), parts)
    candidates = []
    for part in range(found):
        members = np.flatnonzero(parts == part)
        within = graph if found == 1 else graph[np.ix_(members, members)]
        values, vectors = _solve_part(within, min(count - found + 1, len(members)))
        candidates += [(value, members, vector) for value, vector in zip(values, vectors.T, strict=True)]
    candidates.sort(key=lambda candidate: candidate[0])
    embedding = np.zeros((len(parts), count))
    for place, (_, members, vector) in enumerate(candidates[:count]):
        embedding[members, place] = vector
    return Spectrum(np.array([value for value, _, _ in candidates[:count]]), embedding, parts)


def _parts(graph: np.ndarray) -> np.ndarray:
    """The connected parts of a dense graph, without SciPy's copy of it: a fit gains 1.7 times."""
    parts, found = np.full(len(graph), -1), 0
    while len(unseen := np.flatnonzero(parts < 0)):
        waiting, unseen = [unseen[0]], unseen[1:]
        parts[waiting] = found
        while waiting and len(unseen):
            linked = graph[waiting.pop(), unseen] > 0
            parts[unseen[linked]] = found
            waiting.extend(unseen[linked])
            unseen = unseen[~linked]
        found += 1
    return parts


def _solve_part(graph: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    size = graph.shape[0]
    if size == 1:
        return np.zeros(1), np.ones((1, 1))
    scale = 1 / np.sqrt(graph.sum(axis=1))
    if sparse.issparse(graph):
        graph = sparse.csr_array(graph)
        graph.data *= np.repeat(scale, np.diff(graph.indptr)) * scale[graph.indices]
    else:
        graph *= scale
        graph *= scale[:, None]
    if size <= max(DIRECT_ROWS, 4 * count):
        dense = graph.toarray() if sparse.issparse(graph) else graph
        similar, vectors = linalg.eigh(dense, subset_by_index=(size - count, size - 1), check_finite=False)
        values = 1 - similar
    else:
        start = np.random.default_rng(0).uniform(-1, 1, size)
        if sparse.issparse(graph) and not _is_thin(graph):
            similar, vectors = eigsh(graph, count, which="LA", v0=start, ncv=2 * count + 20, tol=1e-7)
            values = 1 - similar
        else:
            inverse = LinearOperator(graph.shape, _shifted_solver(graph), dtype=np.float64)
            inverted, vectors = eigsh(inverse, count, which="LA", v0=start, tol=1e-7)
            values = 1 / inverted - SHIFT
    values = np.maximum(values[::-1], np.finfo(float).tiny)
    values[0] = 0  # Exactly, so that every part's first vector is kept before any part's second.
    return values, vectors[:, ::-1] * scale[:, None]


def _is_thin(graph: sparse.csr_array) -> bool:
    """Whether the rows lie along a curve or surface, where factorising is cheap and plain Lanczos is slow.

    Either solver takes twice as long on the other's graphs.
    """
    steps = csgraph.dijkstra(graph, indices=0, unweighted=True).astype(np.intp)
    return bool(np.bincount(steps).max() ** 2 <= 60 * len(steps))


def _shifted_solver(normalised: Any) -> Callable[[np.ndarray], np.ndarray]:
    if sparse.issparse(normalised):
        shifted = sparse.csc_array((1 + SHIFT) * sparse.eye_array(normalised.shape[0]) - normalised)
        return splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    np.negative(normalised, out=normalised)
    np.fill_diagonal(normalised, 1 + SHIFT)
    factor = linalg.cholesky(normalised.T, overwrite_a=True, check_finite=False)
    return lambda vector: linalg.blas.dtrsv(factor, linalg.blas.dtrsv(factor, vector, trans=1))
