"""Keep a run's outputs as they come, then record the run: in the workspace, in MLflow and in Prefect."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.runtime import flow_run

from assay.analyses.records import Standing
from assay.blocks import Finding, Text
from assay.errors import DataCheckError, InputError, TrackingError
from assay.frameworks import tracking
from assay.language import paragraph, say
from assay.services import notices, recovery
from assay.tasks import summary
from assay.tasks.contracts import write_contract
from assay.tasks.job import Job
from assay.workspace import live
from assay.workspace.entries import CHAMPION, Child, Entry
from assay.workspace.outputs import Output, release_tables
from assay.workspace.runs import Result, Run, new_run_id, save_run

progress = logging.getLogger("assay.progress")


@contextmanager
def recording(job: Job) -> Iterator["Recorder"]:
    recorder = Recorder(job, job.study.model_dump(mode="json"))
    with get_client(sync_client=True) as client:  # One name in the workspace, in MLflow and in Prefect.
        client.set_flow_run_name(flow_run.id, recorder.run)
    try:
        with live.in_progress(job.workspace, recorder.run, flow_run.id):
            yield recorder
    except Exception as error:
        notices.notify_failure(job.study, recorder.run, error)
        raise
    else:
        # Not at the start, when the last records of a run that was just killed may still be on their way.
        recovery.close_abandoned_runs(job.workspace)
    finally:
        release_tables()


@dataclass
class Recorder:
    job: Job
    settings: dict[str, Any]
    """As they were given, before the kind was inferred."""
    run: str = field(default_factory=new_run_id)
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    outputs: dict[str, Output] = field(default_factory=dict)
    experiment: str | None = None

    def add(self, outcome: Any) -> Output:
        output: Output = outcome if isinstance(outcome, Output) else outcome.result()
        self.outputs[output.task] = output
        progress.info(
            "%-32s %s", output.task, f"{output.seconds:.1f} s" if output.state == "ran" else output.state
        )
        return output

    def put_in_order(self, place: Callable[[str], Any]) -> None:
        for task in sorted(self.outputs, key=place):
            self.outputs[task] = self.outputs.pop(task)

    def stopped_by_checks(self) -> list[Finding]:
        checked = self.outputs["validate"]
        found = self.job.store.load(checked, "findings") if checked.key else []
        return [finding for finding in found if finding.severity == "critical"]

    def challenge(self, promote: Callable[[str | None], Any]) -> None:
        try:
            self.add(promote(tracking.aliased_run(self.job.workspace, str(self.job.study.name), CHAMPION)))
        except (TrackingError, InputError) as error:  # The study's own results stand without the comparison.
            self.add(Output("promote", "failed", reason=str(error)))

    def finish(self) -> Result:
        job, standings = self.job, summary.leaderboard(self.job, self.outputs)
        result = self._result(standings)
        try:
            result = self._track(result, standings)
        except TrackingError as error:
            remedy = say(
                "The run is kept. When MLflow is back, `assay rerun {run} report` records it.", run=self.run
            )
            result.findings.insert(0, asdict(Finding("tracking_failed", str(error), remedy)))
        outputs = {task: asdict(output) for task, output in self.outputs.items()}
        run = save_run(job.workspace, Run(result, self.settings, outputs))
        result = run.result
        notices.show_in_prefect(job.workspace, result, self.experiment)
        if critical := self.stopped_by_checks():
            stop = DataCheckError("\n".join(f"{finding.message} {finding.remedy}" for finding in critical))
            stop.result = result
            raise stop
        if job.study.name and result.status == "done" and not job.workspace.contract(job.study.name).exists():
            write_contract(job.workspace, run)
        return result

    def _result(self, standings: list[Standing]) -> Result:
        job, outputs, metric = self.job, self.outputs, self.job.analysis.metric
        current = {task: output for task, output in outputs.items() if output.key}
        evaluation = job.store.load(current["evaluate"], "facts") if "evaluate" in current else {}
        verdict = [
            block
            for task in ("evaluate", "promote")
            if task in current
            for block in job.store.load(current[task], "blocks")
        ]
        folder = job.workspace.runs / self.run
        for source in self._file_folders():
            shutil.copytree(source, folder, ignore=shutil.ignore_patterns("figures"), dirs_exist_ok=True)
        return Result(
            run=self.run,
            status="stopped" if self.stopped_by_checks() else "done" if "report" in current else "partial",
            created=self.created,
            name=job.study.name,
            source=job.study.source,
            target=job.study.target,
            kind=str(job.study.kind),
            rows=job.store.load(outputs["acquire"], "facts")["rows"],
            metric=metric,
            winner=evaluation.get("winner"),
            holdout={name: _finite(score) for name, score in evaluation.get("holdout", {}).items()},
            verdict=paragraph(*(block.text for block in verdict if isinstance(block, Text))),
            leaderboard=[
                {
                    "model": standing.model,
                    "status": standing.status,
                    "cv_mean": _finite(standing.mean(metric)),
                    "cv_std": _finite(standing.deviation(metric)),
                    "seconds": round(standing.seconds, 3),
                    "reason": standing.reason or None,
                }
                for standing in standings
            ],
            findings=[asdict(finding) for finding in summary.findings(job, outputs)],
            tasks=[
                {"name": task, "state": output.state}
                for task, output in outputs.items()
                if output.state in ("ran", "reused", "failed")
            ],
            report="report.html" if "report" in current else None,
            files=sorted(path.name for path in folder.glob("*.*") if path.name != "report.html"),
        )

    def _file_folders(self) -> list[Path]:
        folders = [
            self.job.store.folder(output.key) / "files" for output in self.outputs.values() if output.key
        ]
        return [folder for folder in folders if folder.exists()]

    def _track(self, result: Result, standings: list[Standing]) -> Result:
        job, outputs = self.job, self.outputs
        entry = Entry(
            result,
            job.study.model_dump(mode="json") | {"metric": result.metric},
            job.store.load(outputs["acquire"], "facts")["digest"],
            [self._child(standing, result.metric) for standing in standings],
            self._file_folders(),
            job.store.folder(outputs["evaluate"].key) / "model" if result.winner else None,
            {"prefect.flow_run": str(flow_run.id)},
        )
        self.experiment, parent, model_id = tracking.record(job.workspace, entry)
        result = replace(result, mlflow_run_id=parent)
        if model_id and "promote" in outputs and outputs["promote"].key:
            decision = job.store.load(outputs["promote"], "facts")
            # Saved first, so that the alias never names a run that a crash left unrecorded.
            save_run(
                job.workspace,
                Run(result, self.settings, {task: asdict(output) for task, output in outputs.items()}),
            )
            tracking.register(job.workspace, result, model_id, decision["champion"], decision["promoted"])
        return result

    def _child(self, standing: Standing, metric: str) -> Child:
        trained = self.outputs[f"train:{standing.model}"]
        parameters = self.job.store.load(trained, "parameters") if trained.key else {}
        metrics = {
            f"fold_{name}": standing.scores(name).tolist()
            for fold in standing.folds[:1]
            for name in fold.validation
        }
        metrics |= {
            f"fold_training_{name}": [each.training[name] for each in standing.folds]
            for fold in standing.folds[:1]
            for name in fold.training
        }
        metrics |= {
            "cv_mean": [standing.mean(metric)],
            "cv_std": [standing.deviation(metric)],
            "seconds": [standing.seconds],
        }
        return Child(standing.model, standing.status, standing.reason, parameters, metrics)


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
