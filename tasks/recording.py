"""Keep a run's outputs as they come, then record the run: in the workspace, in MLflow and in Prefect."""

import logging
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import escape
from prefect.runtime import flow_run

from assay.analyses import analysis_for
from assay.analyses.records import Standing
from assay.analyses.registry import BLEND
from assay.blocks import Finding, Text
from assay.errors import DataCheckError, InputError, TrackingError
from assay.frameworks import tracking
from assay.language import paragraph, say
from assay.services import notices, recovery, webhook
from assay.services.secrets import given_webhook
from assay.tasks import summary
from assay.tasks.acquire import Acquired
from assay.tasks.blend import Blended
from assay.tasks.contracts import write_contract
from assay.tasks.cross_validate import CrossValidated
from assay.tasks.evaluate import Evaluated
from assay.tasks.job import Job
from assay.tasks.promote import Promotion
from assay.tasks.report import DATE_MARK, RUN_MARK, Reported
from assay.tasks.score import SCORING_FAILED, with_scored_file
from assay.tasks.split import Divided
from assay.tasks.train import Fitted
from assay.tasks.validate import Validated
from assay.workspace import live
from assay.workspace.entries import Child, Entry, Heading, Registration, given_tracking_uri
from assay.workspace.home import write_text
from assay.workspace.outputs import Output, Outputs, release_tables
from assay.workspace.runs import Result, Run, finite_or_none, new_run_id, save_run

if TYPE_CHECKING:
    from assay.workspace.tracking import TrackedRun

progress = logging.getLogger("assay.progress")

_CANDIDATE_TASK_WEIGHT = 5


@contextmanager
def recording(job: Job) -> Iterator["Recorder"]:
    study, workspace = job.study, job.workspace
    recorder = Recorder(job, study.model_dump(mode="json"))
    contact = {"name": study.name, "source": study.source, "notify": given_webhook.get() or study.notify}
    with webhook.reporting_failure(None, contact):
        recovery.report_abandoned_runs(workspace)
        notices.label_flow_run(study, recorder.run)
        stored_contact = webhook.begin_run(workspace, recorder.run)
        try:
            with live.in_progress(workspace, recorder.run, flow_run.id, study=stored_contact):
                yield recorder
        except BaseException as error:
            recorder.fail(error)
            raise
        finally:
            release_tables()
    # Not at the start, when the last records of a run that was just killed may still be on their way.
    recovery.close_abandoned_runs(workspace)


