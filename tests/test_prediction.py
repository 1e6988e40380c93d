"""A row's prediction depends on that row alone, and is the same through every door."""

import csv
import io
import json
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from stages import Stages

from assay import codec
from assay.data.reading import read_as, read_table
from assay.data.reading.formats import files
from assay.data.reading.new_rows import as_written, joined_batches
from assay.errors import InputError
from assay.expectations.drift import drift
from assay.expectations.profile import profile
from assay.predictor import Predictor

EFFECTS = {"NA": 500, "EU": 0, "AS": 40}
CELLS = {
    "id": {"1001": 0, "": 0, "12E3": 0, "+49 171 22": 0, "1002.10": 0, "007": 0, "NA": 0},
    "weight": {"50 kg": 50, "50000 g": 50, "7": 7, "1,5 kg": 1.5, "3 m": None, "abc": None},
    "rate": {"20%": 20, "20": 20, "0": 0, "7.1 %": 7.1, "0.2": None},
    "region": {"NA": 500, "EU": 0, "eu": 0, "ＡＳ": 40},
    "day": {"05/03/2023": 63, "03/25/2023": 83, "2023-01-02": 1, "44930": 3, "31/02/2023": None},
    "conc": {"30.5": 30.5, "<25": 25 - 12, "1.234": 1.234, ">90": None},
    "elapsed": {"1:30:00": 90, "0:45": 45, "2 h": 120, "90": None},
}
"""What each cell adds to the target, or None if it must get no prediction."""


@cache
def model():
    rng, rows = np.random.default_rng(0), 150
    weight, rate, days, minutes = (rng.integers(1, high, rows) for high in (90, 40, 300, 600))
    conc, region = rng.uniform(10, 90, rows).round(1), rng.choice(list(EFFECTS), rows)
    table = {
        "id": np.arange(1000, 1000 + rows),
        "weight": [f"{value} kg" for value in weight],
        "rate": [f"{value}%" for value in rate],
        "region": region,
        "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
        "conc": np.where(conc < 25, "<25", conc.astype(str)),
        "elapsed": [f"{value // 60}:{value % 60:02}:00" for value in minutes],
        "y": weight
        + rate
        + days
        + minutes
        + np.where(conc < 25, 13, conc)
        + [EFFECTS[key] for key in region],
    }
    settings = {"target": "y", "models": ["ols"], "folds": 2, "split": {"time": "none"}}
    return Predictor(Stages(pd.DataFrame(table), **settings).saved)


def random_rows(rng, count):
    return pd.DataFrame({name: rng.choice(list(cells), count) for name, cells in CELLS.items()})


@pytest.fixture
def request_to(tmp_path, monkeypatch):
    """Post to the handler of MLflow's scoring server."""
    import mlflow.pyfunc
    from mlflow.pyfunc import scoring_server

    (tmp_path / "saved").mkdir()
    codec.save(model().saved, tmp_path / "saved" / "model.json")
    options = {
        "loader_module": "assay.predictor",
        "data_path": str(tmp_path / "saved"),
        "pip_requirements": [],
    }
    mlflow.pyfunc.save_model(str(tmp_path / "logged"), **options)
    loaded = mlflow.pyfunc.load_model(str(tmp_path / "logged"))
    monkeypatch.setenv("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "true")

    def post(body):
        body, kind = (body, "text/csv") if isinstance(body, str) else (json.dumps(body), "application/json")
        answer = scoring_server.invocations(body, kind, loaded, None).response
        return pd.DataFrame(json.loads(answer, parse_constant=pytest.fail)["predictions"])

    return post


@pytest.fixture
def doors(tmp_path, request_to):
    def through(suffix, write, **options):
        def predict(rows):
            write(rows, tmp_path / f"rows{suffix}", **options)
            return model().predict(tmp_path / f"rows{suffix}")

        return predict

    return {
        "frame": model().predict,
        "categorical frame": lambda rows: model().predict(rows.astype("category")),
        "csv": through(".csv", pd.DataFrame.to_csv, index=False),
        "parquet": through(".parquet", pd.DataFrame.to_parquet),
        "json lines": through(".jsonl", pd.DataFrame.to_json, orient="records", lines=True),
        "served csv": lambda rows: request_to(rows.to_csv(index=False)),
        "served records": lambda rows: request_to({"dataframe_records": rows.to_dict("records")}),
        "served split": lambda rows: request_to({"dataframe_split": rows.to_dict("split")}),
        "served input records": lambda rows: request_to({"inputs": rows.to_dict("records")}),
        "served input columns": lambda rows: request_to({"inputs": rows.to_dict("list")}),
        "served instances": lambda rows: request_to({"instances": rows.to_dict("records")}),
    }


def test_any_subset_order_or_batching_through_any_door_gives_the_same_predictions(doors, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2048)
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 250)
    expected = sum(rows[name].map(cells).astype(float) for name, cells in CELLS.items())
    assert 30 < expected.notna().sum() < 220
    for door, predict in doors.items():
        for size in (1, 1, 1, 2, 3, 20, 250):
            chosen = rng.permutation(len(rows))[:size]
            found = predict(rows.iloc[chosen])
            np.testing.assert_allclose(
                found["prediction"].astype(float), expected[chosen], atol=0.01, err_msg=door
            )
            assert found["problem"].notna().tolist() == expected[chosen].isna().tolist(), door
            ids = found["id"].astype(object).fillna("").astype(str)
            assert ids.tolist() == rows["id"][chosen].tolist(), door


