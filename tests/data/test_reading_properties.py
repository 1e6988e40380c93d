"""Generated tables come back as they were written, and damaged files are read or clearly refused."""

import csv
import io
import os
import random
from datetime import date

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from assay.data.reading import read_as, read_table
from assay.data.writing import write_table
from assay.errors import InputError
from assay.study.reading import Reading

# The ending keeps apart the words that differ only in spaces.
WORDS = st.text("abcé北 ,;|\t\"'\n$%<>=", max_size=6).map(lambda middle: f"w{middle}z{middle.encode().hex()}")
CELLS = {
    "number": st.integers(-(10**12), 10**12)
    | st.floats(-1e300, 1e300).filter(lambda x: not 2**53 <= abs(x) < 1e22),
    "category": WORDS,
    "date": st.dates(date(1700, 1, 1), date(2200, 1, 1)),
}


@st.composite
def tables(draw):
    rows, kinds = (
        draw(st.integers(4, 12)),
        draw(st.lists(st.sampled_from(list(CELLS)), min_size=2, max_size=5)),
    )
    columns = {}
    for place, kind in enumerate(kinds):
        cells = draw(st.lists(CELLS[kind], min_size=rows, max_size=rows))
        if place:
            for gap in draw(st.sets(st.integers(0, rows - 1), max_size=2)):
                cells[gap] = None
        columns[f"名 {'abcde'[place]}"] = cells
    return columns


def read_back(path):
    frame = read_table(path).frame
    frame = frame.apply(lambda column: column.dt.date if column.dtype.kind == "M" else column)
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_generated_tables_survive_any_dialect(tmp_path, table, separator, encoding, end, titled):
    stream = io.StringIO()
    stream.write(f"A title{end}{end}" * titled)
    csv.writer(stream, delimiter=separator, lineterminator=end).writerows(
        [table, *zip(*table.values(), strict=True)]
    )
    (tmp_path / "t.csv").write_bytes(stream.getvalue().encode(encoding))
    assert read_back(tmp_path / "t.csv") == table


@given(tables(), st.sampled_from(["t.csv", "t.parquet"]))
def test_generated_tables_survive_our_own_writer(tmp_path, table, name):
    write_table([pd.DataFrame(table)], tmp_path / name)
    assert read_back(tmp_path / name) == table


SEEDS = [
    'Title\n\nid,name,when,amount\n1,"Lee, Ann",01/02/2024,"1,200.5"\n'
    "2,Bob,13/02/2024 10:00,7%\n3,?,,NA\nTotal,,,9\n",
    "a;b;c\n" + "1,5;x;2\n2,25;y;3\n" * 6,
    "a,b\n" + "1,2.5\n3,0.25\n" * 60,
    "town      n     x\nNew York  1   2.5\nUlm       2\nGap       3  17.5\n",
    "编号\t色泽\t好瓜\n1\t青绿\t是\n2\t乌黑\t否\n注：无\n",
    '[{"a": 1, "b": {"c": [1]}}, {"a": "x", "b": null}]',
    '{"columns": ["a", "b"], "data": [[1, 2], [3, "x"]]}',
    '{"a": 1}\n{"a": 2.5, "b": true}\n',
    "@relation r\n@attribute a real\n@attribute 'b c' {x, 'y z'}\n@data\n1,x\n?,'y z'\n{0 2}\n",
]
PIECES = [
    *",;\t|\"'\n\r -.:%{}[]0\0，é",
    "\n\n",
    '""',
    "  ",
    "1e999",
    "9" * 20,
    "NA",
    "Total",
    "sep=",
    "---",
    "\ufeff",
    "\\ud800",
    "\x1f",
    "٣",
    "²",
]
SETTINGS = [{}] * 9 + [
    {"header": False},
    {"header": True},
    {"header": 2},
    {"last_line": 2},
    {"broken_rows": "pad"},
    {"broken_rows": "skip"},
    {"separator": "spaces"},
    {"separator": "，"},
    {"decimal": ","},
    {"missing": ["1", "x"]},
]


def damaged(rng):
    text = rng.choice(SEEDS)
    for _ in range(rng.randint(1, 6)):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 3, 20, 1000])
        text = text[:start] + rng.choice([*PIECES, "", text[start:end] * 2]) + text[end:]
    data = text.encode(rng.choice(["utf-8"] * 8 + ["utf-16", "gb18030"]))
    return data if rng.random() < 0.95 else data.replace(rng.randbytes(1), rng.randbytes(1))[:-1]


def test_damaged_files_are_read_or_refused_with_a_remedy(tmp_path):
    """ASSAY_FUZZ=20000 runs it for some minutes."""
    path = tmp_path / "t"
    for seed in range(int(os.environ.get("ASSAY_FUZZ", 300))):
        rng = random.Random(seed)
        path.write_bytes(damaged(rng))
        reading = Reading(**rng.choice(SETTINGS))
        try:
            data = read_table(path, reading)
            assert list(data.frame) == [column.name for column in data.columns], seed
            path.write_bytes(damaged(random.Random(seed) if seed % 2 else rng))
            list(read_as(path, data.columns, reading, optional=list(data.frame)[1:]))
        except InputError as error:
            assert str(error).count(". ") >= 1, seed