@dataclass
class Recorder:
    job: Job
    settings: dict[str, Any]
    """As they were given, before the kind was inferred."""
    run: str = field(default_factory=new_run_id)
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    references: dict[str, Output] = field(default_factory=dict)
    """By task, in the order in which they finished."""
    is_recorded: bool = False

    @cached_property
    def mlflow(self) -> "TrackedRun":
        """First used once the table is read, since the study's kind has a say in its experiment."""
        study, tags = self.job.study, {"prefect.flow_run": str(flow_run.id)}
        heading = Heading(self.run, self.created, study.name, study.source, study.target, study.kind, tags)
        return tracking.TrackedRun(self.job.workspace, heading)

    @property
    def outputs(self) -> Outputs:
        """In the order of the stages and of the candidates."""
        names = [task.name for task in self.job.graph.tasks if task.name in self.references]
        return Outputs(self.job.store, {name: self.references[name] for name in names})

    def add(self, output: Output) -> None:
        self.references[output.task] = output
        outcome = f"{output.seconds:.1f} s" if output.state == "ran" else output.state
        progress.info("%-32s %s", output.task, outcome, extra={"share_done": self._share_done()})
        if output.task != Acquired.stage:
            self.mlflow.show_progress(*self._finished_candidate(output))

    def _share_done(self) -> float:
        """Of the work, roughly: the candidates' tasks take most of the time."""
        if not self.job.candidates:
            return 0.0
        lost = {summary.candidate_of(task) for task, output in self.references.items() if not output.key}
        done = left = 0
        for task in self.job.graph.tasks:
            weight = _CANDIDATE_TASK_WEIGHT if task.candidate else 1
            if task.name in self.references:
                done += weight * (self.references[task.name].state == "ran")
            elif task.candidate not in lost:
                left += weight
        return done / (done + left) if left else 1.0

    def stopped_by_checks(self) -> list[Finding]:
        validated = self.outputs.find(Validated)
        return validated.critical if validated else []

    def fail(self, error: BaseException) -> None:
        if self.is_recorded:
            return
        if not isinstance(error, Exception):
            self.mlflow.fail("It was interrupted. Run it again to resume from the finished tasks.", "KILLED")
            return
        self.mlflow.fail(webhook.reason_for(error))
        notices.show_failure(self.run, webhook.reason_for(error))

    def finish(self) -> Result:
        job, standings = self.job, summary.leaderboard(self.job.study, self.outputs)
        result = self._tracked(self._result(standings), standings)
        run = self._save(result)
        # A rerun's settings may be old, and it would replace a newer file.
        if job.study.score.output and not job.rerun:
            run = self._save(with_scored_file(job, result))
        result, self.is_recorded = run.result, True
        notices.show_in_prefect(job.workspace, result, self.mlflow.experiment)
        if job.study.name and result.status == "done" and not job.workspace.contract(job.study.name).exists():
            write_contract(job.workspace, run)
        critical = self.stopped_by_checks()
        faults = [
            *map(asdict, critical),
            *(each for each in result.findings if each["code"] == SCORING_FAILED),
        ]
        if faults:
            reasons = "\n".join(f"{fault['message']} {fault['remedy']}" for fault in faults)
            error = DataCheckError(reasons) if critical else InputError(reasons)
            error.result = result
            raise error
        return result

    def _save(self, result: Result) -> Run:
        outputs = {task: asdict(output) for task, output in self.outputs.references.items()}
        return save_run(self.job.workspace, Run(result, self.settings, outputs, flow_run.id))

    def _result(self, standings: list[Standing]) -> Result:
        study, outputs, analysis = self.job.study, self.outputs, analysis_for(self.job.study)
        metric, evaluated, reported = analysis.scoring.metric, outputs.find(Evaluated), outputs.find(Reported)
        verdict = [each.summary() for each in (evaluated, outputs.find(Promotion)) if each]
        if self.job.rerun and not evaluated:
            verdict = self._rerun_summaries()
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
            holdout={name: finite_or_none(score) for name, score in evaluated.holdout.items()}
            if evaluated
            else {},
            verdict=paragraph(*verdict),
            leaderboard=[
                {
                    "model": standing.model,
                    "status": standing.status,
                    "cv_mean": finite_or_none(standing.mean(metric)),
                    "cv_std": finite_or_none(standing.deviation(metric)),
                    **{
                        name: finite_or_none(standing.mean(name))
                        for name in analysis.judging.companion_metrics
                    },
                    "seconds": round(standing.seconds, 3),
                    "reason": standing.reason or None,
                }
                for standing in standings
            ],
            findings=[asdict(finding) for finding in summary.findings(study, outputs)],
            tasks=[
                {"name": task, "state": output.state}
                for task, output in outputs.references.items()
                if output.state in ("ran", "reused", "failed")
            ],
            report="report.html" if reported else None,
            files=self._copy_files(),
            split="time" if study.layout.window else study.split.method,
        )

    def _rerun_summaries(self) -> list[str]:
        """A rerun that left the verdict stale shows what its own tasks found."""
        ran = [
            task
            for task in self.job.graph.tasks
            if task.name in self.references and self.references[task.name].state == "ran"
        ]
        return [
            f"{task.name}: {self.job.store.open(self.references[task.name], task.stage.gives).summary()}"
            for task in ran
        ]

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

    def _tracked(self, result: Result, standings: list[Standing]) -> Result:
        """Record the run in MLflow. The result says what MLflow and its registry really did."""
        children = {standing.model: self._child(standing) for standing in standings}
        promotion, registration = self.outputs.find(Promotion), None
        try:
            if result.winner:
                saved_model = self.outputs.get(Evaluated).folder / "model"
                parent, model_id = self.mlflow.log_model(saved_model, children[result.winner])
                result = replace(result, mlflow_run_id=parent)
                if result.name or given_tracking_uri():  # Its page can register an unnamed run's model.
                    registration = self._register(result, model_id, promotion)
            if promotion and promotion.promoted and registration and not registration.promoted:
                outcome = say(
                    "This model did not become the champion: while it was being compared, the alias moved to "
                    "{run}. Rerun the task `promote` to compare the two.",
                    run=registration.champion,
                )
                result = self._with_outcome(result, promotion, outcome)
            return replace(result, mlflow_run_id=self.mlflow.finish(self._entry(result, children)))
        except TrackingError as error:
            self.mlflow.fail(str(error))
            webhook.report_problem(str(error))
            if promotion and promotion.promoted and not registration:
                outcome = say("This model did not become the champion, because it could not be registered.")
                result = self._with_outcome(result, promotion, outcome)
            remedy = say(
                "The run is kept. When MLflow is back, `assay rerun {run} report` records it.", run=self.run
            )
            finding = asdict(Finding("tracking_failed", str(error), remedy))
            return replace(result, findings=[finding, *result.findings])

    def _register(self, result: Result, model_id: str, promotion: Promotion | None) -> Registration | None:
        workspace = self.job.workspace
        self._save(result)  # First, so that the alias never names a run that a crash left unrecorded.
        tracking.share(workspace, self.run, model_id)
        if promotion is None:
            return None
        return tracking.register(workspace, result, model_id, promotion.champion, promotion.promoted)

    def _with_outcome(self, result: Result, promotion: Promotion, outcome: str) -> Result:
        """The report was written before the registry was asked, so its sentence is replaced there too."""
        first, *others = (escape(block.text) for block in promotion.blocks if isinstance(block, Text))
        if result.report:
            page = self.job.workspace.runs / self.run / result.report
            text = page.read_text(encoding="utf-8").replace(first, escape(outcome))
            for sentence in others:
                text = text.replace(sentence, "")
            write_text(page, text)
        return replace(result, verdict=result.verdict.replace(promotion.summary(), outcome))

    def _entry(self, result: Result, children: dict[str, Child]) -> Entry:
        self._save(result)  # The record is among the artifacts.
        figures = [folder / "figures" for folder in self._file_folders() if (folder / "figures").exists()]
        settings = self.job.study.model_dump(mode="json") | {"metric": result.metric}
        if division := self.outputs.find(Divided):
            settings["folds"] = self.job.study.fold_count(len(division.split.training))
        return Entry(
            result,
            settings,
            self.outputs.get(Acquired).digest,
            list(children.values()),
            {self.job.workspace.runs / self.run: None} | dict.fromkeys(figures, "figures"),
        )

    def _finished_candidate(self, output: Output) -> list[Child]:
        name = summary.candidate_of(output.task)
        if name and output.state == "failed":
            return [self._child(Standing(name, "failed", output.reason))]
        if name and (validated := self.outputs.each(CrossValidated).get(name)):
            own = [each for task, each in self.references.items() if summary.candidate_of(task) == name]
            return [self._child(Standing(name, "ok", "", validated.folds, sum(each.seconds for each in own)))]
        return []

    def _child(self, standing: Standing) -> Child:
        fit, blended = self.outputs.each(Fitted).get(standing.model), self.outputs.find(Blended)
        parameters: dict[str, Any] = fit.parameters if fit else {}
        if blended and standing.model == BLEND:
            parameters = {f"weight.{name}": weight for name, weight in blended.weights.items()}
        metrics = {"seconds": [standing.seconds]}
        for name in standing.metrics:
            metrics[f"cv_{name}"] = [standing.mean(name)]
            metrics[f"cv_std_{name}"] = [standing.deviation(name)]
            metrics[f"fold_{name}"] = standing.scores(name).tolist()
        for name in standing.folds[0].training if standing.folds else []:
            metrics[f"fold_training_{name}"] = [fold.training.get(name, math.nan) for fold in standing.folds]
        return Child(standing.model, standing.status, standing.reason, parameters, metrics)
