"""What differs between two runs, and whether one's model is better."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from assay.analyses import analysis_for
from assay.analyses.metrics import shown
from assay.analyses.promotion.contenders import Contender, IncomparableError, compare
from assay.analyses.promotion.decision import LEVEL
from assay.analyses.promotion.paired import PairedTest
from assay.data.columns import Column
from assay.errors import InputError
from assay.expectations.drift import drifted_shares
from assay.expectations.profile import profile
from assay.language import paragraph, say, speaking
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.evaluate import Evaluated
from assay.tasks.promote import contender_of, is_kept, study_of, with_predictions
from assay.tasks.split import Divided
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs
from assay.workspace.runs import Run, finite_or_none


@dataclass(frozen=True)
class RunComparison:
    """What `assay.compare` returns. Each pair holds the first run's value, then the second's."""

    runs: list[str]
    winners: list[str | None]
    data: dict[str, Any]
    settings: dict[str, list[Any]]
    """Those that differ, by their dotted names."""
    holdout: dict[str, list[float | None]]
    test: dict[str, Any] | None
    """The paired test. Its `gain` is positive where the second run's model is better."""
    verdict: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def compare_runs(workspace: Workspace, first: Run, second: Run) -> RunComparison:
    runs = [first, second]
    settings = [_dotted(Study.model_validate(run.study).model_dump(mode="json")) for run in runs]
    with speaking(second.study.get("language", "en")):
        test, verdict = _tested(workspace, runs)
    return RunComparison(
        [run.result.run for run in runs],
        [run.result.winner for run in runs],
        _data_changes(workspace, runs),
        {name: pair for name, pair in _paired(*settings).items() if pair[0] != pair[1]},
        _paired(first.result.holdout, second.result.holdout),
        test,
        verdict,
    )


def _paired(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {name: [first.get(name), second.get(name)] for name in {**first, **second}}


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _data_changes(workspace: Workspace, runs: list[Run]) -> dict[str, Any]:
    """What needs both tables is None once `clean` has removed one."""
    outputs = [Outputs.of_run(workspace, run) for run in runs]
    tables = [each.get(Acquired) for each in outputs if is_kept(each, "acquire")]
    before, now = ({column.name: column for column in _columns(each)} for each in outputs)
    readings = {name: [_reading(before[name]), _reading(now[name])] for name in now if name in before}
    changes: dict[str, Any] = {
        "rows": [run.result.rows for run in runs],
        "same_table": None,
        "added_columns": [name for name in now if name not in before],
        "removed_columns": [name for name in before if name not in now],
        "changed_columns": {name: pair for name, pair in readings.items() if pair[0] != pair[1]},
        "drifted_columns": None,
    }
    if len(tables) == len(runs):
        alike = [
            before[name]
            for name in readings
            if before[name].type == now[name].type and now[name].role != "id"
        ]
        reference = profile(tables[0].frame, alike)
        counts = {name: spread.count(tables[1].frame[name]) for name, spread in reference.items()}
        changes["same_table"] = tables[0].digest == tables[1].digest
        changes["drifted_columns"] = drifted_shares(reference, counts)
    return changes


def _columns(outputs: Outputs) -> list[Column]:
    return (
        outputs.get(Acquired).columns if is_kept(outputs, "acquire") else outputs.get(Evaluated).saved.columns
    )


def _reading(column: Column) -> str:
    return f"{column.type}, {column.role}"


def _tested(workspace: Workspace, runs: list[Run]) -> tuple[dict[str, Any] | None, str]:
    """On the later run's table if the other model can score it, and otherwise on the earlier run's."""
    if lacking := [run.result.run for run in runs if run.result.winner is None]:
        return None, say("Run {run} has no model to test.", run=lacking[0])
    if runs[0].result.run == runs[1].result.run:
        raise InputError(f"Both name run {runs[0].result.run}. Give two runs: `assay runs` lists them.")
    contenders = [contender_of(workspace, run) for run in runs]
    reason = say("Neither run's table is kept.")
    for host in sorted(range(len(runs)), key=lambda place: runs[place].result.created, reverse=True):
        if not is_kept(Outputs.of_run(workspace, runs[host]), "acquire"):
            continue
        try:
            metric, test = _test_on(workspace, runs[host], contenders[1 - host], contenders[host])
        except IncomparableError as error:
            words = {"run": runs[1 - host].result.run, "other": runs[host].result.run}
            reason = paragraph(
                say("The model of run {run} cannot score the table of run {other}.", **words), str(error)
            )
            continue
        if test is None:
            reason = say("The rows that neither learned from are too few.")
            continue
        if host == 0:
            test = test._replace(old=test.new, new=test.old, gain=-test.gain)
        return _described(runs, runs[host], metric, test)
    return None, paragraph(say("The models cannot be tested against each other."), reason)


def _test_on(
    workspace: Workspace, run: Run, other: Contender, own: Contender
) -> tuple[str, PairedTest | None]:
    outputs, study = Outputs.of_run(workspace, run), study_of(run, own.saved)
    rows = outputs.get(Acquired).take(study, outputs.get(Divided).split.all_rows)
    scoring = analysis_for(study).scoring
    return scoring.metric, compare(scoring, other, with_predictions(own, outputs.get(Evaluated)), rows).fair


def _described(runs: list[Run], host: Run, metric: str, test: PairedTest) -> tuple[dict[str, Any], str]:
    scores = say(
        "On {rows:,} rows that neither learned from, the {metric} of run {first} is {old}, and that of run "
        "{second} is {new}.",
        rows=test.rows,
        metric=metric,
        first=runs[0].result.run,
        second=runs[1].result.run,
        old=shown(test.old),
        new=shown(test.new),
    )
    better = runs[test.gain > 0].result.run if test.p_value <= LEVEL else None
    if better:
        conclusion = say("The model of run {run} is better (p = {p:.2g}).", run=better, p=test.p_value)
    else:
        conclusion = say("The test cannot tell them apart (p = {p:.2g}).", p=test.p_value)
    figures = {
        "metric": metric,
        "table": host.result.run,
        "rows": test.rows,
        "scores": [finite_or_none(test.old), finite_or_none(test.new)],
        "gain": finite_or_none(test.gain),
        "interval": list(map(finite_or_none, test.interval)),
        "p_value": test.p_value,
        "better": better,
    }
    return figures, paragraph(scores, conclusion)
