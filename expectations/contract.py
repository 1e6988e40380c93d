"""A named study's data contract: a Great Expectations suite that the user can read and edit.

It is kept as the library's JSON, so that prediction loads the library only to check values.
"""

import json
import math
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from assay.blocks import Finding
from assay.data.all_rows import AllRows, each_batch
from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.errors import InputError, unknown
from assay.expectations.outcome import Outcome, examples
from assay.expectations.profile import Spread, profile
from assay.language import listed, paragraph, say
from assay.migrations.contracts import learned_entries

FORMAT_VERSION = 2

Entry = dict[str, Any]
"""One expectation: its `type`, `kwargs` and `severity`, and perhaps `meta` and `description`."""

EXISTS = "expect_column_to_exist"
_ROW_COUNT = "expect_table_row_count_to_be_between"
_IN_SET = "expect_column_values_to_be_in_set"
_ON_SINGLE_ROWS = ("column_values_", "column_value_lengths_", "column_pair_values_", "multicolumn_")
_ON_OTHER_ROWS_TOO = ("_unique", "_increasing", "_decreasing", "_outliers")
_SEVERITIES = ("critical", "warning", "info")
_MARK = "learned_by_assay"
"""In the `meta` of the expectations that `accept` renews: a checksum of the `kwargs` that assay wrote."""
_MOST_LEVELS = 200


@dataclass(frozen=True)
class Contract:
    path: Path
    entries: list[Entry]
    types: dict[str, str]
    """Great Expectations cannot check pandas' types reliably, so these sit in the suite's `meta`."""
    reference: dict[str, Spread]
    target: str | None
    columns: list[str]
    """All that its table had. An expectation on another that is absent today is misspelt."""

    def check_types(self, data: Dataset) -> dict[str, Outcome]:
        outcomes = {}
        for column in data.columns:
            if column.name in self.types and column.missing < len(data.frame) and not column.flag_of:
                words = {"column": column.name, "type": self.types[column.name]}
                finding = None
                if column.type != words["type"]:
                    message = paragraph(
                        say(
                            "The column {column!r} had the type {type}, and now has {now}.",
                            now=column.type,
                            **words,
                        ),
                        examples(data.frame[column.name].dropna().head(3).items()),
                    )
                    finding = Finding("changed_type", message, _remedy(is_learned=True), "critical")
                rule = say("The column {column!r} has the type {type}.", **words)
                outcomes[column.name] = Outcome(rule, column.type, finding)
        return outcomes

    def for_table(self, frame: pd.DataFrame | AllRows) -> list[Entry]:
        """With their words. An absent column fails just one expectation, the gravest."""
        self._refuse_misspelt(frame.columns)
        entries: list[Entry] = []
        absent: dict[str, Entry] = {}
        for entry in sorted(self.entries, key=lambda entry: _SEVERITIES.index(entry["severity"])):
            lacking = [name for name in columns_of(entry) if name not in frame]
            for name in lacking:
                absent.setdefault(name, entry | {"type": EXISTS, "kwargs": {"column": name}})
            if not lacking:
                entries.append(entry)
        return [_described(entry, len(frame)) for entry in [*absent.values(), *entries]]

    def for_rows(self, frame: pd.DataFrame, other_columns: Collection[str]) -> list[Entry]:
        """Those that rows to score can be held to, one by one."""
        self._refuse_misspelt([*frame.columns, *other_columns])
        return [
            _described(entry, len(frame))
            for entry in self.entries
            if any(words in entry["type"] for words in _ON_SINGLE_ROWS)
            and all(name in frame for name in columns_of(entry))
            # Prediction counts unseen categories itself.
            and (not _is_learned(entry) or entry["severity"] == "critical")
        ]

    def _refuse_misspelt(self, present: Collection[str]) -> None:
        known = dict.fromkeys([*present, *self.columns])
        for entry in self.entries:
            for name in columns_of(entry):
                if name not in known and entry["type"] != EXISTS:
                    raise unknown(f"column in the contract {self.path}:", name, known)


def columns_of(entry: Entry) -> list[str]:
    arguments = entry["kwargs"]
    names = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    return names if entry["type"].startswith("expect_table") else [*names, *arguments.get("column_list", [])]


def takes_rows_singly(entry: Entry) -> bool:
    """Whether each row passes or fails by its own cells, so that batches can be checked apart."""
    kind = entry["type"]
    return any(words in kind for words in _ON_SINGLE_ROWS) and not kind.endswith(_ON_OTHER_ROWS_TOO)


def learn_contract(
    name: str,
    frame: pd.DataFrame | AllRows,
    columns: list[Column],
    target: str | None,
    previous: Contract | None = None,
) -> str:
    """The text of a suite that an ordinary fresh sample passes, with the user's own from the previous one."""
    entries = [_learned(_ROW_COUNT, "critical", min_value=math.ceil(len(frame) / 2))]
    entries += [_learned(EXISTS, "critical", column=column.name) for column in columns]
    categories = [column.name for column in columns if column.type == "category"]
    entries += [_known_categories(*each) for each in _category_sizes(frame, categories).items()]
    known = frame.columns.tolist()
    if previous:
        entries = _merged(entries, previous.entries)
        named = {name for entry in entries for name in columns_of(entry)}
        known += [name for name in previous.columns if name in named and name not in frame]
    meta = {
        "format": FORMAT_VERSION,
        "target": target,
        "columns": known,
        "types": {column.name: column.type for column in columns},
        "reference": {name: asdict(spread) for name, spread in profile(frame, columns).items()},
    }
    return json.dumps({"name": name, "expectations": entries, "meta": meta}, ensure_ascii=False, indent=1)


