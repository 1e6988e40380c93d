"""Scores of a variable given its parents. One pass over the rows scores every change of one parent.

With N_jk the rows in which the parents take their j-th combination and the variable its k-th state,

    entropy   sum_jk N_jk ln(N_jk / N_j), which is -N times the conditional entropy
    bic, mdl  entropy - ln(N) / 2 for each free parameter;  aic: - 1 for each
    k2, bdeu  sum_j [lnG(r a) - lnG(r a + N_j) + sum_k (lnG(a + N_jk) - lnG(a))]

where lnG is the log of the gamma function, r the number of states, and a is 1 for K2 and the equivalent
sample size over the number of cells for BDeu.
"""

import math
from typing import NamedTuple

import numpy as np

from assay.models.network.coding import distinct_rows
from assay.models.network.tables import CODE, TableLayout
from assay.models.threads import inner_kernel, kernel, lean_kernel

SCORES = ("bic", "mdl", "aic", "bdeu", "k2", "entropy")
LARGEST_LEARNED_TABLE = 1 << 16
# Most counts are small and whole. Looking their terms up saves a quarter of a search,
# and searches are most of a study.
_N_LOG_N = np.array([count * math.log(count or 1) for count in range(2048)])


class FamilyScore(NamedTuple):
    score: float
    gains: np.ndarray
    """For each other variable, the change on adding it as a parent, or on removing it if it is one."""


class ScoreTerms(NamedTuple):
    """What tells the scores apart. A prior is a count that is added to each cell, or spread over a table."""

    cell_prior: float
    table_prior: float
    penalty: float
    """For each free parameter."""


class FamilyScores:
    """The scores of families on complete rows, each computed once.

    >>> codes = np.array([[0, 0], [0, 0], [1, 1], [1, 1]], CODE)
    >>> family = FamilyScores(codes, np.ones(4), np.array([2, 2]), "entropy").of(1, ())
    >>> round(family.score / math.log(2)), round(family.gains[0] / math.log(2))
    (-4, 4)
    """

    def __init__(
        self,
        codes: np.ndarray,
        weights: np.ndarray,
        sizes: np.ndarray,
        scoring: str,
        sample_size: float = 1.0,
    ) -> None:
        self.sizes = sizes
        self._known: dict[tuple[int, tuple[int, ...]], FamilyScore] = {}
        self._terms = _score_terms(scoring, weights.sum(), sample_size)
        codes, weights = distinct_rows(codes, weights)

        # Each variable's commonest state is renumbered to come last. Its counts follow by subtraction,
        # so a row lists only its other states, and rows in the last cell of a table are never visited.
        columns, totals = np.array(codes.T, CODE, order="C"), []
        for column, size in zip(columns, sizes.tolist(), strict=True):
            counts = np.bincount(column, weights, size)
            by_count = counts.argsort(kind="stable")
            by_count.argsort().astype(CODE).take(column, out=column)
            totals.append(counts[by_count])
        offsets, rows = np.append(0, sizes.cumsum()), np.ascontiguousarray(columns.T)
        unusual = rows != (sizes - 1).astype(CODE)
        row_states = (rows + offsets[:-1].astype(np.int32))[unusual].view(np.uint32)
        row_starts = np.append(0, unusual.sum(axis=1).cumsum()).astype(np.uint64)
        self._rows = sizes, offsets, np.concatenate(totals), columns, weights, row_starts, row_states

    def of(self, node: int, parents: tuple[int, ...]) -> FamilyScore:
        """The parents are sorted."""
        if (node, parents) not in self._known:
            members = np.array((*parents, node))
            self._known[node, parents] = FamilyScore(*_score_changes(members, self._rows, self._terms))
        return self._known[node, parents]


def network_score(layout: TableLayout, counts: np.ndarray, scoring: str, sample_size: float) -> float:
    """The sum of the scores of all families."""
    tables = np.split(counts, layout.starts[1:-1])
    terms = _score_terms(scoring, tables[0].sum(), sample_size)
    return sum(_table_score(table, states, terms) for table, states in zip(tables, layout.sizes, strict=True))


