"""Finding the table in a file."""

import gzip
import zipfile
from datetime import datetime

import openpyxl
import pytest
from reading_tools import BODY, TABLE, values
from shared_data import shared_path, shared_table

from assay.data.reading import read_table
from assay.errors import InputError
from assay.study.reading import Reading


@pytest.mark.parametrize(
    "name",
    [
        "auto_mpg",
        "credit_g",
        "penguins",
        "play_tennis",
        "soybean",
        "vote",
        "wdbc",
        "hypothyroid",
        "watermelon_3.0",
    ],
)
def test_real_tables_read_as_pandas_reads_them(name):
    data, expected = read_table(shared_path(f"tables/{name}.csv")), shared_table(f"tables/{name}.csv")
    for found in data.columns:
        wanted = expected[found.name]
        wanted = wanted.astype(str).str.upper() if wanted.dtype == bool else wanted
        assert values(data.frame[found.name]) == values(wanted)
    unused = {found.name: found.role for found in data.columns if found.role != "feature"}
    known = {"hypothyroid": {"TBG measured": "constant", "TBG": "empty"}, "watermelon_3.0": {"编号": "id"}}
    assert unused == known.get(name, {})
    assert len(data.notes) == len(unused)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("A,B,k\n" + "A,B,u\nB,A,v\n" * 2, {"A": [*"ABAB"], "B": [*"BABA"], "k": [*"uvuv"]}),
        ("k,n\nu,1\n\nv,absent\nw,3\nx,4\ny,6\nz,2\n", {"k": [*"uvwxyz"], "n": [1, None, 3, 4, 6, 2]}),
        ("a line of preamble\n" * 30 + "a,b\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        (
            '1.5   8\t"a b"\n2.5   6\t"c d"\n',
            {"column_1": [1.5, 2.5], "column_2": [8, 6], "column_3": ["a b", "c d"]},
        ),
        ("1,,5\n3,,6\n", {"column_1": [1, 3], "column_2": [None, None], "column_3": [5, 6]}),
        ("a,b,c\n" + "u,v,w\n" * 3 + "Made by hand,,\n", {"a": ["u"] * 3, "b": ["v"] * 3, "c": ["w"] * 3}),
        ("n;k\n1.169;u\n870;v\n", {"n": [1169, 870], "k": ["u", "v"]}),
        ("n,k,m\nyears,,points\n1,u,2\n3,v,5\n4,v,1\n", {"n": [1, 3, 4], "k": [*"uvv"], "m": [2, 5, 1]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b", {"a": [], "b": []}),
        ("a,b\n1,x", {"a": [1], "b": ["x"]}),
        ("x\n1\n\n3\n\n", {"x": [1, None, 3]}),
        ("name\nAnn Lee\nBob Ray\nCy Dow\n", {"name": ["Ann Lee", "Bob Ray", "Cy Dow"]}),
        ("share\n1,5\n2,25\n3\n4,5\n", {"share": [1.5, 2.25, 3, 4.5]}),
        ("land,2019,2020\nA,5,6\nB,7,8\n", {"land": ["A", "B"], "2019": [5, 7], "2020": [6, 8]}),
        ("0,1\n0.5,2.5\n1.5,3.5\n", {"0": [0.5, 1.5], "1": [2.5, 3.5]}),
        (",a\nx,1\ny,2\n", {"column_1": ["x", "y"], "a": [1, 2]}),
        (
            '"a"\t"b"\n"1"\t5\t6\n"2"\t7\t8\n"3"\t9\t1\n',
            {"column_1": [1, 2, 3], "a": [5, 7, 9], "b": [6, 8, 1]},
        ),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b,\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("Rows,3\nBy,Ann\n\nx,y\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("Size,,Kind\nw,h,k\n(m),(m),\n1,2,u\n3,4,u\n", {"w": [1, 3], "h": [2, 4], "k": ["u", "u"]}),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", {"a": [1, 2], "b": ["x", "y"]}),
        ("k,n\nu,1\nv,2\n合计,3\n", {"k": ["u", "v"], "n": [1, 2]}),
        ("k,n,m\nu,1,5\nv,2,6\nw,4,8\n,7,19\n", {"k": ["u", "v", "w"], "n": [1, 2, 4], "m": [5, 6, 8]}),
        ("k,n\nlow,1\nhigh,7\naverage,3\n", {"k": ["low", "high", "average"], "n": [1, 7, 3]}),
        ("k,n,m\nu,1,2\nv,2,3\nw,,\n", {"k": ["u", "v", "w"], "n": [1, 2, None], "m": [2, 3, None]}),
        ("k,n\nu,1\nv,2\nRe: hello,\n", {"k": ["u", "v", "Re: hello"], "n": [1, 2, None]}),
        ("n,k\n1,u\n2,v\nabout 3,v\n4,u\n", {"n": [1, 2, None, 4], "k": ["u", "v", "v", "u"]}),
        ("n,k\n1,u\n2,v\n4,u\nunknown,w\n", {"n": [1, 2, 4, None], "k": ["u", "v", "u", "w"]}),
        ('a,b\n5" disk,"x\r\ny"\nit\'s,"p,""q"""\n', {"a": ['5" disk', "it's"], "b": ["x\ny", 'p,"q"']}),
        (
            "$ (%),<b>,=1+1\n[1],<i>,=2\n[2],<u>,=3\n",
            {"$ (%)": ["[1]", "[2]"], "<b>": ["<i>", "<u>"], "=1+1": ["=2", "=3"]},
        ),
        ("k,n,m\n,-,\nu,1,2\nv,2,5\n", {"k": ["u", "v"], "n": [1, 2], "m": [2, 5]}),
        (
            "k,n,m\nu,1,2\nv,2,5\n合计,3,7\n填表人：张三,,审核：李四\n",
            {"k": [*"uv"], "n": [1, 2], "m": [2, 5]},
        ),
        ("a  b\n1,5  2\n2,25  3\n", {"a": [1.5, 2.25], "b": [2, 3]}),
    ],
)
def test_the_table_is_found(read, content, expected):
    assert {name: values(cells) for name, cells in read(content).frame.items()} == expected


