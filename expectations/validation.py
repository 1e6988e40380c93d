"""Run a kind's suite and a contract's expectations in Great Expectations."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from assay.data.all_rows import AllRows
from assay.data.columns import Column
from assay.data.rows import Rows
from assay.errors import InputError
from assay.expectations.contract import EXISTS, Entry, columns_of, takes_rows_singly
from assay.expectations.outcome import Outcome
from assay.expectations.results import EXAMPLES, Checked, summed
from assay.expectations.suites import ON_ALL_ROWS, suite_for
from assay.expectations.values import comparable

# Great Expectations keeps its current context in a global.
_ONE_AT_A_TIME = threading.Lock()


def warm_up() -> None:
    """The first validation loads more of the library."""
    _run(pd.DataFrame({"x": [0]}), [gx.expectations.ExpectColumnValuesToNotBeNull(column="x")], "warm-up")


def check_table(
    rows: Rows, contract: Sequence[Entry] = (), all_rows: AllRows | None = None
) -> tuple[list[Outcome], dict[str, str]]:
    """The outcomes, and the suite and its results as Great Expectations writes them.

    Where the rows are a sample, only the question whether they suffice for a study is put to them.
    The other expectations are held to `all_rows`.
    """
    frame, columns = rows.data.frame, rows.data.columns
    own: list[Entry] = [each.configuration.to_json_dict() for each in suite_for(rows, all_rows)]
    in_memory, on_disk = [*own, *contract], []
    if all_rows is not None:
        in_memory = [entry for entry in own if entry["meta"]["code"] not in ON_ALL_ROWS]
        on_disk = [*(entry for entry in own if entry["meta"]["code"] in ON_ALL_ROWS), *contract]
    checks, suite, report = _validated(frame, columns, in_memory, str(rows.study.kind))
    documents = {"suite": suite.to_json_dict(), "results": report.to_json_dict()}
    if all_rows is not None:
        further = list(_on_all_rows(all_rows, columns, on_disk))
        checks += further
        documents["results-on-all-rows"] = [
            {"expectation_config": each.entry, "success": each.success, "result": each.result}
            for each in further
        ]
    as_json = partial(json.dumps, ensure_ascii=False, indent=1, default=str)
    return [each.outcome() for each in checks], {name: as_json(each) for name, each in documents.items()}


def check_batch(columns: list[Column], entries: Sequence[Entry], frame: pd.DataFrame) -> list[Checked]:
    """The frame's index gives the rows' positions."""
    return _validated(frame, columns, entries, "batch")[0]


def _on_all_rows(table: AllRows, columns: list[Column], entries: list[Entry]) -> Iterator[Checked]:
    """A column or two at a time, which makes for long batches and so for few calls of the library."""
    groups: dict[tuple[tuple[str, ...], str], list[Entry]] = {}
    for entry in entries:
        groups.setdefault((_columns_read(entry, table), _way_to_check(entry)), []).append(entry)
    for (names, way), group in groups.items():
        check = partial(check_batch, columns, group)
        if not names:  # Only the table's shape matters.
            blank = np.broadcast_to(np.int8(0), (len(table), len(table.columns)))
            yield from check(pd.DataFrame(blank, columns=table.columns, copy=False))
        elif way == "batches":
            yield from reduce(summed, table.map(check, names))
        elif way in _CONDENSERS:
            yield from check(pd.concat(table.map(_CONDENSERS[way], names)))
        else:
            yield from check(pd.DataFrame({name: table[name] for name in names}, copy=False))


def _columns_read(entry: Entry, table: AllRows) -> tuple[str, ...]:
    named = [] if entry["type"] == EXISTS else columns_of(entry)
    condition = str(entry["kwargs"].get("row_condition") or "")
    return tuple(name for name in table.columns if name in named or name in condition)


def _way_to_check(entry: Entry) -> str:
    if takes_rows_singly(entry):
        return "batches"
    ways = () if entry["kwargs"].get("row_condition") else _CONDENSERS
    return next((words for words in ways if words in entry["type"]), "whole columns")


def _extremes(batch: pd.DataFrame) -> pd.DataFrame:
    cells = batch.iloc[:, 0].dropna()
    cells = cells.astype(str) if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    return cells.iloc[[cells.argmin(), cells.argmax()] if len(cells) else []].to_frame()


_CONDENSERS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "column_min_": _extremes,
    "column_max_": _extremes,
    "column_distinct_values_": pd.DataFrame.drop_duplicates,
}
"""By words in an expectation's type: what keeps the few rows of a batch that its result depends on."""


def _validated(
    frame: pd.DataFrame, columns: list[Column], entries: Sequence[Entry], name: str
) -> tuple[list[Checked], Any, Any]:
    """With the library's suite and report."""
    frame, adapted = comparable(frame, columns, entries)
    suite, report = _run(frame, list(map(_expectation, adapted)), name)
    results = {result.expectation_config.meta["place"]: result for result in report.results}
    return [_checked(frame, entry, results[place]) for place, entry in enumerate(adapted)], suite, report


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
        summary: Any = {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES}
        return suite, batch.validate(suite, result_format=summary)


def _checked(frame: pd.DataFrame, entry: Entry, result: Any) -> Checked:
    cells, crash = frame.get(entry["kwargs"].get("column")), _exception_in(result)
    is_users_own = entry["meta"]["code"] == "contract"
    if crash and not is_users_own:
        raise RuntimeError(f"{entry['description']} {crash}")
    if "unexpected_count" in result.result:
        places = result.result.get("partial_unexpected_index_list", [])
    else:
        places = [] if result.success or cells is None or is_users_own else cells.dropna().index[:EXAMPLES]
    shown = [(place, None if cells is None or pd.isna(cells[place]) else cells[place]) for place in places]
    return Checked(entry, bool(result.success), result.result, shown, crash)


def _exception_in(result: Any) -> str | None:
    """An expectation that could not be computed comes back as an ordinary failure."""
    information = result.exception_info or {}
    each = [information] if "raised_exception" in information else information.values()
    return next((one["exception_message"] for one in each if one["raised_exception"]), None)
