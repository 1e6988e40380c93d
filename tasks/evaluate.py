"""Score the winner on the hold-out, and save it."""

from functools import cache
from typing import Any

import numpy as np
from prefect.states import State

from assay.analyses.records import Evidence, Model, SavedModel, Trained
from assay.blocks import Text
from assay.data.rows import Rows
from assay.language import say
from assay.models.inputs import seen_levels
from assay.tasks.job import Job, Outputs, stage
from assay.tasks.summary import leaderboard


@stage("evaluate")
def evaluate(job: Job, inputs: Outputs) -> State:
    return job.produce(
        "evaluate", inputs, job.settings("refit", "metric", "name"), lambda: _evaluate(job, inputs)
    )


def _evaluate(job: Job, inputs: Outputs) -> dict[str, Any]:
    @cache
    def trained(name: str) -> Trained:
        return job.store.load(inputs[f"train:{name}"], "trained")

    data, split = job.data(inputs), job.store.load(inputs["split"], "split")
    training, holdout = Rows(data, job.study, split.training), Rows(data, job.study, split.holdout)
    scored = [standing for standing in leaderboard(job, inputs) if standing.status == "ok"]
    winner, chosen = job.candidate(inputs, scored[0].model), trained(scored[0].model)
    learned = (
        Rows(data, job.study, np.union1d(split.training, split.holdout)) if job.study.refit else training
    )
    final = job.analysis.fit(winner, chosen.settings, learned)[0] if job.study.refit else chosen.model
    evaluation = job.analysis.evaluate(
        Evidence(training, holdout, split.folds, scored, winner, trained, final, job.rng("evaluate"))
    )
    if job.study.refit:
        text = say(
            "The saved model was then fitted again, on {rows:,} rows with the held-out ones among them.",
            rows=final.rows,
        )
        evaluation.verdict.append(Text(text))
    return {
        "facts": {"winner": final.name, "holdout": evaluation.holdout},
        "blocks": evaluation.verdict,
        "sections": evaluation.sections,
        "model/model": _saved(job, final, learned),
        **{f"files/{name}": contents for name, contents in evaluation.files.items()},
    }


def _saved(job: Job, model: Model, learned: Rows) -> SavedModel:
    settings = job.settings("name", "read", "split", "layout", "loss", "metric")
    # These say where the training table was, and nothing about new rows.
    settings["read"] |= {"format": None, "sheet": None, "query": None, "last_line": None}
    categories = [column.name for column in learned.features if column.type == "category"]
    return SavedModel(
        model,
        learned.data.columns,
        settings,
        {name: seen_levels(learned.column(name)) for name in categories},
    )
