"""Dates in the usual spellings. Day and month are never swapped from one row to the next."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.notes import SHOWN
from assay.data.reading.parts import spelled
from assay.data.reading.values.records import Event, Rules, Typed, Words, flags
from assay.data.reading.words import MONTH, MONTHS

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<east>[-+]\d\d):?(?P<more>\d\d)?)?)?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    r"(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)日?",
    r"(?P<year>\d\d)年(?P<month>\d\d?)月(?P<day>\d\d?)日?",
    r"(?P<year>1[5-9]\d\d|2[01]\d\d)[-/年](?P<month>\d\d?)月?",
    r"(?P<month>\d\d?)/(?P<year>19\d\d|20\d\d)",
    rf"{_DAY}[-/. ]*(?P<name>{MONTH})[-/., ]*{_YEAR}",
    rf"(?P<name>{MONTH})[-/. ]+{_DAY}[-/, ]+{_YEAR}",
    rf"(?P<name>{MONTH})[-/., ]+(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[-/ ](?P<name>{MONTH})[-/ ]{_DAY}",
    r"(?P<first>\d\d?)[-/.](?P<last>\d\d?)[-/.](?P<year>\d{4})",
    r"(?P<first>\d\d?)/(?P<last>\d\d?)/(?P<year>\d\d)",
    r"(?P<first>\d\d)[-.](?P<last>\d\d)[-.](?P<year>\d\d)",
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
_FIELDS = ("year", "month", "day", "first", "last", "hour", "minute", "second", "east", "short")
_CENTURY_PIVOT = 69
NO_DATE = np.datetime64("NaT", "us")


def read_dates(words: Words, counts: np.ndarray, rules: Rules) -> Typed:
    """A date for each distinct text, or NaT. `counts` says how often each occurs.

    >>> words = Words(pa.array(["1/2/2024", "13/2/2024"]), np.arange(2))
    >>> read_dates(words, np.ones(2), Rules("sold")).values.astype("M8[D]").tolist()
    [datetime.date(2024, 2, 1), datetime.date(2024, 2, 13)]
    """
    texts, day_first = words.levels.cast(pa.string()), rules.day_first
    with suppress(pa.ArrowInvalid):
        texts[:20].cast(pa.timestamp("us"))  # Failing is slow, so it is tried on a few first.
        return Typed("date", texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    if not flags(pc.string_is_ascii(texts)).all():
        for spelling, western in _CHINESE.items():
            texts = pc.replace_substring_regex(texts, spelling, western)
    field = _fields(pc.utf8_lower(texts))
    first, last = field["first"], field["last"]
    short = (first > 0) & (field["short"] > 0)
    leading, trailing = first[short], field["year"][short] % 100
    year_first = not rules.day_forced and (
        rules.year_first if rules.learned else _start_with_years(leading, trailing)
    )
    if year_first:
        field["year"][short], field["month"][short], field["day"][short] = (
            _full(leading),
            last[short],
            trailing,
        )
        first[short] = 0
    either = first > 0
    for_day, for_month = counts[(first > 12) & (last <= 12)].sum(), counts[(last > 12) & (first <= 12)].sum()
    shown = for_day != for_month
    if shown and not rules.day_forced:
        day_first = bool(for_day > for_month)
    elif day_first is None and either.any():
        # Monthly figures keep the day at 1. Otherwise the month comes first only with slashes, as in the US.
        fixed = [np.ptp(part[either]) == 0 and part[either][0] == 1 for part in (first, last)]
        day_first = bool(fixed[0]) if fixed[0] != fixed[1] else "/" not in texts[int(either.argmax())].as_py()
    day = np.where(either, first if day_first else last, field["day"])
    month = np.where(either, last if day_first else first, field["month"])
    values = _assembled(field["year"], month, day)
    seconds = field["hour"] * 3600 + field["minute"] * 60 + field["second"]
    values[(field["hour"] > 24) | (field["minute"] > 59) | (field["second"] >= 61)] = NO_DATE
    values += np.round((seconds - field["east"] * 60) * 1e6).astype("m8[us]")

    def doubt(kind: str, chosen: np.ndarray) -> Event:
        places = np.flatnonzero(chosen & ~np.isnat(values))[:1]
        examples = [f"{texts[at].as_py()!r} = {values[at].astype('M8[D]')}" for at in places]
        return Event(kind, len(places), examples)

    events = [
        doubt("unsure_order", either & (first != last) & (not shown and not rules.day_forced)),
        doubt("year_first", short & year_first),
        doubt("unsure_year", short & either & _may_start_with_years(leading, trailing)),
        Event("zoned", int(counts[field["east"] != 0].sum())),
    ]
    order = day_first if either.any() else None
    return Typed("date", values, events, day_first=order, year_first=year_first, order_shown=bool(shown))


def _may_start_with_years(first: np.ndarray, last: np.ndarray) -> bool:
    """In 24/01/05 and 24/02/28, what stands for the year looks like a day, and varies more than the day."""
    days = len(last) and last.min() >= 1 and last.max() <= 31
    return bool(days and first.min() > 12 and len(np.unique(last)) > len(np.unique(first)))


def _start_with_years(first: np.ndarray, last: np.ndarray) -> bool:
    """Read as years, the last numbers would span decades, with only a few days a month and no month's end."""
    return _may_start_with_years(first, last) and bool(np.ptp(last) >= 20 and first.min() < 28)


