"""A large source gives the same table and the same checks, however it is divided."""

import json
import os

import numpy as np
import pandas as pd
import pytest
from product import customers
from stages import Stages

from assay.data.all_rows import AllRows
from assay.data.batches import working_at
from assay.data.reading import read_table
from assay.data.reading.formats import source_parts
from assay.data.reading.formats.partitions import Partition
from assay.data.reading.parts import Request
from assay.data.reading.sampling import Sampling
from assay.data.rows import Rows
from assay.errors import DataCheckError, InputError, SourceUnavailableError
from assay.expectations.contract import Contract, learn_contract, read_contract
from assay.expectations.profile import count_rows
from assay.expectations.validation import check_table
from assay.predictor import Predictor
from assay.study import build_study
from assay.study.reading import Reading

ROWS = 6_000
READING = Reading(max_cells=6_000)
TABLE = customers(ROWS).assign(day=pd.date_range("2021-03-01", periods=ROWS, freq="h"))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("assay.data.reading.formats.parquet._BATCH_CELLS", 4_000)
    monkeypatch.setattr("assay.data.reading.formats.partitions._LEAST_CELLS", 9_000)
    monkeypatch.setattr("assay.data.reading.spool._MOST_CELLS", 10_000)
    monkeypatch.setattr("assay.data.all_rows._BLOCK_CELLS", 6_000)
    monkeypatch.setattr("assay.data.all_rows._MOST_BATCH_ROWS", 2_000)


def read(source, group=None):
    data = read_table(source, READING, sampling=Sampling("churn", group))
    return data, AllRows.write(data, READING)[0]


def in_files(folder, table=TABLE):
    folder.mkdir()
    table[:2_500].to_csv(folder / "1.csv", index=False)
    table[:0].to_parquet(folder / "2.parquet")
    table[2_500:][table.columns[::-1]].to_parquet(folder / "3.parquet", row_group_size=700)
    return str(folder)


@pytest.mark.parametrize("group", [None, "age"])
def test_files_row_groups_and_a_frame_give_the_same_file(tmp_path, monkeypatch, group):
    TABLE.to_parquet(tmp_path / "one.parquet", row_group_size=700)
    read_apart, parts = [], Partition.parts
    monkeypatch.setattr(
        Partition, "parts", lambda *given: read_apart.append(given[0].row_groups) or parts(*given)
    )
    sample, whole = read(TABLE, group)
    for name in TABLE:
        pd.testing.assert_series_equal(whole[name], TABLE[name], check_dtype=False, check_categorical=False)
    assert sample.frame["customer_id"].tolist() == TABLE["customer_id"][sample.source_rows].tolist()
    for source in (str(tmp_path / "one.parquet"), in_files(tmp_path / "parts")):
        other_sample, other = read(source, group)
        assert other.digest() == whole.digest()
        pd.testing.assert_frame_equal(other_sample.frame, sample.frame, check_dtype=False)
    assert sorted(filter(None, read_apart)) == [[0, 1, 2], [0, 1, 2], [3, 4], [3, 4, 5], [6, 7, 8]]


def test_a_folder_has_the_notes_and_errors_of_a_small_one(tmp_path):
    folder = in_files(tmp_path / "parts")
    (tmp_path / "parts" / "4.csv").write_text("Exported today\n\n" + TABLE[:50].to_csv(index=False), "utf-8")
    notes = read(folder)[0].notes[:2]
    assert notes == read_table(folder).notes[:2] and "In '4.csv': Skipped above" in notes[1]
    TABLE[:50].drop(columns="age").to_parquet(tmp_path / "parts" / "5.parquet")
    with pytest.raises(
        InputError, match=r"5.parquet: Its columns differ from those of 1.csv: it lacks 'age'"
    ):
        read(folder)
    with pytest.raises(InputError, match="more than 5,000 rows"):
        read_table(folder, Reading(max_cells=6_000, max_rows=5_000), sampling=Sampling("churn"))


def test_a_file_that_the_workers_lack_is_read_here_and_nothing_is_left(tmp_path, monkeypatch):
    folder, expected = in_files(tmp_path / "parts"), read(TABLE)[1].digest()
    monkeypatch.setattr(Partition, "is_in_reach", lambda partition: partition.file.name != "1.csv")
    with working_at(None, tmp_path / "scratch"):
        _, whole = read(folder)
        assert whole.digest() == expected and whole.path.is_relative_to(tmp_path / "scratch")
    assert not (tmp_path / "scratch").exists()


def test_a_folders_file_that_is_written_meanwhile_is_noticed(tmp_path):
    parts = source_parts(in_files(tmp_path / "parts"), Request(Reading()))
    next(parts)
    os.utime(tmp_path / "parts" / "1.csv", (0, 0))
    with pytest.raises(SourceUnavailableError, match="changed while it was read"):
        list(parts)


