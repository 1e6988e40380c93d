"""Single trees in a study."""

import numpy as np
import pandas as pd

from assay.analyses.registry import Algorithm, Plan, Shape
from assay.analyses.supervised.families.trees_steps import (
    criterion_table,
    entropy_steps,
    gain_tables,
    pruning_index,
)
from assay.analyses.supervised.families.trees_wording import TreeWording, importance_bars
from assay.blocks import Block, Line, Lines
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.trees.c45 import C45Classifier
from assay.models.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from assay.models.trees.id3 import CLSClassifier, ID3Classifier
from assay.models.trees.induction import MultiwayTree

_TEXTBOOK_ROWS, _TEXTBOOK_COLUMNS = 100, 20
_FEWEST_ROWS_TO_TUNE = 50

CART = DecisionTreeClassifier | DecisionTreeRegressor


def unpruned_plan(shape: Shape) -> Plan:
    skip = None
    if shape.rows > _TEXTBOOK_ROWS or shape.columns > _TEXTBOOK_COLUMNS:
        skip = say("A teaching method for small tables. It does not prune, so C4.5 takes its place.")
    return Plan(max_rows=max(1000, 2_000_000 // max(shape.columns, 20)), skip=skip)


def c45_plan(shape: Shape) -> Plan:
    """Quinlan's settings, a smaller tree for noisy tables, and a larger one for clean tables."""
    most = max(2000, 2_400_000 // max(shape.columns, 20))
    coarse = max(5, min(shape.rows, most) // 1000)
    search = [
        {"confidence": confidence, "min_samples_leaf": leaf}
        for confidence, leaf in [(0.25, 2), (0.05, coarse), (0.25, 1)]
    ]
    return Plan(search=search if shape.rows >= _FEWEST_ROWS_TO_TUNE else (), max_rows=most)


def cart_plan(shape: Shape) -> Plan:
    """Compare prunings of one tree, from the middle of the range of sizes that the rows can support."""
    most = max(20_000, 6_000_000 // max(shape.columns, 20))
    rows = min(shape.rows, most)
    leaf = max(1, rows // 20_000) if shape.classes else int(np.clip(rows // 30, 1, max(5, rows // 10_000)))
    if rows < _FEWEST_ROWS_TO_TUNE:
        return Plan({"min_samples_leaf": leaf}, max_rows=most)
    # A split that isolates one row removes about 1 / rows of the root's impurity.
    shares = [min(float(f"{worth / rows:.2g}"), 0.2) for worth in (2, 4, 8, 16, 1, 0.5, 0.1, 0)]
    search = [{"ccp_share": share} for share in dict.fromkeys(shares)]
    return Plan(search[0] | {"min_samples_leaf": leaf}, search, most)


def explain_multiway(model: MultiwayTree, rows: TrainingRows) -> list[Block]:
    wording = TreeWording(model, model.tree_, rows.target)
    blocks = wording.blocks()
    if wording.is_small():
        scores = model.split_scores(rows.X, rows.y, rows.sample_weight)
        blocks += [
            *gain_tables(model, wording, scores),
            entropy_steps(wording, scores),
            pruning_index(wording),
        ]
    return blocks + importance_bars(model, say("Share of the fall in entropy"))


def explain_cart(model: CART, rows: TrainingRows) -> list[Block]:
    wording = TreeWording(model, model.tree_, rows.target)
    blocks = wording.blocks(incomplete=np.asarray(pd.isna(rows.X).any(axis=0)))
    if wording.is_small():
        blocks.append(
            criterion_table(model.criterion, wording, model.split_scores(rows.X, rows.y, rows.sample_weight))
        )
        if isinstance(model, DecisionTreeClassifier):
            blocks.append(pruning_index(wording))
    return blocks + importance_bars(model, say("Share of the fall in impurity")) + _pruning_curve(model)


def _pruning_curve(model: CART) -> list[Block]:
    if model.pruning_path_ is None or len(model.pruning_path_[0]) <= 2:
        return []
    note = say(
        "Each point is the best subtree of its size. The mark is the one kept: "
        "further splits did not repay their cost."
    )
    title, y_label = say("Cost-complexity pruning"), say("Share of the root's impurity left")
    path = Line(say("Training rows"), *model.pruning_path_)
    return [Lines(title, say("Leaves"), y_label, [path], log_x=True, mark_x=model.get_n_leaves(), note=note)]


ALGORITHMS = (
    Algorithm("classify", "cls", "CLS tree", CLSClassifier, "table", unpruned_plan, explain_multiway),
    Algorithm("classify", "id3", "ID3 tree", ID3Classifier, "table", unpruned_plan, explain_multiway),
    Algorithm("classify", "cart", "CART tree", DecisionTreeClassifier, "table", cart_plan, explain_cart),
    Algorithm("classify", "c45", "C4.5 tree", C45Classifier, "table", c45_plan, explain_multiway),
    Algorithm("regress", "cart", "CART tree", DecisionTreeRegressor, "table", cart_plan, explain_cart),
)
