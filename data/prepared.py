"""Rows as an estimator is given them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Form = Literal["encoded", "ranked", "sparse", "table", "design", "scaled"]
"""The frame that a study prepares for an estimator.

encoded: a table, with numbers that encode its text and its many-valued categories. For forests and boosting.
ranked: all numbers, robustly scaled, with those encodings and flags for gaps. For networks and kernels.
sparse: n-grams and a 0/1 column for every value, as a sparse matrix. For a linear model.
table:  numbers and categories as they are, with their missing values.
design: numbers in the user's units, imputed; a 0/1 column for each category but the first.
scaled: numbers imputed and scaled; a 0/1 column for every category.
"""


class TrainingRows(NamedTuple):
    """What an estimator was fitted on."""

    X: pd.DataFrame
    y: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    target: str = "y"
    sources: Mapping[str, str] | None = None
    """The user's column behind each column of X; the 0/1 columns of one category share theirs."""
