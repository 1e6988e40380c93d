"""What is worth knowing about the rows that a model scores, gathered over all their batches."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from assay import telemetry
from assay.analyses.records import SavedModel
from assay.blocks import Finding
from assay.data.reading import Dataset
from assay.errors import DataCheckError
from assay.expectations.contract import Contract
from assay.expectations.drift import drift
from assay.expectations.results import Checked, summed
from assay.language import counted, listed, say


@dataclass
class _Rows:
    """The rows that have some trait, and the columns in which they have it."""

    count: int = 0
    columns: Counter[str] = field(default_factory=Counter)
    first: int = 0
    """Counted from 1."""

    def add(self, marked: dict[str, np.ndarray], done: int) -> None:
        if marked := {name: rows for name, rows in marked.items() if rows.any()}:
            rows = np.any(list(marked.values()), axis=0)
            self.count += int(rows.sum())
            self.columns.update({name: int(rows.sum()) for name, rows in marked.items()})
            self.first = self.first or done + int(rows.argmax()) + 1


class Examined(NamedTuple):
    """The costly checks of one batch, which a Dask worker can do."""

    unrouted: int
    counts: dict[str, np.ndarray]
    checks: list[Checked]


def examine(saved: SavedModel, contract: Contract | None, frame: pd.DataFrame, start: int) -> Examined:
    """`start` is the position of the frame's first row."""
    estimator: Any = getattr(saved.model, "estimator", None)
    can_lose_rows = hasattr(estimator, "count_unrouted") and len(frame)
    unrouted = estimator.count_unrouted(saved.model.preparation.apply(frame)) if can_lose_rows else 0
    if contract is None or not len(frame):
        return Examined(unrouted, {}, [])
    types = {column.name: column.type for column in saved.columns}
    counts = {
        name: spread.count(frame[name])
        for name, spread in contract.reference.items()
        if name in frame and contract.types.get(name) == types.get(name)
    }
    if not (entries := contract.for_rows(frame, types)):
        return Examined(unrouted, counts, [])
    telemetry.switch_off()
    from assay.expectations.validation import check_batch

    frame = frame.set_axis(pd.RangeIndex(start, start + len(frame)))
    return Examined(unrouted, counts, check_batch(saved.columns, entries, frame))


class Watch:
    """One call's rows. `levels` are the saved model's, as sets."""

    def __init__(self, levels: dict[str, frozenset[str]], contract: Contract | None) -> None:
        self.levels, self.contract = levels, contract
        self.rows = self.unrouted = self.problems = 0
        self.first_problem = (0, "")
        self.unseen, self.far = _Rows(), _Rows()
        self.counts: dict[str, np.ndarray] = {}
        self.checks: list[Checked] = []
        self.notes: list[Finding] = []

    def add(self, batch: Dataset, examined: Examined, is_last: bool) -> None:
        """Raises `DataCheckError` if the rows fail a critical check of the contract."""
        arrays = batch.arrays
        for note in batch.notes:
            remedy = say("The settings under `read` and `columns` change how the table is read.")
            self.notes.append(Finding("reading", note, remedy, "warning" if note in batch.doubts else "note"))
        if batch.problems and not self.problems:
            row = min(batch.problems)
            self.first_problem = (self.rows + row + 1, batch.problems[row])
        self.problems += len(batch.problems)
        categories = {name: levels for name, levels in self.levels.items() if name in arrays}
        self.unseen.add({name: _unseen(arrays[name], known) for name, known in categories.items()}, self.rows)
        numbers = [column for column in batch.columns if column.bounds and column.role != "id"]
        self.far.add({column.name: column.far_outside(arrays[column.name]) for column in numbers}, self.rows)
        self.rows, self.unrouted = self.rows + len(batch.frame), self.unrouted + examined.unrouted
        self.counts |= {name: more + self.counts.get(name, 0) for name, more in examined.counts.items()}
        if examined.checks:
            self.checks = summed(self.checks, examined.checks) if self.checks else examined.checks
        # Where some exceptions are allowed, later rows may make up for these.
        settled = [check for check in self.checks if is_last or not check.tolerates_exceptions]
        for finding in _failures(settled):
            if finding.severity == "critical":
                raise DataCheckError(f"{finding.message} Correct the rows, or edit the contract.")

    def findings(self) -> list[Finding]:
        findings = [*self.notes, *_failures(self.checks)]
        less_certain = say("Those rows have predictions, but less certain ones.")
        if self.problems:
            message = say(
                "There is no prediction for {rows} of {total:,}. In row {row:,}: {problem}",
                rows=counted(self.problems, "row"),
                total=self.rows,
                row=self.first_problem[0],
                problem=self.first_problem[1],
            )
            remedy = say("The column `problem` gives each row's reason. Correct those cells, or empty them.")
            severity: Literal["critical", "warning"] = "critical" if self.problems == self.rows else "warning"
            findings.insert(0, Finding("unreadable_rows", message, remedy, severity))
        if self.far.count:
            message = say(
                "A value far outside the training range, in {columns}, was met in {rows}, first in row "
                "{row:,}.",
                columns=listed(self.far.columns),
                rows=counted(self.far.count, "row"),
                row=self.far.first,
            )
            remedy = say(
                "Check their units. The model has seen nothing like them, so distrust those predictions."
            )
            findings.append(Finding("out_of_range", message, remedy))
        if self.unseen.count:
            message = say(
                "An unseen category, in {columns}, was met in {rows}.",
                columns=listed(self.unseen.columns),
                rows=counted(self.unseen.count, "row"),
            )
            findings.append(Finding("new_categories", message, less_certain))
        if self.unrouted:
            message = say("No branch of the tree fits {rows}.", rows=counted(self.unrouted, "row"))
            findings.append(Finding("no_branch", message, less_certain))
        changes = drift(self.contract.reference, self.counts) if self.contract else []
        return findings + [block for block in changes if isinstance(block, Finding)]


def _failures(checks: list[Checked]) -> list[Finding]:
    return [finding for check in checks if (finding := check.outcome().finding)]


def _unseen(values: pd.Categorical, known: frozenset[str]) -> np.ndarray:
    return np.array([level not in known for level in values.categories.tolist()] + [False])[values.codes]
