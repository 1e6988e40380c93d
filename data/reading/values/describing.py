"""From a typed column to its role, its summary and what prediction must remember."""

from dataclasses import replace
from typing import Any

import numpy as np

from assay.data.columns import Column
from assay.data.reading.notes import brief
from assay.data.reading.values.categories import merge_variants
from assay.data.reading.values.records import Rules, Typed, Words, are_whole
from assay.data.reading.values.roles import number_role, word_purpose
from assay.data.reading.words import names_an_id
from assay.errors import InputError
from assay.language import counted, say
from assay.study.reading import ColumnChoice, Reading, Role

_FLAG_GAPS = 0.05
_COMMONEST = 3


def describe(
    found: Typed, rules: Rules, choice: ColumnChoice, reading: Reading, alone: bool
) -> tuple[Column, Any]:
    """The column's record, and its values as pandas takes them. `alone` is as in `number_role`."""
    sides = () if found.limits is None else np.unique(found.limits)
    column = Column(
        rules.name,
        found.type,
        "feature",
        decimal=rules.decimal if rules.decimal_forced else found.decimal or rules.decimal,
        day_first=rules.day_first if found.day_first is None else found.day_first,
        year_first=found.year_first,
        boolean=found.boolean,
        missing_words=rules.missing,
        literal_words=(*rules.literal, *found.literal),
        stray_words=found.stray_words,
        unit=found.unit,
        zone=found.zone,
        limits="<" * (-1 in sides) + ">" * (1 in sides),
        exact=choice.exact or names_an_id(rules.name),
    )
    if isinstance(found.values, Words):
        return _describe_words(column, found, rules.labels, choice, reading.max_categories, alone)
    return _describe_range(column, found.values, rules.labels, choice, alone), found.values


def _describe_words(
    column: Column, found: Typed, labels: bool, choice: ColumnChoice, max_categories: int, alone: bool
) -> tuple[Column, Any]:
    words, rows = found.values, len(found.values.codes)
    missing = rows - int(words.counts.sum())
    fixed = _fixed_role(len(words.levels), missing, rows, flag=True)
    purpose = "category" if labels or fixed else word_purpose(column.name, words, alone)
    declared_and_repeated = choice.type == "category" and len(words.levels) < rows - missing
    role = _chosen(fixed or ("id" if purpose == "id" and not declared_and_repeated else "feature"), choice)
    kind = choice.type or ("text" if role in ("id", "text") or purpose == "text" else "category")
    if labels and role == "feature":
        kind = "category"
    if (kind, role) == ("category", "feature") and not column.exact:
        words, merged = merge_variants(words)
        found.events.append(merged)
        role = _fixed_role(len(words.levels), missing, rows, flag=True) or role
    too_many = len(words.levels) > max_categories
    if (kind, role) == ("category", "feature") and too_many and not labels:
        raise InputError(
            f"The column {column.name!r} has {len(words.levels):,} categories, and the limit is "
            f"{max_categories:,}. Set columns.{column.name}.role=id, or raise read.max_categories."
        )
    column = replace(column, type=kind, role=role, missing=missing, summary=_word_summary(words))
    if kind != "category":
        return column, words.texts()
    values = words.categorical()
    levels = () if role == "id" or too_many else tuple(values.categories.tolist())
    return replace(column, levels=levels), values


def _describe_range(
    column: Column, values: np.ndarray, labels: bool, choice: ColumnChoice, alone: bool
) -> Column:
    """For numbers or dates."""
    known = values if values.dtype.kind == "i" or (present := values == values).all() else values[present]
    missing, is_number = len(values) - len(known), column.type == "number"
    ends = (known.min(), known.max()) if len(known) else ()
    role = _fixed_role(len(set(ends)), missing, len(values), flag=is_number and ends == (1, 1))
    if role is None:
        role = number_role(column.name, values, alone) if is_number and not labels else "feature"
    if ends and is_number:
        whole = known.dtype.kind == "i" or are_whole(known)
        column = replace(column, bounds=(float(ends[0]), float(ends[1])), whole=whole)
    return replace(column, role=_chosen(role, choice), missing=missing, summary=_range_summary(known, ends))


def _fixed_role(distinct: int, missing: int, rows: int, flag: bool) -> Role | None:
    """One value among blanks is a tick, which tells rows apart."""
    if distinct == 0:
        return "empty"
    return "constant" if distinct == 1 and not (flag and missing > max(_FLAG_GAPS * rows, 1)) else None


def _chosen(role: Role, choice: ColumnChoice) -> Role:
    """Asking for a feature does not make one of a column that is empty or constant today."""
    if choice.role is None or (choice.role == "feature" and role in ("empty", "constant")):
        return role
    return choice.role


def _word_summary(words: Words) -> str:
    counts = words.counts
    if not len(counts):
        return ""
    # Among equally common values the alphabet decides, unless there are too many to sort.
    tied = np.flatnonzero(counts >= np.sort(counts)[-_COMMONEST:][0])[:1000]
    pairs = sorted(zip((-counts[tied]).tolist(), words.levels.take(tied).to_pylist(), strict=True))
    common = say(", ").join(
        f"{brief(' '.join(level[:200].split()))} ({-count:,})" for count, level in pairs[:_COMMONEST]
    )
    more = say(", ") + "…" if len(counts) > _COMMONEST else ""
    return say("{values}: {commonest}", values=counted(len(counts), "value"), commonest=common + more)


def _range_summary(known: np.ndarray, ends: tuple[Any, ...]) -> str:
    if not ends:
        return ""
    if known.dtype.kind == "M":
        low, high = (str(end.astype("M8[s]")).removesuffix("T00:00:00").replace("T", " ") for end in ends)
        return say("{low} to {high}", low=low, high=high)
    if ends[0] == ends[1]:
        return say("always {value}", value=f"{ends[0]:.15g}")
    size = max(abs(float(end)) for end in ends)
    mean = (known / size).mean() * size if size > 1e290 else known.mean()
    # Enough digits to tell the ends apart, and whole numbers in full.
    digits = next(
        (count for count in range(6, 17) if f"{ends[0]:.{count - 2}g}" != f"{ends[1]:.{count - 2}g}"), 17
    )
    low, high = (str(end) if known.dtype.kind == "i" else f"{end:.{digits}g}" for end in ends)
    return say("{low} to {high}, mean {mean}", low=low, high=high, mean=f"{mean:.{digits}g}")
