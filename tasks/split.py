"""Set the hold-out aside, and fix the folds that every candidate is scored on."""

from typing import Any

from prefect.states import State

from assay.tasks.job import Job, Outputs, stage


@stage("split")
def split(job: Job, inputs: Outputs) -> State:
    def compute() -> dict[str, Any]:
        division, blocks = job.analysis.split(job.data(inputs), job.rng("split"))
        return {"split": division, "blocks": blocks}

    return job.produce("split", inputs, job.settings("split", "folds", "seed", "loss"), compute)