def _score_terms(scoring: str, rows: float, sample_size: float) -> ScoreTerms:
    per_parameter = math.log(max(rows, 1.0)) / 2
    penalty = {"bic": per_parameter, "mdl": per_parameter, "aic": 1.0}.get(scoring, 0.0)
    return ScoreTerms(float(scoring == "k2"), float(sample_size) * (scoring == "bdeu"), penalty)


@inner_kernel
def _term(count: float, prior: float) -> float:
    if prior == 0 and count < len(_N_LOG_N) and count == int(count) >= 0:
        return _N_LOG_N[np.uint64(count)]
    if count < 1e-9:  # Zero, but for the rounding of a subtraction.
        return 0.0
    return math.lgamma(prior + count) - math.lgamma(prior) if prior > 0 else count * math.log(count)


@lean_kernel
def _table_score(table: np.ndarray, states: int, terms: ScoreTerms) -> float:
    score, prior = 0.0, terms.cell_prior + terms.table_prior / len(table)
    for start in range(0, len(table), states):
        total = 0.0
        for cell in range(start, start + states):
            total += table[cell]
            score += _term(table[cell], prior)
        score -= _term(total, prior * states) + terms.penalty * (states - 1)
    return score


@kernel
def _score_changes(
    members: np.ndarray, indexed_rows: tuple[np.ndarray, ...], terms: ScoreTerms
) -> tuple[float, np.ndarray]:
    """The fields of a `FamilyScore`. Each cell's rows are counted by every other variable."""
    sizes, offsets, totals, columns, weights, row_starts, row_states = indexed_rows
    rows, states, cells = len(weights), sizes[members[-1]], 1
    links = np.zeros(rows, np.int32)
    for member in members:
        size = np.int32(sizes[member])
        cells *= sizes[member]
        for row in range(rows):
            links[row] = links[row] * size + columns[member, row]
    first_rows = np.zeros(cells, np.int32)
    for row in range(rows - 1, -1, -1):  # Chain the rows of each cell, counted from one.
        home = np.uint32(links[row])
        links[row] = first_rows[home]
        first_rows[home] = row + 1

    table, gains = np.zeros(cells), np.zeros(len(sizes))
    in_cell, in_table_row, counted = np.zeros(len(totals)), np.zeros(len(totals)), np.zeros(len(totals))
    table_row_weight = 0.0
    for cell in range(cells):
        link, weight = first_rows[cell], 0.0
        if link and cell == cells - 1:
            for state in range(len(totals)):
                in_cell[state] = totals[state] - counted[state]
            for state in range(sizes[0]):
                weight += in_cell[state]
            link = 0
        while link:
            at = np.uint32(link - 1)
            own = weights[at]
            weight += own
            for place in range(row_starts[at], row_starts[at + 1]):
                in_cell[row_states[place]] += own
            link = links[at]
        table[cell] = weight
        table_row_weight += weight
        ends_table_row = (cell + 1) % states == 0 and table_row_weight > 0
        if weight <= 0 and not ends_table_row:
            continue
        for other in range(len(sizes)):
            prior, rest = terms.cell_prior + terms.table_prior / (cells * sizes[other]), weight
            for state in range(offsets[other], offsets[other + 1]):
                count = in_cell[state] if state + 1 < offsets[other + 1] else rest
                rest -= count
                in_cell[state] = 0.0
                counted[state] += count
                in_table_row[state] += count
                gains[other] += _term(count, prior)
                if ends_table_row:
                    gains[other] -= _term(in_table_row[state], prior * states)
                    in_table_row[state] = 0.0
        if ends_table_row:
            table_row_weight = 0.0

    score = _table_score(table, states, terms)
    for other in range(len(sizes)):
        gains[other] -= score + terms.penalty * (cells // states) * sizes[other] * (states - 1)
        if cells * sizes[other] > LARGEST_LEARNED_TABLE:
            gains[other] = -np.inf
    gains[members[-1]] = -np.inf
    stride = cells
    for place in range(len(members) - 1):
        size = sizes[members[place]]
        stride //= size
        smaller = np.zeros(cells // size)
        for cell in range(cells):
            smaller[cell // (stride * size) * stride + cell % stride] += table[cell]
        gains[members[place]] = _table_score(smaller, states, terms) - score
    return score, gains
