"""Statistical packages' files, ARFF's declarations, odd databases, and folders of files."""

import gzip
import sqlite3
from contextlib import closing
from datetime import date, datetime

import pandas as pd
import pyreadstat
import pytest
from postgres import postgres  # noqa: F401
from reading_tools import values

from assay.data.baskets import read_baskets
from assay.data.reading import read_as, read_table
from assay.data.study_file import study_name
from assay.errors import InputError
from assay.study import build_study
from assay.study.reading import Reading
from assay.study.rules import Mining

PEOPLE = pd.DataFrame(
    {
        "sex": [1, 2, None, 3, 2],
        "age": [31, 99, 45, 28, 60],
        "town": ["Köln", "北京", "", "Ulm", "Ulm"],
        "born": [date(1990, 2, 1 + day) for day in range(5)],
    }
)
LABELS = {"sex": {1: "male", 2: "女", 3: "NA"}, "age": {99: "refused"}}


def columns(data):
    return {name: values(cells) for name, cells in data.frame.items()}


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav], ids=["Stata", "SPSS"])
def test_value_labels_name_categories_in_training_and_prediction(write, tmp_path):
    write(PEOPLE, tmp_path / "t", variable_value_labels=LABELS)
    data = read_table(tmp_path / "t")
    assert columns(data) == {
        "sex": ["male", "女", None, "NA", "女"],
        "age": [31, 99, 45, 28, 60],
        "town": ["Köln", "北京", None, "Ulm", "Ulm"],
        "born": [datetime(1990, 2, 1 + day) for day in range(5)],
    }
    assert "few of their values have labels: 'age'" in data.notes[0]
    write(PEOPLE[1:2], tmp_path / "new", variable_value_labels=LABELS)
    (new,) = read_as(tmp_path / "new", data.columns)
    assert (values(new.frame["sex"]), values(new.frame["age"])) == (["女"], [99])


def test_an_old_stata_file_from_pandas_and_a_packed_sas_transport_file(tmp_path):
    pd.DataFrame({"k": pd.Categorical([*"uvu"]), "n": [1.5, 2, 4]}).to_stata(
        tmp_path / "t.dta", write_index=False
    )
    pyreadstat.write_xport(pd.DataFrame({"k": [*"uvu"], "n": [1.5, 2, 4]}), tmp_path / "t.xpt")
    (tmp_path / "t.gz").write_bytes(gzip.compress((tmp_path / "t.xpt").read_bytes()))
    for name in "t.dta", "t.gz":
        assert columns(read_table(tmp_path / name)) == {"k": [*"uvu"], "n": [1.5, 2, 4]}


@pytest.mark.parametrize(
    ("start", "title"),
    [(b"$FL2", "SPSS"), (b"<stata_dta>", "Stata"), (bytes(12) + b"\xc2\xea\x81\x60", "SAS")],
)
def test_a_damaged_statistical_file_is_refused_by_its_kind(read, start, title):
    with pytest.raises(InputError, match=f"as a {title} file"):
        read(start + b" and no more")


@pytest.mark.parametrize(
    ("declared", "cell", "expected"),
    [
        ('"dd/MM/yyyy"', "01/02/2024", datetime(2024, 2, 1)),
        ("MM/dd/yy", "01/02/24", datetime(2024, 1, 2)),
        ("'yyyyMMddHHmm'", "202402011530", datetime(2024, 2, 1, 15, 30)),
        ("\"d MMM yyyy 'at' h:mm a\"", "'1 Feb 2024 at 3:30 PM'", datetime(2024, 2, 1, 15, 30)),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2024-02-01T15:30+0800", datetime(2024, 2, 1, 7, 30)),
        ("", "2024-02-01T15:30:00", datetime(2024, 2, 1, 15, 30)),
    ],
)
def test_arff_dates_follow_their_declared_format(read, declared, cell, expected):
    data = read(
        f"@relation r\n@attribute n real\n@attribute t date {declared}\n@data\n1,{cell}\n2,?\n", keep=["t"]
    )
    assert values(data.frame["t"]) == [expected, None]


def test_an_arff_date_of_another_format_is_named(read):
    with pytest.raises(InputError, match=r"'2024-02-01' on line 4.*dd/MM/yyyy"):
        read("@relation r\n@attribute t date dd/MM/yyyy\n@data\n2024-02-01\n")


def test_arff_keeps_declared_levels_and_ignores_weights_only_if_asked(saved):
    path = saved(
        "@relation r\n@attribute n real\n@attribute k {low,NA,'?'}\n@data\n"
        "1,NA,{2.5}\n2,?\n{0 3},{4}\n4,'?'\n"
    )
    with pytest.raises(
        InputError, match=r"different weights, such as \{2.5\} on line 5.*read.ignore_weights"
    ):
        read_table(path)
    data = read_table(path, Reading(ignore_weights=True))
    assert columns(data) == {"n": [1, 2, 3, 4], "k": ["NA", None, "low", "?"]}
    assert "weight: 2 rows" in data.notes[0]
    assert columns(next(read_as(path, data.columns))) == columns(data)


