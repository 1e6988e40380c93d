"""The reader's entry points."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from assay.data.columns import Column
from assay.data.samples import PREFIX, load_sample
from assay.errors import InputError, unknown
from assay.study.reading import ColumnChoice, Reading

Source = str | Path | pd.DataFrame
GUESS = Reading()


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    columns: list[Column]
    notes: list[str]


def _frame(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source.rename(columns=str).reset_index(drop=True)
    if str(source).startswith(PREFIX):
        return load_sample(str(source).removeprefix(PREFIX))
    if not Path(source).is_file():
        raise InputError(f"There is no file {source}. Check the path.")
    return pd.read_csv(source, keep_default_na=False, na_values=["", "NA", "?"])


def read_table(
    source: Source,
    reading: Reading = GUESS,
    choices: Mapping[str, ColumnChoice] = {},
    keep: Collection[str] = (),
) -> Dataset:
    frame, columns = _frame(source), []
    for name in choices:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    for name in frame:
        choice = choices.get(name, ColumnChoice())
        kind = choice.type or ("number" if frame[name].dtype.kind in "iuf" else "category")
        if kind == "category":
            frame[name] = frame[name].astype("str").astype("category")
        distinct = frame[name].nunique()
        role = choice.role or ("feature" if distinct > 1 else "constant" if distinct else "empty")
        columns.append(Column(name, kind, role, int(frame[name].isna().sum()), f"{distinct} values"))
    return Dataset(frame, columns, [])


def read_as(
    source: Source, learned: Sequence[Column], reading: Reading = GUESS, optional: Collection[str] = ()
) -> Iterator[Dataset]:
    frame = _frame(source)
    if absent := [column.name for column in learned if column.name not in {*frame, *optional}]:
        raise InputError(f"The table lacks the columns {absent}. Add them.")
    choices = {column.name: ColumnChoice(type=column.type) for column in learned if column.name in frame}
    present = [column for column in learned if column.name in choices]
    yield Dataset(read_table(frame[list(choices)], reading, choices).frame, present, [])


def read_text(source: str | Path, reading: Reading = GUESS) -> str:
    import pyarrow as pa

    return pa.input_stream(str(source)).read().decode(reading.encoding or "utf-8-sig")
