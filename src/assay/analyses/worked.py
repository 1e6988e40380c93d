"""What the worked steps of clustering, reduction and rules share."""

from collections.abc import Iterable

import pandas as pd

from assay.blocks import Block, Section, Table, Text
from assay.language import say


def steps_in_model_units(*tables: Table) -> list[Block]:
    units = say("Values are as the model saw them. Set prepare.scale=none to work in the table's own units.")
    return [Section(say("Worked steps"), [Text(units), *tables])]


def row_names(X: pd.DataFrame) -> pd.Index:
    return X.index.astype(str).rename(X.index.name or say("Row"))


def as_set(members: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, members)) + "}"
