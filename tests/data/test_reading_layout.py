"""Headers of several rows, preambles, and rows whose ends or quotes are odd."""

import openpyxl
import pytest
from reading_tools import BODY, TABLE, values
from shared_data import shared_path

from assay.data.reading import read_as, read_table

ANSWERS = "".join(
    f"{7001 + 13 * row},{['Yes', 'No'][row % 2]},{'uvw'[row % 3]},{'xy'[row % 5 > 1]}\n" for row in range(30)
)
AMOUNTS = "".join(
    f"town {row},{row * 7 % 31},{row * 5 % 13},{row * 3 % 17},{row % 11}\n" for row in range(30)
)
TWO_NUMBERS = "".join(f"{row * 7 % 31}.5,{row * 5 % 13}\n" for row in range(30))
WORD_AND_NUMBER = "".join(f"{'uv'[row % 2]},{row * 5 % 13}\n" for row in range(30))
TWO_WORDS = "".join(f"{'uv'[row % 2]},{'xyz'[row % 3]}\n" for row in range(30))
BY_YEAR = ["town", "2023 in", "2023 out", "2024 in", "2024 out"]

HEADERS = {
    "sub-headers": (
        "id,Swim?,Run?,Age\n,Response,Response,Response\n",
        ANSWERS,
        ["id", "Swim? Response", "Run? Response", "Age Response"],
    ),
    "a question with several answers": (
        "id,Swim?,Sports,\n,Response,First,Second\n",
        ANSWERS,
        ["id", "Swim? Response", "Sports First", "Sports Second"],
    ),
    "codes, questions and import ids": (
        'ResponseId,Q1,Q2,Q3\nResponse ID,Swim?,"Run,\nor walk?",Age\n'
        + ",".join(f'"{{""ImportId"":""Q{n}""}}"' for n in range(4))
        + "\n",
        ANSWERS,
        ["ResponseId", "Q1 Swim?", "Q2 Run, or walk?", "Q3 Age"],
    ),
    "options that are ticked by their label": (
        "id,Swim?,Sports,\n,Response,Golf,Judo\n",
        "".join(
            f"{7001 + row},{'uv'[row % 2]},{'Golf' * (row % 3 < 2)},{'Judo' * (row % 4 < 1)}\n"
            for row in range(30)
        ),
        ["id", "Swim? Response", "Sports Golf", "Sports Judo"],
    ),
    "groups written once": ("town,2023,,2024,\n,in,out,in,out\n", AMOUNTS, BY_YEAR),
    "groups written out": (",2023,2023,2024,2024\ntown,in,out,in,out\n", AMOUNTS, BY_YEAR),
    "groups below titles": ("Trade,,,,\nUnit: t,,,,\ntown,2023,,2024,\n,in,out,in,out\n", AMOUNTS, BY_YEAR),
    "years below groups": (
        "town,in,,out,\n,2023,2024,2023,2024\n",
        AMOUNTS,
        ["town", "in 2023", "in 2024", "out 2023", "out 2024"],
    ),
    "needless groups": ("town,size,,age,\n,w,h,y,d\n", AMOUNTS, ["town", "w", "h", "y", "d"]),
    **{
        f"two columns, {kind}, below {group}": (f"{group}\na,b\n", body, ["a", "b"])
        for group in ("Size,", ",Size", "Size,Size")
        for kind, body in (("numbers", TWO_NUMBERS), ("mixed", WORD_AND_NUMBER), ("words", TWO_WORDS))
    },
    "labels and values above": ("Rows,30\nBy,Ann\nx,y\n", TWO_NUMBERS, ["x", "y"]),
}


@pytest.mark.parametrize("form", HEADERS)
def test_a_header_of_several_rows_names_each_column_in_training_and_prediction(form, saved):
    header, body, names = HEADERS[form]
    data = read_table(saved(header + body))
    assert (list(data.frame), len(data.frame)) == (names, 30)
    (new,) = read_as(saved(header + body.partition("\n")[0]), data.columns)
    assert new.frame.to_numpy().tolist() == data.frame[:1].to_numpy().tolist()


@pytest.mark.parametrize(
    ("header", "first", "body"),
    [
        ("k,n", "u,absent", WORD_AND_NUMBER),
        ("x,y", "absent,absent", TWO_NUMBERS),
        ("k,m", "rare,odd", TWO_WORDS),
        (",m", "u,odd", TWO_WORDS),
        ("id,a,b,c", "7000,rare,odd,new", ANSWERS),
        ("town,a,b,c,d", "Ulm,,,,", AMOUNTS),
    ],
    ids=lambda value: value[:16],
)
def test_an_unusual_first_row_stays_a_row(read, header, first, body):
    assert len(read(f"{header}\n{first}\n{body}").frame) == 31


