"""Put the report together from what the other stages said."""

from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import pandas as pd
from prefect.states import State

from assay.analyses.records import Standing
from assay.analyses.registry import find_algorithm
from assay.blocks import Block, Finding, Listing, Section, Strips, Table, Text
from assay.frameworks import page
from assay.language import counted, paragraph, say
from assay.tasks.job import Job, Outputs, stage
from assay.tasks.summary import findings, leaderboard


@stage("report")
def report(job: Job, inputs: Outputs) -> State:
    return job.produce("report", inputs, job.study.model_dump(mode="json"), lambda: _render(job, inputs))


def _render(job: Job, inputs: Outputs) -> dict[str, Any]:
    study, facts = job.study, job.store.load(inputs["acquire"], "facts")
    table = PurePath(study.source or "DataFrame").name
    strip = [(say("Source"), table), (say("Kind"), str(study.kind)), (say("Rows"), f"{facts['rows']:,}")]
    strip += [(say("Target"), study.target)] if study.target else []
    strip += [(say("Data digest"), facts["digest"][:12]), ("assay", version("assay"))]
    files = page.render_report(study.name or table, strip, sections(job, inputs))
    return {f"files/{name}": text for name, text in files.items()}


def sections(job: Job, inputs: Outputs) -> list[Section]:
    def said(task: str, with_findings: bool = False) -> list[Block]:
        """Findings are said once: at the top, or beside the losing model that they concern."""
        blocks = job.store.load(inputs[task], "blocks") if task in inputs and inputs[task].key else []
        return [block for block in blocks if with_findings or not isinstance(block, Finding)]

    data = Section(say("The data and its checks"), [_columns(job, inputs), *said("validate"), *said("split")])
    if "evaluate" not in inputs:
        stopped = Text(say("A data check stopped this run before any model was trained."))
        return [Section(say("Verdict"), [stopped, *findings(job, inputs)]), data]
    standings = leaderboard(job, inputs)
    explanations: list[Block] = [
        Section(
            f"{name}: {find_algorithm(str(job.study.kind), name).described()}",
            said(f"train:{name}", with_findings=place > 0),
            collapsed=place > 0,
        )
        for place, name in enumerate(standing.model for standing in standings if standing.status == "ok")
    ]
    losers = {f"train:{standing.model}" for standing in standings[1:] if standing.status == "ok"}
    leading = findings(job, {task: output for task, output in inputs.items() if task not in losers})
    settings = job.study.model_dump(mode="json", exclude_defaults=True, exclude={"source"}) | {
        "seed": job.study.seed
    }
    return [
        Section(say("Verdict"), [*said("evaluate"), *said("promote"), *leading]),
        data,
        Section(say("A look at the data"), said("visualize")),
        Section(say("Leaderboard"), [_design(job, inputs), *_leaderboard(job, inputs, standings)]),
        *job.store.load(inputs["evaluate"], "sections"),
        Section(say("What each model learned"), explanations),
        Section(say("Preparation"), said("preprocess"), collapsed=True),
        Section(
            say("Settings"),
            [
                Listing(
                    say("Those that differ from the defaults"),
                    [f"{key}: {value}" for key, value in settings.items()],
                )
            ],
            collapsed=True,
        ),
    ]


def _columns(job: Job, inputs: Outputs) -> Table:
    study = job.study
    purposes = {study.split.group: say("group"), study.split.time: say("time"), study.target: say("target")}
    words = {"number": say("number"), "category": say("category"), "date": say("date"), "text": say("text")}
    words |= {"feature": say("feature"), "id": say("id"), "constant": say("constant"), "empty": say("empty")}
    lines = [
        (
            column.name,
            words[column.type],
            purposes.get(column.name, words[column.role]),
            column.missing,
            column.summary,
        )
        for column in job.store.load(inputs["acquire"], "columns")
    ]
    frame = pd.DataFrame(
        lines, columns=[say("Column"), say("Type"), say("Role"), say("Missing"), say("Summary")]
    )
    return Table(say("Columns"), frame, searchable=len(frame) > 40)


def _design(job: Job, inputs: Outputs) -> Text:
    split, rule = job.store.load(inputs["split"], "split"), job.study.split
    sentences = [
        say(
            "The hold-out has {held}. On the other {rows}, every candidate was scored on the same {folds}.",
            held=counted(len(split.holdout), "row"),
            rows=counted(len(split.training), "row"),
            folds=counted(split.folds.scored_in.max() + 1, "fold"),
        )
    ]
    if rule.group:
        sentences.append(say("The rows of one {column!r} always stay together.", column=rule.group))
    if split.folds.in_time_order:
        sentences.append(say("Every model is scored only on rows later than those it learned from."))
    return Text(paragraph(*sentences, *job.analysis.method_notes(len(split.training))))


def _leaderboard(job: Job, inputs: Outputs, standings: list[Standing]) -> list[Block]:
    metric = job.analysis.metric
    words = {"ok": "", "skipped": say("Skipped:"), "failed": say("Failed:")}

    def remark(standing: Standing) -> str:
        if standing.status != "ok":
            return paragraph(words[standing.status], standing.reason)
        found = job.store.load(inputs[f"train:{standing.model}"], "findings")
        return paragraph(*(finding.message for finding in found if finding.code == "sampled"))

    frame = pd.DataFrame(
        {
            say("Mean {metric}", metric=metric): [standing.mean(metric) for standing in standings],
            say("Standard deviation"): [standing.deviation(metric) for standing in standings],
            say("Seconds"): [
                round(standing.seconds, 2) if standing.folds else None for standing in standings
            ],
            say("Remarks"): [remark(standing) for standing in standings],
        },
        pd.Index([standing.model for standing in standings], name=say("Model")),
    )
    if not frame[say("Remarks")].str.len().any():
        del frame[say("Remarks")]
    spread = {standing.model: standing.scores(metric) for standing in standings if standing.folds}
    return [Table(say("Cross-validation"), frame), Strips(say("Scores over the folds"), metric, spread)]
