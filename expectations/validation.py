"""Run checks as a Great Expectations suite."""

import json
import threading
from collections.abc import Sequence
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.metadata_types import FailureSeverity

from assay.errors import InputError
from assay.expectations.check import Check, Outcome
from assay.language import counted, say

_EXAMPLES = 3
# Great Expectations keeps its current context in a global.
_ONE_AT_A_TIME = threading.Lock()


def warm_up() -> None:
    """The first validation loads more of the library."""
    check = Check("expect_column_values_to_not_be_null", {"column": "x"}, "", "", "")
    validate(pd.DataFrame({"x": [0]}), [check], "warm-up")


def validate(frame: pd.DataFrame, checks: Sequence[Check], suite_name: str) -> tuple[list[Outcome], str, str]:
    """The outcomes, then the suite and its results as Great Expectations writes them."""
    configurations = [
        ExpectationConfiguration(
            check.expectation,
            check.arguments,
            meta={"check": place},
            severity=FailureSeverity(check.severity),
            description=check.rule,
        )
        for place, check in enumerate(checks)
    ]
    with _ONE_AT_A_TIME:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("source").add_dataframe_asset("table")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        try:
            # The suite itself would drop an expectation that is not valid, and say nothing.
            suite = gx.ExpectationSuite(suite_name, [each.to_domain_obj() for each in configurations])
        except (GreatExpectationsError, ValueError) as error:
            raise InputError(
                f"The contract holds an expectation that is not valid. Correct it: {error}"
            ) from error
        report: Any = batch.validate(
            suite, result_format={"result_format": "SUMMARY", "partial_unexpected_count": _EXAMPLES}
        )
    by_place = {result.expectation_config.meta["check"]: result for result in report.results}
    outcomes = [_outcome(frame, check, by_place[place]) for place, check in enumerate(checks)]
    return outcomes, _as_json(suite), _as_json(report)


def _as_json(document: Any) -> str:
    return json.dumps(document.to_json_dict(), ensure_ascii=False, indent=1)


def _outcome(frame: pd.DataFrame, check: Check, result: Any) -> Outcome:
    problems = result.exception_info or {}
    # An expectation that could not be computed comes back as an ordinary failure.
    for problem in [problems] if "raised_exception" in problems else problems.values():
        if problem["raised_exception"] and check.edited:
            return Outcome(check, False, problem["exception_message"])
        if problem["raised_exception"]:
            raise RuntimeError(f"{check.expectation} {check.arguments}: {problem['exception_message']}")
    found = result.result
    if "unexpected_count" in found:
        observed = f"{counted(found['unexpected_count'], 'exception')}"
        places = found.get("partial_unexpected_index_list", [])
    else:
        value = found.get("observed_value", say("it is not"))
        observed, places = (
            f"{value:,.6g}" if isinstance(value, float) else str(value),
            range(min(len(frame), _EXAMPLES)),
        )
    column = check.arguments.get("column")
    if result.success or column not in frame:
        return Outcome(check, bool(result.success), observed)
    return Outcome(check, False, observed, [(int(place) + 1, str(frame[column][place])) for place in places])
