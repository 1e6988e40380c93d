"""Rows as an estimator is given them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Form = Literal["encoded", "ranked", "sparse", "table", "design", "scaled"]
"""The frame that a study prepares for an estimator.

For the course's methods, with free text as a few 0/1 columns of words:

table:   numbers and categories as they are, with their missing values.
design:  numbers in the user's units, imputed; a 0/1 column for each category but the first.
scaled:  numbers imputed and scaled; a 0/1 column for every category.

For the methods that are chosen for their accuracy:

encoded: a table, with numbers that encode its free text and its many-valued categories.
ranked:  the same as numbers alone: imputed, with a flag for each column's gaps, and robustly scaled.
sparse:  a table that keeps its free text, for an estimator that makes sparse features of it.
"""


class TrainingRows(NamedTuple):
    """What an estimator was fitted on."""

    X: pd.DataFrame
    y: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    target: str = "y"
    sources: Mapping[str, str] | None = None
    """The user's column behind each column of X; the 0/1 columns of one category share theirs."""
    groups: np.ndarray | None = None
    """Each row's `split.group`, as a number. Cross-fitting keeps a group's rows together."""
    times: np.ndarray | None = None
    """Each row's rank in `split.time`. Cross-fitting then learns only from earlier rows."""
    has_classes: bool | None = None
    """Whether y holds classes. None leaves that to its type: only floats are measurements."""
