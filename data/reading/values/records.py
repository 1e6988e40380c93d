"""A column on its way from cells to values."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.columns import Column
from assay.data.reading.notes import SHOWN, brief
from assay.data.reading.parts import EXACT
from assay.study.reading import ColumnType, Reading


@dataclass(frozen=True)
class Rules:
    """What is known about a column before its cells are seen."""

    name: str
    type: ColumnType | None = None
    decimal: str = "."
    decimal_forced: bool = False
    day_first: bool | None = None
    day_forced: bool = False
    missing: tuple[str, ...] = ()
    literal: tuple[str, ...] = ()
    training: Column | None = None
    """The column as training read it. With it, nothing is guessed, and no cell is judged by the others."""
    labels: bool = False
    """Whether its values may name classes or rows, so that a rare word among them is no slip."""

    def under(self, reading: Reading) -> Self:
        """The study's settings overrule what was learned."""
        literal = dict.fromkeys([*self.literal, *reading.not_missing])
        return replace(
            self,
            decimal=reading.decimal or self.decimal,
            decimal_forced=reading.decimal is not None,
            day_first=self.day_first if reading.day_first is None else reading.day_first,
            day_forced=reading.day_first is not None,
            missing=tuple(dict.fromkeys([*self.missing, *reading.missing])),
            literal=tuple(word for word in literal if word not in reading.missing),
        )


class Event(NamedTuple):
    kind: str
    cells: int
    examples: Iterable[object] = ()


@dataclass
class Typed:
    """A column with its type, and what its cells showed on the way."""

    type: ColumnType
    values: Any
    """A NumPy array of numbers or dates, or `Words`."""
    events: list[Event] = field(default_factory=list)
    strays: np.ndarray = field(default_factory=lambda: np.arange(0))
    """The rows whose cells do not fit the type."""
    stray_words: tuple[str, ...] = ()
    unit: str | None = ""
    zone: str | None = ""
    limits: np.ndarray | None = None
    """For each number, -1 if it was written as <25, 1 if as >25, and otherwise 0."""
    decimal: str | None = None
    """The mark that the cells showed."""
    doubted_mark: str = ""
    """The mark in cells such as 1,234, where nothing showed what it means."""
    like_thousands: bool = False
    """Whether those cells stand beside whole numbers just below a thousand, as 1.169 does beside 870."""
    day_first: bool | None = None
    year_first: bool = False
    order_shown: bool = False
    boolean: bool = False
    literal: tuple[str, ...] = ()

    def has(self, kind: str) -> bool:
        return any(event.kind == kind and event.cells for event in self.events)


@dataclass(frozen=True)
class Words:
    """A column of text as its distinct values, and each row's place among them."""

    levels: pa.Array
    codes: np.ndarray
    """-1 for a missing value."""

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows hold each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def renamed(self, levels: pa.Array) -> "Words":
        """Levels that get one name merge, and those that get null become missing."""
        merged = levels.dictionary_encode()
        if len(merged.dictionary) == len(levels):
            return Words(levels, self.codes)
        return Words(merged.dictionary, self.spread(merged.indices.fill_null(-1).to_numpy(), -1))

    def without(self, gone: np.ndarray) -> "Words":
        return self.renamed(pc.if_else(gone, None, self.levels)) if gone.any() else self

    def only(self, places: np.ndarray) -> "Words":
        """A short column that holds each of these levels once."""
        return Words(self.levels.take(places), np.arange(len(places)))

    def among(self, words: Iterable[str]) -> np.ndarray:
        return flags(pc.is_in(self.levels, pa.array(words, self.levels.type)))

    def spread(self, values: np.ndarray, missing: Any) -> np.ndarray:
        """From a value for each level to a value for each row."""
        return np.append(values, np.array(missing, values.dtype))[self.codes]

    def event(self, kind: str, chosen: np.ndarray) -> Event:
        texts = [self.levels[place].as_py() for place in np.flatnonzero(chosen)[: SHOWN + 1]]
        return Event(kind, int(self.counts[chosen].sum()), [repr(brief(text)) for text in texts])

    def categorical(self) -> pd.Categorical:
        order = pc.sort_indices(self.levels).to_numpy()
        ranks = np.argsort(order).astype(np.int32)
        return categorical(self.spread(ranks, -1), tuple(self.levels.take(order).to_pylist()))

    def texts(self) -> Any:
        return pd.array(self.levels.take(pa.array(self.codes, mask=self.codes < 0)), "str")


def categorical(codes: np.ndarray, levels: tuple[str, ...]) -> pd.Categorical:
    kind = _category_type(levels) if len(levels) < 100 else _category_type.__wrapped__(levels)
    return pd.Categorical.from_codes(codes, dtype=kind, validate=False)


def are_whole(numbers: np.ndarray) -> bool:
    """Whether these floats can become integers. The first few settle it for most columns."""
    parts = numbers[:200], numbers
    return all((part == np.rint(part)).all() and (np.abs(part) < EXACT).all() for part in parts)


def flags(array: pa.Array) -> np.ndarray:
    return array.fill_null(False).to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(texts, pattern))


@lru_cache(maxsize=1024)
def _category_type(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    """Requests repeat the same few levels, and this makes reading a served row four times as fast."""
    return pd.CategoricalDtype(pd.Index(levels, dtype="str"))