def test_each_thing_skipped_is_said_once_with_a_count(read):
    data = read("Title\nMore\n" + TABLE + "\n,,\na,b,c\n" + BODY + "1.5,?,NA\nSource: x\n")
    assert len(data.frame) == 121
    expected = [
        "above the table: 2 lines",
        "below the table: 1 line",
        "blank: 2 rows",
        "1 row (line 66)",
        "2 cells",
    ]
    assert [sum(words in note for note in data.notes) for words in expected] == [1] * len(data.notes)


def test_a_broken_row_is_named_by_its_line_even_below_a_cell_of_two_lines(read, small_blocks):
    content = "Title\n" + TABLE + '1.5,"u\nv",2\n' + BODY * 9 + "1.5,u\n1.5,u,v,3\n" + BODY
    data = read(content)
    assert len(data.frame) == 661
    assert "2 rows (line 605, 606)" in data.notes[1]
    with pytest.raises(InputError, match="line 605, 606"):
        read(content, broken_rows="refuse")
    assert values(read(content, broken_rows="pad").frame.iloc[601]) == [1.5, "u", None]


def test_a_last_line_that_was_cut_short_is_broken_and_no_note(read):
    assert "wrong number of cells: 1 row (line 62)" in read(TABLE + "1.5,u").notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (",,\n,,\n", "no values"),
        ("a,b,a\n1,2,3\n", "named 'a'"),
        ("a,b, a \nx,y,z\nu,v,w\n", "named 'a'"),
        ("a,b\n" + "1,5,2,5\n" * 9, "2 columns.*9 rows"),
        ("a,b,c,d\n" + BODY, "4 columns.*pad"),
        (TABLE + '1.5,u,"3\n' + BODY, "quote opens on line 62"),
        (TABLE + '1.5,"u,3\n' + BODY + '1.5,"v",3\n', "quote opens on line 62"),
        ('a,"b,c\n' + BODY, "quote opens on line 1"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
        ('[{"a": 1},\n{"a": }]', "JSON at line 2"),
        ('{"a": 1}\n{"a": 2}\n[3]\n', "Line 3"),
        ('[{"a": 1, "a": 2}]', "named 'a'"),
        ("@relation r\n@attribute a real\n@data\n1\n2,3\n", "Line 5"),
        ("@relation r\n@attribute a real\n1\n", "@data"),
        (gzip.compress(TABLE.encode())[:-20], "cut short"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
        (TABLE.encode("utf-16-le"), "read.encoding"),
        (("é,b,c\n" + BODY * 60).encode() + b"1,\xe9,3\n", "read.encoding"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_every_guess_about_a_file_can_be_overridden(read):
    content = "x~y\n甲~乙\n1.234~01/02/2024\n-200~NA\n5~6\n".encode("big5")
    settings = {"encoding": "big5", "separator": "~", "header": 2, "last_line": 4, "decimal": ","}
    frame = read(content, **settings, day_first=True, missing=[-200]).frame
    assert values(frame["甲"]) == [1234, None]
    assert values(frame["乙"]) == [datetime(2024, 2, 1), None]
    assert values(read("a,b\nc,d\n", header=False).frame["column_1"]) == ["a", "c"]
    assert list(read("1,5\n3,4\n", header=True).frame) == ["1", "5"]
    assert values(read("k\nNA\nyes\n", not_missing="NA").frame["k"]) == ["NA", "yes"]
    assert list(read('{"a"\n1\n', format="csv").frame) == ['{"a"']


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(
            ("cp1252", word)
            for word in (
                "café",
                "Müller",
                "São Paulo",
                "Jönköping",
                "£5 €",
                "Größe",
                "señor",
                "it’s",
                "20°C",
                "Åre",
            )
        ),
        *(("gbk", word) for word in ("男", "北京", "是", "张三", "好瓜", "价格（元）", "王镕和李喆")),
        *(
            ("utf-8", word)
            for word in ("é", "男", "Тале", "👨‍🎨 ✅", "불럇블", "µm ℃ №", "Größe", "مرحبا", "Ελλάς", "Łódź")
        ),
    ],
)
def test_one_word_far_into_a_file_shows_its_encoding(read, encoding, word, small_blocks):
    for content in (TABLE + BODY * 3 + f"1,{word},2\n" + BODY, f"a,b\n1,{word}\n2,u\n"):
        assert word in values(read(content.encode(encoding)).frame["b"])


@pytest.mark.parametrize(
    ("limit", "value"), [("max_rows", 59), ("max_columns", 2), ("max_categories", 1), ("max_megabytes", 1)]
)
def test_a_limit_is_refused_with_its_setting(read, limit, value):
    with pytest.raises(InputError, match=f"read.{limit}"):
        read(gzip.compress((TABLE + BODY * 2000 * (limit == "max_megabytes")).encode()), **{limit: value})


def test_sheets_are_chosen_by_name_and_merged_cells_fill_their_rows(tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in (
        (book.active, [["a", "b", "c"], *[[1, 2, 3]] * 3]),
        (book.create_sheet("二"), [["k", "n"], ["u", 1.234], [None, "2,5"], ["v", 3.5]]),
    ):
        for row in rows:
            sheet.append(row)
    sheet.merge_cells("A2:A3")
    book.save(path := tmp_path / "t.xlsx")
    assert "read.sheet" in read_table(path).notes[0]
    frame = read_table(path, Reading(sheet="二")).frame
    assert (values(frame["k"]), frame["n"][0]) == (["u", "u", "v"], 1.234)
    with pytest.raises(InputError, match="Did you mean 'Sheet'"):
        read_table(path, Reading(sheet="Shet"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inner.csv", TABLE)
    with pytest.raises(InputError, match=r"inner\.csv.*Unpack"):
        read_table(path)


@pytest.mark.parametrize(
    ("upper", "lower", "names"),
    [
        (["语文", None, "理科", None], ["阅读", "写作", "数学", "物理"], ["阅读", "写作", "数学", "物理"]),
        (
            [2023, None, 2024, None],
            ["收入", "支出"] * 2,
            ["2023 收入", "2023 支出", "2024 收入", "2024 支出"],
        ),
    ],
)
def test_a_merged_header_of_two_rows_gives_one_name_to_each_column(tmp_path, upper, lower, names):
    book = openpyxl.Workbook()
    for row in ["年度统计表"], ["地区", *upper], [None, *lower], ["u", 1, 2, 7, 3], ["v", 3, 5, 6, 4]:
        book.active.append(row)
    for merged in "A1:E1", "A2:A3", "B2:C2", "D2:E2":
        book.active.merge_cells(merged)
    book.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx").frame
    assert (list(frame), values(frame["地区"])) == (["地区", *names], ["u", "v"])


def test_arff_takes_tabs_comments_and_escapes_as_weka_does(read):
    head = "@relation r\n@attribute n real % a, b\n@attribute 评语 string\n@data\n"
    frame = read(head + "1\t'it\\'s, 5%' % checked\n?, 50%\n").frame
    assert (values(frame["n"]), values(frame["评语"])) == ([1, None], ["it's, 5%", "50%"])


def test_nested_records_are_flattened_and_sparse_arff_is_filled(read):
    frame = read('{"a": 1, "b": {"c": "x"}}\n{"a": "2.5", "d": true}\n').frame
    assert {name: values(cells) for name, cells in frame.items()} == {
        "a": [1, 2.5],
        "b.c": ["x", None],
        "d": [None, "True"],
    }
    frame = read("@relation r\n@attribute n real\n@attribute k {1,2}\n@data\n{1 2}\n{0 3.5}\n").frame
    assert (values(frame["n"]), values(frame["k"])) == ([0, 3.5], ["2", "1"])
