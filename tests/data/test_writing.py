"""Written tables open as they are and never run, and the commands that show how a table is read."""

import csv
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from assay.data.prediction_files import refuse_own_input
from assay.data.reading import read_table
from assay.data.study_file import study_file_text
from assay.data.writing import write_table
from assay.errors import InputError
from assay.study import build_study

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"]
HARMLESS = ["-", "+", "-2.5", "+1e3", "好瓜", "a=b"]
FRAME = pd.DataFrame({"=名": pd.Categorical(FORMULAS + HARMLESS), "n": np.arange(13) - 6.5})


def test_csv_has_the_mark_that_excel_needs_and_no_formula(tmp_path):
    write_table([FRAME[:5], FRAME[5:]], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert list(texts) == [f"'{text}" for text in ["=名", *FORMULAS]] + HARMLESS
    assert numbers[1] == "-6.5"


def test_a_workbook_holds_text_as_text_and_keeps_long_numbers(tmp_path):
    write_table([FRAME.assign(id=2**60 + 1, gap=np.nan)], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["=名", *FORMULAS, *HARMLESS]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [cell.value for cell in sheet[2]][1:] == [-6.5, "1152921504606846977", None]


def test_parquet_joins_batches_with_different_categories_and_gaps(tmp_path):
    batches = [
        pd.DataFrame({"k": pd.Categorical([word]), "id": [number]})
        for word, number in (("=1", 1), ("二", np.nan))
    ]
    write_table(batches, tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").fillna(-1).to_dict("list") == {
        "k": ["=1", "二"],
        "id": [1, -1],
    }


def test_ids_that_turn_from_numbers_to_words_become_text_in_parquet(tmp_path):
    write_table([pd.DataFrame({"id": [cell]}) for cell in (1, "007", 2)], tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet")["id"].tolist() == ["1", "007", "2"]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("rows", [20, 5000])
def test_a_full_disk_is_a_clear_error_and_leaves_nothing(tmp_path, suffix, rows):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    frame = pd.DataFrame(np.random.default_rng(0).random((rows, 5))).add_prefix("x")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write_table([frame], tmp_path / f"t{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    def batches():
        yield FRAME
        raise InputError("A later batch is wrong.")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(InputError, match="later batch"):
        write_table(batches(), tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"\.csv, \.parquet or \.xlsx"):
        write_table([FRAME], tmp_path / "t.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_study_file_reads_the_table_as_it_was_guessed(tmp_path):
    rows = "".join(
        f"{row + 1};c{row};{row % 7},5;0{row % 3}1;1{row % 9}/01/2024;x;;{'uv'[row % 2]}\n"
        for row in range(30)
    )
    (tmp_path / "表 1.csv").write_text(
        '编号;who;a.b: #c;"""zip""";no;same;none;好瓜\n' + rows, encoding="utf-8"
    )
    study = build_study(str(tmp_path / "表 1.csv"), {"target": "好瓜", "read.day_first": True})
    guessed = read_table(study.source, study.read, keep=study.key_columns)
    (tmp_path / "study.yaml").write_text(study_file_text(study, guessed, tmp_path), encoding="utf-8")
    written = build_study(str(tmp_path / "study.yaml"), {})
    data = read_table(written.source, written.read, written.columns, written.key_columns)
    assert (written.target, written.read.day_first, data.columns) == ("好瓜", True, guessed.columns)
    assert data.frame.equals(guessed.frame)


def test_inspect_prints_its_json_and_imports_no_framework(tmp_path):
    (tmp_path / "t.csv").write_text("Title\n编号,x\n1,2.5\n2,?\n3,1\n", encoding="utf-8")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from assay.cli import main; main()",
        "inspect",
        "t.csv",
        "--json",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    shown = json.loads(done.stdout)
    assert (shown["rows"], len(shown["notes"])) == (3, 3)
    assert shown["columns"][1] == {
        "name": "x",
        "type": "number",
        "role": "feature",
        "missing": 1,
        "summary": "1 to 2.5, mean 1.75",
    }
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"prefect", "mlflow", "great_expectations", "sklearn", "numba"}
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize("source", ["sales", "sales/*.csv", "sales/**/*.csv"])
@pytest.mark.parametrize(
    "output", ["sales/p.csv", "sales/a/p.csv", "sales/a/b/p.csv", "sales/p.xlsx", "p.csv"]
)
def test_an_output_is_refused_if_the_next_reading_would_take_it_in(tmp_path, source, output):
    source, output = str(tmp_path / source), tmp_path / output
    write_table([pd.DataFrame({"x": [1.5]})], tmp_path / "sales" / "first.csv")
    write_table([pd.DataFrame({"x": [2.5]})], output)
    if 2.5 in read_table(source).frame["x"].tolist():
        with pytest.raises(InputError, match="part of the input"):
            refuse_own_input(source, output)
    else:
        refuse_own_input(source, output)
