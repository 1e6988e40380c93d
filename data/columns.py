"""What the reader learned about one column."""

from dataclasses import dataclass

from assay.codec import storable
from assay.study.reading import ColumnType, Role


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
    """The decimal mark, for later files whose own numbers do not show theirs."""
    day_first: bool | None = None
    """The order of day and month, for later files whose own dates do not show theirs."""
    boolean: bool = False
    """Whether the categories are True and False, and not words."""
    missing_words: tuple[str, ...] = ()
    """The codes that the study declared missing."""
    literal_words: tuple[str, ...] = ()
    """Words such as NA that are values in this column."""
    coded_as: tuple[str, ...] = ()
    """Categories that read as numbers or truth values, so that a later 1.0 can be matched with 01."""
    position: int | None = None
    """Its place in a source that had no header, counted from 0."""
    source_width: int | None = None
    """How many columns that source had."""
    year_first: bool = False
    """Whether its dates with two-digit years begin with the year."""
