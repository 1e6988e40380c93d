"""Keep a run's outputs as they come, then record the run: in the workspace, in MLflow and in Prefect."""

import logging
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.runtime import flow_run

from assay.analyses import analysis_for
from assay.analyses.records import Standing
from assay.analyses.registry import BLEND
from assay.blocks import Finding
from assay.errors import DataCheckError, TrackingError
from assay.frameworks import tracking
from assay.language import paragraph, say
from assay.services import notices, recovery
from assay.tasks import summary
from assay.tasks.acquire import Acquired
from assay.tasks.blend import Blended
from assay.tasks.contracts import write_contract
from assay.tasks.evaluate import Evaluated
from assay.tasks.job import Job
from assay.tasks.promote import Promotion
from assay.tasks.report import DATE_MARK, RUN_MARK, Reported
from assay.tasks.train import Fitted
from assay.tasks.validate import Validated
from assay.workspace import live
from assay.workspace.entries import Child, Entry
from assay.workspace.outputs import Output, Outputs, release_tables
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
    references: dict[str, Output] = field(default_factory=dict)
    """By task, in the order in which they finished."""
    experiment: str | None = None

    @property
    def outputs(self) -> Outputs:
        """In the order of the stages and of the candidates."""
        names = [task.name for task in self.job.graph.tasks if task.name in self.references]
        return Outputs(self.job.store, {name: self.references[name] for name in names})

    def add(self, output: Output) -> None:
        self.references[output.task] = output
        progress.info(
            "%-32s %s", output.task, f"{output.seconds:.1f} s" if output.state == "ran" else output.state
        )

    def stopped_by_checks(self) -> list[Finding]:
        validated = self.outputs.find(Validated)
        return validated.critical if validated else []

    def finish(self) -> Result:
        job, standings = self.job, summary.leaderboard(self.job.study, self.outputs)
        result = self._result(standings)
        try:
            result = self._track(result, standings)
        except TrackingError as error:
            remedy = say(
                "The run is kept. When MLflow is back, `assay rerun {run} report` records it.", run=self.run
            )
            result.findings.insert(0, asdict(Finding("tracking_failed", str(error), remedy)))
        run = self._save(result)
        result = run.result
        notices.show_in_prefect(job.workspace, result, self.experiment)
        if critical := self.stopped_by_checks():
            stop = DataCheckError("\n".join(f"{finding.message} {finding.remedy}" for finding in critical))
            stop.result = result
            raise stop
        if job.study.name and result.status == "done" and not job.workspace.contract(job.study.name).exists():
            write_contract(job.workspace, run)
        return result

    def _save(self, result: Result) -> Run:
        outputs = {task: asdict(output) for task, output in self.outputs.references.items()}
        return save_run(self.job.workspace, Run(result, self.settings, outputs, str(flow_run.id)))

    def _result(self, standings: list[Standing]) -> Result:
        study, outputs, analysis = self.job.study, self.outputs, analysis_for(self.job.study)
        metric, evaluated, reported = analysis.scoring.metric, outputs.find(Evaluated), outputs.find(Reported)
        verdict = [each.summary() for each in (evaluated, outputs.find(Promotion)) if each]
        return Result(
            run=self.run,
            status="stopped" if self.stopped_by_checks() else "done" if reported else "partial",
            created=self.created,
            name=study.name,
            source=study.source,
            target=study.target,
            kind=str(study.kind),
            rows=outputs.get(Acquired).rows,
            metric=metric,
            winner=evaluated.winner if evaluated else None,
            holdout={name: _finite(score) for name, score in evaluated.holdout.items()} if evaluated else {},
            verdict=paragraph(*verdict),
            leaderboard=[
                {
                    "model": standing.model,
                    "status": standing.status,
                    "cv_mean": _finite(standing.mean(metric)),
                    "cv_std": _finite(standing.deviation(metric)),
                    **{name: _finite(standing.mean(name)) for name in analysis.judging.companion_metrics},
                    "seconds": round(standing.seconds, 3),
                    "reason": standing.reason or None,
                }
                for standing in standings
            ],
            findings=[asdict(finding) for finding in summary.findings(outputs)],
            tasks=[
                {"name": task, "state": output.state}
                for task, output in outputs.references.items()
                if output.state in ("ran", "reused", "failed")
            ],
            report="report.html" if reported else None,
            files=self._copy_files(),
        )

    def _copy_files(self) -> list[str]:
        """Put the outputs' files in the run's folder, and name those that stand beside the report."""
        folder = self.job.workspace.runs / self.run
        for source in self._file_folders():
            shutil.copytree(source, folder, ignore=shutil.ignore_patterns("figures"), dirs_exist_ok=True)
        if (page := folder / "report.html").exists():
            date = f"{datetime.fromisoformat(self.created):%Y-%m-%d %H:%M} UTC"
            text = page.read_text(encoding="utf-8").replace(RUN_MARK, self.run).replace(DATE_MARK, date)
            page.write_text(text, encoding="utf-8")
        return sorted(path.name for path in folder.glob("*.*") if path != page)

    def _file_folders(self) -> list[Path]:
        keys = [output.key for output in self.references.values() if output.key]
        return [folder for key in keys if (folder := self.job.store.folder(key) / "files").exists()]

    def _track(self, result: Result, standings: list[Standing]) -> Result:
        job, outputs = self.job, self.outputs
        entry = Entry(
            result,
            job.study.model_dump(mode="json") | {"metric": result.metric},
            outputs.get(Acquired).digest,
            [self._child(standing, result.metric) for standing in standings],
            [*self._file_folders(), job.workspace.runs / self.run],  # The run's own report goes on top.
            outputs.get(Evaluated).folder / "model" if result.winner else None,
            {"prefect.flow_run": str(flow_run.id)},
        )
        self.experiment, parent, model_id = tracking.record(job.workspace, entry)
        result = replace(result, mlflow_run_id=parent)
        if model_id and (promotion := outputs.find(Promotion)):
            self._save(result)  # First, so that the alias never names a run that a crash left unrecorded.
            tracking.register(job.workspace, result, model_id, promotion.champion, promotion.promoted)
        return result

    def _child(self, standing: Standing, metric: str) -> Child:
        fit, blended = self.outputs.each(Fitted).get(standing.model), self.outputs.find(Blended)
        parameters: dict[str, Any] = fit.parameters if fit else {}
        if blended and standing.model == BLEND:
            parameters = {f"weight.{name}": weight for name, weight in blended.weights.items()}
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
