"""Each kind's suite: what a table must be like before a study of that kind can begin.

An expectation's description is its rule. Its `meta` holds the finding that a failure raises.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.expectations import Expectation
from great_expectations.expectations.metadata_types import FailureSeverity

from assay.data.all_rows import AllRows
from assay.data.rows import Rows
from assay.data.steps.items import BETWEEN, ITEMS
from assay.expectations.outcome import LARGEST_NUMBER
from assay.language import counted, listed, paragraph, say

_LEAST_ROWS, _LEAST_BASKETS = 8, 4
_LEAST_ROWS_TO_DESCRIBE = 2
_MOST_CLASSES = 500
# Each expectation costs about 10 ms, so a very wide table is checked where it has the most gaps.
_MOST_COLUMN_CHECKS = 25
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"

ON_ALL_ROWS = ("split_value_missing", "mostly_missing", "target_not_number")
"""The codes of the checks that a large table meets whole. The others ask whether its sample will do."""


class _Gaps(NamedTuple):
    """Of the whole table."""

    by_column: pd.Series
    rows: int


def suite_for(rows: Rows, all_rows: AllRows | None = None) -> list[Expectation]:
    """A table with too few rows would fail most of the others too, and is spared them."""
    enough = _enough_rows(rows)
    if len(rows) < _least_rows(rows):
        return [enough]
    whole = rows.data.frame if all_rows is None else all_rows
    gaps = _Gaps(len(whole) - whole.count(), len(whole))
    return [enough, *_SUITES[str(rows.study.kind)](rows, gaps)]


def _table(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    features = [] if rows.study.layout.horizon else [_has_features(rows)]  # A forecast needs only the past.
    return [*features, *_split_columns_are_filled(rows, gaps), *_features_are_filled(rows, gaps)]


def _classify(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    return [*_target_is_usable(rows), *_table(rows, gaps), _classes_repeat(rows)]


def _regress(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    return [*_target_is_usable(rows), *_table(rows, gaps), _target_is_a_number(rows)]


def _network(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    """Its target is one variable among the others."""
    return _table(Rows.all(rows.data, rows.study.model_copy(update={"target": None})), gaps)


def _rules(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    if len(rows.features) != 1:  # Measurements become items too.
        return _split_columns_are_filled(rows, gaps)
    remedy = say("See how the file was read, and set rules.form or read.separator if that is wrong.")
    return [
        *_split_columns_are_filled(rows, gaps),
        gxe.ExpectColumnValuesToMatchRegex(
            column=ITEMS,
            regex=BETWEEN,
            mostly=0.5 / len(rows),
            description=say("Some basket holds more than one item."),
            meta=_failure("single_items", say("No basket holds two items, so there are no rules."), remedy),
        ),
        gxe.ExpectColumnValueLengthsToBeBetween(
            column=ITEMS,
            min_value=1,
            mostly=0.5,
            severity=FailureSeverity.WARNING,
            description=say("At least half of the baskets hold an item."),
            meta=_failure("empty_baskets", say("Over half of the baskets are empty."), remedy, False),
        ),
    ]


_SUITES: dict[str, Callable[[Rows, _Gaps], list[Expectation]]] = {
    "classify": _classify,
    "regress": _regress,
    "cluster": _table,
    "reduce": _table,
    "rules": _rules,
    "network": _network,
}


def _failure(code: str, problem: str, remedy: str, show_rows: bool = True) -> dict[str, Any]:
    return {"code": code, "problem": problem, "remedy": remedy, "show_rows": show_rows}


def _least_rows(rows: Rows) -> int:
    """A hold-out and folds need some rows. Describing the whole table needs hardly any."""
    if not rows.study.split.holdout:
        return _LEAST_ROWS_TO_DESCRIBE
    return _LEAST_BASKETS if rows.study.kind == "rules" else _LEAST_ROWS


def _enough_rows(rows: Rows) -> Expectation:
    least, size = _least_rows(rows), counted(len(rows), "row")
    problem = say("The table has {rows}, and this study needs at least {count}.", rows=size, count=least)
    remedy = say("Add rows, or look at how the file is read with `assay inspect`.")
    return gxe.ExpectTableRowCountToBeBetween(
        min_value=least,
        description=say("The table has at least {count} rows.", count=least),
        meta=_failure("no_rows", problem, remedy),
    )


def _has_features(rows: Rows) -> Expectation:
    study, features = rows.study, {column.name for column in rows.features}
    unused = [column for column in rows.data.columns if column.name not in features]
    purposes = {study.split.group: "group", study.split.time: "time", study.target: "target"}
    names: dict[str, list[str]] = {}
    for column in unused:
        names.setdefault(purposes.get(column.name, column.role), []).append(column.name)
    words = {
        "target": say("the target"),
        "time": say("orders the rows"),
        "group": say("groups the rows"),
        "id": say("an id, different in nearly every row"),
        "constant": say("the same in every row"),
        "empty": say("empty"),
    }
    reasons = say("; ").join(
        say("{columns} ({why})", columns=listed(each), why=words.get(purpose, say("text, or left out")))
        for purpose, each in names.items()
    )
    remedy = say("Add a column, or set columns.NAME.role=feature for one that was misjudged.")
    if study.kind == "regress":
        remedy = paragraph(remedy, say("To forecast, set layout.horizon."))
    return gxe.ExpectTableColumnCountToBeBetween(
        min_value=len(unused) + 1,
        max_value=None,
        description=say("Some column is left to learn from."),
        meta=_failure(
            "no_features", say("No column is left to learn from: {reasons}.", reasons=reasons), remedy
        ),
    )


def _split_columns_are_filled(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    return [
        gxe.ExpectColumnValuesToNotBeNull(
            column=name,
            description=say("Every row has a value of {column!r}, which the split goes by.", column=name),
            meta=_failure(
                "split_value_missing",
                say(
                    "The split goes by {column!r}, which is empty in {rows}.",
                    column=name,
                    rows=counted(int(gaps.by_column[name]), "row"),
                ),
                say("Fill or remove those rows."),
            ),
        )
        for name in filter(None, (rows.study.split.group, rows.study.split.time))
    ]


def _features_are_filled(rows: Rows, gaps: _Gaps) -> list[Expectation]:
    """The sparse columns share one note."""
    missing = gaps.by_column[[column.name for column in rows.features]]
    missing = missing[missing > 0].sort_values(ascending=False, kind="stable")
    sparse = missing.index[missing > gaps.rows / 2]
    problem = say("Over half of the cells are empty in {columns}.", columns=listed(sparse))
    remedy = say("The models allow for gaps. If you expected values, see `assay inspect` for what was read.")
    return [
        gxe.ExpectColumnValuesToNotBeNull(
            column=name,
            mostly=0.5,
            severity=FailureSeverity.INFO,
            description=say("At least half of the rows have a value of {column!r}.", column=name),
            meta=_failure("mostly_missing", problem, remedy, show_rows=False),
        )
        for name in missing.index[:_MOST_COLUMN_CHECKS]
    ]


def _target_is_usable(rows: Rows) -> list[Expectation]:
    target, least = str(rows.study.target), _least_rows(rows)
    labelled = int(rows.data.frame[target].count())
    too_few = say(
        "The target {column!r} has a value in {rows}, and this study needs at least {count}.",
        column=target,
        rows=counted(labelled, "row"),
        count=least,
    )
    is_known = gxe.ExpectColumnValuesToNotBeNull(
        column=target,
        mostly=(least - 0.5) / len(rows),
        description=say(
            "At least {count} rows have a value of the target {column!r}.", count=least, column=target
        ),
        meta=_failure("no_target", too_few, say("Fill in the target, or choose another column."), False),
    )
    varies = gxe.ExpectColumnUniqueValueCountToBeBetween(
        column=target,
        min_value=2,
        description=say("The target {column!r} has more than one class or value.", column=target),
        meta=_failure(
            "one_class",
            say("The target {column!r} never varies, so there is nothing to predict.", column=target),
            say("Add rows of another class or value, or choose another target."),
        ),
    )
    return [is_known, varies] if labelled else [is_known]


def _classes_repeat(rows: Rows) -> Expectation:
    target = str(rows.study.target)
    labels = rows.data.frame[target]
    most = min(_MOST_CLASSES, max(2, int(labels.count()) * 2 // 3))
    problem = say(
        "The target {column!r} has {classes:,} different values in {rows:,} rows, too many to be classes.",
        column=target,
        classes=labels.nunique(),
        rows=labels.count(),
    )
    return gxe.ExpectColumnUniqueValueCountToBeBetween(
        column=target,
        max_value=most,
        description=say("The target {column!r} has at most {count} classes.", column=target, count=most),
        meta=_failure(
            "too_many_classes", problem, say("Merge classes, or give --kind regress if it is a measurement.")
        ),
    )


def _target_is_a_number(rows: Rows) -> Expectation:
    target = str(rows.study.target)
    rule = say("The target {column!r} is a number below 1e150 in size.", column=target)
    if rows.data.frame[target].dtype.kind in "fiu":
        problem = say("The target {column!r} has values beyond 1e150, whose squares overflow.", column=target)
        return gxe.ExpectColumnValuesToBeBetween(
            column=target,
            min_value=-LARGEST_NUMBER,
            max_value=LARGEST_NUMBER,
            description=rule,
            meta=_failure("target_not_number", problem, say("Correct or rescale those cells.")),
        )
    problem = say("A regression predicts numbers, and the target {column!r} holds words.", column=target)
    remedy = say("Correct those cells, set columns.NAME.type=number, or give --kind classify.")
    return gxe.ExpectColumnValuesToMatchRegex(
        column=target, regex=_NUMBER, description=rule, meta=_failure("target_not_number", problem, remedy)
    )