def _full(years: np.ndarray) -> np.ndarray:
    return years + np.where(years < _CENTURY_PIVOT, 2000, 1900)


def numbers_as_dates(found: Typed, sure: bool) -> Typed:
    """A number column that is named like a date, or declared one (`sure`). It may stay as it is."""
    numbers = found.values
    dates = _from_numbers(numbers.astype(np.float64), sure)
    if dates is None and not sure:
        return found
    dates = np.full(len(numbers), NO_DATE) if dates is None else dates
    read, lost = np.flatnonzero(~np.isnat(dates)), np.flatnonzero(np.isnat(dates) & (numbers == numbers))
    examples = [f"{spelled(numbers[row])} = {dates[row].astype('M8[D]')}" for row in read[:1]]
    found.events.append(Event("serial", len(read), examples))
    found.strays += [(row, spelled(numbers[row])) for row in lost[: SHOWN + 1]]
    return replace(found, type="date", values=dates, stray_count=found.stray_count + len(lost))


def _from_numbers(numbers: np.ndarray, sure: bool) -> np.ndarray | None:
    """20240131, or a spreadsheet's day count; if `sure` that they are dates, also years and Unix times."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return None
    low, high, whole = known.min(), known.max(), (known % 1 == 0).all()
    filled = np.nan_to_num(numbers)
    if whole and low >= 1500_01_01 and high <= 2200_12_31:
        values = _assembled(filled // 10_000, filled // 100 % 100, filled % 100)
        return values if sure or np.isnat(values).sum() == len(numbers) - len(known) else None
    if sure and whole and low >= 1000 and high <= 2200:
        return _assembled(filled, np.ones_like(filled), np.ones_like(filled))
    if low >= (61 if sure else 20_000) and high <= (100_000 if sure else 60_000):
        return np.datetime64("1899-12-30", "us") + np.round(numbers * 86_400).astype("m8[s]")
    if sure and low >= 1e8 and high < 1e13:
        return np.datetime64(0, "us") + np.round(numbers * (1e3 if high > 1e10 else 1e6)).astype("m8[us]")
    return None


def _fields(texts: pa.Array) -> dict[str, np.ndarray]:
    field = {name: np.zeros(len(texts)) for name in _FIELDS}
    left = np.arange(len(texts))
    for spelling in _SPELLINGS:
        if not len(left):
            break
        found = pc.extract_regex(texts.take(left), f"^{_WEEKDAY}{spelling}{_TIME}$")
        valid = found.is_valid().to_numpy(zero_copy_only=False)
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
    return field


def _numbers(texts: pa.Array) -> np.ndarray:
    return pc.if_else(pc.equal(texts, ""), "0", texts).cast(pa.float64()).to_numpy()


def _assembled(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype(np.int64)
    real = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(real, days.astype("M8[us]"), NO_DATE)
