"""Each kind's suite, and contracts as users edit them."""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from product import customers

from assay.data.reading import read_table
from assay.data.rows import Rows
from assay.data.samples import load_sample
from assay.errors import InputError
from assay.expectations.contract import learn_contract, read_contract
from assay.expectations.drift import drifted_shares
from assay.expectations.profile import count_rows, profile
from assay.expectations.validation import check_batch, check_table
from assay.study import build_study

FRAME = customers(60).assign(
    joined=pd.date_range("2021-03-01", periods=60).strftime("%Y-%m-%d"),
    active=[True, False, None] * 20,
    floor=[10, 11] * 30,
)


def entry(kind, severity="critical", **arguments):
    return {"type": f"expect_{kind}", "kwargs": arguments, "severity": severity}


def accepted(path, frame):
    data = read_table(frame)
    columns = [column for column in data.columns if column.role == "feature"]
    previous = read_contract(path) if path.exists() else None
    path.write_text(learn_contract("name", data.frame, columns, None, previous), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def with_own(path, suite, *entries):
    path.write_text(json.dumps(suite | {"expectations": [*suite["expectations"], *entries]}), "utf-8")
    return read_contract(path)


def failures(frame, contract=None, **settings):
    study = build_study(None, {"target": "churn", "kind": "classify"} | settings)
    rows = Rows.all(read_table(frame, keep=study.key_columns), study)
    outcomes = check_table(rows, contract.for_table(rows.data.frame) if contract else [])[0]
    return [outcome.finding for outcome in outcomes if outcome.finding]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "contract.json"


def test_a_table_without_features_is_told_why():
    frame = FRAME[["customer_id", "churn"]].assign(country="NZ")
    [finding] = failures(frame)
    assert finding.code == "no_features" and finding.message.startswith("No column is left to learn from")
    assert "'customer_id' (an id" in finding.message and "'country' (the same" in finding.message


def test_a_sparse_column_is_a_note():
    [finding] = failures(FRAME.assign(spend=FRAME["spend"].where(FRAME.index < 20)))
    assert (finding.severity, finding.message) == ("note", "Over half of the cells are empty in 'spend'.")


def test_accept_keeps_what_the_user_added_or_edited_and_renews_the_rest(path):
    suite = accepted(path, FRAME)
    suite["expectations"][0]["kwargs"]["min_value"] = 7
    plans = next(each for each in suite["expectations"] if "value_set" in each["kwargs"])
    plans["severity"] = "CRITICAL"
    own = [
        entry("column_values_to_be_in_set", column="plan", value_set=["basic"], mostly=0.1),
        entry("table_row_count_to_be_between", max_value=1000),
        entry("column_to_exist", column="customer_id") | {"description": "Sales needs it."},
        entry("column_values_to_be_between", column="spend", min_value=0),
    ]
    with_own(path, suite, *own)
    for _ in range(2):
        now = accepted(path, FRAME.drop(columns="spend").replace("plus", "family"))["expectations"]
        assert now[-4:] == own
        assert [each["kwargs"] for each in now if "row_count" in each["type"]] == [
            {"min_value": 7},
            {"max_value": 1000},
        ]
        plans = next(each for each in now if "value_set" in each["kwargs"])
        assert "family" in plans["kwargs"]["value_set"] and plans["severity"] == "critical"
        assert not any(each["kwargs"] == {"column": "spend"} for each in now)


def test_accept_tells_the_users_own_in_a_contract_of_format_1(path):
    stored = ZipFile(Path(__file__).parent / "stored" / "format-1.zip")
    own = [
        entry("table_row_count_to_be_between", min_value=10),
        entry("column_to_exist", column="tag"),
        entry("column_values_to_be_in_set", column="sex", value_set=["female", "male"], mostly=1.0),
    ]
    with_own(path, json.loads(stored.read("workspace/contracts/penguins.json")), *own)
    now = accepted(path, load_sample("penguins"))["expectations"]
    assert [each for each in now if "meta" not in each] == own


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (entry("column_values_to_be_between", column="aeg", min_value=0), "Did you mean 'age'"),
        (entry("column_values_to_not_be_null", "critcal", column="age"), "Did you mean 'critical'"),
        (entry("column_values_to_be_betwen", column="age", min_value=0), "is not valid"),
        (entry("column_values_to_be_between", column="joined", min_value="soon"), "like 2024-01-31"),
    ],
)
def test_a_slip_in_a_contract_is_an_error_in_a_study_and_in_prediction(path, wrong, message):
    suite, data = accepted(path, FRAME), read_table(FRAME)
    with pytest.raises(InputError, match=message):
        failures(FRAME, with_own(path, suite, wrong))
    with pytest.raises(InputError, match=message):
        check_batch(data.columns, with_own(path, suite, wrong).for_rows(data.frame, []), data.frame)


