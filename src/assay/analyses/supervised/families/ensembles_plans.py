"""How a study sizes and tunes forests and gradient boosting, from the table's shape alone.

Work is counted in steps of about a nanosecond, by formulas that never read the clock.
"""

import math

import numpy as np

from assay.analyses.registry import Plan, Settings, Shape
from assay.language import say

_WORK_OF_A_FIT = 4e9
_WORK_OF_A_SMALL_FIT = 2e8  # Every fold of a small table tunes for itself, which multiplies the fits.
_SMALL_ROWS = 2_000
_STOPPING_ROWS = 50_000
_FEWEST_ROWS = 5_000
_FEWEST_TREES = 100
_MOST_BOOSTED_CLASSES = 100


def adaboost_plan(shape: Shape) -> Plan:
    """Stumps, against trees with leaves enough for interactions and for every class."""
    depth = min(math.ceil(math.log2(max(shape.classes, 2))) + 2, 8)
    deeper = {"max_depth": depth, "max_features": "sqrt" if shape.columns > 50 else None}
    return Plan(search=[deeper, {}], max_rows=max(3_000, 1_500_000 // max(shape.columns, 30)))


def forest_plan(shape: Shape) -> Plan:
    """Breiman's forest against extremely randomised trees, which suit smooth boundaries and little noise."""
    root = max(1, math.isqrt(shape.columns))
    many = min(math.ceil(shape.columns * (0.4 if shape.classes else 0.6)), max(root, 24))
    work_of_a_row = 130 * (many + 2 + shape.classes / 10)
    most = _most_rows(work_of_a_row)
    if shape.rows > 5 * most:  # On so small a part of the rows a forest seldom wins, so it is kept cheap.
        most = _most_rows(2 * work_of_a_row)
    rows = min(shape.rows, most)
    trees = _count_trees(_WORK_OF_A_SMALL_FIT / (rows * work_of_a_row), 300)
    # A measured target leaves no node pure, so larger leaves keep the forest of a large table small.
    leaf = 1 if shape.classes else 1 + rows // 8_000
    classic: Settings = {"splitter": "best", "bootstrap": True, "min_samples_leaf": leaf}
    classic["max_features"] = root if shape.classes else many
    extreme = {"splitter": "random", "bootstrap": False, "min_samples_leaf": leaf, "max_features": many}
    smoother = extreme | ({"max_features": root} if shape.classes else {"min_samples_leaf": leaf + 3})
    return Plan({"n_estimators": trees} | classic, [extreme, smoother, classic], max_rows=most)


def boosting_plan(shape: Shape) -> Plan:
    """As many small steps as the work allows, with two kinds of tree. Validation chooses where to stop."""
    outputs = shape.classes if shape.classes > 2 else 1
    affordable = min(1.0, max(64, 640 // outputs) / max(shape.columns, 1))
    # Trees that see different columns make different errors. A round of many trees can spare more of them.
    varied = min(affordable, 1.0 if shape.columns < 6 else 0.65 if outputs == 1 else 0.5)
    work_of_a_row = outputs * (3.5 * varied * shape.columns + 45)
    most = _most_rows(work_of_a_row)
    rows = min(shape.rows, most)
    is_small = rows <= _SMALL_ROWS
    work = _WORK_OF_A_SMALL_FIT if is_small else _WORK_OF_A_FIT
    # Classes are soon fitted exactly, and then further rounds change little.
    rounds = _count_trees(work / (rows * work_of_a_row), 300 if shape.classes and rows < 20_000 else 800)

    common: Settings = {
        "learning_rate": round(float(np.clip(20 / rounds, 0.08 if is_small else 0.05, 0.2)), 2),
        "max_iter": rounds,
        "l2_regularization": 1.0 if outputs == 1 else 0.1,
        "subsample": 0.8,
        "max_bins": 63 if affordable < 1 or (is_small and shape.columns > 24) else 255,
        "early_stopping": rows > _STOPPING_ROWS,
    }
    leaf = int(np.clip(rows // 10, 1, 5 if is_small else 10))
    if is_small:
        kinds = [_trees("best", 6, leaf, affordable), _trees("random", 16, min(leaf, 3), varied)]
    else:
        large = int(np.clip(rows // 250, 16, 63 if outputs == 1 else 31))
        kinds = [_trees("best", large, leaf, varied), _trees("best", large // 2, leaf // 2, affordable)]
    stages = [rounds] if rows > _STOPPING_ROWS else [rounds, rounds // 2, rounds // 4, rounds // 8]
    search = [kind | {"max_iter": stage} for kind in kinds for stage in stages]
    skip = None
    if outputs > _MOST_BOOSTED_CLASSES:
        skip = say("Every round would grow a tree for each of {classes:,} classes.", classes=outputs)
    return Plan(common | kinds[0], search, most, skip)


def _most_rows(work_of_a_row: float) -> int:
    return max(_FEWEST_ROWS, int(round(_WORK_OF_A_FIT / _FEWEST_TREES / work_of_a_row, -3)))


def _count_trees(affordable: float, most: int) -> int:
    return int(np.clip(round(affordable, -2), _FEWEST_TREES, most))


def _trees(splitter: str, leaves: int, min_rows: int, columns: float) -> Settings:
    """Where a tree sees every column, each of its splits draws half of them instead."""
    return {
        "splitter": splitter,
        "max_leaf_nodes": leaves,
        "min_samples_leaf": min_rows,
        "colsample_bytree": float(f"{columns:.2g}"),
        "max_features": 0.5 if columns == 1 else 1.0,
    }