def test_a_header_of_two_rows_is_said_may_come_again_and_can_be_overridden(read):
    header, body, _ = HEADERS["sub-headers"]
    data = read(header + body * 11 + header + body, keep=["Swim?"])
    assert (list(data.frame)[1:3], len(data.frame)) == (["Swim?", "Run? Response"], 360)
    assert "Lines 1 to 2" in data.notes[0]
    assert len(read(header + body, header=1).frame) == 31


def test_a_new_row_is_never_taken_for_a_sub_header(saved):
    columns = read_table(saved("id,a,b,c\n" + ANSWERS)).columns
    (new,) = read_as(saved("id,a,b,c\n,rare,odd,new\n" + ANSWERS), columns)
    assert len(new.frame) == 31


SEXES = [f"{area} {name}" for area in ("城镇", "乡村") for name in ("男", "女", "性别比")]


@pytest.mark.parametrize(
    ("file", "rows", "names"),
    [
        (
            "survey.csv",
            40,
            ["RespondentID", "Do you cycle? Response", "Do you swim? Response", "Age group Response"],
        ),
        ("yearbook.xlsx", 12, ["地区", *SEXES]),
        ("census.xlsx", 12, ["地区", "户数 合计", *(f"人口数 {name}" for name in SEXES)]),
        ("statement.csv", 19, ["Buchung", "Partner", "Art", "Betrag", "Waehrung"]),
    ],
)
def test_exports_with_tall_headers_and_preambles(file, rows, names):
    data = read_table(shared_path(f"faults/{file}"))
    assert (list(data.frame), len(data.frame)) == (names, rows)
    assert not any("merged" in note for note in data.notes)


def test_a_name_merged_across_and_down_names_its_first_column(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["地区", None, 2023, None, 2024, None],
        [None, None, *["收入", "支出"] * 2],
        *[["u", None, 1, 2, 7, 3]] * 4,
    ):
        book.active.append(row)
    for merged in "A1:B2", "C1:D1", "E1:F1":
        book.active.merge_cells(merged)
    book.save(tmp_path / "t.xlsx")
    assert list(read_table(tmp_path / "t.xlsx").frame) == [
        "地区",
        "2023 收入",
        "2023 支出",
        "2024 收入",
        "2024 支出",
    ]


def test_a_preamble_may_be_longer_than_its_table(read):
    preamble = "Auszug\n" + "".join(f"Saldo {n};{n}.000,50\n" for n in range(1, 7))
    frame = read(
        preamble
        + "\nTag;Art;Betrag;Rest\n13.01.2025;Bar;-3,25;a\n14.01.2025;Bar;8,50;b\n15.01.2025;Karte;1,00;c\n"
    ).frame
    assert values(frame["Betrag"]) == [-3.25, 8.5, 1]


@pytest.mark.parametrize("place", [0, 60, 600])
def test_an_empty_extra_cell_costs_no_row(read, small_blocks, place):
    lines = (BODY * 10).splitlines(keepends=True)
    data = read("a,b,c\n" + "".join([*lines[:place], "99.5,w,7,,\n", *lines[place:]]))
    assert (len(data.frame), values(data.frame.iloc[place]), data.notes) == (601, [99.5, "w", 7], [])


def test_an_extra_cell_that_shifts_a_word_among_numbers_is_still_broken(read):
    assert "wrong number of cells: 1 row (line 62)" in read(TABLE + "1.5,Lee, Ann,\n" + BODY).notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ['"big deal', "plain"],
        ['"Hi" she said', '"open'],
        ['"open', 'disk 5"'],
        ['"', '"'],
        ['"open', *"uvuv", 'shut"'],
    ],
    ids=ascii,
)
def test_a_stray_quote_in_tab_separated_text_is_a_character(read, cells):
    cells = ["u", *cells, *"uv" * 5]
    content = "n\ttext\tm\n" + "".join(f"{row}\t{cell}\t2.5\n" for row, cell in enumerate(cells))
    assert values(read(content + '99\t"a\tb\n""c"""\t1\n').frame["text"]) == [*cells, 'a\tb\n"c"']


@pytest.mark.parametrize(("last", "rows"), [("not weighed,,", 61), ("Source: x,,", 60), ("Total,,9", 60)])
def test_in_prediction_only_a_plain_note_or_total_is_taken_off_the_end(saved, last, rows):
    columns = read_table(saved(TABLE)).columns
    assert sum(len(batch.frame) for batch in read_as(saved(TABLE + last), columns)) == rows
