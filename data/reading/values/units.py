"""Durations and times of day, and which units convert into which."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.columns import Column
from assay.data.reading.values.records import flags, matches
from assay.data.reading.words import CLOCK

HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"
"""The units of a column of durations, named for what 9:22 means in it. Both count seconds."""
CLOCKS = (HOURS_FIRST, MINUTES_FIRST)

_SIZES: dict[str, dict[str, float]] = {
    "mass": {
        "µg μg": 1,
        "mg": 1e3,
        "g 克": 1e6,
        "kg 公斤 千克": 1e9,
        "oz": 28_349_523.125,
        "lb lbs": 453_592_370,
    },
    "length": {"nm": 1, "µm μm": 1e3, "mm": 1e6, "cm 厘米": 1e7, "m 米": 1e9, "km": 1e12}
    | {"ft": 304.8e6, "mi": 1_609_344e6},
    "area": {"mm2 mm²": 1, "cm2 cm²": 100, "m2 m²": 1e6, "km2 km²": 1e12},
    "volume": {"ml mL cm3 cm³": 1, "l L": 1e3, "m3 m³": 1e6},
    "time": {"ms": 1, f"s sec second seconds 秒 {HOURS_FIRST} {MINUTES_FIRST}": 1e3}
    | {"min mins minute minutes 分钟": 6e4, "h hr hrs hour hours 小时": 36e5, "d day days 天": 864e5},
    "speed": {"km/h": 1e6, "m/s": 3.6e6, "mph": 1_609_344},
    "power": {"W": 1, "kW": 1e3, "MW": 1e6},
    "energy": {"Wh": 1, "kWh": 1e3, "MWh": 1e6},
    "frequency": {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "pressure": {"Pa": 1, "kPa": 1e3},
    "celsius": {"°C ℃": 1},
    "dollar": {"$ US$ USD": 1},
    "euro": {"€ EUR": 1},
    "pound": {"£ GBP": 1},
    "yuan": {"¥ 元 CNY RMB": 1},
}
_UNITS = {
    unit: (quantity, size)
    for quantity, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for unit in spellings.split()
}
_AMOUNT = r"\d+(?:\.\d+)?"
_IN_WORDS = (
    rf"^(?:pt?)?(?:(?P<days>{_AMOUNT}) ?(?:days?|d|天)[t,]? ?)?"
    rf"(?:(?P<hours>{_AMOUNT}) ?(?:hours?|hrs?|h|小时|时|点),? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?(?:minutes?|mins?|m|分钟?),? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?(?:seconds?|secs?|s|秒))?$"
)
_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def ratio(unit: str, wanted: str) -> tuple[float, float] | None:
    """What to multiply and then divide by, which keeps 50000 g exactly 50 kg. None if nothing converts.

    >>> ratio("g", "kg"), ratio("€", "$")
    ((1000000.0, 1000000000.0), None)
    """
    if unit == wanted:
        return 1, 1
    if unit not in _UNITS or wanted not in _UNITS:
        return None
    quantity, size = _UNITS[wanted]
    given, own_size = _UNITS["min" if unit == "m" and quantity == "time" else unit]
    return None if given != quantity else (1, 1) if own_size == size else (own_size, size)


def named_unit(name: str) -> str:
    """The unit that ends a column's name.

    >>> [named_unit(name) for name in ("weight (kg)", "body_mass_g", "height")]
    ['kg', 'g', '']
    """
    last = re.split(r"[\s_(\[（]", name.rstrip(")]）"))[-1]
    return last if last in _UNITS and last != name else ""


def clock_unit(texts: pa.Array, training: Column | None) -> str:
    """Among finishing times such as 1:02:10, 58:30 is minutes and seconds. Elsewhere hours come first."""
    if training:
        return MINUTES_FIRST if training.unit == MINUTES_FIRST else HOURS_FIRST
    beyond_a_day = matches(texts, r"^(?:2[5-9]|[3-5]\d):\d\d$").any()
    in_full = matches(texts, r"^\d:\d\d:\d\d").any() and not matches(texts, r"^\d\d+:\d\d:").any()
    has_fractions = matches(texts, r"^\d+:\d\d\.").any()
    return MINUTES_FIRST if (beyond_a_day and in_full) or has_fractions else HOURS_FIRST


def read_seconds(texts: pa.Array, unit: str) -> np.ndarray:
    """The seconds in each duration or since midnight, or NaN.

    >>> read_seconds(pa.array(["9:22", "1 day, 0:00:01", "2:30 PM", "1h 30m", "5"]), HOURS_FIRST).tolist()
    [33720.0, 86401.0, 52200.0, 5400.0, nan]
    """
    texts = pc.utf8_lower(texts)
    on_clock = _on_clock(texts, unit)
    return np.where(np.isnan(on_clock), _in_words(texts), on_clock)


def _on_clock(texts: pa.Array, unit: str) -> np.ndarray:
    found = pc.extract_regex(texts, f"^{CLOCK}$")
    days, first, second, third, fraction = (
        _amounts(found, name) for name in ("days", "first", "second", "third", "fraction")
    )
    half = pc.binary_join_element_wise(pc.struct_field(found, "early"), pc.struct_field(found, "late"), "")
    halved = matches(half, ".")
    first = np.where(halved, np.where(first > 12, np.nan, first % 12 + 12 * matches(half, "p|下")), first)
    in_minutes = np.isnan(third) & ~halved & ((unit == MINUTES_FIRST) | ~np.isnan(fraction))
    seconds = np.where(in_minutes, first * 60 + second, first * 3600 + second * 60 + np.nan_to_num(third))
    seconds += np.nan_to_num(fraction)
    # In "-1 day, 23:00:00", as Python writes minus one hour, the sign belongs to the days alone.
    sign = np.where(matches(texts, "^-"), -1, 1)
    return np.where(np.isnan(days), sign * seconds, sign * days * 86_400 + seconds)


def _in_words(texts: pa.Array) -> np.ndarray:
    """One amount alone, such as 5 m, is a number with a unit."""
    found = pc.extract_regex(texts, _IN_WORDS)
    amounts = np.array([_amounts(found, name) * seconds for name, seconds in _SECONDS.items()])
    parts = (~np.isnan(amounts)).sum(axis=0)
    return np.where((parts > 1) | (matches(texts, "^pt") & (parts > 0)), np.nansum(amounts, axis=0), np.nan)


def _amounts(found: pa.Array, name: str) -> np.ndarray:
    texts = pc.struct_field(found, name)
    given = flags(pc.not_equal(texts, ""))
    return pc.if_else(given, texts, "nan").cast(pa.float64()).to_numpy(zero_copy_only=False)
