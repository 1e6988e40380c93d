"""Results for single rows, beside what lets the user find each row again."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from assay.data.rows import Rows
from assay.data.steps.base import unused_name


def listing(rows: Rows, results: Mapping[str, Any], heading: str = "row") -> pd.DataFrame:
    """Each row's number in the table, from 1, then its id columns, then the results under unused names."""
    ids = [column.name for column in rows.data.columns if column.role == "id"]
    frame, used = rows.data.frame[ids].take(rows.positions).reset_index(drop=True), set(ids)
    frame.insert(0, unused_name(heading, used), rows.numbers)
    named = {unused_name(name, used): values for name, values in results.items()}
    return pd.concat([frame, pd.DataFrame(named, frame.index, copy=False)], axis=1)
