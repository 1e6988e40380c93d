"""Three sample tables, saved in every form that users bring, read back as the same table."""

import csv
import gzip
import io
import json
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from assay.data.reading import read_as, read_table
from assay.data.samples import load_sample


@cache
def table(name):
    if name == "sales":
        rng, rows = np.random.default_rng(0), 40
        return pd.DataFrame(
            {
                "Städte (Süd)": rng.choice(["Köln", "São Paulo", "Zürich", "Besançon"], rows),
                "sold on": pd.Timestamp("2023-11-20") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
                "amount": rng.integers(-99_999, 999_999_999, rows) / 100,
                "units": rng.integers(1, 9000, rows),
                "share": rng.integers(1, 999, rows) / 1000,
            }
        )
    frame = load_sample(name).iloc[:: 1 if name == "penguins" else 3].reset_index(drop=True)
    if name == "iris":
        frame.columns = ["花萼长度", "花萼宽度", "花瓣长度", "花瓣宽度", "品种"]
        frame["品种"] = (
            frame["品种"].cat.rename_categories(["山鸢尾", "变色鸢尾", "维吉尼亚鸢尾"]).astype("str")
        )
    return frame


def rows(frame, number=str, date="%Y-%m-%d", missing=""):
    def cell(value):
        if pd.isna(value):
            return missing
        if isinstance(value, pd.Timestamp):
            return value.strftime(date)
        return value if isinstance(value, str) else number(value)

    return [list(frame), *([cell(value) for value in row] for row in frame.astype(object).to_numpy())]


def text(cells, separator=",", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n", **options).writerows(cells)
    return stream.getvalue()


def plain(frame, **spelling):
    return text(rows(frame, **spelling))


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def aligned(frame, justify, missing):
    cells = rows(frame, missing=missing)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(justify, row, widths)).rstrip() + "\n" for row in cells)


def spliced(frame, extra):
    cells = rows(frame)
    return text([*cells[:9], *extra, *cells[9:]])


def padded(frame):
    """As a spreadsheet exports a report."""
    width, cells = frame.shape[1] + 2, rows(frame)
    report = [["Quarterly report"], ["Exported:", "2024-01-31"], [], *cells, [], ["Source: field notes"]]
    return [row + [""] * (width - len(row)) for row in report]


def typed_rows(frame):
    return [list(frame), *frame.astype(object).to_numpy(na_value=None).tolist()]


def xlsx(frame, path, as_report=False):
    book = openpyxl.Workbook()
    sheet = book.active
    if as_report:
        sheet.append(["Read me first"])
        sheet = book.create_sheet("数据")
        sheet.append([None, "Quarterly report"])
        sheet.append([])
    for row in typed_rows(frame):
        sheet.append([None] * as_report + row)
    if as_report:
        sheet.append([None, "Note: provisional figures"])
    book.save(path)


def xls(frame, path):
    book, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    sheet = book.add_sheet("data")
    for line, row in enumerate(typed_rows(frame)):
        for place, value in enumerate(row):
            sheet.write(line, place, value, *[day] * isinstance(value, pd.Timestamp))
    book.save(str(path))


def arff(frame):
    def kind(column):
        if column.dtype.kind in "fiM":
            return "date yyyy-MM-dd" if column.dtype.kind == "M" else "NUMERIC"
        return "{" + ", ".join(f"'{level}'" for level in column.dropna().unique()) + "}"

    head = "".join(f"@attribute '{name}' {kind(column)}\n" for name, column in frame.items())
    body = "".join(
        ",".join(f"'{cell}'" if " " in cell else cell for cell in row) + "\n"
        for row in rows(frame, missing="?")[1:]
    )
    return f"% A comment\n@relation sample\n{head}\n@DATA\n{body}"


def as_json(frame, orient, **options):
    return frame.to_json(orient=orient, date_format="iso", force_ascii=False, **options)


