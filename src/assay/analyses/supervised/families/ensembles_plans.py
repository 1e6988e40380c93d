"""How a study sizes forests and boosters, from the table's shape and the effort alone.

None is tuned: the blend gains more from unlike members than from the best of like ones. Work is counted in
steps of about a nanosecond, by formulas that never read the clock.
"""

import math
from dataclasses import replace

import numpy as np

from assay.analyses.registry import Plan, Settings, Shape
from assay.language import say

_EFFORT = {"quick": 1, "standard": 1, "thorough": 4}
_FOREST_WORK = 1.5e8
_BOOSTING_WORK = 6e8
_BOOSTING_WORK_OF_A_ROW = 2e4
_FEWEST_ROUNDS = 120
_FEWEST_ROWS_TO_STOP = 40
_SMALL_ROWS = 3_000
_LARGE_ROWS = 60_000
_MOST_BOOSTED_CLASSES = 100


def adaboost_plan(shape: Shape) -> Plan:
    """Stumps for two classes. More classes need a leaf each."""
    depth = 1 if shape.classes <= 2 else min(math.ceil(math.log2(shape.classes)) + 2, 8)
    settings = {"max_depth": depth, "max_features": "sqrt" if depth > 1 and shape.columns > 50 else None}
    return Plan(settings, max_rows=max(3_000, 600_000 * _EFFORT[shape.effort] // max(shape.columns, 30)))


def forest_plan(shape: Shape) -> Plan:
    """Breiman's forest."""
    columns = max(1, math.isqrt(shape.columns)) if shape.classes else _many_columns(shape, 0.4)
    return _forest(shape, columns, {"splitter": "best"})


def extra_trees_plan(shape: Shape) -> Plan:
    """Random thresholds suit smooth boundaries and little noise."""
    return _forest(shape, _many_columns(shape, 0.4 if shape.classes else 0.7), {"splitter": "random"})


def boosting_plan(shape: Shape) -> Plan:
    """Random thresholds smooth the fit. A large table has too few rounds for them, and less need."""
    if shape.rows > _LARGE_ROWS:
        leaves = int(np.clip(shape.rows // 4_000, 47, 127))
        return _boosting(shape, {"max_leaf_nodes": leaves, "min_samples_leaf": 20, "max_features": 0.5})
    trees = {
        "splitter": "random",
        "max_leaf_nodes": int(np.clip(shape.rows // 120, 8, 31)),
        "min_samples_leaf": 3,
        "max_features": 0.4 if shape.rows <= _SMALL_ROWS else 0.8,
    }
    return _boosting(shape, trees)


def shallow_boosting_plan(shape: Shape) -> Plan:
    """Exact thresholds in small trees suit steps, and effects that mostly add up."""
    leaves = int(np.clip(shape.rows // 400, 6, 16))
    return _second_booster(shape, {"max_leaf_nodes": leaves, "min_samples_leaf": 5, "max_features": 0.3})


def symmetric_boosting_plan(shape: Shape) -> Plan:
    """Deep symmetric trees suit smooth interactions of many columns."""
    is_small = shape.rows <= _SMALL_ROWS
    trees = {
        "grow_policy": "symmetric",
        "splitter": "random",
        "max_leaf_nodes": 32 if is_small else 128,
        "min_samples_leaf": 1,
        "max_features": 0.4 if is_small else 0.7,
        "max_bins": 63 if is_small else 100,
    }
    return _second_booster(shape, trees)


def _many_columns(shape: Shape, share: float) -> int:
    return max(1, min(math.ceil(share * shape.columns), max(math.isqrt(shape.columns), 24)))


def _forest(shape: Shape, columns: int, settings: Settings) -> Plan:
    """Where the work does not allow each tree all the rows, each draws its own sample of them."""
    effort = _EFFORT[shape.effort]
    affordable = _FOREST_WORK * effort / (45 * (columns + 2 + shape.classes / 10))
    # Forests seldom lead the boosters, except among many classes.
    enough_rows = effort * (10_000 if shape.classes > 2 else 5_000)
    rows = max(1, min(shape.rows, max(enough_rows, int(affordable / 100))))
    settings = settings | {
        "n_estimators": int(np.clip(round(affordable / rows, -1), 80, 150 * min(effort, 2))),
        "max_features": columns,
        "min_samples_leaf": 1 if shape.classes > 2 or rows < 200 else 2,
        "bootstrap": settings["splitter"] == "best",
    }
    if rows < shape.rows:
        settings["max_samples"] = rows
    return Plan(settings, max_rows=50_000 * effort, skip=_quick_skip(shape))


def _second_booster(shape: Shape, trees: Settings) -> Plan:
    """It adds variety to the blend, which is worth less than the first booster's rows and rounds."""
    most = 100_000 * _EFFORT[shape.effort]
    plan = _boosting(shape._replace(rows=min(shape.rows, most)), trees, share_of_work=0.6)
    return replace(plan, max_rows=most, skip=plan.skip or _quick_skip(shape))


def _boosting(shape: Shape, trees: Settings, share_of_work: float = 1.0) -> Plan:
    """As many small steps as the work allows. Held-out rows choose where to stop."""
    effort, outputs = _EFFORT[shape.effort], shape.classes if shape.classes > 2 else 1
    columns = min(shape.columns, max(48, 240 // outputs))
    bins = trees.get("max_bins", 63 if shape.rows <= _SMALL_ROWS or columns < shape.columns else 255)
    tree_work = shape.rows * (20 + 0.6 * columns) + trees["max_leaf_nodes"] * columns * bins
    work_of_one_output = max(_BOOSTING_WORK, _BOOSTING_WORK_OF_A_ROW * shape.rows)
    work = share_of_work * effort * math.sqrt(outputs) * work_of_one_output
    affordable = work / (outputs * max(tree_work, 1))
    # One hold-out of a small table stops at a noisy point, and its rows are missed.
    folds = 5 if shape.rows <= _SMALL_ROWS * effort and affordable >= 5 * _FEWEST_ROUNDS else 1
    most_rounds = (1_500 if folds == 1 else 700) * min(effort, 2)  # More would slow a served row.
    rounds = int(np.clip(round(affordable / folds, -1), _FEWEST_ROUNDS, most_rounds))
    least_rate = (0.06 if folds == 1 else 0.1) / min(effort, 2)  # Averaging the folds smooths longer steps.
    rate = float(np.clip(30 / rounds, least_rate, 0.2))
    settings = trees | {
        "learning_rate": round(rate, 3),
        "max_iter": rounds,
        "l2_regularization": round(min(2.0, 4 / outputs), 2),  # Each class has a share of the Hessians.
        "subsample": 0.6,
        "colsample_bytree": float(f"{columns / shape.columns:.2g}") if shape.columns else 1.0,
        "category_penalty": 1.0,
        "max_bins": bins,
        "early_stopping": True,
        "validation_folds": folds,
        "validation_fraction": float(f"{min(0.1, 20_000 / max(shape.rows, 1)):.2g}"),
        "n_iter_no_change": round((2 if folds > 1 else 3) / rate),
    }
    if shape.rows < max(_FEWEST_ROWS_TO_STOP, 8 * shape.classes):
        settings |= {"early_stopping": False, "max_iter": _FEWEST_ROUNDS, "min_samples_leaf": 1}
    skip = None
    if outputs > _MOST_BOOSTED_CLASSES:
        skip = say("Every round would grow a tree for each of {classes:,} classes.", classes=outputs)
    return Plan(settings, skip=skip, varies_with_seed=shape.rows <= _LARGE_ROWS)


def _quick_skip(shape: Shape) -> str | None:
    reason = say("With effort=quick, one booster stands for the ensembles of trees.")
    return reason if shape.effort == "quick" else None
