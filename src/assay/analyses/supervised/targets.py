"""Whether a target holds classes or measurements."""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay.blocks import Finding
from assay.data.reading import Dataset
from assay.language import say
from assay.study import Kind, Study

_MOST_CODES = 20
# Up to here, whole numbers might still be classes, so the guess is pointed out.
_MOST_DOUBTFUL = 50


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


def rarer_class(labels: np.ndarray) -> str:
    """Of two. In a tie it is the later in sorted order, as 1 and yes are."""
    sizes = pd.Series(labels).value_counts().sort_index(ascending=False)
    return str(sizes.idxmin())