TEXTS = {
    "commas": plain,
    "semicolons": lambda frame: text(rows(frame), ";"),
    "tabs": lambda frame: text(rows(frame), "\t"),
    "bars": lambda frame: text(rows(frame), "|"),
    "Chinese commas": lambda frame: text(rows(frame), "，"),
    "all quoted": lambda frame: text(rows(frame), quoting=csv.QUOTE_ALL),
    "spaces before quotes": lambda frame: text(rows(frame), quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "single spaces": lambda frame: text(rows(frame, missing="NA"), " "),
    "aligned left": lambda frame: aligned(frame, str.ljust, "?"),
    "aligned right": lambda frame: aligned(frame, str.rjust, "NA"),
    "aligned with gaps": lambda frame: aligned(frame, str.ljust, ""),
    "aligned under a title": lambda frame: "Survey of 2024\n\n" + aligned(frame, str.rjust, "NA"),
    "printed by pandas": lambda frame: frame.to_string(index=False),
    "separator line": lambda frame: "sep=;\n" + text(rows(frame), ";"),
    "decimal commas": lambda frame: text(rows(frame, lambda value: str(value).replace(".", ",")), ";"),
    "quoted decimal commas": lambda frame: plain(frame, number=lambda value: str(value).replace(".", ",")),
    "thousands commas": lambda frame: plain(frame, number="{:,}".format),
    "thousands points": lambda frame: text(rows(frame, german), ";"),
    "thousands spaces": lambda frame: text(rows(frame, lambda n: german(n).replace(".", "\xa0")), "\t"),
    "dollars": lambda frame: plain(frame, number="${:,}".format),
    "euros": lambda frame: text(rows(frame, lambda value: german(value) + " €"), ";"),
    "per cents": lambda frame: plain(frame, number=lambda value: f"{value * 100:.1f}%"),
    "Windows line ends": lambda frame: plain(frame).replace("\n", "\r\n"),
    "Mac line ends": lambda frame: plain(frame).replace("\n", "\r"),
    "no last line end": lambda frame: plain(frame).rstrip(),
    "titles": lambda frame: "Survey results, 2024\nMade by: Ann; Bob\n\n" + plain(frame),
    "notes": lambda frame: plain(frame) + "\nSource: field notes, 2024\nAll rights reserved\n",
    "padded report": lambda frame: text(padded(frame)),
    "blank rows": lambda frame: spliced(frame, [[], [""] * frame.shape[1], ["  "]]) + "\n\n",
    "empty columns": lambda frame: plain(frame).replace("\n", ",,\n"),
    "repeated header": lambda frame: spliced(frame, [list(frame)]),
    "spaces around": lambda frame: text([[f" {cell} " for cell in row] for row in rows(frame)]),
    **{
        f"missing {word!r}": lambda frame, word=word: plain(frame, missing=word)
        for word in ("?", "NA", "N/A", "null", " ")
    },
    **{
        f"dates {spelling}": lambda frame, spelling=spelling: plain(frame, date=spelling)
        for spelling in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%y",
            "%B %d, %Y",
            "%Y年%m月%d日",
        )
    },
    "ARFF": arff,
    "JSON Lines": lambda frame: as_json(frame, "records", lines=True),
    **{
        f"JSON {orient}": lambda frame, orient=orient: as_json(frame, orient)
        for orient in ("records", "columns", "index", "split")
    },
    "JSON wrapped": lambda frame: json.dumps(
        {"count": 1, "items": json.loads(as_json(frame, "records"))}, indent=1
    ),
}


def encoded(encoding):
    return lambda frame, path: path.write_bytes(plain(frame).encode(encoding))


FORMS = {
    name: lambda frame, path, write=write: path.write_bytes(write(frame).encode())
    for name, write in TEXTS.items()
} | {
    "UTF-8 with a mark": encoded("utf-8-sig"),
    "UTF-16": encoded("utf-16"),
    "UTF-16 big-endian": lambda frame, path: path.write_bytes(("\ufeff" + plain(frame)).encode("utf-16-be")),
    "code page": lambda frame, path: encoded("gbk" if "品种" in frame else "cp1252")(frame, path),
    "gzip": lambda frame, path: path.write_bytes(gzip.compress(plain(frame).encode())),
    "xlsx": xlsx,
    "xlsx report": lambda frame, path: xlsx(frame, path, as_report=True),
    "xls": xls,
    "Parquet": lambda frame, path: frame.to_parquet(path),
}


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, column in expected.items():
        kinds = {"M": "M", "f": "fi", "i": "i"}.get(column.dtype.kind)
        assert found[name].dtype.kind in kinds if kinds else found[name].dtype == "category", name
        assert found[name].astype(object).fillna("").tolist() == column.astype(object).fillna("").tolist()


@pytest.mark.parametrize("name", ["penguins", "iris", "sales"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table_in_training_and_prediction(name, form, tmp_path):
    path = tmp_path / "我的 数据" / "表 1"
    path.parent.mkdir()
    FORMS[form](table(name), path)
    data = read_table(path)
    assert_same(data.frame, table(name))
    assert {column.role for column in data.columns} == {"feature"}
    # Prediction does not guess an order of day and month, or what a per cent sign means among plain numbers.
    needs_own_training = form.startswith(("dates %d", "dates %m", "per cents"))
    (again,) = read_as(path, data.columns if needs_own_training else learned(name))
    # A row of empty cells keeps its place among the predictions.
    gap = [-1] * (form == "blank rows")
    assert_same(again.frame, table(name).reindex([*range(8), *gap, *range(8, len(table(name)))]))


@cache
def learned(name):
    return read_table(table(name)).columns


@pytest.mark.parametrize("name", ["penguins", "iris", "sales"])
def test_a_table_without_a_header_keeps_its_first_row(name, tmp_path):
    (tmp_path / "t.csv").write_text(text(rows(table(name))[1:]), encoding="utf-8")
    data = read_table(tmp_path / "t.csv")
    assert_same(
        data.frame, table(name).rename(columns=lambda old: f"column_{list(table(name)).index(old) + 1}")
    )
    assert len(data.notes) == 1
    assert "read.header" in data.notes[0]


@pytest.mark.parametrize(
    "form",
    ["commas", "tabs", "Windows line ends", "UTF-16", "gzip", "xlsx", "Parquet", "JSON records", "ARFF"],
)
@pytest.mark.parametrize("name", ["penguins", "sales"])
def test_a_clean_file_gets_no_notes(name, form, tmp_path):
    FORMS[form](table(name), tmp_path / "t")
    assert read_table(tmp_path / "t").notes == []
