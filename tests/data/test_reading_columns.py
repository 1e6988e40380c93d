"""The types and roles of columns."""

from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from reading_tools import column, values

from assay.data.reading import read_table
from assay.errors import InputError
from assay.study.reading import ColumnChoice

# Types


@pytest.mark.parametrize(
    ("cells", "kind", "expected", "note"),
    [
        (["None", "Some", "None"], "category", ["None", "Some", "None"], ""),
        (["None", "1.5", "-"], "number", [None, 1.5, None], "2 cells"),
        (["NA", "DE", "FR", "DE"], "category", ["NA", "DE", "FR", "DE"], "NA is read as a code"),
        (["NA", "NY", "CA", "NY"], "category", [None, "NY", "CA", "NY"], "1 cell holding 'NA'"),
        (["Yes", "yes ", "YES", "no"], "category", ["Yes", "Yes", "Yes", "no"], "2 cells"),
        (["北 京", "北京", "北京", "ＮＹ", "ny", "ny"], "category", ["北京"] * 3 + ["ny"] * 3, "2 cells"),
        (["AA", "Aa", "aa", "Aa"], "category", ["AA", "Aa", "aa", "Aa"], ""),
        (["1", "0"] * 10 + ["TRUE", "FALSE"], "category", ["TRUE", "FALSE"] * 11, "20 cells"),
        (
            ["15:42:14", "9:22", "2:30 PM", "下午2:30"],
            "number",
            [56_534, 33_720, 52_200, 52_200],
            "Durations",
        ),
        (["58:30", "1:02:10", "59:01"], "number", [3510, 3730, 3541], "Durations"),
        (["1h 30m", "45m", "2 h", "1小时5分", "PT20S"], "number", [5400, 2700, 7200, 3900, 20], "Durations"),
        (
            [time(9, 22), timedelta(hours=25), -timedelta(hours=1)],
            "number",
            [33_720, 90_000, -3600],
            "Durations",
        ),
        (["60.7", "<25", "64.5", "> 99"], "number", [60.7, 25, 64.5, 99], "'v (above limit)'"),
        (["1", "2", ">2"] * 5, "category", ["1", "2", ">2"] * 5, ""),
        (
            ["45322"] * 20 + ["2024-01-31", "20240131", "31/1/2024"],
            "date",
            [datetime(2024, 1, 31)] * 23,
            "dates",
        ),
        (["2024-01-31", "infinity", "-infinity"], "date", [datetime(2024, 1, 31), None, None], "infinite: 2"),
        (["true", "TRUE", "true", "false"], "category", ["true", "true", "true", "false"], "1 cell"),
        (["1", "2.5", "oops", "4"], "number", [1, 2.5, None, 4], "'oops' in row 3"),
        (["2", "3", "4", "5more"] * 3, "category", ["2", "3", "4", "5more"] * 3, ""),
        (["01234", "10115", "01234"], "category", ["01234", "10115", "01234"], ""),
        (["9007199254740993", "", "7"], "category", ["9007199254740993", None, "7"], ""),
        (["1,234", "12,345"], "number", [1234, 12345], "read.decimal"),
        (["1,234", "12,5"], "number", [1.234, 12.5], "decimal comma"),
        (["(1,200.50)", "−3", "4-", "１２"], "number", [-1200.5, -3, -4, 12], "2 cells"),
        ([" $1,200.00 ", " $(300.00)", " $-   ", "$   5"], "number", [1200, -300, 0, 5], "4 cells"),
        (["1.5万", "8000", "0.07亿"], "number", [15_000, 8000, 7_000_000], "'1.5万' = 15000"),
        (["1.5万元", "8000元"], "number", [15_000, 8000], "2 cells"),
        (["1.2 million", "500", "3 million"], "number", [1_200_000, 500, 3_000_000], "2 cells"),
        (
            ["2024年1月5日 14时30分", "2024/1/5 下午2:30", "2024年1月5日14:30", "2024年1月5日 星期五 14:30"],
            "date",
            [datetime(2024, 1, 5, 14, 30)] * 4,
            "",
        ),
        (
            ["24/01/05", "24/02/15"],
            "date",
            [datetime(2005, 1, 24), datetime(2015, 2, 24)],
            "start with the year",
        ),
        (["7.1%", "100 %"], "number", [0.071, 1], "divided by 100"),
        (["5 kg", "7 kg", "900 g", "8 kg"], "number", [5, 7, 0.9, 8], "'900 g' = 0.9"),
        (["$5", "$7", "9 €", "$8"], "number", [5, 7, None, 8], "'9 €'"),
        (["1e300", "-inf", "1000000000.001"], "number", [1e300, None, 1000000000.001], "infinite"),
        ([1.5, np.inf, 2.0], "number", [1.5, None, 2], "infinite: 1 cell"),
        (["1.2.3", "1.2.10", "1.2.3"], "category", ["1.2.3", "1.2.10", "1.2.3"], ""),
        (["1/2/2024 1:05 PM", "1/13/2024"], "date", [datetime(2024, 1, 2, 13, 5), datetime(2024, 1, 13)], ""),
        (
            ["03/04/2024", "05/06/2024"],
            "date",
            [datetime(2024, 3, 4), datetime(2024, 5, 6)],
            "read.day_first",
        ),
        (
            ["2024-01-01T00:30:00+05:30", "1749-01"],
            "date",
            [datetime(2023, 12, 31, 19), datetime(1749, 1, 1)],
            "UTC",
        ),
        (
            ["2024-02-30", "2024-02-29", "2024-03-01"],
            "date",
            [None, datetime(2024, 2, 29), datetime(2024, 3, 1)],
            "02-30",
        ),
        ([1, "2", 3.5, None], "number", [1, 2, 3.5, None], ""),
        (pd.Categorical([1, 2, 1]), "category", ["1", "2", "1"], ""),
        (pd.array([True, None, False]), "category", ["True", None, "False"], ""),
        (pd.array([1, None, 3]), "number", [1, None, 3], ""),
        (pd.to_timedelta([1, 3], "min"), "number", [60, 180], ""),
    ],
)
def test_cells_get_their_type_and_value(cells, kind, expected, note):
    found, cells, notes = column(cells)
    assert (found.type, cells) == (kind, expected)
    assert note in notes if note else "Read" not in notes


