"""What Great Expectations found: summed over a table's batches, and put into words."""

from dataclasses import dataclass, replace
from typing import Any, Self

from assay.blocks import Finding
from assay.expectations.contract import Entry
from assay.expectations.outcome import Outcome, examples
from assay.language import counted, paragraph, say

EXAMPLES = 3
_COUNTS = ("element_count", "missing_count", "unexpected_count")


@dataclass(frozen=True)
class Checked:
    """One expectation on some rows."""

    entry: Entry
    success: bool
    result: dict[str, Any]
    """As the library gives it."""
    cells: list[tuple[int, object]]
    """Some to show, by their positions."""
    crash: str | None
    """Why it could not be computed."""

    @property
    def tolerates_exceptions(self) -> bool:
        return self.entry["kwargs"].get("mostly", 1) < 1

    def followed_by(self, later: Self) -> Self:
        """On the rows of both, for an expectation that takes each row by itself."""
        if "unexpected_count" not in self.result or "unexpected_count" not in later.result:
            return later if self.success else self  # It crashed, or it is about the column's type.
        counts = {name: (self.result.get(name) or 0) + (later.result.get(name) or 0) for name in _COUNTS}
        judged = counts["element_count"] - counts["missing_count"]
        share = (judged - counts["unexpected_count"]) / judged if judged else 1
        success = bool(share >= self.entry["kwargs"].get("mostly", 1))
        return replace(self, success=success, result=counts, cells=[*self.cells, *later.cells][:EXAMPLES])

    def outcome(self) -> Outcome:
        meta, rule, observed = self.entry["meta"], self.entry["description"], self._observed()
        if self.success:
            return Outcome(rule, observed, None)
        message = paragraph(
            meta["problem"],
            say("Found: {observed}.", observed=observed) if meta["code"] == "contract" else "",
            examples(self.cells) if meta["show_rows"] else "",
        )
        severity: Any = "note" if self.entry["severity"] == "info" else self.entry["severity"]
        return Outcome(rule, observed, Finding(meta["code"], message, meta["remedy"], severity))

    def _observed(self) -> str:
        if self.crash:
            return say("it cannot be computed ({reason})", reason=self.crash)
        if "unexpected_count" in self.result:
            return counted(self.result["unexpected_count"], "exception")
        value = self.result.get("observed_value", say("yes") if self.success else say("no"))
        return f"{value:,.6g}" if isinstance(value, float) else str(value)


def summed(earlier: list[Checked], later: list[Checked]) -> list[Checked]:
    """The same expectations, on two batches."""
    return [first.followed_by(second) for first, second in zip(earlier, later, strict=True)]
