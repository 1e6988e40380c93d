"""External indices: how far two partitions agree, counted over the pairs of rows."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from assay.errors import InputError


class PairCounts(NamedTuple):
    """The pairs of rows that share a cluster in both partitions, in one only, and in neither."""

    both: int
    predicted_only: int
    reference_only: int
    neither: int


def pair_counts(labels_true: Any, labels_pred: Any) -> PairCounts:
    """The course's a, b, c and d, from the contingency table in linear time.

    >>> pair_counts([0, 0, 1, 1], [0, 0, 0, 1])
    PairCounts(both=1, predicted_only=2, reference_only=1, neither=2)
    """
    reference, predicted = label_codes(labels_true), label_codes(labels_pred)
    if len(reference) != len(predicted):
        raise InputError(f"There are {len(reference)} and {len(predicted)} labels. Give one of each per row.")
    both = _pairs_within(pd.factorize(reference * len(predicted) + predicted)[0])
    in_predicted, in_reference = _pairs_within(predicted), _pairs_within(reference)
    neither = math.comb(len(reference), 2) - in_predicted - in_reference + both
    return PairCounts(both, in_predicted - both, in_reference - both, neither)


def pair_jaccard_score(labels_true: Any, labels_pred: Any) -> float:
    """a / (a + b + c), and 1 where no two rows are together in either partition.

    >>> pair_jaccard_score([0, 0, 1, 1], [0, 0, 0, 1])
    0.25
    """
    a, b, c, _ = pair_counts(labels_true, labels_pred)
    return a / (a + b + c) if b or c else 1.0


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any) -> float:
    """√(a / (a + b) · a / (a + c)), and 0 where a is 0.

    >>> round(fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 0, 1]), 3)
    0.408
    """
    a, b, c, _ = pair_counts(labels_true, labels_pred)
    return math.sqrt(a / (a + b) * a / (a + c)) if a else 0.0


def rand_score(labels_true: Any, labels_pred: Any) -> float:
    """(a + d) / (a + b + c + d): the share of pairs on which the partitions agree.

    >>> rand_score([0, 0, 1, 1], [0, 0, 0, 1])
    0.5
    """
    a, b, c, d = pair_counts(labels_true, labels_pred)
    return (a + d) / (a + b + c + d) if b or c else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The Rand index rescaled so that chance agreement is 0 and the same partition is 1.

    >>> adjusted_rand_score([0, 0, 1, 1], ["b", "b", "a", "a"])
    1.0
    """
    a, b, c, d = pair_counts(labels_true, labels_pred)
    return 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d)) if b or c else 1.0


def label_codes(labels: Any) -> np.ndarray:
    """Each label's place among the sorted labels."""
    values = np.asarray(labels)
    if values.ndim != 1:
        raise InputError(f"The labels have shape {values.shape}. Give a flat list, with one label per row.")
    codes = pd.factorize(values, sort=True)[0]
    if len(codes) and codes.min() < 0:
        raise InputError("Some labels are missing. Leave out the rows without one.")
    return codes


def _pairs_within(codes: np.ndarray) -> int:
    sizes = np.bincount(codes)
    return int((sizes * (sizes - 1)).sum()) // 2
