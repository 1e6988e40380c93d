"""Dates in the usual spellings. One order of day and month holds for all that could be read either way."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.columns import Column
from assay.data.reading.parts import Cells, spelled
from assay.data.reading.values.records import Event, Rules, Typed, Words, flags, matches
from assay.data.reading.words import MONTH, MONTHS

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<east>[-+]\d\d):?(?P<more>\d\d)?)?)?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    r"(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)日?",
    r"(?P<year>\d\d)年(?P<month>\d\d?)月(?P<day>\d\d?)日?",
    r"(?P<year>1[5-9]\d\d|2[01]\d\d)[-/年](?P<month>\d\d?)月?",
    r"(?P<month>\d\d?)/(?P<year>19\d\d|20\d\d)",
    r"(?P<first>\d\d?)[-/.](?P<last>\d\d?)[-/.](?P<year>\d{4})",
    r"(?P<first>\d\d?)/(?P<last>\d\d?)/(?P<year>\d\d)",
    r"(?P<first>\d\d)[-.](?P<last>\d\d)[-.](?P<year>\d\d)",
    rf"{_DAY}[-/. ]*(?P<name>{MONTH})[-/., ]*{_YEAR}",
    rf"(?P<name>{MONTH})[-/. ]+{_DAY}[-/, ]+{_YEAR}",
    rf"(?P<name>{MONTH})[-/., ]+(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[-/ ](?P<name>{MONTH})[-/ ]{_DAY}",
]
_CHINESE = {
    r" ?\(?(?:星期|周)[一二三四五六日天]\)?": "",
    r"(\d)[时点](\d\d)分(\d\d)秒": r"\1:\2:\3",
    r"(\d)[时点](\d\d)分?": r"\1:\2",
    r" ?上午 ?(.+)": r" \1am",
    r" ?下午 ?(.+)": r" \1pm",
    r"日(\d)": r"日 \1",
}
"""How its weekdays and times become the Western ones."""
_FIELDS = ("year", "month", "day", "first", "last", "hour", "minute", "second", "east", "zoned", "short")
_CENTURY_PIVOT = 69
_FIRST_DAY, _LAST_DAY = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")
NO_DATE = np.datetime64("NaT", "us")
VARIOUS = "various"
"""The zone of times whose offsets differ."""


def read_dates(words: Words, rules: Rules) -> Typed:
    """A date for each distinct text, or NaT.

    >>> words = Words(pa.array(["1/2/2024", "13/2/2024"]), np.arange(2))
    >>> read_dates(words, Rules("sold")).values.astype("M8[D]").tolist()
    [datetime.date(2024, 2, 1), datetime.date(2024, 2, 13)]
    """
    texts, counts, training = words.levels.cast(pa.string()), words.counts, rules.training
    with suppress(pa.ArrowInvalid):  # Arrow reads ISO dates three times as fast as the patterns do.
        texts[:20].cast(pa.timestamp("us"))  # Failing is slow, so it is tried on a few first.
        if len("2024-01-31 10") not in pc.binary_length(texts).unique().to_pylist():  # Only Arrow reads that.
            values = texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            values = np.where(values < _FIRST_DAY, NO_DATE, values)
            return Typed("date", _in_zone(values, False, training))
    if not flags(pc.string_is_ascii(texts)).all():
        for spelling, western in _CHINESE.items():
            texts = pc.replace_substring_regex(texts, spelling, western)
    field = _fields(pc.utf8_lower(texts))
    first, last = field["first"], field["last"]
    short = (first > 0) & (field["short"] > 0)
    leading, trailing = first[short], field["year"][short] % 100
    year_first = not rules.day_forced and (
        training.year_first if training else _start_with_years(leading, trailing)
    )
    if year_first:
        field["year"][short] = _full(leading)
        field["month"][short] = last[short]
        field["day"][short] = trailing
        first[short] = 0
    either = first > 0
    day_first, shown = (rules.day_first, False) if training else _order(texts, first, last, counts, rules)
    # 03/25/2023 has one reading whatever the order of the others. 03/25/23 might begin with its year.
    certain = either & ~short & ((first > 12) | (last > 12) | (first == last))
    day_leads = np.where(certain, first > 12, bool(day_first))
    day = np.where(either, np.where(day_leads, first, last), field["day"])
    month = np.where(either, np.where(day_leads, last, first), field["month"])
    values = _assembled(field["year"], month, day)
    if day_first is None:
        values[either & ~certain] = NO_DATE
    seconds = field["hour"] * 3600 + field["minute"] * 60 + field["second"]
    values[(field["hour"] > 24) | (field["minute"] > 59) | (field["second"] >= 61)] = NO_DATE
    values += np.round((seconds - field["east"] * 60) * 1e6).astype("m8[us]")
    zoned, spelled_out = field["zoned"] > 0, ~np.isnat(values)
    zone = _zone_of(field["east"][spelled_out], zoned[spelled_out])
    values = _in_zone(values, zoned, training)
    counted = matches(texts, r"^\d+(?:\.\d+)?$") & bool(training or spelled_out.any())
    if counted.any():
        values[counted] = _among_dates(texts.filter(counted).cast(pa.float64()).to_numpy(), training)

    def event(kind: str, chosen: np.ndarray) -> Event:
        chosen = chosen & ~np.isnat(values)
        examples = [
            f"{texts[at].as_py()!r} = {values[at].astype('M8[D]')}" for at in np.flatnonzero(chosen)[:1]
        ]
        return Event(kind, int(counts[chosen].sum()), examples)

    events = [
        event("other_order", certain & (first != last) & (day_first is not None) & (day_leads != day_first)),
        event("serial", counted),
        event("zoned", field["east"] != 0),
    ]
    if not training:
        events += [
            event("unsure_order", either & (first != last) & (not shown and not rules.day_forced)),
            event("year_first", short & year_first),
            event("unsure_year", short & either & _may_start_with_years(leading, trailing)),
        ]
    order = day_first if either.any() else None
    return Typed("date", values, events, day_first=order, year_first=year_first, order_shown=shown, zone=zone)


def stored_dates(cells: Cells, rules: Rules) -> Typed:
    """A column that holds dates already. Some formats store infinity as a day far beyond the calendar."""
    zone = getattr(cells.type, "tz", None) or ""
    given = cells.to_numpy(zero_copy_only=False)
    days = given.astype("M8[D]")
    infinite = (days > _LAST_DAY) | (days < _FIRST_DAY)
    given = np.where(infinite, NO_DATE, given.astype("M8[us]"))
    values = _in_zone(given, bool(zone), rules.training)
    events = [
        Event("zoned", int((~np.isnat(values)).sum()) * (zone not in ("", "UTC"))),
        Event("infinite", int(infinite.sum())),
    ]
    return Typed("date", values, events, np.flatnonzero(np.isnat(values) & ~np.isnat(given)), zone=zone)


def _order(
    texts: pa.Array, first: np.ndarray, last: np.ndarray, counts: np.ndarray, rules: Rules
) -> tuple[bool | None, bool]:
    """Whether the day comes first, and whether the cells show it."""
    either = first > 0
    for_day, for_month = counts[(first > 12) & (last <= 12)].sum(), counts[(last > 12) & (first <= 12)].sum()
    shown = bool(for_day != for_month)
    if shown and not rules.day_forced:
        return bool(for_day > for_month), shown
    if rules.day_first is not None or not either.any():
        return rules.day_first, shown
    # Monthly figures keep the day at 1. Otherwise the month comes first only with slashes, as in the US.
    fixed = [np.ptp(part[either]) == 0 and part[either][0] == 1 for part in (first, last)]
    return bool(fixed[0]) if fixed[0] != fixed[1] else "/" not in texts[int(either.argmax())].as_py(), shown


def _zone_of(minutes_east: np.ndarray, zoned: np.ndarray) -> str | None:
    if not zoned.all() or not len(zoned):
        return None if zoned.any() else ""
    if np.ptp(minutes_east):
        return VARIOUS
    hours, minutes = divmod(abs(int(minutes_east[0])), 60)
    return f"{'-' if minutes_east[0] < 0 else '+'}{hours:02}:{minutes:02}"


def _in_zone(values: np.ndarray, zoned: np.ndarray | bool, training: Column | None) -> np.ndarray:
    """A time without an offset is in training's zone. One with an offset has no place among local times."""
    if training is None or training.zone is None:
        return values
    if training.zone in ("", VARIOUS):
        return np.where(zoned == bool(training.zone), values, NO_DATE)
    if np.all(zoned):
        return values
    local = pd.DatetimeIndex(values).tz_localize(training.zone, ambiguous="NaT", nonexistent="NaT")
    return np.where(zoned, values, local.tz_convert(None).to_numpy())


