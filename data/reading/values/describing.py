"""From a typed column to its role, its summary and what prediction must remember."""

from typing import Any

import numpy as np

from assay.data.columns import Column
from assay.data.reading.notes import brief
from assay.data.reading.values.categories import merge_variants
from assay.data.reading.values.records import Rules, Typed, Words
from assay.data.reading.values.roles import number_role, word_purpose
from assay.data.reading.words import names_an_id
from assay.errors import InputError
from assay.language import counted, say
from assay.study.reading import ColumnChoice, ColumnType, Reading, Role

_FLAG_GAPS = 0.05
_COMMONEST = 3


def describe(
    found: Typed, rules: Rules, choice: ColumnChoice, reading: Reading, alone: bool
) -> tuple[Column, Any]:
    """The column's record, and its values as pandas takes them. `alone` is as in `number_role`."""
    kind, values = found.type, found.values
    levels: tuple[str, ...] = ()
    bounds, whole, exact = None, False, choice.exact or names_an_id(rules.name)
    if isinstance(values, Words):
        counts = values.counts()
        missing = len(values.codes) - int(counts.sum())
        guess = _fixed_role(len(counts), missing, len(values.codes), flag=True)
        kind, usual = _type_and_role(values, counts, rules, choice, alone)
        role = _chosen(guess or usual, choice)
        kind = choice.type or ("text" if role in ("id", "text") else "category" if guess else kind)
        kind = "category" if rules.labels and role == "feature" else kind
        if kind == "category" and role == "feature" and not exact:
            values, merged = merge_variants(values)
            found.events.append(merged)
            counts = values.counts()
            role = _fixed_role(len(counts), missing, len(values.codes), flag=True) or role
        if (
            (kind, role) == ("category", "feature")
            and not rules.labels
            and len(counts) > reading.max_categories
        ):
            raise InputError(
                f"The column {rules.name!r} has {len(counts):,} categories, and the limit is "
                f"{reading.max_categories:,}. Set columns.{rules.name}.role=id, or raise read.max_categories."
            )
        summary = _word_summary(values, counts)
        values = values.categorical() if kind == "category" else values.texts()
        if kind == "category" and role != "id" and len(counts) <= reading.max_categories:
            levels = tuple(values.categories.tolist())
    else:
        known = values if values.dtype.kind == "i" or (present := values == values).all() else values[present]
        missing = len(values) - len(known)
        ends = (known.min(), known.max()) if len(known) else ()
        guess = _fixed_role(len(set(ends)), missing, len(values), flag=kind == "number" and ends == (1, 1))
        if guess is None and kind == "number" and not rules.labels:
            guess = number_role(rules.name, values, alone)
        role, summary = _chosen(guess or "feature", choice), _range_summary(known, ends)
        bounds = (float(ends[0]), float(ends[1])) if ends and kind == "number" else None
        whole = bounds is not None and (known.dtype.kind == "i" or bool((np.floor(known) == known).all()))
    sides = () if found.limits is None else np.unique(found.limits)
    column = Column(
        rules.name,
        kind,
        role,
        missing,
        summary,
        decimal=rules.decimal if rules.decimal_forced else found.decimal or rules.decimal,
        day_first=rules.day_first if found.day_first is None else found.day_first,
        year_first=found.year_first,
        boolean=found.boolean,
        missing_words=rules.missing,
        literal_words=(*rules.literal, *found.literal),
        levels=levels,
        stray_words=found.stray_words,
        unit=found.unit,
        zone=found.zone,
        bounds=bounds,
        whole=whole,
        limits="<" * (-1 in sides) + ">" * (1 in sides),
        exact=exact,
    )
    return column, values


def _type_and_role(
    words: Words, counts: np.ndarray, rules: Rules, choice: ColumnChoice, alone: bool
) -> tuple[ColumnType, Role]:
    if rules.labels or not len(counts):
        return "category", "feature"
    purpose = word_purpose(rules.name, words, counts, alone)
    if purpose != "id":
        return purpose, "feature"
    repeats = len(counts) < counts.sum()
    return "category", "feature" if choice.type == "category" and repeats else "id"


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


def _word_summary(words: Words, counts: np.ndarray) -> str:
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
