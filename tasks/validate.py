"""Check the table against the kind's suite and, for a named study, its contract."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from prefect.states import State

from assay.analyses.base import Analysis
from assay.aside import Aside
from assay.blocks import Block, Table
from assay.data.reading import Dataset
from assay.expectations.check import Outcome
from assay.expectations.contract import Contract, read_contract
from assay.expectations.profile import drift
from assay.language import say
from assay.tasks.job import Job, Outputs, stage

if TYPE_CHECKING:
    from assay.expectations import validation
else:
    validation = Aside("assay.expectations.validation")


@stage("validate")
def validate(job: Job, inputs: Outputs) -> State:
    path = job.workspace.contract(job.study.name) if job.study.name else None
    agreed = path.read_bytes() if path and path.exists() else None

    def compute() -> dict[str, Any]:
        return check_table(job.analysis, job.data(inputs), read_contract(path) if path and agreed else None)

    return job.produce("validate", inputs, [job.settings("split"), agreed], compute)


def check_table(analysis: Analysis, data: Dataset, contract: Contract | None) -> dict[str, Any]:
    checks = [*analysis.checks(data), *(contract.checks_for(data.frame) if contract else [])]
    outcomes, suite, results = validation.validate(data.frame, checks, str(analysis.study.kind))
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
    blocks = [*failures, _outcome_table(outcomes), *changes]
    return {"blocks": blocks, "files/checks/suite.json": suite, "files/checks/results.json": results}


def _outcome_table(outcomes: list[Outcome]) -> Table:
    words = {"critical": say("failed"), "warning": say("warning")}
    lines = [
        (
            outcome.check.rule,
            say("passed") if outcome.passed else words[outcome.check.severity],
            outcome.observed,
        )
        for outcome in sorted(outcomes, key=lambda outcome: outcome.passed)
    ]
    title = say(
        "Data checks: {passed} of {all} passed",
        passed=sum(outcome.passed for outcome in outcomes),
        all=len(lines),
    )
    return Table(
        title,
        pd.DataFrame(lines, columns=[say("Rule"), say("Result"), say("Found")]),
        say("Run by Great Expectations."),
    )
