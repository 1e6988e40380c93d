"""Decide the recipe that every fit learns from its own rows."""

from typing import Any

from prefect.states import State

from assay.tasks.job import Job, Outputs, stage


@stage("preprocess")
def preprocess(job: Job, inputs: Outputs) -> State:
    def compute() -> dict[str, Any]:
        recipe, blocks = job.analysis.recipe(job.training_rows(inputs), job.rng("preprocess"))
        return {"recipe": recipe, "blocks": blocks}

    return job.produce("preprocess", inputs, job.settings("prepare"), compute)