def test_a_column_in_doubt_follows_the_others(read):
    frame = read("n;x;d;e\n1.234;0,5;01/02/2024;13/02/2024\n2.500;1,5;03/02/2024;14/02/2024\n").frame
    assert values(frame["n"]) == [1234, 2500]
    assert frame["d"].dt.month.tolist() == [2, 2]


def test_a_time_column_that_orders_the_split_is_never_guessed():
    with pytest.raises(InputError, match=r"read\.day_first"):
        column(["03/04/2024", "05/06/2024"], keep=["v"])


def test_numbers_become_dates_when_named_or_declared_so():
    assert column([45306, 45307], "order date")[1] == [datetime(2024, 1, 15), datetime(2024, 1, 16)]
    assert column([20240115, 20231231], choice={"type": "date"})[1] == [
        datetime(2024, 1, 15),
        datetime(2023, 12, 31),
    ]
    assert column([45306, 45307], "salary")[1] == [45306, 45307]


def test_what_comes_late_in_a_long_column_still_counts(read, small_blocks):
    rows = "".join(f"{row % 50},{10_000 + row % 7},{row % 9}\n" for row in range(900))
    data = read(f"n,zip,m\n{rows}oops,01234,2.125\n{rows}")
    assert values(data.frame.iloc[900]) == [None, "01234", 2.125]
    assert "'oops' on line 902" in data.notes[0]


# Roles

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("n", range(1, 31), "id"),
        ("Unnamed: 0", RNG.permutation(90)[:30], "id"),
        ("CustomerID", RNG.integers(0, 10**6, 200).repeat(3), "id"),
        ("学号", RNG.integers(0, 10**6, 30), "id"),
        ("who", [f"C{number}" for number in range(30)], "id"),
        ("price", RNG.permutation(10**5)[:300], "feature"),
        ("price index", np.sort(RNG.normal(size=30)), "feature"),
        ("humid", RNG.permutation(90)[:30], "feature"),
        ("year", range(1990, 2020), "feature"),
        ("store_id", [1, 2, 3] * 10, "feature"),
        ("kind", [f"k{number % 10_000}" for number in range(30_000)], "feature"),
        ("phone", [f"+49 171 234 {number}" for number in range(30)], "id"),
        ("name", [f"Ann Lee{chr(97 + number)}" for number in range(25)], "id"),
        ("姓名", [f"王小{chr(0x4E00 + number)}" for number in range(30)], "id"),
        ("same", [3.5] * 9, "constant"),
        ("tick", ["x", None, None] * 3, "feature"),
        ("none", [None] * 9, "empty"),
    ],
)
def test_columns_get_their_role_and_an_unused_one_is_named(name, cells, role):
    found, _, notes = column(cells, name)
    assert found.role == role
    assert (repr(name) in notes) == (role != "feature")


@pytest.mark.parametrize(
    "template", ["it came on day {} and was fine", "第{}天收到货，质量很好，非常满意", "oak table {}"]
)
def test_free_text_is_a_feature_unless_it_is_left_out(template):
    frame = pd.DataFrame({"remark": map(template.format, range(30)), "y": [1, 2] * 15, "x": [1, 2, 4] * 10})
    data = read_table(frame, keep=["y"])
    assert (data.columns[0].type, data.columns[0].role, data.frame["remark"].dtype) == (
        "text",
        "feature",
        "str",
    )
    assert read_table(frame, choices={"remark": ColumnChoice(role="text")}).columns[0].role == "text"


def test_a_value_beyond_a_limit_gets_a_flag_unless_it_is_the_target():
    frame = pd.DataFrame({"conc": ["60.7", "<25", "64.5", "25"], "y": ["1.5", "2.5", "<1", "4"]})
    assert read_table(frame, keep=["y"]).frame.to_dict("list") == {
        "conc": [60.7, 25, 64.5, 25],
        "conc (below limit)": [0, 1, 0, 0],
        "y": [1.5, 2.5, 1, 4],
    }


def test_variants_can_be_kept_apart():
    assert column(["a", "A", "b", "a"], choice={"exact": True})[1] == ["a", "A", "b", "a"]


def test_kept_and_chosen_columns_stay_usable():
    words = [f"w{number}" for number in range(30)]
    for options in {"keep": ["id"]}, {"choice": {"role": "feature"}}:
        found = column(words, "id", **options)[0]
        assert (found.type, found.role) == ("category", "feature")
    assert column([1.0, 2.5, None], choice={"type": "category"})[1] == ["1", "2.5", None]
    with pytest.raises(InputError, match="Did you mean 'price'"):
        read_table(pd.DataFrame({"price": [1]}), choices={"prise": ColumnChoice()})


def test_the_callers_frame_is_neither_changed_nor_shared():
    given = pd.DataFrame({0: [1.5, 2.5], "k": ["u", "v"]}, index=[7, 7])
    frame = read_table(given).frame
    frame.loc[0, "0"] = 9
    assert (given[0].tolist(), frame.index.tolist()) == ([1.5, 2.5], [0, 1])