CLEAN = {
    "id": 1,
    "weight": "50 kg",
    "rate": "20%",
    "region": "EU",
    "day": "01/01/2023",
    "conc": 30,
    "elapsed": "0:00",
}


def test_served_records_may_lack_keys_and_a_wrong_request_is_explained(request_to):
    from mlflow.exceptions import MlflowException

    partial = {name: cell for name, cell in CLEAN.items() if name != "id"} | {"conc": "abc"}
    answers = request_to({"instances": [partial, CLEAN]})
    assert "'abc' in 'conc'" in answers["problem"][0] and answers["prediction"][1] == pytest.approx(
        100, abs=0.01
    )
    assert request_to({"inputs": CLEAN})["prediction"][0] == pytest.approx(100, abs=0.01)
    with pytest.raises(MlflowException, match="lacks the columns 'weight'"):
        request_to("region\nEU\n")


def test_findings_name_unreadable_rows_far_values_and_another_date_order():
    changes = [{}, {"weight": "5000 kg"}, {"rate": "much"}, {"day": "03/25/2023"}]
    model().predict(pd.DataFrame([CLEAN | change for change in changes]))
    warnings = {
        finding.code: finding.message for finding in model().findings if finding.severity == "warning"
    }
    assert "row 3" in warnings["unreadable_rows"] and "'much' in 'rate'" in warnings["unreadable_rows"]
    assert "'weight'" in warnings["out_of_range"] and "row 2" in warnings["out_of_range"]
    assert "read.day_first" in warnings["reading"]


def read_cell(training, cell):
    learned = read_table(pd.DataFrame({"v": training}), keep=["v"]).columns
    (batch,) = read_as(pd.DataFrame({"v": [cell]}), learned)
    value = batch.frame["v"][0]
    return "problem" if batch.problems else "missing" if pd.isna(value) else str(value)


BEIJING = ["2024-01-13T10:00:00+08:00", "2024-07-14T11:00:00+08:00"]
BERLIN = pd.to_datetime(["2024-01-13 10:00", "2024-07-14 11:00"]).tz_localize("Europe/Berlin")


@pytest.mark.parametrize(
    ("training", "cell", "expected"),
    [
        (BEIJING, "2024-03-01 10:00", "2024-03-01 02:00:00"),
        (BEIJING, pd.Timestamp("2024-03-01 10:00"), "2024-03-01 02:00:00"),
        (BEIJING, "2024-03-01T10:00Z", "2024-03-01 10:00:00"),
        (BERLIN, "2024-07-01 10:00", "2024-07-01 08:00:00"),
        (BERLIN, "2024-10-27 02:30", "problem"),
        (BERLIN.astype(str), "2024-07-01 10:00", "problem"),
        (["2024-01-13 10:00", "2024-01-14 11:00"], "2024-03-01T10:00+08:00", "problem"),
        (["2024-01-13", "2024-01-14"], "05/03/2024", "problem"),
        (["2024-01-13", "2024-01-14"], "25/03/2024", "2024-03-25 00:00:00"),
        (["2024-01-13", "2024-01-14"], 1_709_251_200_000, "2024-03-01 00:00:00"),
        (["2024-01-13", "2024-01-14"], "infinity", "missing"),
        ([*range(40), "refused"], "refused", "missing"),
        ([*range(40), "refused"], "abc", "problem"),
        ([1.5, 2.5], "50 kg", "problem"),
        ([1.5, 2.5], "1,234", "1.234"),
        ([1.5, 2500.5], "1,234", "1234"),
        (["1,5", "2500,5"], "1.234", "1234"),
        (["1,5", "2500,5"], 1.234, "1.234"),
        ([0.1, 0.9], "20%", "0.2"),
        ([1, 90], "20%", "problem"),
        (["$5", "$7"], "6 €", "problem"),
        (pd.to_timedelta([1, 3], "min"), pd.Timedelta(hours=1), "3600"),
        (["58:30", "1:02:10"], "20:00", "1200"),
        (["TRUE", "0", "FALSE", "1"], 1, "TRUE"),
    ],
)
def test_a_cell_is_converted_only_where_that_is_certain(training, cell, expected):
    assert read_cell(training, cell) == expected


