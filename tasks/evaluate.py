"""Score the winner on the hold-out, and save it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from assay.analyses import analysis_for
from assay.analyses.fitted import Blend, Model
from assay.analyses.records import Contest, SavedModel, Scores, Standing
from assay.analyses.registry import BLEND
from assay.analyses.supervised.beyond_sample import finish_on_all_rows
from assay.blocks import Block, Section, Text
from assay.data.rows import Rows
from assay.language import paragraph, say
from assay.models.inputs import seen_levels
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.blend import Blended
from assay.tasks.cross_validate import CrossValidated
from assay.tasks.preprocess import Preprocessed
from assay.tasks.split import Divided
from assay.tasks.stage import FITTING_SETTINGS, generator, stage
from assay.tasks.train import Fitted
from assay.workspace.outputs import Stored

_SAVED_SETTINGS = {
    "kind",
    "target",
    "language",
    "name",
    "read",
    "split",
    "layout",
    "loss",
    "metric",
    "decide",
}


@dataclass
class Evaluated(Stored):
    winner: str
    holdout: Scores
    saved: SavedModel
    predictions: np.ndarray | None
    """For each row of the table, the estimate of a fit of the winner that never saw it."""
    fold_models: list[Model | Blend]
    """A supervised winner as each fold fitted it."""
    tested: Model | Blend | None
    """The winner as the hold-out scored it, where neither the saved one nor a fold's can stand in."""
    blocks: list[Block]
    """The verdict."""
    sections: list[Section]
    files: dict[str, Any]

    def summary(self) -> str:
        return paragraph(*(block.text for block in self.blocks if isinstance(block, Text)))


@stage([*FITTING_SETTINGS, *_SAVED_SETTINGS, "candidates", "refit", "folds", "interval"])
def evaluate(
    study: Study,
    table: Acquired,
    division: Divided,
    preparation: Preprocessed,
    fits: dict[str, Fitted],
    validations: dict[str, CrossValidated],
    blended: Blended | None,
) -> Evaluated:
    analysis, split = analysis_for(study), division.split
    scored: dict[str, CrossValidated | Blended] = {**validations, **({BLEND: blended} if blended else {})}
    contest = Contest(
        table.take(study, split.training),
        table.take(study, split.holdout),
        split.folds,
        analysis.judging.rank([Standing(name, "ok", folds=each.folds) for name, each in scored.items()]),
        partial(preparation.candidate, study),
        lambda name: fits[name].trained,
        lambda name: scored[name].validation,
        generator(study, "evaluate"),
    )
    evidence = analysis.fitting.finish(contest)
    evaluation = analysis.judging.evaluate(evidence)
    if contest.refits:
        text = say(
            "The saved model was then fitted again, on {rows:,} rows with the held-out ones among them.",
            rows=evidence.final.rows,
        )
        evaluation.verdict.append(Text(text))
    rows, final = contest.all_rows if contest.refits else contest.training, evidence.final
    if table.all_rows is not None:
        final, blocks = finish_on_all_rows(final, rows, table.all_rows)
        evaluation.verdict += blocks
    return Evaluated(
        evidence.final.name,
        evaluation.holdout,
        replace(_saved(study, final, rows), **evaluation.additions),
        evaluation.predictions,
        evidence.fold_models,
        evidence.tested
        if contest.refits and (split.folds.in_time_order or not evidence.fold_models)
        else None,
        evaluation.verdict,
        evaluation.sections,
        evaluation.files,
    )


def _saved(study: Study, model: Model | Blend, rows: Rows) -> SavedModel:
    settings = study.model_dump(mode="json", include={*_SAVED_SETTINGS, str(study.kind)})
    # These say where the training table was, and nothing about new rows.
    settings["read"] |= {"format": None, "sheet": None, "query": None, "last_line": None}
    categories = [column.name for column in rows.features if column.type == "category"]
    levels = {name: seen_levels(rows.column(name)) for name in categories}
    return SavedModel(model, rows.data.columns, settings, levels)
