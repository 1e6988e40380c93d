"""Findings about the rows and columns of any table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from assay.analyses.exploring import correlation_matrix
from assay.blocks import Finding
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.data.steps.base import number_names
from assay.expectations.outcome import LARGEST_NUMBER
from assay.language import counted, listed, say

_FEW_ROWS = 100
_MOST_CELLS = 3_000_000
_COLLINEAR = 0.98
_MOST_CORRELATED_COLUMNS = 1_000
_CODE = re.compile(r"-?(9{2,}8?|8{3,}|7{3,})(\.9+)?|-(1|9|[12]0+)")


def column_findings(rows: Rows, rng: np.random.Generator, numeric_target: bool = False) -> list[Finding]:
    sample = rows.sample(max(1_000, _MOST_CELLS // max(len(rows.features), 1)), rng)
    X, target = sample.X, rows.study.target
    table = X if target is None else pd.concat([X, sample.column(target)], axis=1)
    if any(rows.study.layout.model_dump().values()):
        return []  # Pixels and lags are skewed and correlated by nature.
    codes, outliers, huge = {}, {}, []
    for name in number_names(table if numeric_target else X):
        values = table[name].to_numpy(np.float64, na_value=np.nan)
        values = np.sort(values[~np.isnan(values)])
        if len(values) and np.abs(values[[0, -1]]).max() > LARGEST_NUMBER:
            huge.append(name)
        elif (code := _missing_code(values)) is not None:
            codes[name] = code
        elif len(stray := stray_values(values)):
            outliers[name] = stray
    of_target = {target: outliers.pop(target)} if target and target in outliers else {}
    for_features = say("Correct them if they are errors, or set prepare.outliers to flag, clip or drop.")
    for_target = say("Correct them if they are errors. A few such rows can decide the fit and its scores.")
    return [
        *_about_codes(codes),
        *_about_outliers(outliers, for_features),
        *_about_outliers(of_target, for_target),
        *_about_huge(huge),
        *_collinear(X),
    ]


def by_spelling(words: Iterable[str]) -> dict[str, list[str]]:
    """Group the words that differ only in case, spacing or character width.

    >>> by_spelling(["A b", "ａ  b", "c"])
    {'a b': ['A b', 'ａ  b'], 'c': ['c']}
    """
    spellings = defaultdict(list)
    for word in words:
        spellings[" ".join(unicodedata.normalize("NFKC", word).casefold().split())].append(word)
    return dict(spellings)


def _missing_code(values: np.ndarray) -> float | None:
    """A repeated extreme such as -200 or 999, further from the rest than half of their whole range."""
    for code in values[[0, -1]] if len(values) else []:
        if not _CODE.fullmatch(f"{code:.10g}"):
            continue
        rest = values[values != code]
        if len(values) - len(rest) < 2 or len(np.unique(rest)) < 3:
            continue
        gap, span = np.abs(rest[[0, -1]] - code).min(), rest[-1] - rest[0]
        only_negative = code < -1 and rest[0] >= 0
        if (
            (gap > span / 2 and gap > 2)
            or only_negative
            or (code == -1 and rest[0] >= 0 and gap > 10 * np.median(np.diff(np.unique(rest))))
        ):
            return float(code)
    return None


def stray_values(values: np.ndarray, gap: float = 2) -> np.ndarray:
    """Up to 1% of the sorted values, cut off from the rest by over `gap` times the rest's whole range.

    A long tail has no such gap, so skewed columns raise nothing. Nor do columns of a few distinct values.
    """
    if len(values) < 12:
        return values[:0]
    few = max(1, len(values) // 100)
    for side in (values, -values[::-1]):
        core, tail = side[few:-few], side[-few - 1 :]
        isolated = np.flatnonzero(np.diff(tail) > gap * (tail[:-1] - core[0]))
        if len(isolated) and len(np.unique(core)) > 8:
            stray = tail[isolated[0] + 1 :]
            return stray if side is values else -stray
    return values[:0]


def _about_codes(codes: dict[str, float]) -> list[Finding]:
    return [
        Finding(
            "missing_value_code",
            say(
                "{code:.10g} lies apart from the other values of {columns}, and probably means missing.",
                code=code,
                columns=listed(name for name in codes if codes[name] == code),
            ),
            say("If so, set read.missing={code:.10g}.", code=code),
        )
        for code in sorted(set(codes.values()))
    ]


def _about_outliers(outliers: dict[str, np.ndarray], remedy: str) -> list[Finding]:
    if not outliers:
        return []
    shown = [
        say(
            "{column!r} ({rows}, reaching {value:.6g})",
            column=name,
            rows=counted(len(stray), "row"),
            value=stray[-1],
        )
        for name, stray in list(outliers.items())[:5]
    ]
    message = say(
        "Values lie far from all the others in {columns}: {shown}.",
        columns=counted(len(outliers), "column"),
        shown=say(", ").join(shown),
    )
    return [Finding("outliers", message, remedy)]


def _about_huge(names: list[str]) -> list[Finding]:
    message = say(
        "Values of {columns} exceed 1e150 in size, so their squares overflow.", columns=listed(names)
    )
    return (
        [Finding("huge_values", message, say("Rescale or correct them. Some models may fail."))]
        if names
        else []
    )


def _collinear(X: pd.DataFrame) -> list[Finding]:
    names = number_names(X)[:_MOST_CORRELATED_COLUMNS]
    if len(names) < 2:
        return []
    numeric = X[names].iloc[:: 1 + len(X) // 10_000].astype(np.float64)
    matrix = np.triu(np.nan_to_num(correlation_matrix(numeric, least_rows=20).to_numpy()), 1)
    first, second = np.nonzero(np.abs(matrix) > _COLLINEAR)
    if not len(first):
        return []
    best = np.abs(matrix[first, second]).argmax()
    message = say(
        "Features are nearly collinear in {pairs}, most of all {first!r} and {second!r} (r = {r:.3f}).",
        pairs=counted(len(first), "pair"),
        first=names[first[best]],
        second=names[second[best]],
        r=matrix[first[best], second[best]],
    )
    remedy = say(
        "Predictions are unharmed, but coefficients and importances are unstable. Keep one of each pair."
    )
    return [Finding("collinearity", message, remedy, "note")]


def few_rows(split: Split) -> list[Finding]:
    rows = len(split.training) + len(split.holdout)
    if rows >= _FEW_ROWS or not len(split.holdout):
        return []
    message = say(
        "With {rows:,} rows, of which {held:,} are held out, the scores mean little: another seed can change "
        "both them and the winner.",
        rows=rows,
        held=len(split.holdout),
    )
    return [Finding("too_few_rows", message, say("Read the models as illustrations, or collect more rows."))]
