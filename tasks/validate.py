"""Check the table against the kind's suite and, for a named study, its contract."""

from typing import Any

import pandas as pd
from prefect.states import State

from assay.analyses.base import Analysis
from assay.blocks import Block, Section, Table
from assay.data.reading import Dataset
from assay.expectations.check import Outcome
from assay.expectations.contract import Contract, read_contract
from assay.expectations.profile import drift
from assay.frameworks import validation
from assay.language import say
from assay.tasks.job import Job, Outputs, stage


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
    blocks = [*failures, *_outcome_tables(outcomes), *changes]
    return {"blocks": blocks, "files/checks/suite.json": suite, "files/checks/results.json": results}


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