def test_a_table_that_was_read_can_be_given_to_another_model():
    rows = pd.DataFrame([CLEAN | {"weight": "2500 g", "conc": conc} for conc in ("<25", "30", "40.125")])
    assert model().predict(as_written(read_table(rows)))["prediction"].tolist() == pytest.approx(
        [35.5, 52.5, 62.625], abs=0.01
    )


def test_joined_batches_keep_each_problem_with_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1024)
    (tmp_path / "t.csv").write_text("a,b\n" + "1.5,u\n" * 500 + "abc,v\n" + "1.5,u\n" * 99)
    learned = read_table(pd.DataFrame({"a": [1.5, 2.5], "b": ["u", "v"]})).columns
    data = joined_batches(read_as(tmp_path / "t.csv", learned))
    assert list(data.problems) == [500] and data.given["a"][500].as_py() == "abc" and len(data.frame) == 600


def test_kept_columns_are_copied_as_written_and_are_numbers_in_a_workbook(tmp_path):
    source = tmp_path / "new.csv"
    pd.DataFrame([CLEAN | {"price": "12.50", "prediction": "mine", "zip": "01234"}] * 120).to_csv(
        source, index=False
    )
    model().predict_to_file(source, tmp_path / "out.csv", keep="all")
    first = next(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert [first[name] for name in ("price", "weight", "prediction (input)")] == ["12.50", "50 kg", "mine"]
    model().predict_to_file(source, tmp_path / "out.xlsx", keep="price, zip")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]][:3] == [
        1,
        12.5,
        "01234",
    ]
    with pytest.raises(InputError, match="Did you mean 'price'"):
        model().predict(source, keep=["prise"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_only_earlier_predictions_are_replaced_unasked(tmp_path, suffix):
    from assay.data.writing import write_table

    rows, output = pd.DataFrame([CLEAN]), tmp_path / f"out{suffix}"
    for keep in ("all", (), "weight"):
        model().predict_to_file(rows, output, keep=keep)
    for precious in rows.assign(y=1), model().predict(rows).assign(remark="called"):
        write_table([precious], output)
        before = output.read_bytes()
        with pytest.raises(InputError, match="--overwrite"):
            model().predict_to_file(rows, output)
        assert output.read_bytes() == before
    assert model().predict_to_file(rows, output, overwrite=True) == 1 and output.read_bytes() != before


def test_the_command_keeps_columns_names_its_model_and_asks_before_replacing(command, tmp_path, monkeypatch):
    loaded = Predictor(model().saved, run="20240131-run", version="3")
    monkeypatch.setattr("assay.predictor.load_predictor", lambda workspace, name: loaded)
    monkeypatch.chdir(tmp_path)
    for name in "new.csv", "mine.csv":
        pd.DataFrame([CLEAN]).to_csv(name, index=False)
    printed = command("predict", "parcels@champion", "new.csv", "--keep", "rate,weight")
    assert printed.out.splitlines()[1].startswith("1,20%,50 kg,")
    assert "run 20240131-run, version 3 of parcels" in printed.err
    assert command("predict", "latest", "new.csv", "--output", "mine.csv").status == 2
    assert command("predict", "latest", "new.csv", "--output", "mine.csv", "--overwrite").status == 0
    assert "prediction" in pd.read_csv("mine.csv")


def test_neither_a_second_sheet_nor_the_input_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    pd.DataFrame([CLEAN]).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="would replace the input"):
        model().predict_to_file("~/new.csv", tmp_path / "new.csv", overwrite=True)
    model().predict_to_file("~/new.csv", "~/out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    book.create_sheet("mine")
    book.save(tmp_path / "out.xlsx")
    with pytest.raises(InputError, match="--overwrite"):
        model().predict_to_file("~/new.csv", "~/out.xlsx")


@pytest.mark.parametrize("factor", [1, 1000, 0.001])
@pytest.mark.parametrize("law", ["uniform", "exponential", "lognormal"])
def test_drift_sees_a_tenth_of_a_column_in_another_unit_and_nothing_else(law, factor):
    alarms = 0
    for seed in range(20):
        before, now = getattr(np.random.default_rng(seed), law)(size=(2, 1000))
        now[::10] *= factor
        data = read_table(pd.DataFrame({"x": before}))
        reference = profile(data.frame, data.columns)
        alarms += bool(drift(reference, {"x": reference["x"].count(pd.Series(now))}))
    assert alarms == (0 if factor == 1 else 20)
