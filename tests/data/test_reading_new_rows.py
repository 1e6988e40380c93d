"""Reading rows to predict, by what training learned."""

import gzip
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from reading_tools import BODY, TABLE, values

from assay.data.reading import read_as
from assay.errors import InputError
from assay.study.reading import Reading


def new_rows(source, learned, **options):
    batches = list(read_as(source, learned, **options))
    frame = pd.concat([batch.frame for batch in batches])
    return {name: values(cells) for name, cells in frame.items()}, [note for b in batches for note in b.notes]


def test_two_digit_years_that_come_first_are_read_so_in_new_rows_too(read, saved):
    days = pd.date_range("2023-11-20", "2024-02-10")
    data = read(pd.DataFrame({"日期": days.strftime("%y/%m/%d"), "x": 1}).to_csv(index=False))
    assert data.frame["日期"].tolist() == days.tolist()
    rows, _ = new_rows(saved("日期,x\n24/03/05,1\n24年3月6日,1\n"), data.columns)
    assert rows["日期"] == [datetime(2024, 3, 5), datetime(2024, 3, 6)]


def test_month_ends_over_decades_keep_their_years_last(read):
    ends = pd.date_range("2001-01-31", "2024-12-31", freq="ME")
    data = read(pd.DataFrame({"day": ends.strftime("%d/%m/%y"), "x": 1}).to_csv(index=False))
    assert data.frame["day"].tolist() == ends.tolist()


def test_new_rows_are_read_by_what_training_learned(read, saved):
    learned = read(
        "n;zip;land;ok;d\n1.234,5;007;NA;TRUE;13/01/2024\n-200;010;DE;FALSE;\n3;007;FR;TRUE;\n", missing=-200
    ).columns
    rows, _ = new_rows(saved("extra,d,ok,land,zip,n\nx,01/02/2024,true,NA,7.0,1.234\n"), learned)
    assert rows == {"n": [1234], "zip": ["007"], "land": ["NA"], "ok": ["TRUE"], "d": [datetime(2024, 2, 1)]}
    frame = pd.DataFrame({"ok": [False], "zip": [10], "n": [-200], "land": [np.nan], "d": [None]})
    assert new_rows(frame, learned)[0] == {
        "n": [None],
        "zip": ["010"],
        "land": [None],
        "ok": ["FALSE"],
        "d": [None],
    }


def test_a_missing_column_is_named_unless_it_is_optional(read):
    learned, frame = read(TABLE).columns, pd.DataFrame({"c": [np.inf], "a": [2.5]})
    with pytest.raises(InputError, match="lacks the columns 'b'"):
        new_rows(frame, learned)
    assert new_rows(frame, learned, optional=["b"])[0] == {"a": [2.5], "c": [None]}
    assert frame["c"][0] == np.inf


def test_prediction_drops_no_row_unasked(read, saved):
    learned = read(TABLE).columns
    with pytest.raises(InputError, match="line 62"):
        new_rows(saved(TABLE + "1.5,u\n" + BODY), learned)
    assert new_rows(saved("a,b,c\n1,u,2\n\n,,\n,new,\n\n"), learned)[0]["b"] == ["u", None, "new"]
    assert new_rows(saved("a,b,c\noops,u,\n"), learned)[0]["a"] == [None]


def test_columns_without_names_are_matched_by_position_or_refused(read, saved):
    learned = read(BODY).columns[1:]
    for content in "9.5,u,4\n", "u,4\n", "column_3,column_2\n4,u\n":
        assert new_rows(saved(content), learned)[0] == {"column_2": ["u"], "column_3": [4]}
    with pytest.raises(InputError, match="3 columns without a header"):
        new_rows(saved("1,9.5,u,4\n"), learned)


def test_a_long_file_is_streamed_and_its_notes_are_summed(read, saved, small_blocks):
    learned = read(TABLE).columns
    path = saved(gzip.compress(("a,b,c\n" + (BODY + "?,u,1\n") * 50).encode()))
    batches = list(read_as(path, learned, Reading(max_rows=10)))
    assert sum(len(batch.frame) for batch in batches) == 3050
    assert max(len(batch.frame) for batch in batches) < 300
    (note,) = (note for batch in batches for note in batch.notes)
    assert "50 cells" in note
