"""The reader, which also finds the table and its types and roles, against a plain PyArrow-backed read_csv."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from assay.data.reading import read_table
from benchmarks.harness import Case


@cache
def folder():
    return tempfile.TemporaryDirectory(prefix="assay-reading-")


def saved(rows, mixed):
    rng = np.random.default_rng(0)
    columns = {f"x{place}": rng.normal(size=rows).round(6) for place in range(30)}
    if mixed:
        words = pa.array([f"kind {number}" for number in range(20)])
        for place in range(5):
            columns[f"x{place}"] = words.take(rng.integers(0, len(words), rows))
            columns[f"x{place + 5}"] = rng.integers(0, 1000, rows)
            columns[f"x{place + 10}"] = pa.array(columns[f"x{place + 10}"], mask=rng.random(rows) < 0.05)
    path = Path(folder().name) / f"{rows}-{mixed}.csv"
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))
    return (path,)


def same_table(ours, theirs, path):
    assert list(ours.frame) == list(theirs)
    for name, column in theirs.items():
        assert ours.frame[name].astype(column.dtype).equals(column)


def cases():
    return [
        Case(
            name,
            "read_table",
            partial(saved, rows, mixed),
            read_table,
            {"pandas": partial(pd.read_csv, engine="pyarrow")},
            same_table,
        )
        for name, rows, mixed in [
            ("CSV, 100k x 30 numbers", 100_000, False),
            ("CSV, 1M x 30 numbers", 1_000_000, False),
            ("CSV, 1M x 30 with categories and gaps", 1_000_000, True),
        ]
    ]
