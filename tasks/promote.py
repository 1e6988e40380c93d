"""Decide whether a named study's winner replaces its champion."""

from dataclasses import dataclass, field, replace

from assay import codec
from assay.analyses import analysis_for
from assay.analyses.promotion.contenders import Contender, models_to_compare
from assay.analyses.promotion.decision import Champion, challenge, flaw, refusal
from assay.analyses.promotion.learned import LearnedRows
from assay.analyses.records import SavedModel
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.blocks import Block, Finding, Text
from assay.errors import InputError
from assay.expectations.contract import Contract, read_contract
from assay.expectations.drift import target_has_shifted
from assay.expectations.profile import Spread, profile
from assay.extensions import specs, storage
from assay.frameworks import tracking
from assay.language import paragraph, say
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.evaluate import Evaluated
from assay.tasks.split import Divided
from assay.tasks.stage import SCORING_SETTINGS, stage
from assay.tasks.visualize import Visualized
from assay.workspace.entries import CHAMPION
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs, Stored
from assay.workspace.runs import Run, all_runs, find_run


@dataclass
class Promotion(Stored):
    promoted: bool
    champion: str | None
    """The run that held the alias when the two were compared."""
    blocks: list[Block]
    learned: LearnedRows | None
    """With the next two, what a later challenger needs once this run's table is gone. Format 1 has none."""
    target: Spread | None
    table_read: str | None
    """For a rerun, when the run that read its table began."""

    def summary(self) -> str:
        return paragraph(*(block.text for block in self.blocks if isinstance(block, Text)))


@dataclass(frozen=True)
class History:
    """What the workspace knows of the study before this run."""

    champion: Champion | None
    champion_target: tuple[str | None, Spread | None]
    champion_table: tuple[str, str]
    """Its key, and when it was read."""
    tables_read: dict[str, str]
    contract: Contract | None = field(repr=False)


def contender_of(workspace: Workspace, run: Run) -> Contender:
    """A finished run's model, from whatever is left of the run."""
    outputs = Outputs.of_run(workspace, run)
    if not is_kept(outputs, "evaluate"):
        name = run.result.run
        raise InputError(
            f"The model of run {name} is damaged or gone. `assay rerun {name} evaluate` rebuilds it."
        )
    evaluated = outputs.get(Evaluated)
    fits = evaluated.saved, evaluated.fold_models, evaluated.tested
    if is_kept(outputs, "promote") and (learned := outputs.get(Promotion).learned):
        return Contender(evaluated.saved, models_to_compare(*fits), learned)
    if is_kept(outputs, "acquire") and is_kept(outputs, "split"):
        split = outputs.get(Divided).split
        return Contender.of(
            *fits, outputs.get(Acquired).take(study_of(run, evaluated.saved), split.all_rows), split
        )
    return Contender(evaluated.saved, [evaluated.saved.model], None)


def with_predictions(contender: Contender, evaluated: Evaluated) -> Contender:
    return replace(contender, predictions=evaluated.predictions) if evaluated.fold_models else contender


def study_of(run: Run, saved: SavedModel) -> Study:
    """With the settings that were inferred from its table. Scoring it may import the user's own metric."""
    study = Study.model_validate(run.study | saved.settings)
    storage.require_trust(study.import_paths())
    specs.use_folders(study.code)
    return study


def is_kept(outputs: Outputs, task: str) -> bool:
    key = outputs.references[task].key if task in outputs.references else ""
    return bool(key) and outputs.store.seconds(key) is not None


def _history(workspace: Workspace, study: Study) -> History:
    path, tables_read = workspace.contract(str(study.name)), _tables_read(workspace)
    contract = read_contract(path) if path.exists() else None
    if (run_id := tracking.aliased_run(workspace, str(study.name), CHAMPION)) is None:
        return History(None, (None, None), ("", ""), tables_read, contract)
    run = find_run(workspace, run_id)
    outputs, table = Outputs.of_run(workspace, run), run.outputs["acquire"]
    promotion = outputs.get(Promotion) if is_kept(outputs, "promote") else None
    read = run.result.created
    if table["state"] != "ran":
        read = (promotion and promotion.table_read) or tables_read.get(table["key"], read)
    critical = [finding["code"] for finding in run.result.findings if finding["severity"] == "critical"]
    return History(
        Champion(run_id, contender_of(workspace, run), critical),
        (run.result.target, promotion.target if promotion else None),
        (table["key"], read),
        tables_read,
        contract,
    )


def _tables_read(workspace: Workspace) -> dict[str, str]:
    """When each table was last read, by its key. A rerun reads none, unless it reruns `acquire`."""
    runs = [(run.outputs["acquire"], run.result.created) for run in reversed(all_runs(workspace))]
    return {table["key"]: created for table, created in runs if table["state"] == "ran"}


@stage(
    [*SCORING_SETTINGS, "name", "refit"],
    lookups={"history": _history},
    applies=lambda study: study.name is not None,
    may_fail=True,
    content=lambda promotion: codec.checksum(vars(promotion)),
)
def promote(
    study: Study,
    table: Acquired,
    division: Divided,
    visualized: Visualized,
    evaluated: Evaluated,
    history: History,
) -> Promotion:
    scoring, split, champion = analysis_for(study).scoring, division.split, history.champion
    rows, champion_run = table.take(study, split.all_rows), champion.run if champion else None
    challenger = Contender.of(evaluated.saved, evaluated.fold_models, evaluated.tested, rows, split)
    challenger = with_predictions(challenger, evaluated)
    # An unknown time is that of a run which `clean` has removed, so it counts as the earliest.
    table_read = None if table.reference.state == "ran" else history.tables_read.get(table.reference.key, "0")
    target, shifts = None, []
    if isinstance(scoring, SupervisedScoring):
        column = [column for column in table.columns if column.name == study.target]
        target, shifts = profile(table.frame, column).get(str(study.target)), _shift(study, table, history)

    findings = [finding for output in (table, division, visualized, evaluated) for finding in output.findings]
    champion_table, champion_read = history.champion_table
    if table_read and table.reference.key != champion_table and table_read < champion_read:
        ruling = refusal(champion_run, say("It is a rerun on an older table than the champion's."))
    elif reason := flaw(study, evaluated.winner, findings, was_tested=split.folds.count > 0):
        ruling = refusal(champion_run, reason)
    elif shifts:
        ruling = refusal(champion_run, say("The target has shifted, and `assay accept` must confirm that."))
    else:
        ruling = challenge(scoring, challenger, rows, champion)
    blocks: list[Block] = [Text(ruling.reason), *shifts]
    return Promotion(ruling.promoted, champion_run, blocks, challenger.learned, target, table_read)


def _shift(study: Study, table: Acquired, history: History) -> list[Finding]:
    """Against the contract, which `accept` renews. A workspace without one goes by its champion."""
    name, contract = str(study.target), history.contract
    before, spread = (contract.target, contract.reference.get(name)) if contract else history.champion_target
    if before not in (None, name):
        message = say("The target was {before!r}, and is now {now!r}.", before=before, now=name)
    elif spread and target_has_shifted(spread, table.frame[name]):
        message = say("The distribution of the target {column!r} has shifted.", column=name)
    else:
        return []
    remedy = say(
        "No model is promoted meanwhile. If the change is real, give this run's id to `assay accept`. Then "
        "the next run, or `assay rerun RUN promote --downstream`, may promote."
    )
    return [Finding("target_shift", message, remedy)]
