"""Check the parameters that trees and their ensembles share, and turn them into the engine's terms."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from assay.errors import InputError
from assay.models.checks import UNLIMITED, check_choice, check_limit, check_number, check_share
from assay.models.inputs import check_class_weight, check_classes, check_numbers, check_weights
from assay.models.trees.growing import GrowthSettings
from assay.models.trees.splitting import ENTROPY, GINI, MOMENTS, PHI

_CLASS_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "phi": PHI}
_NUMBER_CRITERIA = {"squared_error": MOMENTS, "friedman_mse": MOMENTS}


class Target(NamedTuple):
    """The target and the weights, each divided by a power of two that keeps its squares in range."""

    values: np.ndarray
    weights: np.ndarray
    classes: int
    unit: float
    weight_unit: float


def read_target(model: Any, y: Any, sample_weight: Any, rows: int) -> Target:
    """Check the target and the weights. A classifier learns its `classes_`."""
    if is_classifier(model):
        model.classes_, codes = check_classes(y, rows)
        values, classes, unit = codes.astype(np.float64), len(model.classes_), 1.0
    else:
        numbers = check_numbers(y, rows)
        classes, unit = 0, _power_of_two(np.abs(numbers).max())
        values = numbers / unit
    weights = check_weights(sample_weight, rows)
    if classes and getattr(model, "class_weight", None) is not None:
        by_class = check_class_weight(model.class_weight, model.classes_, np.bincount(codes, weights))
        weights = check_weights(weights * by_class[codes], rows)
    heaviest = weights.max()
    weight_unit = 1.0 if 1e-20 < heaviest < 1e20 else _power_of_two(heaviest)
    return Target(values, weights / weight_unit, classes, unit, weight_unit)


@dataclass(eq=False, repr=False, kw_only=True)
class GrowthParameters:
    """The parameters that CART and its forests share.

    Parameters
    ----------
    criterion
        For classes "gini" (1 − Σ p²), "entropy" or "log_loss" (−Σ p log₂ p), or "phi", which maximises
        Φ = 2 P_L P_R Σ |P(class | left) − P(class | right)|. For numbers, "squared_error",
        of which "friedman_mse" is another name.
    splitter
        "best" tries every threshold of a column, and "random" draws one.
    max_depth, max_leaf_nodes
        Limits on a tree's size, or None. Under `max_leaf_nodes` the splits that gain most are kept.
    min_samples_split, min_samples_leaf
        The fewest rows of a node that splits, and of a leaf. A float is a share of the rows.
    min_weight_fraction_leaf
        The least share of the total weight in a leaf.
    max_features
        How many columns a node draws and searches: a count, a share, "sqrt", "log2", or None for all.
    min_impurity_decrease
        The least fall in the tree's impurity for which a node splits.
    ccp_alpha
        The α of pruning, which minimises impurity + α·leaves.
    random_state
        Seeds every draw.
    monotonic_cst
        Only None: constraints are refused.
    """

    criterion: str = "gini"
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    random_state: Any = None
    monotonic_cst: None = None

    def _growth(self, target: Target, columns: int) -> GrowthSettings:
        """Check the parameters, and put them in the engine's terms."""
        refuse_unless(self, "monotonic_cst", None, "Leave it out: our trees take no constraints.")
        rows = len(target.values)
        criteria = _CLASS_CRITERIA if target.classes else _NUMBER_CRITERIA
        criterion = criteria[check_choice("criterion", self.criterion, criteria)]
        min_rows = count_or_share("min_samples_leaf", self.min_samples_leaf, rows, 1)
        min_rows_to_split = count_or_share("min_samples_split", self.min_samples_split, rows, 2)
        max_leaves = optional_limit("max_leaf_nodes", self.max_leaf_nodes, 2)
        max_features = feature_count(self.max_features, columns)
        min_gain = check_number("min_impurity_decrease", self.min_impurity_decrease)
        random_splits = check_choice("splitter", self.splitter, ("best", "random")) == "random"
        return GrowthSettings(
            criterion=MOMENTS if criterion == GINI and target.classes == 2 else criterion,
            classes=target.classes,
            max_depth=min(optional_limit("max_depth", self.max_depth), max_leaves - 1),
            max_leaves=max_leaves,
            leaf_cost=self._leaf_cost(target),
            min_rows_to_split=max(min_rows_to_split, 2 * min_rows),
            min_rows=min_rows,
            max_features=max_features,
            shuffle_columns=max_features < columns,
            random_splits=random_splits,
            sorts_once=not random_splits and 3 * max_features >= columns,
            min_weight=check_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, most=0.5),
            min_gain=min_gain / target.unit / target.unit,
        )

    def _leaf_cost(self, target: Target) -> float:
        return check_number("ccp_alpha", self.ccp_alpha) / target.unit / target.unit


def refuse_unless(model: Any, name: str, supported: object, remedy: str) -> None:
    """For a parameter of scikit-learn's whose other values would change the answer."""
    value = getattr(model, name)
    if type(value) is not type(supported) or value != supported:
        raise InputError(f"{name}={value!r} is not supported. {remedy}")


def feature_count(max_features: Any, columns: int) -> int:
    """The number of columns to search at a node.

    >>> [feature_count(setting, 30) for setting in (None, "sqrt", "log2", 0.5, 7)]
    [30, 5, 4, 15, 7]
    """
    if max_features is None:
        return columns
    if isinstance(max_features, str):
        rules = {"sqrt": math.sqrt, "log2": math.log2}
        rule = rules[check_choice("max_features", max_features, rules)]
        return max(1, int(rule(columns)))
    if isinstance(max_features, Integral):
        return min(check_limit("max_features", max_features), columns)
    return max(1, int(check_share("max_features", max_features) * columns))


def optional_limit(name: str, value: Any, least: int = 1) -> int:
    return UNLIMITED if value is None else check_limit(name, value, least)


def count_or_share(name: str, value: Any, rows: int, least: int) -> int:
    if isinstance(value, Integral):
        return check_limit(name, value, least)
    return max(least, math.ceil(check_share(name, value) * rows))


def _power_of_two(size: float) -> float:
    return math.ldexp(0.5, math.frexp(size)[1])
