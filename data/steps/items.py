"""Baskets as a column of text, and the step that turns it into lists.

Tabs separate the items, so that the table can be checked, hashed, stored and served like any other.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step
from assay.models.rules.baskets import Baskets, as_baskets

ITEMS = "items"
BETWEEN = "\t"


class ListItems(Step):
    """The last step before a miner: one column of lists, with an item column=value for each other column."""

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        return rows._replace(X=self.apply(rows.X), sources=None)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        cells = X[ITEMS]
        if X.shape[1] > 1:
            more = as_cells(as_baskets(X.drop(columns=ITEMS))).set_axis(X.index)
            cells = (cells + BETWEEN + more).str.strip(BETWEEN)
        return split_items(cells).to_frame(ITEMS)


def split_items(cells: pd.Series) -> pd.Series:
    """The cells of the column `items`, as lists."""
    texts = pa.chunked_array(pa.array(cells)).combine_chunks().cast(pa.string())
    lists = pc.split_pattern(pc.if_else(pc.equal(texts, ""), None, texts), BETWEEN)
    return pd.Series(pd.arrays.ArrowExtensionArray(lists.fill_null([])), cells.index)


def as_cells(baskets: Baskets) -> pd.Series:
    lists = baskets._replace(items=pc.replace_substring(baskets.items, BETWEEN, " ")).lists()
    return pd.Series(pd.array(pc.binary_join(pa.array(lists), BETWEEN), "str"))
