"""Drawing states: forwards from parents to children, and by Gibbs sampling given everything else."""

import numpy as np

from assay.models.network.tables import CODE, MOST_STATES, Factors, TableLayout
from assay.models.threads import kernel, parallel_map, row_blocks


def draw_forwards(
    layout: TableLayout, values: np.ndarray, codes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each unknown cell given its parents. Return the rows and the log-likelihood weight of each."""
    columns, log_weights = np.array(codes.T, CODE, order="C"), np.zeros(len(codes))
    for node in layout.order:
        column, table = columns[node], layout.table(values, node).reshape(-1, layout.sizes[node])
        cells, known = layout.first_cells(columns, node), column >= 0
        if known.any():
            with np.errstate(divide="ignore"):
                log_weights[known] += np.log(table.ravel()[(cells + column)[known]])
        if not known.all():
            bounds = table.cumsum(axis=1)
            bounds = (bounds / bounds[:, -1:]).ravel()  # Ends at exactly one: no impossible state is drawn.
            chance, drawn = rng.random(len(column)), np.zeros_like(column)
            for state in range(layout.sizes[node] - 1):
                drawn += chance >= bounds[state:].take(cells)
            np.copyto(column, drawn, where=~known)
    return np.ascontiguousarray(columns.T), log_weights


def work_blocks(rows: int) -> list[slice]:
    """Few enough that a vector of counts for each is cheap."""
    return row_blocks(rows, max(2048, -(-rows // 16)))


class GibbsChain:
    """Rows whose missing cells are redrawn in turn, each given its Markov blanket."""

    def __init__(
        self, layout: TableLayout, codes: np.ndarray, start: np.ndarray, weights: np.ndarray
    ) -> None:
        self.layout, self.rows, self._weights = layout, start, weights
        self._missing = codes < 0
        self._blocks = [(block, np.count_nonzero(self._missing[block])) for block in work_blocks(len(codes))]
        tables, axes = np.nonzero(layout.members >= 0)
        by_variable = np.argsort(layout.members[tables, axes], kind="stable")
        ends = np.cumsum(np.bincount(layout.members[tables, axes]))
        self._blankets = np.append(0, ends), tables[by_variable], layout.strides[tables, axes][by_variable]

    def sweep(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Redraw every missing cell once, and return the counts of the completed rows."""
        factors = self.layout.factors(values)

        def sweep_block(work: tuple[slice, np.ndarray]) -> np.ndarray:
            block, chances = work
            rows, missing, weights = self.rows[block], self._missing[block], self._weights[block]
            return _sweep(factors, self._blankets, rows, missing, weights, chances)

        work = [(block, rng.random(cells)) for block, cells in self._blocks]
        return np.sum(parallel_map(sweep_block, work), axis=0)


@kernel
def _sweep(
    factors: Factors,
    blankets: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    missing: np.ndarray,
    weights: np.ndarray,
    chances: np.ndarray,
) -> np.ndarray:
    sizes, members, strides, starts, values = factors
    blanket_starts, blanket_tables, blanket_strides = blankets
    counts, odds, cells = np.zeros(len(values)), np.empty(MOST_STATES), np.zeros(len(sizes), np.int64)
    drawn = 0
    for row in range(len(rows)):
        for table in range(len(sizes)):
            cell = starts[table]
            for axis in range(members.shape[1]):
                if members[table, axis] < 0:
                    break
                cell += rows[row, members[table, axis]] * strides[table, axis]
            cells[table] = cell
        for node in range(len(sizes)):
            if not missing[row, node]:
                continue
            old, total = rows[row, node], 1.0
            for state in range(sizes[node]):
                odds[state] = 1.0
            for link in range(blanket_starts[node], blanket_starts[node + 1]):
                scale = 1.0 if total > 1e-50 else 1 / total  # Hundreds of children would underflow.
                cell, stride, total = cells[blanket_tables[link]], blanket_strides[link], 0.0
                for state in range(sizes[node]):
                    odds[state] *= scale * values[cell + (state - old) * stride]
                    total += odds[state]
            target, new = chances[drawn] * total, 0
            for state in range(sizes[node] - 1):
                target -= odds[state]
                new += target >= 0
            rows[row, node], drawn = new, drawn + 1
            for link in range(blanket_starts[node], blanket_starts[node + 1]):
                cells[blanket_tables[link]] += (new - old) * blanket_strides[link]
        for table in range(len(sizes)):
            counts[cells[table]] += weights[row]
    return counts