def test_values_of_every_type_pass_or_fail_as_they_should(path):
    cases = [
        ("values_to_be_between", "joined", "min_value", "2021-03-01", "2021-03-02T00:00:00Z"),
        ("values_to_be_in_set", "joined", "value_set", FRAME["joined"].tolist(), ["2021-03-01"]),
        ("values_to_match_regex", "joined", "regex", r"^\d{4}-\d\d-\d\d$", "^2020"),
        ("values_to_be_in_set", "active", "value_set", [True, False], [True]),
        ("values_to_be_in_set", "active", "value_set", ["true", "False"], ["True"]),
        ("values_to_be_of_type", "active", "type_", "bool", "float"),
        ("value_lengths_to_be_between", "plan", "max_value", 5, 4),
        ("value_lengths_to_equal", "floor", "value", 2, 3),
    ]
    suite, data = accepted(path, FRAME), read_table(FRAME)
    valid, invalid = (
        [entry(f"column_{case[0]}", "Critical", column=case[1], **{case[2]: case[place]}) for case in cases]
        for place in (3, 4)
    )
    valid += [
        entry("column_values_to_match_strftime_format", column="joined", strftime_format="%Y-%m-%d"),
        entry("column_values_to_be_dateutil_parseable", column="joined"),
        entry("column_max_to_be_between", column="joined", max_value="2022-01-01"),
    ]
    assert failures(FRAME, with_own(path, suite, *valid)) == []
    entries = with_own(path, suite, *invalid).for_rows(data.frame, [])
    outcomes = [check.outcome() for check in check_batch(data.columns, entries, data.frame)]
    assert [outcome.finding.severity for outcome in outcomes] == ["critical"] * len(cases)
    assert not any("cannot be computed" in outcome.observed for outcome in outcomes)


def test_an_absent_column_fails_one_check(path):
    rule = entry("column_values_to_not_be_null", column="customer_id")
    contract = with_own(path, accepted(path, FRAME), rule)
    found = failures(FRAME.drop(columns=["plan", "customer_id"]), contract)
    assert [finding.code for finding in found] == ["missing_column"] * 2
    assert all(name in finding.message for name, finding in zip(["plan", "customer_id"], found, strict=True))


def alarms(draw, before, now, factor, nights):
    """How often drift is found when a tenth of the later values are multiplied by the factor."""
    rng, [column] = np.random.default_rng(0), read_table(FRAME[["age"]]).columns
    count = 0
    for _ in range(nights):
        reference, later = profile(pd.DataFrame({"age": draw(rng, before)}), [column]), draw(rng, now)
        later[::10] *= factor
        count += bool(drifted_shares(reference, count_rows(reference, pd.DataFrame({"age": later}))))
    return count


@pytest.mark.parametrize(
    ("draw", "before", "now"),
    [
        (lambda rng, rows: rng.normal(40, 10, rows), 40, 40),
        (lambda rng, rows: rng.lognormal(size=rows), 40, 1_000),
        (lambda rng, rows: rng.lognormal(size=rows) * (rng.random(rows) < 0.05), 4_000, 4_000),
    ],
)
def test_drift_sees_another_unit_despite_few_rows_or_mostly_zeros(draw, before, now):
    assert alarms(draw, before, now, 1_000, nights=20) == 20


@pytest.mark.parametrize("law", ["lognormal", "standard_cauchy"])
def test_a_tail_that_a_small_reference_lacks_is_rarely_drift(law):
    """The manual gives six false alarms in a thousand for this size."""
    assert alarms(lambda rng, rows: getattr(rng, law)(size=rows), 40, 1_000, 1, nights=150) <= 3
