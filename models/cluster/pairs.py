"""One walk over all pairs of rows, a tile at a time, which gathers what the internal indices need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from assay.models.cluster.distances import TILE, as_columns, reduced_distances, squared_distance
from assay.models.threads import map_blocks, parallel_map, row_blocks, vector_kernel

LANES = 4
"""The tiles are dealt to this many sets of totals, whatever the number of threads."""
MOST_TOTALS = 2**22
"""Visiting a pair only once is 1.8 times as fast, but takes a total for every row and cluster."""
WIDE = 96
"""From this many columns, Euclidean distances come from a matrix product: 1.5 times as fast, 2.7 at 784."""


class PairSummary(NamedTuple):
    """`silhouettes` has a value for each row; the others, for each cluster."""

    silhouettes: np.ndarray
    mean_within: np.ndarray
    diameters: np.ndarray
    nearest_outside: np.ndarray

    def dunn(self) -> float:
        apart, across = float(self.nearest_outside.min()), float(self.diameters.max())
        return apart / across if across else np.inf if apart else 0.0


def summarise_pairs(X: np.ndarray, codes: np.ndarray, p: float | None) -> PairSummary:
    """`codes` numbers the clusters from 0, without gaps. Where `p` is None, X holds the distances."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    rows, codes, ends = X[order], codes[order], np.cumsum(sizes)
    count, clusters = len(rows), len(sizes)
    once, by_product = count * clusters <= MOST_TOTALS, p == 2 and rows.shape[1] >= WIDE
    if p is None:
        tile_of = _given_tiles(rows[:, order])
    else:
        tile_of = _product_tiles(rows) if by_product else _measured_tiles(rows, p)
    blocks = row_blocks(count, TILE)
    own, other = np.empty(count), np.empty(count)

    def average(block: slice, totals: np.ndarray) -> None:
        cells = codes[block], np.arange(totals.shape[1])
        own[block] = totals[cells] / np.maximum(sizes[codes[block]] - 1, 1)
        totals[cells] = np.inf
        other[block] = (totals / sizes[:, None]).min(axis=0)

    def walk(lane: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shared = np.zeros((clusters, count if once else 0))
        diameters, nearest = np.zeros(clusters), np.full(clusters, np.inf)
        for strip in blocks[lane::LANES]:
            shape = clusters, strip.stop - strip.start
            totals, low, high = np.zeros(shape), np.full(shape, np.inf), np.zeros(shape)
            for block in blocks[strip.start // TILE if once else 0 :]:
                tile = tile_of(block, strip)
                _add_tile(tile, p == 2, codes[block], totals, low, high)
                if once and block != strip:
                    _add_mirrored(tile, block.start, codes[strip], ends - strip.start, shared)
            cells = codes[strip], np.arange(shape[1])
            low[cells] = np.inf
            np.maximum.at(diameters, codes[strip], high[cells])
            np.minimum.at(nearest, codes[strip], low.min(axis=0))
            np.minimum(nearest, low.min(axis=1), out=nearest)
            if once:
                shared[:, strip] += totals
            else:
                average(strip, totals)
        return shared, diameters, nearest

    lanes = range(min(LANES, len(blocks)))
    shared, diameters, nearest = zip(*(map_blocks if by_product else parallel_map)(walk, lanes), strict=True)
    if once:
        average(slice(None), sum(shared[1:], shared[0]))
    larger, silhouettes = np.maximum(own, other), np.empty(count)
    defined = (sizes[codes] > 1) & (larger > 0) & (clusters > 1)
    silhouettes[order] = np.divide(other - own, larger, out=np.zeros(count), where=defined)
    mean_within = np.bincount(codes, own) / sizes
    return PairSummary(silhouettes, mean_within, np.max(diameters, axis=0), np.min(nearest, axis=0))


def _given_tiles(distances: np.ndarray) -> Callable[[slice, slice], np.ndarray]:
    return lambda block, strip: distances[block, strip].copy()


def _measured_tiles(rows: np.ndarray, p: float) -> Callable[[slice, slice], np.ndarray]:
    columns = {strip.start: as_columns(rows[strip]) for strip in row_blocks(len(rows), TILE)}
    return lambda block, strip: reduced_distances(rows[block], columns[strip.start], p)


def _product_tiles(rows: np.ndarray) -> Callable[[slice, slice], np.ndarray]:
    origin = rows[:: len(rows) // TILE + 1].mean(axis=0)

    def centre(block: slice) -> tuple[np.ndarray, np.ndarray]:
        centred = rows[block] - origin
        return centred, np.einsum("ij,ij->i", centred, centred)

    parts = parallel_map(centre, row_blocks(len(rows), TILE))

    def tile_of(block: slice, strip: slice) -> np.ndarray:
        (left, left_norms), (right, right_norms) = parts[block.start // TILE], parts[strip.start // TILE]
        tile = left @ right.T
        _products_to_squares(tile, rows[block], rows[strip], left_norms, right_norms)
        return tile

    return tile_of


@vector_kernel
def _products_to_squares(
    tile: np.ndarray, left: np.ndarray, right: np.ndarray, left_norms: np.ndarray, right_norms: np.ndarray
) -> None:
    """|a|² + |b|² − 2a·b cancels where a and b nearly coincide, so those pairs are measured directly."""
    for i in range(len(left)):
        for j in range(len(right)):
            scale = left_norms[i] + right_norms[j]
            square = scale - 2 * tile[i, j]
            tile[i, j] = square if square > 1e-5 * scale else squared_distance(left[i], right[j])


@vector_kernel
def _add_tile(
    tile: np.ndarray, squared: bool, codes: np.ndarray, totals: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    """Turn the tile into distances, and add each line to the totals and extremes of its row's cluster."""
    for i in range(len(tile)):
        cluster = codes[i]
        for j in range(tile.shape[1]):
            distance = np.sqrt(tile[i, j]) if squared else tile[i, j]
            tile[i, j] = distance
            totals[cluster, j] += distance
        for j in range(tile.shape[1]):
            low[cluster, j] = min(low[cluster, j], tile[i, j])
            high[cluster, j] = max(high[cluster, j], tile[i, j])


@vector_kernel
def _add_mirrored(
    tile: np.ndarray, first: int, codes: np.ndarray, ends: np.ndarray, totals: np.ndarray
) -> None:
    """Add the same distances for the other row of each pair. The tile's columns are sorted by cluster."""
    start = 0
    while start < tile.shape[1]:
        cluster = codes[start]
        stop = min(ends[cluster], tile.shape[1])
        for i in range(len(tile)):
            total = 0.0
            for j in range(np.uintp(start), np.uintp(stop)):
                total += tile[i, j]
            totals[cluster, first + i] += total
        start = stop
