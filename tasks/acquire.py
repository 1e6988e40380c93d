"""Read the source. This always runs, and its output is keyed by what was read."""

import hashlib
import time
from typing import Any

import pandas as pd
from prefect.states import State

from assay.blocks import Finding
from assay.data.reading import Dataset
from assay.errors import InputError, SourceUnavailableError
from assay.language import say, speaking
from assay.services.secrets import given_source
from assay.tasks.job import Job, finished, stage
from assay.workspace.code import code_version
from assay.workspace.outputs import Output, digest


def _may_pass(task: object, run: object, state: State) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)


RETRIES: dict[str, Any] = {"retries": 3, "retry_delay_seconds": [1, 4, 15], "retry_condition_fn": _may_pass}


@stage("acquire", **RETRIES)
def acquire(job: Job) -> State:
    settings = job.settings("read", "columns", "layout") | {"keys": job.study.key_columns}
    fingerprint = digest(settings, job.study.source)
    if kept := job.kept("acquire", fingerprint):
        return finished(kept)
    source = job.study.source if (given := given_source.get()) is None else given
    if source is None:
        raise InputError(
            "This run was made from a DataFrame, which cannot be read again. Call assay.run anew."
        )
    start = time.perf_counter()
    with speaking(job.study.language):
        values = _read(job, source)
    seconds = time.perf_counter() - start
    key = digest(settings, values["facts"], values["columns"], values["findings"], code_version())
    job.store.write(key, values, seconds)
    return finished(Output("acquire", "ran", key, fingerprint, seconds))


def _read(job: Job, source: str | pd.DataFrame) -> dict[str, Any]:
    data = job.analysis.read(source)
    kind, findings = job.analysis.kind(data)
    remedy = say("The settings under `read` and `columns` change how the table is read.")
    findings = [*findings, *(Finding("reading", note, remedy, "note") for note in data.notes)]
    facts = {"kind": kind, "rows": len(data.frame), "digest": content_digest(data)}
    return {"table.arrow": data.frame, "columns": data.columns, "facts": facts, "findings": findings}


def content_digest(data: Dataset) -> str:
    total = hashlib.sha256(repr(data.frame.columns.tolist()).encode())
    for _, column in data.frame.items():
        plain = column if column.dtype.kind in "fi" else pd.util.hash_pandas_object(column, index=False)
        total.update(plain.to_numpy().tobytes())
    return total.hexdigest()[:32]
