"""The rows and terms whose coefficients are tested.

They are the user's own columns on the rows without gaps. The preparation that models get would spoil the
tests: filled cells pass for measurements, selection has looked at the target, and resampling invents rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from assay.data import steps
from assay.data.prepared import TrainingRows
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.language import counted, listed, say

_ROWS_PER_TERM = 2


def terms_to_test(
    rows: Rows, most_terms: int, most_rows: Callable[[int], int]
) -> tuple[TrainingRows | None, list[str]]:
    """The rows, with sentences on which were used; or None, with the reason.

    `most_rows` gives the rows that can be afforded for a number of terms.
    """
    names = [column.name for column in rows.features if column.type != "text"]
    cells = {name: rows.column(name) for name in names}
    widths = {name: _width(column, rows.study.prepare.max_levels) for name, column in cells.items()}
    gaps = {name: column.isna().to_numpy() for name, column in cells.items() if _has_gaps(column)}
    complete = _without_gaps(rows, list(gaps.values()))
    if len(complete) <= _ROWS_PER_TERM * sum(widths.values()):
        names = [name for name in names if name not in gaps or gaps[name].mean() <= 0.5]
        complete = _without_gaps(rows, [gaps[name] for name in names if name in gaps])

    count = sum(widths[name] for name in names)
    if not names:
        return None, [say("There are no tests: every column is free text or mostly empty.")]
    if count > most_terms or len(complete) < 2:
        sentence = say(
            "There are no tests: the model has too many coefficients to test on {rows} without gaps. Leave "
            "out some columns to get them.",
            rows=counted(len(complete), "row"),
        )
        return None, [sentence]

    sample = complete.sample(most_rows(max(count, 1)), np.random.default_rng(rows.study.seed))
    prepared = _as_numbers(sample, names)
    sentences = [
        _which_rows(len(rows), len(complete), [name for name in names if name in gaps]),
        say("It takes the columns as they are, with no filling, selection, resampling or penalty."),
    ]
    if len(sample) < len(complete):
        sentences.append(say("That fit uses a random sample of {rows}.", rows=counted(len(sample), "row")))
    used = set((prepared.sources or {}).values())
    if unused := [column.name for column in rows.features if column.name not in used]:
        sentences.append(
            say("Left out, as free text, constant or mostly empty: {names}.", names=listed(unused))
        )
    return prepared, sentences


def _width(column: pd.Series, max_levels: int) -> int:
    return 1 if column.dtype.kind in "fiuM" else max(1, min(column.nunique(), max_levels) - 1)


def _has_gaps(column: pd.Series) -> bool:
    """The blanks beside a single value are those of a tick box, and mean no."""
    return column.hasnans and column.nunique() != 1


def _without_gaps(rows: Rows, gaps: list[np.ndarray]) -> Rows:
    return rows.take(np.flatnonzero(~np.any(gaps, axis=0))) if gaps else rows


def _as_numbers(rows: Rows, names: list[str]) -> TrainingRows:
    unused = {column.name for column in rows.features} - set(names)
    if unused:
        columns = [column for column in rows.data.columns if column.name not in unused]
        rows = replace(rows, data=replace(rows.data, columns=columns))
    encode = steps.Encode(reference=True, max_levels=rows.study.prepare.max_levels)
    # Only tick boxes are left for Impute, which makes a 0/1 column of each.
    chosen = [steps.ExpandDates(), steps.Impute(), steps.DropConstants(), encode]
    return Recipe({"design": chosen}, {}).learn("design", rows, 0)[1]


def _which_rows(total: int, complete: int, gappy: list[str]) -> str:
    if complete == total:
        return say("The tests come from a separate fit to all {rows:,} rows.", rows=total)
    return say(
        "The tests come from a separate fit to the {complete:,} of all {rows:,} rows that have no gap in "
        "{names}.",
        complete=complete,
        rows=total,
        names=listed(gappy),
    )