def test_weights_give_a_rare_class_its_true_share():
    sample = read(TABLE.assign(churn=np.where(TABLE.index % 40 == 0, "yes", "no")))[0]
    is_rare = sample.frame["churn"] == "yes"
    assert is_rare.mean() > 0.07 and np.average(is_rare, weights=sample.weights) == pytest.approx(
        1 / 40, rel=0.1
    )
    assert read(TABLE)[0].weights is None


def test_checks_by_batches_say_what_those_of_the_whole_frame_say(tmp_path):
    """Great Expectations on the whole frame is the reference."""
    spend, path = TABLE["spend"].dropna(), tmp_path / "contract.json"
    before, whole_before = read(TABLE)
    columns = [column for column in before.columns if column.role == "feature"]
    suite = json.loads(learn_contract("name", whole_before, columns, None))
    assert suite == json.loads(learn_contract("name", read_table(TABLE).frame, columns, None))
    share = (spend <= 120).mean()
    on_one_plan = {"type": "comparison", "column": {"name": "plan"}, "operator": "==", "parameter": "高级"}
    on_columns = [
        ("values_to_be_between", "spend", {"max_value": 120, "mostly": share - 1e-6}),
        ("values_to_be_between", "spend", {"max_value": 120, "mostly": share + 1e-6}),
        ("values_to_be_between", "spend", {"max_value": 150, "row_condition": on_one_plan}),
        ("values_to_not_be_null", "spend", {"mostly": len(spend) / ROWS - 1e-6}),
        ("values_to_be_null", "spend", {"mostly": 0.5}),
        ("values_to_match_regex", "customer_id", {"regex": "^C0000[0-4]"}),
        ("values_to_be_unique", "customer_id", {}),
        ("values_to_be_increasing", "day", {}),
        ("values_to_be_of_type", "spend", {"type_": "int64"}),
        ("max_to_be_between", "spend", {"max_value": 150}),
        ("min_to_be_between", "day", {"min_value": "2021-03-02"}),
        ("distinct_values_to_equal_set", "plan", {"value_set": ["basic", "plus", "高级", "new"]}),
        ("median_to_be_between", "age", {"max_value": 30}),
    ]
    for kind, name, arguments in on_columns:
        entry = {"type": f"expect_column_{kind}", "kwargs": {"column": name, **arguments}}
        suite["expectations"].append(entry)
    pair = {"column_A": "spend", "column_B": "age", "ignore_row_if": "either_value_is_missing"}
    suite["expectations"].append({"type": "expect_column_pair_values_a_to_be_greater_than_b", "kwargs": pair})
    path.write_text(json.dumps(suite))
    contract = read_contract(path)

    table = TABLE.assign(shop=np.arange(ROWS) % 900)
    table.loc[5_990, ["plan", "customer_id", "shop"]] = "new", table["customer_id"][3], None
    study = build_study(None, {"target": "churn", "kind": "classify", "split.group": "shop"})
    (sample, on_disk), whole = read(table), read_table(table)
    assert 5_990 not in sample.source_rows
    by_batches = check_table(Rows.all(sample, study), contract.for_table(on_disk), on_disk)[0]
    at_once = check_table(Rows.all(whole, study), contract.for_table(whole.frame))[0]

    def failures(outcomes):
        return sorted((each.rule, each.observed, each.finding.message) for each in outcomes if each.finding)

    assert failures(by_batches) == failures(at_once) and len(failures(at_once)) == 12
    np.testing.assert_equal(
        count_rows(contract.reference, on_disk), count_rows(contract.reference, whole.frame)
    )


def test_in_prediction_mostly_holds_for_the_whole_file(tmp_path):
    stages = Stages(TABLE[:200].drop(columns="day"), target="churn", candidates=["naive_bayes"], tune=False)
    rows = TABLE.sort_values("age", ascending=False)  # The first batches hold all the exceptions.
    rows.to_parquet(tmp_path / "new.parquet")
    share, exceptions = (rows["age"] <= 50).mean(), (rows["age"] > 50).sum()

    def findings(mostly, severity):
        arguments = {"column": "age", "max_value": 50, "mostly": mostly}
        entry = {"type": "expect_column_values_to_be_between", "kwargs": arguments, "severity": severity}
        predictor = Predictor(stages.saved, Contract(tmp_path, [entry], {}, {}, None, []))
        assert len(predictor.predict(tmp_path / "new.parquet")) == ROWS
        return [finding.message for finding in predictor.findings if finding.code == "contract"]

    assert findings(share - 0.001, "critical") == []
    assert f"Found: {exceptions} exceptions" in findings(share + 0.001, "warning")[0]
    with pytest.raises(DataCheckError):
        findings(share + 0.001, "critical")