def read_contract(path: Path) -> Contract:
    try:
        suite = json.loads(path.read_text(encoding="utf-8-sig"))
        meta, entries = suite["meta"], [_checked(entry, path) for entry in suite["expectations"]]
        if meta["format"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {meta['format']}, from a later assay. Upgrade assay.")
        for entry in learned_entries(entries, meta) if meta["format"] == 1 else ():
            entry["meta"] = {_MARK: _checksum(entry["kwargs"])}
        reference = {name: Spread(**spread) for name, spread in meta.get("reference", {}).items()}
        types = meta.get("types", {})
        return Contract(path, entries, types, reference, meta.get("target"), meta.get("columns", list(types)))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The contract {path} cannot be read ({error!r}). Correct it, or delete it."
        ) from error


def _checked(entry: Entry, path: Path) -> Entry:
    severity = str(entry.get("severity", "critical")).strip().lower()
    if severity not in _SEVERITIES:
        raise unknown(f"severity in the contract {path}:", entry["severity"], _SEVERITIES)
    if not all(isinstance(name, str) for name in [entry["type"], *columns_of(entry)]):
        raise InputError(f"In the contract {path}, put the names in {entry['kwargs']} in quotes.")
    return entry | {"severity": severity}


def _category_sizes(table: pd.DataFrame | AllRows, names: list[str]) -> dict[str, Counter[str]]:
    """Of the columns that have some categories, and few enough to list."""
    sizes = {name: Counter[str]() for name in names}
    for batch_sizes in each_batch(table, _count_categories, names) if names else ():
        for name, total in sizes.items():
            if len(total) <= _MOST_LEVELS:
                total.update(batch_sizes[name])
    return {name: total for name, total in sizes.items() if 0 < len(total) <= _MOST_LEVELS}


def _count_categories(batch: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Each column's counts, cut to one more than can be listed: enough to show that it has too many."""
    counts = {name: cells.value_counts() for name, cells in batch.items()}
    return {name: sizes[sizes > 0].head(_MOST_LEVELS + 1).to_dict() for name, sizes in counts.items()}


def _known_categories(name: str, sizes: Counter[str]) -> Entry:
    # The share of values seen only once estimates the share that has not been seen yet (Good-Turing).
    rare = sum(size <= 2 for size in sizes.values())
    mostly = max(0.0, 1 - (2 * rare + 4) / sizes.total()) if rare else 1.0
    return _learned(_IN_SET, "warning", column=name, value_set=sorted(sizes), mostly=round(mostly, 6))


def _learned(kind: str, severity: str, **arguments: Any) -> Entry:
    return {"type": kind, "kwargs": arguments, "severity": severity, "meta": {_MARK: _checksum(arguments)}}


def _checksum(arguments: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(arguments, sort_keys=True).encode()):08x}"


def _mark(entry: Entry) -> str | None:
    return (entry.get("meta") or {}).get(_MARK)


def _is_learned(entry: Entry) -> bool:
    """One whose arguments the user has changed is the user's."""
    return _mark(entry) == _checksum(entry["kwargs"])


def _merged(learned: list[Entry], previous: list[Entry]) -> list[Entry]:
    """The new take the severity of those that they replace, and give way to those that the user edited."""

    def subject(entry: Entry) -> tuple[str, ...]:
        return entry["type"], *columns_of(entry)

    severities = {subject(entry): entry["severity"] for entry in previous if _is_learned(entry)}
    own = [entry for entry in previous if not _is_learned(entry)]
    edited = {subject(entry) for entry in own if _mark(entry)} - severities.keys()
    return [
        entry | {"severity": severities.get(subject(entry), entry["severity"])}
        for entry in learned
        if subject(entry) not in edited
    ] + own


def _remedy(is_learned: bool) -> str:
    if is_learned:
        return say("If the change is intended, give this run's id to `assay accept`, or edit the contract.")
    return say("Correct the data, or change that expectation in the contract. `assay accept` keeps it.")


def _described(entry: Entry, rows: int) -> Entry:
    """With its rule, and the finding that its failure raises."""
    kind, arguments, is_learned = entry["type"], entry["kwargs"], _is_learned(entry)
    column = arguments.get("column")
    if kind == EXISTS:
        code, rule = "missing_column", say("The column {column!r} is present.", column=column)
        problem = say("The table lacks the column {column!r}, which the contract names.", column=column)
    elif kind == _IN_SET:
        code, rule = "new_categories", say("The column {column!r} has no new categories.", column=column)
        problem = say("The column {column!r} has values that the contract does not list.", column=column)
    elif kind == _ROW_COUNT:
        bounds = _bounds(arguments.get("min_value"), arguments.get("max_value"))
        code, rule = "row_count", say("The table has {bounds} rows.", bounds=bounds)
        problem = say(
            "The table has {rows:,} rows, and the contract asks for {bounds}.", rows=rows, bounds=bounds
        )
    else:
        details = [f"{key}={value}" for key, value in arguments.items() if not key.startswith("column")]
        spelled = " ".join([kind.removeprefix("expect_").replace("_", " "), *details])
        code, rule = "contract", entry.get("description") or f"{spelled}."
        subject = listed(columns_of(entry)) or say("the table")
        problem = say(
            "An expectation of the contract fails for {subject}: {rule}", subject=subject, rule=rule
        )
    failure = {"code": code, "problem": problem, "remedy": _remedy(is_learned), "show_rows": kind != EXISTS}
    return {
        "type": kind,
        "kwargs": arguments,
        "severity": entry["severity"],
        "description": rule,
        "meta": failure | {"in_contract": True},
    }


def _bounds(least: object, most: object) -> str:
    if most is None:
        return say("at least {count}", count=least or 0)
    return say("{least} to {most}", least=least or 0, most=most)
