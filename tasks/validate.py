"""Check the table against the kind's suite and, for a named study, its contract."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from assay.analyses import analysis_for
from assay.blocks import Block, Finding, Section, Table
from assay.expectations.check import Outcome
from assay.expectations.contract import read_contract
from assay.expectations.profile import drift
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
    checks = [*analysis_for(study).checks(data), *(contract.checks_for(data.frame) if contract else [])]
    outcomes, suite, results = validation.validate(data.frame, checks, str(study.kind))
    changes: list[Block] = []
    if contract:
        types = contract.changed_types(data)
        outcomes += types
        alike = [outcome.check.arguments["column"] for outcome in types if outcome.passed]
        counts = {
            name: spread.count(data.frame[name])
            for name, spread in contract.reference.items()
            if name in alike
        }
        changes = drift(contract.reference, counts)
    failures = [outcome.finding() for outcome in outcomes if not outcome.passed]
    blocks = [*failures, *_outcome_tables(outcomes), *changes]
    return Validated(blocks, {"checks/suite.json": suite, "checks/results.json": results})


def _outcome_tables(outcomes: list[Outcome]) -> list[Block]:
    """The checks that failed stay in view. Those that passed are a click away."""
    words = {"critical": say("failed"), "warning": say("warning")}
    lines = [
        (each.check.rule, say("passed") if each.passed else words[each.check.severity], each.observed)
        for each in outcomes
    ]
    frame = pd.DataFrame(lines, columns=[say("Rule"), say("Result"), say("Found")])
    passed = pd.Series([outcome.passed for outcome in outcomes])
    title = say("Data checks: {passed} of {all} passed", passed=passed.sum(), all=len(lines))
    folded = Section(title, [Table("", frame[passed], say("Run by Great Expectations."))], collapsed=True)
    return [folded] if passed.all() else [Table(say("Data checks that did not pass"), frame[~passed]), folded]
