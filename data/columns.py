"""What the reader learned about one column. Prediction applies it to each row, and guesses nothing again."""

from dataclasses import dataclass

import numpy as np

from assay.codec import storable
from assay.study.reading import ColumnType, Role

_FAR = 2
"""A value is far outside the training range beyond this many widths of the range."""


@storable
@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    role: Role
    missing: int = 0
    """How many cells have no value."""
    summary: str = ""
    decimal: str = "."
    day_first: bool | None = None
    """None if no date showed an order of day and month."""
    boolean: bool = False
    """Whether the categories are True and False, and not words."""
    missing_words: tuple[str, ...] = ()
    """The codes that the study declared missing."""
    literal_words: tuple[str, ...] = ()
    """Words such as NA that are values in this column."""
    levels: tuple[str, ...] = ()
    """The categories, so that a later `yes` is matched with `Yes`, and 1.0 with 01."""
    position: int | None = None
    """Its place in a source that had no header, counted from 0."""
    source_width: int | None = None
    """How many columns that source had."""
    year_first: bool = False
    """Whether its dates with two-digit years begin with the year."""
    stray_words: tuple[str, ...] = ()
    """What did not fit among its numbers or dates, and was read as missing."""
    unit: str | None = None
    """Such as kg, % or h:mm, or "" for none; for dates given as numbers, what they count. None if unknown."""
    zone: str | None = None
    """The time zone or offset of its times, "" for none, or "various". None if only some had one."""
    bounds: tuple[float, float] | None = None
    """Its least and greatest number."""
    whole: bool = False
    """Whether all its numbers were whole."""
    limits: str = ""
    """Which of < and > stood before some of its numbers, as in <25."""
    flag_of: str | None = None
    """The column whose cells beyond a limit this one marks. The source does not hold a flag."""
    exact: bool = False
    """Whether categories that differ only in case, spaces or width stay apart."""

    def far_outside(self, values: np.ndarray) -> np.ndarray:
        if self.bounds is None:
            return np.zeros(len(values), bool)
        low, high = self.bounds
        margin = _FAR * (high - low)
        return (values < low - margin) | (values > high + margin)
