"""Tune one candidate by inner validation, and fit it on the training rows."""

from dataclasses import replace
from typing import Any

from prefect.states import State

from assay.tasks.job import Job, Outputs, stage


@stage("train:{candidate}")
def train(job: Job, inputs: Outputs, candidate: str) -> State:
    def compute() -> dict[str, Any]:
        trained = job.analysis.train(job.candidate(inputs, candidate), job.training_rows(inputs))
        parameters = {name: str(value) for name, value in trained.model.estimator.get_params().items()}
        return {"trained": replace(trained, blocks=[]), "blocks": trained.blocks, "parameters": parameters}

    study = job.study
    own = [study.models.get(candidate, {}), study.search.get(candidate), study.sample.get(candidate)]
    return job.produce(f"train:{candidate}", inputs, [job.settings("tune", "metric"), own], compute)
