"""Put the report together from what the other stages said."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import pandas as pd

from assay.analyses import analysis_for
from assay.analyses.records import Standing
from assay.analyses.registry import BASELINE, BLEND, title_of
from assay.blocks import Block, Finding, Listing, Section, SideBySide, Strips, Table, Text
from assay.frameworks import page
from assay.language import counted, metric_title, paragraph, say
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.blend import Blended
from assay.tasks.evaluate import Evaluated
from assay.tasks.preprocess import Preprocessed
from assay.tasks.promote import Promotion
from assay.tasks.split import Divided
from assay.tasks.stage import stage
from assay.tasks.summary import findings, leaderboard
from assay.tasks.train import Fitted
from assay.tasks.validate import Validated
from assay.tasks.visualize import Visualized
from assay.workspace.outputs import Outputs, Stored

RUN_MARK, DATE_MARK = "\ue000run\ue000", "\ue000date\ue000"
"""Runs share a stored report. The copy in each run's folder has its id and its date in these places."""
_LEADING_DOUBTS, _OPEN_NOTES = 3, 2


@dataclass
class Reported(Stored):
    files: dict[str, Any]

    def summary(self) -> str:
        return f"The report and {len(self.files) - 1} files of figures."


@stage(list(Study.model_fields))
def report(study: Study, outputs: Outputs) -> Reported:
    table, source = outputs.get(Acquired), PurePath(study.source or "DataFrame").name
    facts = [(say("Source"), source)] if study.name else []
    facts += [(say("Kind"), str(study.kind)), (say("Rows"), f"{table.rows:,}")]
    facts += [(say("Target"), study.target)] if study.target else []
    facts += [(say("Run"), RUN_MARK), (say("Date"), DATE_MARK)]
    facts += [(say("Data digest"), table.digest[:12]), ("assay", version("assay"))]
    return Reported(page.render_report(study.name or source, facts, sections(study, outputs)))


def sections(study: Study, outputs: Outputs) -> list[Section]:
    def blocks_of(gives: Any) -> list[Block]:
        """Findings are said once: at the top, or beside the losing model that they concern."""
        output = outputs.find(gives)
        return _without_findings(output.blocks) if output else []

    columns = _columns(study, outputs.get(Acquired))
    data = Section(say("The data and its checks"), [columns, *blocks_of(Validated), *blocks_of(Divided)])
    if (evaluated := outputs.find(Evaluated)) is None:
        stopped = Text(say("A data check stopped this run before any model was trained."))
        return [Section(say("Verdict"), [stopped, *findings(study, outputs)]), data]
    standings = leaderboard(study, outputs)
    losers = {f"train:{standing.model}" for standing in standings[1:]}
    settings = study.model_dump(mode="json", exclude_defaults=True, exclude={"source"}) | {"seed": study.seed}
    changed = Listing(
        say("Those that differ from the defaults"), [f"{key}: {value}" for key, value in settings.items()]
    )
    return [
        _verdict([*blocks_of(Evaluated), *blocks_of(Promotion)], findings(study, outputs, losers)),
        *(section for section in evaluated.sections if not section.collapsed),
        Section(
            say("Leaderboard"),
            [
                _design(study, outputs.get(Divided)),
                *_leaderboard(study, outputs, standings),
                *(section for section in evaluated.sections if section.collapsed),
            ],
        ),
        data,
        Section(say("A look at the data"), blocks_of(Visualized)),
        Section(say("What each model learned"), _explanations(study, outputs, standings)),
        Section(say("Preparation"), blocks_of(Preprocessed), collapsed=True),
        Section(say("Settings"), [changed], collapsed=True),
    ]


def _verdict(blocks: list[Block], found: list[Finding]) -> Section:
    """What to distrust comes before the charts, so that it is on the first screen. Notes come last."""
    doubts = [finding for finding in found if finding.severity != "note"]
    notes: list[Block] = [finding for finding in found if finding.severity == "note"]
    if len(notes) > _OPEN_NOTES:
        notes = [Section(say("Notes ({count})", count=len(notes)), notes, collapsed=True)]
    charts = next((place for place, block in enumerate(blocks) if isinstance(block, SideBySide)), len(blocks))
    first, others = doubts[:_LEADING_DOUBTS], doubts[_LEADING_DOUBTS:]
    return Section(say("Verdict"), [*blocks[:charts], *first, *blocks[charts:], *others, *notes])


