"""A Prefect flow with tasks of its own before, between and after assay's."""

from pathlib import Path

from prefect import flow, task

from assay import tasks
from assay.data.samples import load_sample
from assay.workspace.runs import Result


@task
def export() -> Path:
    """Stands for a query to your warehouse."""
    path = Path("penguins.csv")
    load_sample("penguins").to_csv(path, index=False)
    return path


@task
def check_islands(table: tasks.Acquired) -> None:
    if table.frame["island"].nunique() != 3:
        raise ValueError("An island is missing from the export.")


@task
def publish(result: Result) -> Path:
    path = Path("verdict.txt")
    path.write_text(result.verdict, encoding="utf-8")
    return path


@flow
def weigh_penguins() -> Path:
    exported = export.submit()
    with tasks.start(exported.result(), target="body_mass_g", models=["ols"]) as run:
        table = tasks.acquire(run, wait_for=[exported])
        checked = check_islands.submit(table)
        tasks.split(run, wait_for=[checked])
        result = run.finish()  # Runs the remaining tasks, and records the run.
    return publish(result)


if __name__ == "__main__":
    weigh_penguins()
