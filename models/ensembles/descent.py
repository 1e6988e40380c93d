"""Run rounds of gradient boosting. A round grows a tree for each output of each fold's booster."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from assay.models import threads
from assay.models.ensembles.binning import BinnedColumns
from assay.models.ensembles.buffers import NO_SLOT, BoostingBuffers, make_buffers
from assay.models.ensembles.cuts import TreeSettings
from assay.models.ensembles.histograms import draw_columns
from assay.models.ensembles.leafwise import grow_leafwise
from assay.models.ensembles.losses import Problem, finish_round
from assay.models.ensembles.members import Members
from assay.models.ensembles.symmetric import grow_symmetric
from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks
from assay.models.trees.splitting import uniform
from assay.models.trees.structure import LEAF, NODE

_CELLS_IN_CALL = 3_000_000
_MOST_NODES_IN_CALL = 20_000
_CELLS_WORTH_THREADS = 200_000


class _Share(NamedTuple):
    """One thread's trees in a few rounds."""

    seeds: np.ndarray
    """(rounds, trees): one for each of a round's trees from `first_tree` on."""
    first_tree: int
    work: BoostingBuffers
    losses: np.ndarray
    """The held rows' loss after each round. Only a share that has all the trees fills it in."""


def run_rounds(
    binned: BinnedColumns, problem: Problem, settings: TreeSettings, rounds: int, rng: np.random.Generator
) -> Iterator[tuple[list[Members], np.ndarray]]:
    """Yield the trees of the next few rounds, and the held rows' summed loss after each. The first has none.

    Small rounds run many to a call. A large round of several trees, as for many classes, shares the threads.
    """
    folds, outputs, rows = problem.scores.shape
    trees = folds * outputs
    cells = trees * rows * settings.tree_columns
    shares = row_blocks(trees, -(-trees // threads.THREADS) if cells >= _CELLS_WORTH_THREADS else trees)
    all_buffers = [make_buffers(binned, settings) for _ in shares]
    step = min(_CELLS_IN_CALL // cells, _MOST_NODES_IN_CALL // (trees * settings.max_leaves))
    yield [], np.array([finish_round(problem)])
    for block in row_blocks(rounds, max(step, 1) if len(shares) == 1 else 1):
        seeds = rng.integers(2**63, size=(block.stop - block.start, trees), dtype=np.uint64)
        losses = np.empty(len(seeds))
        jobs = [
            _Share(seeds[:, share].copy(), share.start, work, losses)
            for work, share in zip(all_buffers, shares, strict=True)
        ]
        members = parallel_map(partial(_grow_share, binned, problem, settings), jobs)
        if len(shares) > 1:
            losses[0] = finish_round(problem)
        yield members, losses


def _grow_share(binned: BinnedColumns, problem: Problem, settings: TreeSettings, share: _Share) -> Members:
    trees, progress = share.seeds.size, share.work.progress
    nodes, levels = trees * 2 * settings.max_leaves, int(binned.sizes[binned.is_category].max(initial=0))
    members = Members(
        nodes=np.empty(nodes, NODE),
        routes=np.empty(nodes * levels, np.int32),
        roots=np.empty(trees, np.int32),
        values=np.empty((nodes, 1)),
        gains=np.zeros(nodes),
        weights=np.empty(nodes, np.float32),
    )
    progress.fill(0)
    _boost(binned, problem, settings, share, members)
    used, routed, leaves = (progress[0][name] for name in ("root", "routed", "values"))
    sizes = [used, routed, trees, leaves, used, used]
    return Members(*(array[:size].copy() for array, size in zip(members, sizes, strict=True)))


@lean_kernel
def _boost(
    binned: BinnedColumns, problem: Problem, settings: TreeSettings, share: _Share, members: Members
) -> None:
    seeds, first_tree, work, losses = share
    (rounds, trees), (folds, outputs, _) = seeds.shape, problem.scores.shape
    for turn in range(rounds):
        for tree in range(trees):
            fold, output = divmod(first_tree + tree, outputs)
            work.state[0], members.roots[turn * trees + tree] = seeds[turn, tree], work.progress[0].root
            draw_columns(binned, settings, work.histograms, work.state)
            _start_root(problem, fold, output, settings.subsample, work)
            if settings.symmetric:
                grow_symmetric(binned, settings, work, members)
            else:
                grow_leafwise(binned, settings, work, members)
            _finish_tree(settings, work, members, problem.scores[fold, output])
        if trees == folds * outputs:
            losses[turn] = finish_round(problem)


@inner_kernel
def _start_root(problem: Problem, fold: int, output: int, subsample: float, work: BoostingBuffers) -> None:
    """Find each row's gradient and Hessian, and put the tree's sample before the other rows."""
    rows, derivatives, state = work.rows, work.derivatives, work.state
    predictions, label = problem.predictions[fold, output], output + (problem.scores.shape[1] == 1)
    taken, gradients, hessians, squares = 0, 0.0, 0.0, 0.0
    for row in range(len(rows)):
        predicted, target = predictions[row], problem.target[row]
        is_training = problem.fold_of_row[row] != fold
        weight = problem.weights[row] * is_training
        gradient = weight * (predicted - ((target == label) if problem.has_classes else target))
        hessian = weight * predicted * (1 - predicted) if problem.has_classes else weight
        derivatives[row, 0], derivatives[row, 1] = gradient, hessian
        inside = is_training & (subsample == 1 or uniform(state) < subsample)
        rows[np.uint64(taken)] = rows[np.uint64(len(rows) - 1 - row + taken)] = row
        taken += inside
        gradients += inside * gradient
        hessians += inside * hessian
        squares += inside * gradient * gradient
    root, progress = work.leaves[0], work.progress[0]
    root.start, root.stop, root.rest_start, root.rest_stop = 0, taken, taken, len(rows)
    root.gradient, root.hessian, root.gain = gradients, hessians, 0.0
    root.depth, root.slot, root.is_split = 0, NO_SLOT, False
    progress.size, progress.noise = 1, squares / hessians if hessians > 0 else 0.0


@inner_kernel
def _finish_tree(settings: TreeSettings, work: BoostingBuffers, members: Members, scores: np.ndarray) -> None:
    """Write the leaves, and add their values to their rows' scores.

    The rows outside the sample count towards a value too. They had no say in the splits, so they temper it.
    """
    progress = work.progress[0]
    for at in range(progress.size):
        node, leaf = members.nodes[progress.root + at], work.leaves[at]
        members.weights[progress.root + at] = leaf.stop - leaf.start
        if leaf.is_split:
            continue
        gradient, hessian = leaf.gradient, leaf.hessian
        for place in range(leaf.rest_start, leaf.rest_stop):
            row = work.rows[np.uint64(place)]
            gradient, hessian = gradient + work.derivatives[row, 0], hessian + work.derivatives[row, 1]
        step = -gradient / max(hessian + settings.l2, settings.min_hessian)
        value = members.values[progress.values, 0] = settings.learning_rate * step
        node.feature, node.child, node.threshold, node.missing, node.route = LEAF, progress.values, 0.0, 0, 0
        progress.values += 1
        for place in range(leaf.start, leaf.stop):
            scores[work.rows[np.uint64(place)]] += value
        for place in range(leaf.rest_start, leaf.rest_stop):
            scores[work.rows[np.uint64(place)]] += value
    progress.root += progress.size
