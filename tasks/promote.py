"""Decide whether a named study's winner replaces its champion."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from prefect.states import State

from assay.analyses.base import Analysis
from assay.analyses.records import Model
from assay.blocks import Text
from assay.data.rows import Rows
from assay.errors import InputError
from assay.language import say
from assay.study import Study
from assay.tasks.job import Job, Outputs, stage
from assay.workspace.outputs import Output
from assay.workspace.runs import find_run

_LEAST_ROWS = 10


class Champion(NamedTuple):
    run: str
    model: Model
    learned: Rows


@stage("promote")
def promote(job: Job, inputs: Outputs, champion_run: str | None) -> State:
    def compute() -> dict[str, Any]:
        winner = job.store.load(inputs["evaluate"], "facts")["winner"]
        challenger = job.store.load(inputs[f"train:{winner}"], "trained").model
        holdout = Rows(job.data(inputs), job.study, job.store.load(inputs["split"], "split").holdout)
        champion = None if champion_run is None else _champion(job, champion_run)
        promoted, reason = challenge(job.analysis, challenger, holdout, champion)
        return {"facts": {"promoted": promoted, "champion": champion_run}, "blocks": [Text(reason)]}

    return job.produce("promote", inputs, champion_run, compute)


def _champion(job: Job, run_id: str) -> Champion:
    run = find_run(job.workspace, run_id)
    outputs = {name: Output(**fields) for name, fields in run.outputs.items()}
    if any(job.store.seconds(outputs[task].key) is None for task in ("acquire", "split", "evaluate")):
        raise InputError(f"The stored outputs of the champion, run {run_id}, are damaged.")
    study, split = Study.model_validate(run.study), job.store.load(outputs["split"], "split")
    positions = np.append(split.training, split.holdout) if study.refit else split.training
    saved = job.store.load(outputs["evaluate"], "model/model")
    return Champion(
        run_id,
        saved.model,
        Rows(job.data(outputs), study.model_copy(update={"kind": run.result.kind}), positions),
    )


def challenge(
    analysis: Analysis, challenger: Model, holdout: Rows, champion: Champion | None
) -> tuple[bool, str]:
    """Compare the two on the held-out rows that the champion did not learn from either."""
    if champion is None:
        return True, say("The study had no champion, so this model becomes it.")
    before, now = champion.learned, holdout
    needed = {(column.name, column.type) for column in before.features}
    same_question = (before.study.kind, before.study.target) == (now.study.kind, now.study.target)
    if not same_question or not needed <= {(column.name, column.type) for column in now.data.columns}:
        return False, say(
            "The champion (run {run}) stays: it has other columns or another target, so the two cannot be "
            "compared. Move the alias in MLflow to replace it.",
            run=champion.run,
        )
    names = [column.name for column in before.features]
    names += [
        column.name for column in before.data.columns if column.role == "id" and column.name in now.data.frame
    ]
    unseen = now.take(np.flatnonzero(~pd.Index(_identities(now, names)).isin(_identities(before, names))))
    if len(unseen) < _LEAST_ROWS:
        return False, say(
            "The champion (run {run}) stays: only {rows} held-out rows are new to it, too few to compare on.",
            run=champion.run,
            rows=len(unseen),
        )
    as_before = replace(unseen, data=replace(unseen.data, columns=before.data.columns))
    old, new = (
        analysis.score(*pair).get(analysis.metric, np.nan)
        for pair in [(champion.model, as_before), (challenger, unseen)]
    )
    details = {"run": champion.run, "rows": len(unseen), "metric": analysis.metric, "new": new, "old": old}
    if analysis.merit(new) > analysis.merit(old):
        return True, say(
            "This model becomes the champion: on {rows:,} rows that neither learned from, its {metric} is "
            "{new:.4g}, against {old:.4g} for run {run}.",
            **details,
        )
    return False, say(
        "The champion (run {run}) stays: on {rows:,} rows that neither learned from, its {metric} is "
        "{old:.4g}, against {new:.4g} for this model.",
        **details,
    )


def _identities(rows: Rows, names: list[str]) -> np.ndarray:
    """A hash of each row. Whole numbers are hashed as floats, which their column becomes with a gap."""
    frame = rows.data.frame[names].take(rows.positions)
    numeric = {name: np.float64 for name, dtype in frame.dtypes.items() if dtype.kind in "iu"}
    return pd.util.hash_pandas_object(frame.astype(numeric), index=False).to_numpy()
