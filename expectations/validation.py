"""Run a kind's suite and a contract's expectations in Great Expectations."""

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from assay.blocks import Finding
from assay.data.all_rows import AllRows
from assay.data.columns import Column
from assay.data.rows import Rows
from assay.errors import InputError
from assay.expectations.contract import Entry, columns_of
from assay.expectations.outcome import Outcome, examples
from assay.expectations.suites import suite_for
from assay.expectations.values import comparable
from assay.language import counted, paragraph, say

_EXAMPLES = 3
# Great Expectations keeps its current context in a global.
_ONE_AT_A_TIME = threading.Lock()


def warm_up() -> None:
    """The first validation loads more of the library."""
    _run(pd.DataFrame({"x": [0]}), [gx.expectations.ExpectColumnValuesToNotBeNull(column="x")], "warm-up")


def check_table(
    rows: Rows, contract: Sequence[Entry] = (), all_rows: AllRows | None = None
) -> tuple[list[Outcome], dict[str, str]]:
    """The outcomes, and the suite and its results as Great Expectations writes them.

    Where the rows are a sample, the contract is held to `all_rows`, in further suites of a column or two.
    """
    outcomes = []
    documents: dict[str, str] = {}
    tables: Iterable[tuple[pd.DataFrame, Sequence[Entry]]] = [(rows.data.frame, contract)]
    if all_rows is not None:
        tables = chain([(rows.data.frame, [])], _by_columns(all_rows, contract))
    for place, (table, own) in enumerate(tables):
        frame, entries = comparable(table, rows.data.columns, own)
        expectations = [*(suite_for(rows) if place == 0 else ()), *map(_expectation, entries)]
        suite, report = _run(frame, expectations, str(rows.study.kind))
        outcomes += _outcomes(frame, suite, report)
        suffix = f"-{place + 1}" if place else ""
        documents |= {f"suite{suffix}": _as_json(suite), f"results{suffix}": _as_json(report)}
    return outcomes, documents


def _by_columns(all_rows: AllRows, contract: Sequence[Entry]) -> Iterator[tuple[pd.DataFrame, list[Entry]]]:
    """The entries that read the same cells, with those columns. The others get the table's shape alone."""
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in contract:
        names = [] if entry["type"] == "expect_column_to_exist" else columns_of(entry)
        condition = str(entry["kwargs"].get("row_condition") or "")
        names += [name for name in all_rows.columns if name in condition]
        groups.setdefault(tuple(sorted(set(names))), []).append(entry)
    for read, entries in groups.items():
        if read:
            yield pd.DataFrame({name: all_rows[name] for name in read}, copy=False), entries
        else:
            blank = np.broadcast_to(np.int8(0), (len(all_rows), len(all_rows.columns)))
            yield pd.DataFrame(blank, columns=all_rows.columns, copy=False), entries


def check_rows(frame: pd.DataFrame, columns: list[Column], contract: Sequence[Entry]) -> list[Outcome]:
    """Rows to score meet the contract alone. The frame's index gives their positions."""
    frame, entries = comparable(frame, columns, contract)
    return _outcomes(frame, *_run(frame, list(map(_expectation, entries)), "predict"))


def _expectation(entry: Entry) -> Expectation:
    """Built one by one, since a suite would drop an expectation that is not valid, and say nothing."""
    try:
        return ExpectationConfiguration(**entry).to_domain_obj()
    except (GreatExpectationsError, ValueError, TypeError) as error:
        raise InputError(f"The contract's {entry['type']} is not valid. Correct it: {error}") from error


def _run(frame: pd.DataFrame, expectations: list[Expectation], name: str) -> tuple[Any, Any]:
    for place, expectation in enumerate(expectations):
        expectation.meta = {**(expectation.meta or {}), "place": place}  # Results come in another order.
    with _ONE_AT_A_TIME:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("source").add_dataframe_asset("table")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        suite = gx.ExpectationSuite(name, expectations)
        summary: Any = {"result_format": "SUMMARY", "partial_unexpected_count": _EXAMPLES}
        return suite, batch.validate(suite, result_format=summary)


def _as_json(document: Any) -> str:
    return json.dumps(document.to_json_dict(), ensure_ascii=False, indent=1)


def _outcomes(frame: pd.DataFrame, suite: Any, report: Any) -> list[Outcome]:
    results = {result.expectation_config.meta["place"]: result for result in report.results}
    return [_outcome(frame, each, results[each.meta["place"]]) for each in suite.expectations]


def _outcome(frame: pd.DataFrame, expectation: Any, result: Any) -> Outcome:
    meta, found, column = expectation.meta, result.result, getattr(expectation, "column", None)
    cells = frame.get(column)
    if crash := _exception_in(result):
        if meta["code"] != "contract":
            raise RuntimeError(f"{expectation.description} {crash}")
        observed, places = say("it cannot be computed ({reason})", reason=crash), []
    elif "unexpected_count" in found:
        observed = counted(found["unexpected_count"], "exception")
        places = found.get("partial_unexpected_index_list", [])
    else:
        value = found.get("observed_value", say("yes") if result.success else say("no"))
        observed = f"{value:,.6g}" if isinstance(value, float) else str(value)
        places = [] if cells is None or meta["code"] == "contract" else cells.dropna().index[:_EXAMPLES]
    if result.success:
        return Outcome(expectation.description, observed, None)
    shown = [(place, None if cells is None or pd.isna(cells[place]) else cells[place]) for place in places]
    message = paragraph(
        meta["problem"],
        say("Found: {observed}.", observed=observed) if meta["code"] == "contract" else "",
        examples(shown) if meta["show_rows"] else "",
    )
    severity: Any = "note" if expectation.severity == "info" else expectation.severity.value
    return Outcome(
        expectation.description, observed, Finding(meta["code"], message, meta["remedy"], severity)
    )


def _exception_in(result: Any) -> str | None:
    """An expectation that could not be computed comes back as an ordinary failure."""
    information = result.exception_info or {}
    each = [information] if "raised_exception" in information else information.values()
    return next((one["exception_message"] for one in each if one["raised_exception"]), None)
