"""Decide whether a named study's winner replaces its champion."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses import analysis_for
from assay.analyses.fitted import Model
from assay.analyses.scoring import Scoring
from assay.blocks import Block, Text
from assay.data.rows import Rows
from assay.errors import InputError
from assay.frameworks import tracking
from assay.language import paragraph, say
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.evaluate import Evaluated
from assay.tasks.split import Divided
from assay.tasks.stage import SCORING_SETTINGS, stage
from assay.workspace.entries import CHAMPION
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs, Stored
from assay.workspace.runs import find_run

_LEAST_ROWS = 10


@dataclass
class Promotion(Stored):
    promoted: bool
    champion: str | None
    """The run that held the alias when the two were compared."""
    blocks: list[Block]

    def summary(self) -> str:
        return paragraph(*(block.text for block in self.blocks if isinstance(block, Text)))


@dataclass(frozen=True)
class Champion:
    run: str
    model: Model = field(repr=False)
    learned: Rows = field(repr=False)


def _champion(workspace: Workspace, study: Study) -> Champion | None:
    if (run_id := tracking.aliased_run(workspace, str(study.name), CHAMPION)) is None:
        return None
    run = find_run(workspace, run_id)
    outputs = Outputs.of_run(workspace, run)
    if any(
        outputs.store.seconds(outputs.references[task].key) is None
        for task in ("acquire", "split", "evaluate")
    ):
        raise InputError(f"The stored outputs of the champion, run {run_id}, are damaged.")
    before, split = Study.model_validate(run.study | {"kind": run.result.kind}), outputs.get(Divided).split
    rows = outputs.get(Acquired).take(before, split.all_rows if before.refit else split.training)
    return Champion(run_id, outputs.get(Evaluated).saved.model, rows)


@stage(
    [*SCORING_SETTINGS, "name"],
    lookups={"champion": _champion},
    applies=lambda study: study.name is not None,
    may_fail=True,
)
def promote(
    study: Study, table: Acquired, division: Divided, evaluated: Evaluated, champion: Champion | None
) -> Promotion:
    challenger = (
        evaluated.fold_models[-1] if evaluated.fold_models else evaluated.tested or evaluated.saved.model
    )
    holdout = table.take(study, division.split.holdout)
    promoted, reason = challenge(analysis_for(study).scoring, challenger, holdout, champion)
    return Promotion(promoted, champion.run if champion else None, [Text(reason)])


def challenge(
    scoring: Scoring, challenger: Any, holdout: Rows, champion: Champion | None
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
        scoring.score(*pair).get(scoring.metric, np.nan)
        for pair in [(champion.model, as_before), (challenger, unseen)]
    )
    details = {"run": champion.run, "rows": len(unseen), "metric": scoring.metric, "new": new, "old": old}
    if scoring.merit(new) > scoring.merit(old):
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
