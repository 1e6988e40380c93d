"""What the tests of the reader share."""

import numpy as np
import pandas as pd

from assay.data.reading import read_table
from assay.study.reading import ColumnChoice, Reading

BODY = "".join(f"{row * 7 % 31}.5,{'uv'[row % 2]},{row * 5 % 13}\n" for row in range(60))
TABLE = "a,b,c\n" + BODY


def values(column):
    return column.astype(object).to_numpy(na_value=None).tolist()


def column(cells, name="v", choice=None, keep=(), **settings):
    frame = pd.DataFrame({name: cells, "other": np.arange(len(cells)) % 2 + 0.5})
    data = read_table(frame, Reading(**settings), {name: ColumnChoice(**choice or {})}, keep)
    return data.columns[0], values(data.frame[name]), " ".join(data.notes)
