"""Read the source. This always runs, and its output is keyed by what was read."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from prefect.states import State

from assay.analyses import analysis_for
from assay.blocks import Block, Finding
from assay.data.all_rows import AllRows
from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.errors import InputError, SourceUnavailableError
from assay.language import say
from assay.services.secrets import given_source
from assay.study import Study
from assay.tasks.stage import stage
from assay.workspace.outputs import Stored


@dataclass
class Acquired(Stored):
    frame: pd.DataFrame
    """The table or, if that has more than `read.max_cells` cells, a sample of it."""
    columns: list[Column]
    rows: int
    digest: str
    inferred: dict[str, Any]
    """The settings that the table decided, such as the kind. Later stages read them as any others."""
    blocks: list[Block]
    all_rows: AllRows | None
    """None unless the frame is a sample."""
    source_rows: np.ndarray | None
    """As in `Dataset`."""
    weights: np.ndarray | None
    """As in `Dataset`."""

    @property
    def whole(self) -> pd.DataFrame | AllRows:
        """Every row, wherever they are."""
        return self.frame if self.all_rows is None else self.all_rows

    @cached_property
    def data(self) -> Dataset:
        return Dataset(self.frame, self.columns, [], source_rows=self.source_rows, weights=self.weights)

    def take(self, study: Study, positions: np.ndarray) -> Rows:
        return Rows(self.data, study, positions)

    def summary(self) -> str:
        return f"{self.rows:,} rows and {len(self.columns):,} columns, for {self.inferred['kind']}."


def _may_pass(task: object, run: object, state: State) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)


RETRIES: dict[str, Any] = {"retries": 3, "retry_delay_seconds": [1, 4, 15], "retry_condition_fn": _may_pass}


@stage(
    [
        "source",
        "read",
        "columns",
        "kind",
        "target",
        "language",
        "split.group",
        "split.time",
        "split.detect_time",
        "layout",
        "rules",
        "cluster",
    ],
    content=lambda table: [table.digest, table.columns, table.inferred, table.blocks],
    options=RETRIES,
)
def acquire(study: Study) -> Acquired:
    source = study.source if (given := given_source.get()) is None else given
    if source is None:
        raise InputError(
            "This run was made from a DataFrame, which cannot be read again. Call assay.run anew."
        )
    analysis = analysis_for(study)
    data = analysis.read(source)
    inferred, findings = analysis.infer_settings(data)
    remedy = say("The settings under `read` and `columns` change how the table is read.")
    all_rows, later_notes = AllRows.write(data, study.read) if data.overflow else (None, [])
    blocks: list[Block] = [*findings]
    blocks += [Finding("reading", note, remedy, "note") for note in [*data.notes, *later_notes]]
    if all_rows is None:
        rows, digest = len(data.frame), content_digest(data)
    else:
        rows, digest = len(all_rows), all_rows.digest()
        blocks.insert(0, _sampled(len(data.frame), rows))
    return Acquired(
        data.frame, data.columns, rows, digest, inferred, blocks, all_rows, data.source_rows, data.weights
    )


def _sampled(sampled: int, rows: int) -> Finding:
    message = say(
        "The table has {rows:,} rows. The figures, the counts and the scores come from a random {sampled:,} "
        "of them.",
        rows=rows,
        sampled=sampled,
    )
    return Finding("large_table", message, say("With more memory, raise read.max_cells."), "note")


def content_digest(data: Dataset) -> str:
    total = hashlib.sha256(repr(data.frame.columns.tolist()).encode())
    for _, column in data.frame.items():
        plain = column if column.dtype.kind in "fi" else pd.util.hash_pandas_object(column, index=False)
        total.update(plain.to_numpy().tobytes())
    return total.hexdigest()[:32]