@pytest.mark.parametrize("rows", ["5,{2}\n7,{2.0}\n", "5,{1.00}\n7\n"])
def test_equal_arff_weights_change_nothing(read, rows):
    data = read(f"@relation r\n@attribute n real\n@data\n{rows}")
    assert (columns(data), data.notes) == ({"n": [5, 7]}, [])


@pytest.mark.parametrize("name", ["100%25.db", "50% off.db", "%41.db"])
def test_a_sqlite_file_may_have_a_per_cent_sign_in_its_name(name, tmp_path):
    with closing(sqlite3.connect(tmp_path / name)) as connection:
        connection.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (2.5);")
    for source in tmp_path / name, f"sqlite:///{tmp_path / name}":
        assert columns(read_table(source)) == {"x": [2.5]}


def test_a_materialised_view_is_read_by_its_name(postgres):  # noqa: F811
    url = postgres.create_database("views", driver=None)
    with postgres.connect("views") as connection:
        connection.execute("CREATE MATERIALIZED VIEW m AS SELECT 2.5 AS x")
    for query in None, "m", "public.m":
        assert columns(read_table(url, Reading(query=query))) == {"x": [2.5]}


@pytest.fixture
def months(tmp_path):
    folder = tmp_path / "销售 [2024]"
    folder.mkdir()
    (folder / "02.csv").write_text("February\n\nk;n\nv;2.5\nu;4\n")
    (folder / "01.csv.gz").write_bytes(gzip.compress(b"n,k\n1,u\n7,v\n"))
    pd.DataFrame({"n": [8.25], "k": ["w"]}).to_parquet(folder / "03.parquet")
    (folder / "04.csv").write_text("n,k\n")
    for other in "_SUCCESS", ".01.csv", "README.md":
        (folder / other).write_text("no table")
    return folder


def test_a_folder_or_a_pattern_is_one_table_in_the_order_of_its_names(months):
    expected = {"n": [1, 7, 2.5, 4, 8.25], "k": [*"uvvuw"]}
    data = read_table(months)
    assert columns(data) == columns(read_table(f"{months}/0*")) == expected
    assert "4 files" in data.notes[0]
    assert "In '02.csv': Skipped above the table: 1 line" in data.notes[1]
    batches = list(read_as(months, data.columns))
    assert [number for batch in batches for number in batch.frame["n"]] == expected["n"]


def test_a_pattern_names_its_study_after_its_folder():
    assert study_name(build_study("sales/**/*.csv")) == "sales"


def test_a_file_that_differs_or_is_broken_is_named(months):
    (months / "05.csv").write_text("n,kind\n1,u\n")
    with pytest.raises(InputError, match=r"05\.csv.*01\.csv\.gz: it lacks 'k' and adds 'kind'"):
        read_table(months)
    (months / "05.csv").write_text('n,k\n1,"u\n2,v\n')
    with pytest.raises(InputError, match=r"05\.csv: A quote opens on line 2"):
        read_table(months)
    with pytest.raises(InputError, match="no file that matches"):
        read_table(f"{months}/*.tsv")


def test_the_folders_of_a_partitioned_table_give_their_columns(tmp_path):
    table = pd.DataFrame({"n": [1.5, 2.5, 4], "year": [2023, 2023, 2024], "town": ["a/b", "北京", None]})
    table.to_parquet(tmp_path / "t", partition_cols=["year", "town"])
    frame = read_table(tmp_path / "t").frame.sort_values("n")
    assert {name: values(cells) for name, cells in frame.items()} == {
        name: values(cells) for name, cells in table.items()
    }


@pytest.mark.parametrize(
    "texts",
    [
        ["tea,jam\negg\n", "jam,egg,tea\n"],
        ["TID,Items\n1,tea,jam\n2,egg\n", "TID,Items\n3,jam,egg,tea\n"],
        ["order,item\n1,tea\n1,jam\n2,egg\n", "order,item\n3,jam\n3,egg\n3,tea\n"],
    ],
    ids=["lines", "headed lines", "pairs"],
)
def test_baskets_may_be_in_several_files(texts, tmp_path):
    for place, text in enumerate(texts):
        (tmp_path / f"{place}.csv").write_text(text)
    assert read_baskets(tmp_path, Reading(), Mining()).frame["items"].tolist() == [
        "tea\tjam",
        "egg",
        "jam\tegg\ttea",
    ]
