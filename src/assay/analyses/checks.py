"""The expectations that kinds of study build their suites from."""

from assay.data.rows import Rows
from assay.expectations.check import Check
from assay.language import say
from assay.study import Study

# Squares of larger numbers overflow.
LARGEST_NUMBER = 1e150
_MOST_CLASSES = 500
# Each expectation costs about 10 ms, so a very wide table is checked where its gaps are.
_MOST_COLUMN_CHECKS = 25
_NOT_NULL = "expect_column_values_to_not_be_null"


def least_rows(study: Study) -> int:
    """A hold-out and folds need some rows. Describing the whole table needs hardly any."""
    return 8 if study.split.holdout else 2


def table_checks(rows: Rows) -> list[Check]:
    """Enough rows, something to learn from, complete split columns, and features that are mostly filled."""
    checks = [enough_rows(least_rows(rows.study))]
    if len(rows) < least_rows(rows.study):
        return checks
    unusable = len(rows.data.columns) - len(rows.features)
    checks.append(
        Check(
            "expect_table_column_count_to_be_between",
            {"min_value": unusable + 1},
            "no_features",
            say("Some column is a feature, and not an id, free text, constant or empty."),
            say("Look at the roles with `assay inspect`, and correct them with columns.NAME.role."),
        )
    )
    checks += split_columns_are_filled(rows.study)
    for column in sorted(rows.features, key=lambda column: -column.missing)[:_MOST_COLUMN_CHECKS]:
        checks.append(
            Check(
                _NOT_NULL,
                {"column": column.name, "mostly": 0.5},
                "mostly_missing",
                say("At least half of the rows have a value of {column!r}.", column=column.name),
                say("Set prepare.indicator=true if the gaps mean something, or leave the column out."),
                "warning",
            )
        )
    return checks


def enough_rows(least: int) -> Check:
    rule = say("The table has at least {count} rows.", count=least)
    remedy = say("Add rows, or look at how the file is read with `assay inspect`.")
    return Check("expect_table_row_count_to_be_between", {"min_value": least}, "no_rows", rule, remedy)


def split_columns_are_filled(study: Study) -> list[Check]:
    return [
        Check(
            _NOT_NULL,
            {"column": name},
            "split_value_missing",
            say("Every row has a value of {column!r}, which the split goes by.", column=name),
            say("Fill or remove those rows."),
        )
        for name in filter(None, (study.split.group, study.split.time))
    ]


def target_is_known(target: str, rows: int, least: int) -> Check:
    rule = say("At least {count} rows have a value of the target {column!r}.", count=least, column=target)
    arguments = {"column": target, "mostly": (least - 0.5) / rows}
    return Check(
        _NOT_NULL, arguments, "no_target", rule, say("Fill in the target, or choose another column.")
    )


def target_varies(target: str) -> Check:
    return Check(
        "expect_column_unique_value_count_to_be_between",
        {"column": target, "min_value": 2},
        "one_class",
        say("The target {column!r} has more than one class or value.", column=target),
        say("Add rows of another class or value, or choose another target."),
    )


def classes_repeat(target: str, labelled: int) -> Check:
    most = min(_MOST_CLASSES, max(2, labelled * 2 // 3))
    return Check(
        "expect_column_unique_value_count_to_be_between",
        {"column": target, "max_value": most},
        "too_many_classes",
        say("The target {column!r} has at most {count} classes.", column=target, count=most),
        say("Merge classes, or give --kind regress if it is a measurement."),
    )


def target_is_a_number(target: str, typed_as_number: bool) -> Check:
    rule = say("The target {column!r} is a number below 1e150 in size.", column=target)
    remedy = say("Correct or rescale those cells and set columns.NAME.type=number, or give --kind classify.")
    if typed_as_number:
        bounds = {"min_value": -LARGEST_NUMBER, "max_value": LARGEST_NUMBER}
        return Check(
            "expect_column_values_to_be_between",
            {"column": target} | bounds,
            "target_not_number",
            rule,
            remedy,
        )
    arguments = {"column": target, "regex": r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"}
    return Check("expect_column_values_to_match_regex", arguments, "target_not_number", rule, remedy)
