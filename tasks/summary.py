"""The leaderboard and the findings, gathered from a run's outputs."""

from collections.abc import Collection
from dataclasses import replace

from assay.analyses import analysis_for
from assay.analyses.advice import suited_to
from assay.analyses.records import Standing
from assay.analyses.registry import BLEND
from assay.blocks import Finding
from assay.language import listed, say
from assay.study import Study
from assay.tasks.blend import Blended
from assay.tasks.cross_validate import CrossValidated
from assay.tasks.evaluate import Evaluated
from assay.workspace.outputs import Output, Outputs

_SEVERITIES = ["critical", "warning", "note"]


def candidate_of(task: str) -> str:
    """Empty for a task that belongs to no candidate."""
    return BLEND if task == BLEND else task.partition(":")[2]


def leaderboard(study: Study, outputs: Outputs) -> list[Standing]:
    """Those that were scored, best first, then the rest."""
    folds = {name: validated.folds for name, validated in outputs.each(CrossValidated).items()}
    if blended := outputs.find(Blended):
        folds[BLEND] = blended.folds
    tasks: dict[str, list[Output]] = {}
    for task, output in outputs.references.items():
        if name := candidate_of(task):
            tasks.setdefault(name, []).append(output)
    scored = [
        Standing(name, "ok", "", folds[name], sum(output.seconds for output in own))
        for name, own in tasks.items()
        if name in folds
    ]
    others = [
        Standing(name, own[-1].state, own[-1].reason)
        for name, own in tasks.items()
        if name not in folds and not own[-1].key
    ]
    return [*analysis_for(study).judging.rank(scored), *others]


def findings(study: Study, outputs: Outputs, without: Collection[str] = ()) -> list[Finding]:
    """The gravest first. What concerns a candidate that lost is only a note. `without` names tasks."""
    evaluated = outputs.find(Evaluated)
    found: list[Finding] = []
    of_losers: list[Finding] = []
    for task, output in outputs.references.items():
        candidate = candidate_of(task)
        if output.state == "failed" and candidate:
            message = say("{name} failed: {reason}", name=candidate, reason=output.reason)
            found.append(Finding("model_failed", message, say("The other candidates are unaffected.")))
        elif output.state == "failed":
            message = say("This model was not compared with the champion: {reason}", reason=output.reason)
            remedy = say("Rerun the task `promote`, or move the alias in MLflow.")
            found.append(Finding("promotion_failed", message, remedy))
        for finding in [] if task in without else outputs.findings(task):
            named = replace(finding, message=f"{candidate}: {finding.message}") if candidate else finding
            if not candidate or (evaluated and candidate == evaluated.winner):
                found.append(named)
            elif finding.code != "sampled":
                of_losers.append(replace(named, severity="note"))
    if stale := [task for task, output in outputs.references.items() if output.state == "stale"]:
        message = say(
            "The inputs of {tasks} have changed, so this run shows no result of theirs.", tasks=listed(stale)
        )
        found.append(
            Finding("stale_results", message, say("Rerun with --downstream to bring them up to date."))
        )
    found.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    return [suited_to(study, finding) for finding in found + of_losers]
