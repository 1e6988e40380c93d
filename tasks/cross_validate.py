"""Score one candidate on the study's folds."""

from typing import Any

from prefect.states import State

from assay.tasks.job import Job, Outputs, stage


@stage("cross-validate:{candidate}")
def cross_validate(job: Job, inputs: Outputs, candidate: str) -> State:
    def compute() -> dict[str, Any]:
        folds = job.store.load(inputs["split"], "split").folds.pairs(job.training_rows(inputs))
        trained = job.store.load(inputs[f"train:{candidate}"], "trained")
        return {"folds": job.analysis.cross_validate(job.candidate(inputs, candidate), trained, folds)}

    return job.produce(f"cross-validate:{candidate}", inputs, job.settings(), compute)
