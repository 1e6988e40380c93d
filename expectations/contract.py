"""A named study's data contract: a Great Expectations suite that the user can read and edit."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.errors import InputError
from assay.expectations.check import Check, Outcome
from assay.expectations.profile import Spread, profile
from assay.language import say

FORMAT_VERSION = 1

_EXISTS = "expect_column_to_exist"
_ROW_COUNT = "expect_table_row_count_to_be_between"
_IN_SET = "expect_column_values_to_be_in_set"
_MOST_LEVELS = 200


@dataclass(frozen=True)
class Contract:
    checks: list[Check]
    types: dict[str, str]
    """Great Expectations cannot check pandas' types reliably, so these sit in the suite's `meta`."""
    reference: dict[str, Spread]

    def changed_types(self, data: Dataset) -> list[Outcome]:
        outcomes = []
        for column in data.columns:
            if column.name in self.types and column.missing < len(data.frame):
                wanted = self.types[column.name]
                rule = say("The column {column!r} has the type {type}.", column=column.name, type=wanted)
                check = Check("type", {"column": column.name}, "changed_type", rule, _remedy())
                examples = [
                    (int(place) + 1, str(value))
                    for place, value in data.frame[column.name].dropna()[:3].items()
                ]
                outcomes.append(Outcome(check, column.type == wanted, column.type, examples))
        return outcomes

    def checks_for(self, frame: pd.DataFrame, whole_table: bool = True) -> list[Check]:
        """An absent column fails just one check. Rows to score meet only the checks on single values."""
        return [
            check
            for check in self.checks
            if (
                check.arguments.get("column") in frame
                and (whole_table or "column_values_" in check.expectation)
            )
            or (whole_table and (check.expectation == _EXISTS or "column" not in check.arguments))
        ]


def learn_contract(name: str, data: Dataset, columns: list[Column], previous: Path | None = None) -> str:
    """The text of a suite that an ordinary fresh sample passes, with the user's own from the previous one."""
    rows = len(data.frame)
    expectations = [_expectation(_ROW_COUNT, "critical", min_value=math.ceil(rows / 2))]
    expectations += [_expectation(_EXISTS, "critical", column=column.name) for column in columns]
    for column in columns:
        if column.type != "category":
            continue
        counts = data.frame[column.name].value_counts()
        if 0 < len(counts) <= _MOST_LEVELS:
            # The share of values seen only once estimates the share that has not been seen yet (Good-Turing).
            rare = int(counts.between(1, 2).sum())
            mostly = max(0.0, 1 - (2 * rare + 4) / counts.sum()) if rare else 1.0
            values = sorted(counts.index[counts > 0].tolist())
            expectations.append(
                _expectation(
                    _IN_SET, "warning", column=column.name, value_set=values, mostly=round(mostly, 6)
                )
            )
    for check in read_contract(previous).checks_for(data.frame) if previous else []:
        if check.expectation not in (_EXISTS, _ROW_COUNT, _IN_SET):
            expectations.append(_expectation(check.expectation, check.severity, **check.arguments))
    meta = {
        "format": FORMAT_VERSION,
        "types": {column.name: column.type for column in columns},
        "reference": {name: asdict(spread) for name, spread in profile(data.frame, columns).items()},
    }
    return json.dumps(
        {"name": name, "expectations": expectations, "meta": meta}, ensure_ascii=False, indent=1
    )


def read_contract(path: Path) -> Contract:
    try:
        suite = json.loads(path.read_text(encoding="utf-8-sig"))
        meta = suite["meta"]
        if meta["format"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {meta['format']}, from a later assay. Upgrade assay.")
        reference = {name: Spread(**spread) for name, spread in meta.get("reference", {}).items()}
        return Contract([_check(entry) for entry in suite["expectations"]], meta.get("types", {}), reference)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The contract {path} cannot be read ({error!r}). Correct it, or delete it."
        ) from error


def _expectation(kind: str, severity: str, **arguments: Any) -> dict[str, Any]:
    return {"type": kind, "kwargs": arguments, "severity": severity}


def _remedy() -> str:
    return say("If the change is intended, give this run's id to `assay accept`, or edit the contract.")


def _check(entry: dict[str, Any]) -> Check:
    kind, arguments = entry["type"], entry["kwargs"]
    column = arguments.get("column")
    code, rule = {
        _EXISTS: ("missing_column", say("The column {column!r} is present.", column=column)),
        _IN_SET: ("new_categories", say("The column {column!r} has no new categories.", column=column)),
        _ROW_COUNT: (
            "row_count",
            say("The number of rows keeps to the contract: {bounds}.", bounds=arguments),
        ),
    }.get(kind, ("contract", f"{kind} {arguments}."))
    severity = entry.get("severity", "critical")
    return Check(
        kind,
        arguments,
        code,
        rule,
        _remedy(),
        "critical" if severity == "critical" else "warning",
        edited=True,
    )
