"""One expectation in plain terms, and what came of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from assay.blocks import Finding
from assay.codec import storable
from assay.language import paragraph, say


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
    edited: bool = False
    """Whether the user may have written it, so that an expectation which cannot be computed is no bug."""


@storable
@dataclass(frozen=True)
class Outcome:
    check: Check
    passed: bool
    observed: str
    examples: list[tuple[int, str]] = field(default_factory=list)
    """Rows, counted from 1 below the header, with their values."""

    def finding(self) -> Finding:
        message = say(
            "A data check failed. Rule: {rule} Found: {observed}.",
            rule=self.check.rule,
            observed=self.observed,
        )
        if self.examples:
            shown = say(", ").join(
                say("row {row} ({value!r})", row=row, value=value[:60]) for row, value in self.examples
            )
            message = paragraph(message, say("For example: {rows}.", rows=shown))
        return Finding(self.check.code, message, self.check.remedy, self.check.severity)
