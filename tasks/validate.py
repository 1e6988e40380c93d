"""Check the table against the kind's suite and, for a named study, its contract."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from assay.blocks import Block, Finding, Section, Table
from assay.data.rows import Rows
from assay.expectations.contract import read_contract
from assay.expectations.drift import drift
from assay.expectations.outcome import Outcome
from assay.expectations.profile import count_rows
from assay.frameworks import validation
from assay.language import say
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.stage import stage
from assay.workspace.home import Workspace
from assay.workspace.outputs import Stored


@dataclass
class Validated(Stored):
    blocks: list[Block]
    files: dict[str, Any]

    @property
    def critical(self) -> list[Finding]:
        """The failed checks that stop the run."""
        return [finding for finding in self.findings if finding.severity == "critical"]

    def summary(self) -> str:
        return "A data check stopped the run." if self.critical else "No data check stops the run."


@dataclass(frozen=True)
class ContractFile:
    contents: bytes
    path: Path = field(repr=False)


def _contract_file(workspace: Workspace, study: Study) -> ContractFile | None:
    path = workspace.contract(study.name) if study.name else None
    return ContractFile(path.read_bytes(), path) if path and path.exists() else None


@stage(["kind", "target", "language", "split", "layout"], lookups={"contract_file": _contract_file})
def validate(study: Study, table: Acquired, contract_file: ContractFile | None) -> Validated:
    data, contract = table.data, read_contract(contract_file.path) if contract_file else None
    entries = contract.for_table(table.whole) if contract else []
    if "split.time" in table.inferred:  # The split leaves undated rows out, where the user named no time.
        study = study.model_copy(update={"split": study.split.model_copy(update={"time": None})})
    outcomes, documents = validation.check_table(Rows.all(data, study), entries, table.all_rows)
    changes: list[Block] = []
    if contract:
        types = contract.check_types(data)
        outcomes += types.values()
        unchanged = [name for name, outcome in types.items() if outcome.finding is None]
        reference = {name: spread for name, spread in contract.reference.items() if name in unchanged}
        changes = drift(reference, count_rows(reference, table.whole))
    failures = {outcome.finding.message: outcome.finding for outcome in outcomes if outcome.finding}
    blocks = [*failures.values(), *_outcome_tables(outcomes), *changes]
    return Validated(blocks, {f"checks/{name}.json": text for name, text in documents.items()})


def _outcome_tables(outcomes: list[Outcome]) -> list[Block]:
    """The checks that failed stay in view. The others are a click away."""
    words = {"critical": say("failed"), "warning": say("warning"), "note": say("note"), "": say("passed")}
    severities = pd.Series([outcome.finding.severity if outcome.finding else "" for outcome in outcomes])
    frame = pd.DataFrame(
        {
            say("Rule"): [outcome.rule for outcome in outcomes],
            say("Result"): severities.map(words),
            say("Found"): [outcome.observed for outcome in outcomes],
        }
    )
    passed = severities.isin(["", "note"])
    title = say("Data checks: {passed} of {all} passed", passed=passed.sum(), all=len(frame))
    folded = Section(title, [Table("", frame[passed], say("Run by Great Expectations."))], collapsed=True)
    return [folded] if passed.all() else [Table(say("Data checks that did not pass"), frame[~passed]), folded]
