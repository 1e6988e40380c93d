"""Whether a target holds classes or measurements, and which rows have one to learn from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay.analyses.quality import stray_values
from assay.blocks import Finding
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.language import counted, say
from assay.study import Kind, Study

_MOST_CODES = 20
# Up to here, whole numbers might still be classes, so the guess is pointed out.
_MOST_DOUBTFUL = 50
FARTHEST = 100
"""In spans of a column's other values. One row beyond this undoes a fit to all the rest."""


def inferred_kind(target: pd.Series) -> tuple[Kind, list[Finding]]:
    if target.dtype.kind not in "fiu":
        return "classify", []
    values = np.sort(target.dropna().unique().astype(np.float64))
    if not 2 <= len(values) <= _MOST_DOUBTFUL:
        return "regress", []
    whole, repeated = (values % 1 == 0).all(), target.count() >= 3 * len(values)
    coded = whole and repeated and len(values) <= _MOST_CODES and np.ptp(values) < 1.5 * len(values)
    details = {"column": target.name, "count": len(values)}
    if coded or len(values) == 2:
        message = say("The {count} numbers in {column!r} were taken as classes.", **details)
        remedy = say("If they are measurements, give --kind regress.")
        return "classify", [Finding("kind_inferred", message, remedy, "note")]
    if len(values) > _MOST_CODES and not (whole and repeated):
        return "regress", []
    message = say("The {count} numbers in {column!r} were taken as measurements.", **details)
    remedy = say("If they are classes, give --kind classify.")
    return "regress", [Finding("kind_inferred", message, remedy, "note")]


def with_measured_target(data: Dataset, study: Study) -> Dataset:
    """Read a target that is stored as text as numbers, if it is all numbers and they are not classes."""
    name = str(study.target)
    column = next(column for column in data.columns if column.name == name)
    declared = name in study.columns and study.columns[name].type is not None
    if column.type == "number" or column.boolean or study.kind == "classify" or (declared and not study.kind):
        return data
    codes, words = pd.factorize(data.frame[name])
    words = pd.Series(words, dtype=object).astype(str)
    values = pd.to_numeric(words, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    labels = len(words) <= _MOST_CODES or words.str.match(r"0\d").any()  # Postcodes keep their zeros.
    if not len(words) or not np.isfinite(values).all() or (labels and not study.kind):
        return data
    frame = data.frame.copy(deep=False)
    frame[name] = np.where(codes < 0, np.nan, values[codes])
    columns = [replace(other, type="number") if other is column else other for other in data.columns]
    note = say("The target {column!r} is stored as text, and was read as the numbers it spells.", column=name)
    return replace(data, frame=frame, columns=columns, notes=[*data.notes, note])


def labelled_rows(data: Dataset, study: Study) -> tuple[Rows, list[Finding]]:
    """The rows whose target is neither empty nor wild. The findings count the others."""
    name = str(study.target)
    is_empty, is_wild = data.frame[name].isna().to_numpy(), _has_wild_target(data, study)
    findings = []
    if is_empty.any():
        message = say(
            "Left out for having no {column!r}: {rows}.", column=name, rows=counted(is_empty.sum(), "row")
        )
        remedy = say("Fill it in, or score those rows with `assay predict`.")
        findings.append(Finding("missing_target", message, remedy, "note"))
    if is_wild.any():
        message = say(
            "Left out of the fit and of the scores, because {column!r} lies over {times} times its range "
            "beyond the other rows: {rows}. The first is row {row:,}, with {value:.10g}.",
            column=name,
            times=FARTHEST,
            rows=counted(is_wild.sum(), "row"),
            row=is_wild.argmax() + 1,
            value=data.frame[name].iloc[is_wild.argmax()],
        )
        remedy = say("Correct them if they are errors. If not, set columns.{name}.exact=true.", name=name)
        findings.append(Finding("wild_target", message, remedy))
    return Rows(data, study, np.flatnonzero(~is_empty & ~is_wild)), findings


def _has_wild_target(data: Dataset, study: Study) -> np.ndarray:
    """For each row. A series keeps every value, since its rows are each other's features."""
    column = next(column for column in data.columns if column.name == study.target)
    if study.kind != "regress" or column.type != "number" or column.exact or study.layout.window:
        return np.zeros(len(data.frame), bool)
    values = data.frame[column.name].to_numpy(np.float64, na_value=np.nan)
    known = np.sort(values[~np.isnan(values)])
    at_one_end = stray_values(known, FARTHEST)
    at_the_other = stray_values(known[~np.isin(known, at_one_end)], FARTHEST)
    return np.isin(values, [*at_one_end, *at_the_other])


def rarer_class(labels: np.ndarray) -> str:
    """Of two. In a tie it is the later in sorted order, as 1 and yes are."""
    sizes = pd.Series(labels).value_counts().sort_index(ascending=False)
    return str(sizes.idxmin())
