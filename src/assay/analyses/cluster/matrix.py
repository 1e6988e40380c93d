"""Tables that hold a number for each two things: a matrix that was given, or the columns' correlations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay.data.reading import Dataset, read_table
from assay.data.rows import Rows
from assay.data.steps.base import unused_name
from assay.errors import InputError, quoted
from assay.language import listed, say
from assay.study import Study
from assay.study.reading import ColumnChoice

_MOST_CORRELATED_CELLS = 20_000_000


def given_matrix(data: Dataset, study: Study) -> Dataset:
    """One column may name the rows. A blank cell takes the value of its mirror image.

    The reader's notes are dropped: they take a triangle's blanks for faults.
    """
    cells = data.frame.drop(columns=study.key_columns)
    names = pd.Index(cells.columns)
    if cells.shape[1] == len(cells) + 1:
        names, cells = pd.Index(cells.iloc[:, 0].convert_dtypes().astype(str)), cells.iloc[:, 1:]
    if cells.shape[1] != len(cells):
        raise InputError(
            f"cluster.matrix needs a column for each row, but the table has {len(cells)} rows and "
            f"{cells.shape[1]} columns. Look at it with `assay inspect`; read.header=true keeps a first line "
            "of numbers as the names."
        )
    if set(names) == set(cells.columns):
        cells = cells[names]
    try:
        matrix = cells.astype(object).astype(np.float64).to_numpy(copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"cluster.matrix needs a number in each cell ({error}).") from error
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    _check(matrix, names, str(study.cluster.matrix))
    return _as_dataset(
        (matrix + matrix.T) / 2, names, cells.columns, data.frame[study.key_columns], study, []
    )


def correlation_matrix(data: Dataset, study: Study) -> Dataset:
    """A row for each numeric feature, holding |r| with each of them over the rows that have both."""
    if study.key_columns:
        raise InputError(
            f"cluster.variables has no use for {quoted(study.key_columns)}. Leave that setting out."
        )
    rows = Rows.all(data, study)
    names = pd.Index([column.name for column in rows.features if column.type == "number"])
    if len(names) < 3:
        raise InputError(
            f"cluster.variables needs at least 3 numeric columns, and the table has {len(names)}."
        )
    most = max(_MOST_CORRELATED_CELLS // len(names), 1_000)
    numbers = data.frame[names].iloc[:: -(-len(rows) // most)].astype(np.float64)
    numbers = numbers.where(np.isfinite(numbers))
    notes = [
        say(
            "Each row is now a column of the table, with its correlations over {rows:,} rows.",
            rows=len(numbers),
        )
    ]
    if others := [column.name for column in rows.features if column.type != "number"]:
        notes.append(say("Not clustered, because they are not numbers: {names}.", names=listed(others)))
    # pandas compares the columns pair by pair, which only gaps call for.
    r = numbers.corr().to_numpy() if numbers.isna().any(axis=None) else np.corrcoef(numbers, rowvar=False)
    sizes = np.nan_to_num(np.abs(r + r.T) / 2).clip(max=1)
    np.fill_diagonal(sizes, 1)
    return _as_dataset(
        sizes, names, names, pd.DataFrame(index=range(len(names))), study, [*data.notes, *notes]
    )


def _check(matrix: np.ndarray, names: pd.Index, pairs: str) -> None:
    faults = {
        "is missing. Fill in every pair": ~np.isfinite(matrix),
        "is negative. Shift the values, or take their sizes": matrix < 0,
        "differs from its mirror image. Make the matrix symmetric": ~np.isclose(matrix, matrix.T, 1e-4, 0),
        "is not 0. For similarities, set cluster.matrix=similarity": np.diag(
            (matrix.diagonal() > 1e-6 * matrix.max()) & (pairs == "distance")
        ),
    }
    for fault, cells in faults.items():
        for row, column in np.argwhere(cells):
            raise InputError(f"The {pairs} between {names[row]!r} and {names[column]!r} {fault}.")


def _as_dataset(
    matrix: np.ndarray, names: pd.Index, headers: pd.Index, kept: pd.DataFrame, study: Study, notes: list[str]
) -> Dataset:
    # Nothing is as like a row as itself, even in a graph without loops. So each row is its own nearest.
    np.fill_diagonal(matrix, 0 if study.cluster.pairs == "distance" else matrix.max() * (1 + 1e-12))
    frame = pd.concat([pd.DataFrame(matrix, columns=headers), kept], axis=1)
    label = unused_name("name", set(frame.columns))
    frame.insert(0, label, names.to_numpy())
    choices = dict.fromkeys(headers, ColumnChoice(type="number", role="feature"))
    data = read_table(frame, choices=choices | {label: ColumnChoice(role="id")}, keep=list(kept))
    return replace(data, notes=notes)