def _without_findings(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Finding)]


def _explanations(study: Study, outputs: Outputs, standings: list[Standing]) -> list[Block]:
    fits, explanations = outputs.each(Fitted), []
    scored = {standing.model for standing in standings if standing.status == "ok"}
    for place, name in enumerate(standing.model for standing in standings if standing.status == "ok"):
        blocks = outputs.get(Blended).blocks if name == BLEND else fits[name].blocks
        title = f"{name}: {title_of(str(study.kind), name)}"
        # A lone model is what the study is about, as when a teacher asks for one tree.
        collapsed = place > 0 or len(scored - {BASELINE}) > 1
        explanations.append(Section(title, blocks if place else _without_findings(blocks), collapsed))
    return [*explanations]


def _columns(study: Study, table: Acquired) -> Table:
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
        for column in table.columns
    ]
    frame = pd.DataFrame(
        lines, columns=[say("Column"), say("Type"), say("Role"), say("Missing"), say("Summary")]
    )
    return Table(say("Columns"), frame, searchable=len(frame) > 40)


def _design(study: Study, division: Divided) -> Text:
    split = division.split
    if not split.folds.count:
        return Text(say("The table is too small for folds, so the candidates have no scores."))
    design = {"rows": counted(len(split.training), "row"), "folds": counted(split.folds.count, "fold")}
    if len(split.holdout):
        first = say(
            "The hold-out has {held}. On the other {rows}, every candidate was scored on the same {folds}.",
            held=counted(len(split.holdout), "row"),
            **design,
        )
    else:
        first = say("On all {rows}, every candidate was scored on the same {folds}.", **design)
    sentences = [first]
    if study.split.group:
        sentences.append(say("The rows of one {column!r} always stay together.", column=study.split.group))
    if split.folds.in_time_order:
        sentences.append(say("Every model is scored only on rows later than those it learned from."))
    return Text(paragraph(*sentences, *analysis_for(study).judging.method_notes(len(split.training))))


def _leaderboard(study: Study, outputs: Outputs, standings: list[Standing]) -> list[Block]:
    analysis = analysis_for(study)
    metric = analysis.scoring.metric
    tried = [standing for standing in standings if standing.status != "skipped"]

    def remark(standing: Standing) -> str:
        if standing.status == "failed":
            return paragraph(say("Failed:"), standing.reason)
        tasks = [f"{step}:{standing.model}" for step in ("train", "cross-validate")]
        found = [
            finding for task in tasks if task in outputs.references for finding in outputs.findings(task)
        ]
        return paragraph(*(finding.message for finding in found if finding.code == "sampled"))

    columns: dict[str, list[Any]] = {
        say("Mean {metric}", metric=metric): [standing.mean(metric) for standing in tried],
        say("Standard deviation"): [standing.deviation(metric) for standing in tried],
    }
    for other in analysis.judging.companion_metrics:
        if other != metric and other in tried[0].metrics:
            columns[metric_title(other)] = [standing.mean(other) for standing in tried]
    columns[say("Seconds")] = [
        round(standing.seconds, 2) if standing.status == "ok" else None for standing in tried
    ]
    if any(remarks := [remark(standing) for standing in tried]):
        columns[say("Remarks")] = remarks
    frame = pd.DataFrame(columns, pd.Index([standing.model for standing in tried], name=say("Model")))
    blocks: list[Block] = [Table(say("Cross-validation"), frame, _skipped(standings))]
    if spread := {standing.model: standing.scores(metric) for standing in tried if standing.folds}:
        blocks.append(Strips(say("Scores over the folds"), metric_title(metric), spread))
    return blocks


def _skipped(standings: list[Standing]) -> str:
    """The methods that do not apply, together by reason."""
    by_reason: dict[str, list[str]] = {}
    for standing in standings:
        if standing.status == "skipped":
            by_reason.setdefault(standing.reason, []).append(standing.model)
    sentences = [f"{say(', ').join(names)}: {reason}" for reason, names in by_reason.items()]
    return paragraph(say("Skipped:"), *sentences) if sentences else ""