def _may_start_with_years(first: np.ndarray, last: np.ndarray) -> bool:
    """In 24/01/05 and 24/02/28, what stands for the year looks like a day, and varies more than the day."""
    days = len(last) and last.min() >= 1 and last.max() <= 31
    return bool(days and first.min() > 12 and len(np.unique(last)) > len(np.unique(first)))


def _start_with_years(first: np.ndarray, last: np.ndarray) -> bool:
    """Read as years, the last numbers would span decades, with only a few days a month and no month's end."""
    return _may_start_with_years(first, last) and bool(np.ptp(last) >= 20 and first.min() < 28)


def _full(years: np.ndarray) -> np.ndarray:
    return years + np.where(years < _CENTURY_PIVOT, 2000, 1900)


def _compact(numbers: np.ndarray) -> np.ndarray:
    return np.where(numbers % 1, NO_DATE, _assembled(numbers // 10_000, numbers // 100 % 100, numbers % 100))


def _years(numbers: np.ndarray) -> np.ndarray:
    return _compact(numbers * 10_000 + 101 + numbers % 1)


def _since(start: str, microseconds: float, step: float) -> Callable[[np.ndarray], np.ndarray]:
    """A count of periods of so many `microseconds`, rounded to `step` of them."""
    return lambda numbers: (
        np.datetime64(start, "us") + (np.round(numbers * (microseconds / step)) * step).astype("m8[us]")
    )


_spreadsheet_days = _since("1899-12-30", 864e8, 1e6)
_unix_milliseconds = _since("1970-01-01", 1e3, 1)
_COUNTS = {
    "yyyymmdd": (1500_01_01, 2200_12_31, _compact),
    "spreadsheet days": (20_000, 60_000, _spreadsheet_days),
    "years": (1000, 2200, _years),
    "any spreadsheet days": (61, 100_000, _spreadsheet_days),
    "Unix seconds": (1e8, 1e10, _since("1970-01-01", 1e6, 1)),
    "Unix milliseconds": (1e8, 1e13, _unix_milliseconds),
}
"""The ways in which numbers stand for dates: the least, the greatest, and how to read them."""
_PLAIN_COUNTS = ("yyyymmdd", "spreadsheet days")
"""Those that are taken for dates without being declared so."""


def numbers_as_dates(found: Typed, sure: bool) -> Typed:
    """A number column that is named like a date, or declared one (`sure`). It may stay as it is."""
    numbers = found.values.astype(np.float64)
    present = ~np.isnan(numbers)
    dates, unit = np.full(len(numbers), NO_DATE), ""
    for name in (_COUNTS if sure else _PLAIN_COUNTS) if present.any() else ():
        low, high, read = _COUNTS[name]
        if low <= numbers[present].min() and numbers[present].max() <= high:
            dates[present], unit = read(numbers[present]), name
            break
    lost = np.flatnonzero(np.isnat(dates) & present)
    if not sure and (len(lost) or not unit):
        return found
    rows = np.flatnonzero(~np.isnat(dates))
    examples = [f"{spelled(numbers[row])} = {dates[row].astype('M8[D]')}" for row in rows[:1]]
    found.events.append(Event("serial", len(rows), examples))
    return replace(
        found,
        type="date",
        values=dates,
        strays=np.union1d(found.strays, lost),
        stray_words=(*found.stray_words, *map(spelled, np.unique(numbers[lost]))),
        unit=unit,
        zone="UTC" if unit.startswith("Unix") else "",
    )


def _among_dates(numbers: np.ndarray, training: Column | None) -> np.ndarray:
    """Each number alone: as training counted, or else in a way that its size leaves no doubt about."""
    dates = np.full(len(numbers), NO_DATE)
    own = [training.unit] if training and training.unit else []
    if training and training.unit is None:  # An earlier release did not store how training counted.
        own = list(_COUNTS)
    for name in dict.fromkeys([*own, *_PLAIN_COUNTS]):
        low, high, read = _COUNTS[name]
        within = np.isnat(dates) & (numbers >= low) & (numbers <= high)
        dates[within] = read(numbers[within])
        if name not in own:
            dates[within] = _in_zone(dates[within], False, training)
    if training:  # As pandas writes dates to JSON.
        within = np.isnat(dates) & (numbers > 1e11) & (numbers < 1e13)
        dates[within] = _unix_milliseconds(numbers[within])
    return dates


def _fields(texts: pa.Array) -> dict[str, np.ndarray]:
    field = {name: np.zeros(len(texts)) for name in _FIELDS}
    left = np.arange(len(texts))
    patterns = [f"^{_WEEKDAY}{spelling}{_TIME}$" for spelling in _SPELLINGS]
    # Arrow compiles a pattern anew for each call, so trying the first text's spelling first halves the time.
    first_text = texts[0].as_py() if len(texts) else ""
    for pattern in sorted(patterns, key=lambda pattern: not re.match(pattern, first_text)):
        if not len(left):
            break
        found = pc.extract_regex(texts.take(left), pattern)
        valid = flags(found.is_valid())
        if not valid.any():
            continue
        places, left, found = left[valid], left[~valid], found.filter(valid)
        piece = {part.name: found.field(part.name) for part in found.type}
        field["day"][places] = 1
        for name in piece.keys() & field.keys():
            field[name][places] = _numbers(piece[name])
        if "name" in piece:
            month = pc.index_in(pc.utf8_slice_codeunits(piece["name"], 0, 3), pa.array(MONTHS))
            field["month"][places] = month.to_numpy() + 1
        year, hour = field["year"][places], field["hour"][places]
        short = field["short"][places] = pc.binary_length(piece["year"]).to_numpy() == 2
        field["year"][places] = np.where(short, _full(year), year)
        half = pc.index_in(piece["half"], pa.array(["", "am", "pm"])).to_numpy()
        field["hour"][places] = np.where(half, hour % 12 + 12 * (half - 1), hour)
        east = field["east"][places]
        field["east"][places] = east * 60 + np.copysign(_numbers(piece["more"]), east)
        field["zoned"][places] = matches(pc.binary_join_element_wise(piece["utc"], piece["east"], ""), ".")
    return field


def _numbers(texts: pa.Array) -> np.ndarray:
    return pc.if_else(pc.equal(texts, ""), "0", texts).cast(pa.float64()).to_numpy()


def _assembled(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype(np.int64)
    real = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(real, days.astype("M8[us]"), NO_DATE)
