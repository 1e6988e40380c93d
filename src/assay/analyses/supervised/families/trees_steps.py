"""What a student computes by hand at each node of a small tree."""

import numpy as np
import pandas as pd

from assay.analyses.supervised.families.trees_wording import TreeWording
from assay.blocks import Block, Table
from assay.language import say
from assay.models.trees.id3 import CLSClassifier, ID3Classifier
from assay.models.trees.induction import MultiwayTree

Scores = dict[int, np.ndarray]
"""An estimator's `split_scores`."""


def gain_tables(model: MultiwayTree, wording: TreeWording, scores: Scores) -> list[Block]:
    gains, ratios = ({node: score[name] for node, score in scores.items()} for name in ("gain", "ratio"))
    title = say("Information gain of each column, in bits")
    if isinstance(model, CLSClassifier):
        note = say(
            "CLS takes the columns in turn and ignores these gains. A dash marks one that cannot split."
        )
        return [wording.score_table(title, gains, note)]
    if isinstance(model, ID3Classifier):
        note = say(
            "The highest gain wins, and the earlier column in a tie. A dash marks one that cannot split."
        )
        return [wording.score_table(title, gains, note)]
    gain_note = say(
        "Scaled by the share of known values. A number pays for its choice of threshold. "
        "A dash marks a column with no admissible split."
    )
    ratio_note = say(
        "The highest ratio wins among the columns of at least average gain. "
        "A subtree that pruning raised keeps the tests that it chose on fewer rows."
    )
    return [
        wording.score_table(title, gains, gain_note),
        wording.score_table(say("Gain ratio of each column"), ratios, ratio_note),
    ]


def criterion_table(criterion: str, wording: TreeWording, scores: Scores) -> Table:
    titles = {
        "gini": say("Gini index after each column's best split (the lowest wins)"),
        "phi": say("Φ of each column's best split (the highest wins)"),
        "squared_error": say("Share of the squared error that each column's best split removes"),
    }
    title = titles.get(criterion.replace("friedman_mse", "squared_error")) or say(
        "Information gain of each column's best split, in bits"
    )
    note = say("A dash marks a column that cannot split the node. The earlier column wins a tie.")
    return wording.score_table(title, scores, note)


def entropy_steps(wording: TreeWording, scores: Scores) -> Table:
    """A row for each column that could split each node."""
    tree, parts = wording.tree, []
    for node, place in zip(scores, wording.node_index(list(scores)), strict=True):
        score = scores[node]
        part = {
            say("Node"): place,
            say("Rows"): tree.weight[node],
            "Ent(D)": tree.impurity[node],
            say("Column"): wording.names,
            say("Information gain"): score["gain"],
            say("Split information"): score["split_information"],
            say("Gain ratio"): score["ratio"],
            say("Chosen"): np.where(np.arange(len(score)) == tree.feature[node], "✓", ""),
        }
        parts.append(pd.DataFrame(part)[~np.isnan(score["gain"])])
    note = say(
        "Ent(D) = −Σ p log₂ p over the node's classes. The gain is Ent(D) less the weighted entropy of the "
        "branches. Split information is the entropy of the branches' sizes, and the ratio divides by it."
    )
    return Table(say("Worked steps at each node"), pd.concat(parts).set_index(say("Node")), note)


def pruning_index(wording: TreeWording) -> Table:
    """What it would cost to replace each subtree by a leaf."""
    tree = wording.tree
    splits = np.flatnonzero(tree.branches)
    as_leaf = tree.weight * (1 - tree.value.max(axis=1))
    as_subtree, leaves = as_leaf.copy(), np.ones(tree.node_count, int)
    for node in splits[::-1]:
        children = tree.children(np.array([node]))
        as_subtree[node], leaves[node] = as_subtree[children].sum(), leaves[children].sum()
    added = np.round(as_leaf - as_subtree, 9)[splits].clip(0)
    columns = {
        say("Errors as a leaf"): as_leaf[splits].round(9),
        say("Errors of the subtree"): as_subtree[splits].round(9),
        "M": added,
        "L(S)": leaves[splits],
        "α": added / (tree.weight[0] * (leaves[splits] - 1)),
    }
    note = say(
        "α = M / (N (L(S) − 1)). M is the training errors that pruning would add, L(S) the leaves, "
        "and N = {rows:g} the rows. The subtree with the smallest α would be pruned first.",
        rows=tree.weight[0],
    )
    return Table(
        say("Pruning index of each subtree"), pd.DataFrame(columns, wording.node_index(splits.tolist())), note
    )
