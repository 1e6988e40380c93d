"""One expectation in plain terms, and what came of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from assay.codec import storable


@storable
@dataclass(frozen=True)
class Check:
    expectation: str
    """Its type in Great Expectations, such as expect_column_values_to_not_be_null."""
    arguments: dict[str, Any]
    code: str
    """The code of the finding that a failure raises."""
    rule: str
    """What must hold, as a sentence that names the column."""
    remedy: str
    severity: Literal["critical", "warning"] = "critical"


@storable
@dataclass(frozen=True)
class Outcome:
    check: Check
    passed: bool
    observed: str
    examples: list[tuple[int, str]] = field(default_factory=list)
    """Rows, counted from 1 below the header, with their values."""
