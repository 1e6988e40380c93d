"""Look at the training rows: figures, and findings about the data."""

from prefect.states import State

from assay.tasks.job import Job, Outputs, stage


@stage("visualize")
def visualize(job: Job, inputs: Outputs) -> State:
    return job.produce(
        "visualize",
        inputs,
        job.settings(),
        lambda: {"blocks": job.analysis.explore(job.training_rows(inputs), job.rng("visualize"))},
    )
