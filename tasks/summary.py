"""The leaderboard and the findings, gathered from a run's outputs."""

from dataclasses import replace

from assay.analyses.records import Standing
from assay.blocks import Finding
from assay.language import listed, say
from assay.tasks.job import Job, Outputs, only

_SEVERITIES = ["critical", "warning", "note"]


def leaderboard(job: Job, outputs: Outputs) -> list[Standing]:
    """Those that were scored, best first, then the rest."""
    scored, others = [], []
    for task, trained in only(outputs, "train").items():
        name = task.removeprefix("train:")
        last = outputs.get(f"cross-validate:{name}", trained)
        if last.key:
            scored.append(
                Standing(name, "ok", "", job.store.load(last, "folds"), trained.seconds + last.seconds)
            )
        else:
            others.append(Standing(name, last.state, last.reason))
    return [*job.analysis.rank(scored), *others]


def findings(job: Job, outputs: Outputs) -> list[Finding]:
    """The gravest first. What concerns a candidate that lost is only a note."""
    evaluated = outputs.get("evaluate")
    winner = job.store.load(evaluated, "facts")["winner"] if evaluated and evaluated.key else None
    found: list[Finding] = []
    of_losers: list[Finding] = []
    for task, output in outputs.items():
        candidate = task.partition(":")[2]
        if output.state == "failed" and candidate:
            message = say("{name} failed: {reason}", name=candidate, reason=output.reason)
            found.append(Finding("model_failed", message, say("The other candidates are unaffected.")))
        elif output.state == "failed":
            message = say("This model was not compared with the champion: {reason}", reason=output.reason)
            remedy = say("Rerun the task `promote`, or move the alias in MLflow.")
            found.append(Finding("promotion_failed", message, remedy))
        for finding in job.store.load(output, "findings") if output.key else []:
            if not candidate:
                found.append(finding)
                continue
            named = replace(finding, message=f"{candidate}: {finding.message}")
            if candidate == winner:
                found.append(named)
            elif finding.code != "sampled":
                of_losers.append(replace(named, severity="note"))
    if stale := [task for task, output in outputs.items() if output.state == "stale"]:
        message = say(
            "The inputs of {tasks} have changed, so this run shows no result of theirs.", tasks=listed(stale)
        )
        found.append(
            Finding("stale_results", message, say("Rerun with --downstream to bring them up to date."))
        )
    return sorted(found, key=lambda finding: _SEVERITIES.index(finding.severity)) + of_losers
