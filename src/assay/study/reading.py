"""The settings that override what the reader would guess."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, StrictBool, field_validator

from assay.study.section import Section

ColumnType = Literal["number", "category", "date", "text"]
Role = Literal["feature", "id", "constant", "empty", "text"]
Format = Literal["csv", "excel", "parquet", "json", "jsonl", "arff", "stata", "spss", "sas"]

ALIGNED = "spaces"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": ALIGNED, " ": ALIGNED}

Words = Annotated[
    tuple[str, ...], BeforeValidator(lambda words: [words] if isinstance(words, str | int | float) else words)
]


class Reading(Section):
    """How the source is read. Whatever is left unset is worked out from the source."""

    format: Format | None = None
    """The file's format, when its name and first bytes do not tell."""
    sheet: str | None = None
    """The name of the Excel sheet. Unset: the first sheet that holds a table."""
    query: str | None = None
    """For a database URL: a SELECT statement, or the name of a table."""
    encoding: str | None = None
    """The text encoding, such as big5. Unset: UTF-8, UTF-16, GBK or Windows-1252."""
    separator: str | None = None
    """One character, or `tab`, or `spaces` for columns aligned with spaces."""
    header: StrictBool | NonNegativeInt | None = None
    """The line that names the columns, counted from 1; true for the table's first row; false for none."""
    last_line: PositiveInt | None = None
    """The table's last line, counted from 1. Unset: notes and totals below the table are left out."""
    broken_rows: Literal["skip", "pad", "refuse"] | None = None
    """Rows with the wrong number of cells; `pad` fills short ones. Unset: skip a few, refuse many."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    day_first: bool | None = None
    """Whether 01/02/2024 is 1 February (true) or 2 January (false)."""
    missing: Words = ()
    """More words or codes that stand for a missing value, such as -200."""
    not_missing: Words = ()
    """Words that are values although they usually stand for a missing one, such as NA."""
    ignore_weights: bool = False
    """Count each row of an ARFF file once, whatever its weight. Otherwise unequal weights are refused."""
    max_cells: PositiveInt = 32_000_000
    """A larger table's models are compared on a sample of this size."""
    max_rows: PositiveInt | None = None
    """A longer table is refused. Unset: 20 million, or 500 million if sampled. Prediction has no limit."""
    max_columns: PositiveInt = 20_000
    """A wider table is refused."""
    max_categories: PositiveInt = 100_000
    """A category feature with more distinct values is refused."""
    max_megabytes: PositiveInt | None = None
    """A file that is larger once decompressed is refused. Unset: 4,000, or 100,000 if sampled."""
    max_seconds: PositiveInt = 900
    """A web address or a database that takes longer to deliver its rows is given up."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if separator != ALIGNED and (len(separator) != 1 or separator in '"\r\n\0'):
            raise ValueError("give one character other than a quote or a line end, or `tab`, or `spaces`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding; try utf-8, gbk or cp1252") from None
        return encoding


class ColumnChoice(Section):
    """What one column holds and how it is used, in place of the reader's guess."""

    type: ColumnType | None = None
    """number, category, date, or text to learn from its words."""
    role: Role | None = None
    """Only a `feature` is learned from. An `id` is copied to predictions; `text` is left out."""
    exact: bool = False
    """Keep apart the categories that differ only in case, spaces or width. Keep a target's wild numbers."""
