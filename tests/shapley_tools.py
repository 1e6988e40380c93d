"""Shapley values by their definition, and our trees as the shap package takes them."""

from itertools import product
from math import factorial

import numpy as np
import pandas as pd


def brute_force(predict, rows, background, families=None):
    """(rows, families), from the mean prediction of every coalition over every background row."""
    families = families or [[name] for name in rows]
    count, both = len(families), pd.concat([rows, background], ignore_index=True)
    coalitions = np.array(list(product([False, True], repeat=count)))
    own, others = np.arange(len(rows))[:, None], len(rows) + np.arange(len(background))
    columns = {
        name: both[name].take(np.where(coalitions[:, place, None, None], own, others).ravel()).array
        for place, family in enumerate(families)
        for name in family
    }
    worth = np.asarray(predict(pd.DataFrame(columns)[rows.columns]))
    worth = worth.reshape(len(coalitions), len(rows), -1).mean(axis=2)
    values = np.zeros((len(rows), count))
    for number, coalition in enumerate(coalitions):
        for place in np.flatnonzero(~coalition):
            weight = factorial(coalition.sum()) * factorial(count - coalition.sum() - 1) / factorial(count)
            values[:, place] += weight * (worth[number + 2 ** (count - 1 - place)] - worth[number])
    return values


def shap_trees(ensemble):
    """The sum of an ensemble's trees, which must test only numbers and have one output."""
    trees = [ensemble.members_.tree(number) for number in range(len(ensemble.members_.roots))]
    return {
        "base_offset": float(getattr(ensemble, "initial_scores_", [0])[0]),
        "trees": [
            {
                "children_left": tree.children_left,
                "children_right": tree.children_right,
                "children_default": tree.children_left,
                "features": tree.feature,
                "thresholds": tree.threshold,
                "values": tree.value,
                "node_sample_weight": tree.weight,
            }
            for tree in trees
        ],
    }
