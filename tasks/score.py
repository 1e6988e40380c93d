"""Score the study's file with its champion, once the registry is settled."""

from dataclasses import asdict, replace

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from assay.blocks import Finding
from assay.errors import AssayError, InputError
from assay.frameworks import tracking
from assay.language import counted, paragraph, say
from assay.predictor import load_predictor
from assay.tasks.acquire import RETRIES
from assay.tasks.job import Job
from assay.workspace.entries import CHAMPION
from assay.workspace.runs import Result

SCORING_FAILED = "scoring_failed"


def with_scored_file(job: Job, result: Result) -> Result:
    """The result, with what came of the study's `score`. The run's record must be saved already."""
    score = job.study.score
    verdict, state = result.verdict, "ran"
    try:
        sentence, findings = _score(_Order(job, result))
        verdict = paragraph(verdict, sentence)
    except (AssayError, OSError) as error:
        message = say("{output} was not written: {reason}", output=score.output, reason=error)
        remedy = say(
            "Any earlier file is unchanged. Mend the cause, and score the rows with `assay predict`."
        )
        findings, state = [Finding(SCORING_FAILED, message, remedy)], "failed"
    return replace(
        result,
        verdict=verdict,
        findings=[*result.findings, *map(asdict, findings)],
        tasks=[*result.tasks, {"name": "score", "state": state}],
    )


class _Order:
    """No dataclass, because Prefect would search one for arrows."""

    def __init__(self, job: Job, result: Result) -> None:
        self.job, self.result = job, result


@task(name="score", task_run_name="score", cache_policy=NO_CACHE, persist_result=False, **RETRIES)
def _score(order: _Order) -> tuple[str, list[Finding]]:
    workspace, name, score = order.job.workspace, order.job.study.name, order.job.study.score
    model = tracking.aliased_run(workspace, name, CHAMPION) if name else order.result.run
    if model is None:
        raise InputError(f"The study {name} has no champion yet.")
    predictor = load_predictor(workspace, model)
    given = {"read.query": score.query, "dask": order.job.study.dask}
    settings = {setting: value for setting, value in given.items() if value}
    rows = predictor.predict_to_file(score.source, str(score.output), keep=score.keep, **settings)  # type: ignore[arg-type]
    sentence = say(
        "The model of run {run} scored {rows} into {output}.",
        run=model,
        rows=counted(rows, "row"),
        output=score.output,
    )
    get_run_logger().info("%s", sentence)
    prefix = say("In the scored rows:")
    # Their faults are not the model's, and a critical finding of its run would cost it the title.
    return sentence, [
        replace(
            each,
            message=paragraph(prefix, each.message),
            severity="note" if each.severity == "note" else "warning",
        )
        for each in predictor.findings
    ]
