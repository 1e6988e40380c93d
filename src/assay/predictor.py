"""A saved model that scores raw rows: from Python, from the command line and inside MLflow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

import assay.models  # noqa: F401  Lets the codec find the estimators' classes.
from assay import codec, telemetry
from assay.analyses import analysis_for
from assay.analyses.records import SavedModel
from assay.blocks import Finding
from assay.data.writing import write_table
from assay.errors import DataCheckError, InputError
from assay.expectations.contract import Contract, read_contract
from assay.expectations.profile import drift
from assay.language import counted, listed, say, speaking
from assay.models.inputs import level_codes
from assay.study import Study, change_study
from assay.workspace.home import Workspace
from assay.workspace.outputs import Store
from assay.workspace.runs import find_run

Source: TypeAlias = str | Path | pd.DataFrame


@dataclass
class Tally:
    """What was noticed in the rows scored so far."""

    rows: int = 0
    unseen: Counter[str] = field(default_factory=Counter)
    unseen_rows: int = 0
    unrouted: int = 0
    counts: dict[str, np.ndarray] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)


@dataclass
class Predictor:
    saved: SavedModel
    contract: Contract | None = None
    findings: list[Finding] = field(default_factory=list)
    """About the rows of the latest call, such as how many had a category that training never saw."""

    @property
    def estimator(self) -> Any:
        return self.saved.model.estimator

    def predict(self, source: Source, **settings: Any) -> pd.DataFrame:
        """One row for each input row, in order: any id columns, then the prediction."""
        predictions = pd.concat(self.predict_batches(source, **settings), ignore_index=True)
        return (
            predictions.set_axis(source.index)
            if isinstance(source, pd.DataFrame) and len(source) == len(predictions)
            else predictions
        )

    def predict_batches(self, source: Source, **settings: Any) -> Iterator[pd.DataFrame]:
        """The same, a piece at a time, for a file larger than memory. `read` settings say how to read it."""
        study = change_study(Study.model_validate(self.saved.settings), settings)
        analysis, tally = analysis_for(study), Tally()
        ids = [column.name for column in self.saved.columns if column.role == "id"]
        with speaking(study.language):
            batches = analysis.read_new(
                self.saved, source if isinstance(source, pd.DataFrame) else str(source)
            )
        while True:
            with speaking(study.language):  # Not held across the yield, where the caller's code runs.
                if (batch := next(batches, None)) is None:
                    self.findings = self._findings(tally)
                    return
                frame = batch.frame.reset_index(drop=True)
                self._inspect(frame, batch.notes, tally)
            predictions = (
                analysis.predict(self.saved, frame).reset_index(drop=True)
                if len(frame)
                else pd.DataFrame({"prediction": []})
            )
            yield pd.concat(
                [frame[[name for name in ids if name in frame and name not in predictions]], predictions],
                axis=1,
            )

    def predict_to_file(self, source: Source, output: Path, **settings: Any) -> int:
        """Write .csv, .parquet or .xlsx, whole or not at all, and return the number of rows."""
        if not isinstance(source, pd.DataFrame) and output.resolve() == Path(source).resolve():
            raise InputError(f"The output {output} would replace the input. Choose another file.")
        sizes = []

        def batches() -> Iterator[pd.DataFrame]:
            for batch in self.predict_batches(source, **settings):
                sizes.append(len(batch))
                yield batch

        write_table(batches(), output)
        return sum(sizes)

    def _inspect(self, frame: pd.DataFrame, notes: list[str], tally: Tally) -> None:
        remedy = say("The settings under `read` and `columns` change how the table is read.")
        tally.findings |= {note: Finding("reading", note, remedy, "note") for note in notes}
        novel = np.zeros(len(frame), bool)
        for name, levels in self.saved.levels.items():
            if name in frame:
                new = (level_codes(frame[name], levels) < 0) & frame[name].notna().to_numpy()
                tally.unseen += Counter({name: int(new.sum())})
                novel |= new
        tally.unseen_rows += int(novel.sum())
        if hasattr(self.estimator, "count_unrouted") and len(frame):
            tally.unrouted += self.estimator.count_unrouted(self.saved.model.preparation.apply(frame))
        if self.contract and len(frame):
            self._hold_to(self.contract, frame.set_axis(frame.index + tally.rows), tally)
        tally.rows += len(frame)

    def _hold_to(self, contract: Contract, frame: pd.DataFrame, tally: Tally) -> None:
        types = {column.name: column.type for column in self.saved.columns}
        for name, spread in contract.reference.items():
            if name in frame and contract.types.get(name) == types.get(name):
                tally.counts[name] = spread.count(frame[name]) + tally.counts.get(name, 0)
        # New categories are counted already, and Great Expectations takes seconds to load.
        checks = [
            check
            for check in contract.checks_for(frame, whole_table=False)
            if check.code != "new_categories" or check.severity == "critical"
        ]
        if not checks:
            return
        telemetry.switch_off()
        from assay.expectations.validation import validate

        for outcome in validate(frame, checks, "predict")[0]:
            if not outcome.passed and outcome.check.severity == "critical":
                raise DataCheckError(f"{outcome.finding().message} Correct the rows, or edit the contract.")
            if not outcome.passed:
                tally.findings.setdefault(outcome.check.rule, outcome.finding())

    def _findings(self, tally: Tally) -> list[Finding]:
        findings = list(tally.findings.values())
        if tally.unseen_rows:
            message = say(
                "An unseen category, in {columns}, was met in {rows}.",
                columns=listed(tally.unseen),
                rows=counted(tally.unseen_rows, "row"),
            )
            findings.append(
                Finding("new_categories", message, say("Those rows have predictions, but less certain ones."))
            )
        if tally.unrouted:
            message = say("No branch of the tree fits {rows}.", rows=counted(tally.unrouted, "row"))
            findings.append(
                Finding("no_branch", message, say("Those rows have predictions, but less certain ones."))
            )
        changes = drift(self.contract.reference, tally.counts) if self.contract else []
        return findings + [block for block in changes if isinstance(block, Finding)]


def load_predictor(workspace: Workspace, model: str) -> Predictor:
    name, at, alias = model.rpartition("@")
    run = find_run(workspace, _aliased_run(workspace, name, alias) if at else model)
    if run.result.winner is None:
        remedy = (
            f"`assay rerun {run.result.run} evaluate --downstream` makes one."
            if run.result.status == "partial"
            else "Correct the data and run again."
        )
        raise InputError(f"Run {run.result.run} has no model: its status is {run.result.status}. {remedy}")
    store, key = Store(workspace), run.outputs["evaluate"]["key"]
    if store.seconds(key) is None:
        raise InputError(
            f"The model of run {run.result.run} is damaged or gone. "
            f"`assay rerun {run.result.run} evaluate` rebuilds it."
        )
    path = workspace.contract(run.result.name) if run.result.name else None
    return Predictor(
        codec.load(store.folder(key) / "model" / "model.json"),
        read_contract(path) if path and path.exists() else None,
    )


def _aliased_run(workspace: Workspace, name: str, alias: str) -> str:
    telemetry.switch_off()
    from assay.workspace.tracking import aliased_run

    run_id = aliased_run(workspace, name, alias) if workspace.root.exists() else None
    if run_id is None:
        raise InputError(
            f"There is no model {name}@{alias}. A study registers one when it is run with name={name}."
        )
    return run_id


class _Served:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        return self.predictor.predict(pd.DataFrame(model_input))


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this to load a model. Logged models name it and this module, so neither can move."""
    return _Served(Predictor(codec.load(Path(data_path) / "model.json")))
