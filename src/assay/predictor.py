"""A saved model that scores raw rows: from Python, from the command line and inside MLflow."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

import assay.models  # noqa: F401  Lets the codec find the estimators' classes.
from assay import codec, telemetry
from assay.analyses import analysis_for
from assay.analyses.explaining.saved import SavedExplainer
from assay.analyses.records import SavedModel
from assay.blocks import Finding
from assay.data.frames import values_of
from assay.data.prediction_files import PROBLEM, refuse_other_file, refuse_own_input
from assay.data.reading import Dataset
from assay.data.reading.parts import with_last
from assay.data.reading.values.copies import copied
from assay.data.writing import write_table
from assay.errors import InputError, unknown
from assay.expectations.contract import Contract, read_contract
from assay.extensions import storage
from assay.inspectable import Inspectable
from assay.language import speaking
from assay.served import Served
from assay.study import Study, change_study
from assay.watching import Examined, Watch, examine
from assay.workspace.cluster import Cluster
from assay.workspace.home import Workspace
from assay.workspace.outputs import Store
from assay.workspace.runs import find_run

Source: TypeAlias = str | Path | pd.DataFrame | None
"""None asks a forecast for the steps after its training table."""
Keep: TypeAlias = str | Sequence[str]
"""Columns of the input to copy to the output: a list, names separated by commas, or "all"."""


@dataclass(repr=False)
class Predictor(Inspectable):
    saved: SavedModel
    contract: Contract | None = None
    run: str | None = None
    """The id of the run that made the model."""
    version: str | None = None
    """Its version in the registry, if it was loaded as NAME@champion."""
    findings: list[Finding] = field(default_factory=list)
    """About the rows of the latest call, such as how many had a category that training never saw."""

    @property
    def estimator(self) -> Any:
        return self.saved.model.estimator

    def __repr__(self) -> str:
        return f"Predictor(model={self.saved.model.name!r}, run={self.run!r})"

    def predict(
        self, source: Source = None, *, keep: Keep = (), reasons: int = 0, **settings: Any
    ) -> pd.DataFrame:
        """One row for each input row, in order: ids, kept columns, the prediction, and `problem`.

        A row that cannot be read as training's were has no prediction, and `problem` says why.
        `reasons` adds that many of the leading contributions, in words. `dask` names a scheduler to work on.
        """
        # scikit-learn's scorers and inspection tools call this method by name, and can use only an array.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn."):
            return self._answers(source)["prediction"].to_numpy()
        return _indexed_like(
            source, _joined(list(self.predict_batches(source, keep=keep, reasons=reasons, **settings)))
        )

    def explain(self, source: Source, **settings: Any) -> pd.DataFrame:
        """For each row, `base` and the Shapley contribution of each column. They add up to the prediction.

        For classes that is the probability of the positive class, or else of the row's predicted class.
        A row that has no prediction has no contributions.
        """
        explainer = self._explainer
        study = change_study(self._study, settings) if settings else self._study
        batches = [answers for answers, _ in self._answered(source, study, explainer.contributions)]
        return _indexed_like(source, pd.concat(batches, ignore_index=True))

    def predict_batches(
        self,
        source: Source = None,
        *,
        keep: Keep = (),
        reasons: int = 0,
        as_text: bool = False,
        **settings: Any,
    ) -> Iterator[pd.DataFrame]:
        """The same, a piece at a time, for a file larger than memory. `read` settings say how to read it.

        `as_text` leaves the copied columns as the source spells them, even if they hold only numbers.
        """
        return (
            predictions for predictions, _ in self.scored_batches(source, keep, as_text, settings, reasons)
        )

    def predict_to_file(
        self,
        source: Source,
        output: str | Path,
        *,
        keep: Keep = (),
        reasons: int = 0,
        overwrite: bool = False,
        **settings: Any,
    ) -> int:
        """Write .csv, .parquet or .xlsx, whole or not at all, and return the number of rows.

        A file that holds anything but earlier predictions is replaced only with `overwrite`.
        """
        output = Path(output).expanduser()
        sizes: list[int] = []
        if isinstance(source, str | Path):
            refuse_own_input(str(source), output)

        def batches() -> Iterator[pd.DataFrame]:
            for predictions, batch in self.scored_batches(
                source, keep, output.suffix.lower() == ".csv", settings, reasons
            ):
                if not sizes and not overwrite:
                    refuse_other_file(output, predictions.columns.tolist(), batch.given)
                sizes.append(len(predictions))
                yield predictions

        write_table(batches(), output)
        return sum(sizes)

    @cached_property
    def _study(self) -> Study:
        return Study.model_validate(self.saved.settings)

    @cached_property
    def _explainer(self) -> SavedExplainer:
        return SavedExplainer(self.saved, analysis_for(self._study), self.run)

    @cached_property
    def _levels(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(levels.tolist()) for name, levels in self.saved.levels.items()}

    def _answered(
        self, source: Source, study: Study, answer: Callable[[Dataset], pd.DataFrame]
    ) -> Iterator[tuple[pd.DataFrame, Dataset]]:
        """Each batch's answers, from the cluster if `dask` is set. Sets `findings` after the last."""
        watch, unanswered = Watch(self._levels, self.contract), deque[Dataset]()

        def numbered_batches() -> Iterator[tuple[int, Dataset]]:
            start = 0
            for batch in self._read(source, study):
                unanswered.append(batch)
                yield start, replace(batch)  # Without its cached arrays, which a worker would be sent too.
                start += len(batch.frame)

        work = partial(_examine_and_answer, self.saved, self.contract, study.language, answer)
        map_in_order = Cluster(study.dask).map if study.dask else map
        for (examined, answers), is_last in with_last(map_in_order(work, numbered_batches())):
            batch = unanswered.popleft()
            with speaking(study.language):
                watch.add(batch, examined, is_last)
            yield answers, batch
        with speaking(study.language):
            self.findings = watch.findings()

    def _read(self, source: Source, study: Study) -> Iterator[Dataset]:
        analysis = analysis_for(study)
        source = analysis.next_rows(self.saved) if source is None else source
        with speaking(study.language):
            batches = analysis.read_new(
                self.saved, source if isinstance(source, pd.DataFrame) else str(source)
            )
        while True:
            with speaking(study.language):  # Not held across the yield, where the caller's code runs.
                if (batch := next(batches, None)) is None:
                    return
            yield batch

    def scored_batches(
        self, source: Source, keep: Keep, as_text: bool, settings: dict[str, Any], reasons: int = 0
    ) -> Iterator[tuple[pd.DataFrame, Dataset]]:
        if not isinstance(reasons, Integral) or reasons < 0:
            raise InputError(f"reasons is a count, such as 3. It cannot be {reasons!r}.")
        explainer = self._explainer if reasons else None
        study = change_study(self._study, settings) if settings else self._study
        answer = partial(_predictions, self.saved, study, explainer, reasons)
        keys = study.split.time, study.layout.series
        training = {column.name: column for column in self.saved.columns}
        keys_and_ids = [name for name, column in training.items() if column.role == "id" or name in keys]
        ids = kept = None
        for answers, batch in self._answered(source, study, answer):
            rows, given = len(batch.frame), batch.given or batch.arrays
            if ids is None or kept is None:
                ids = [name for name in keys_and_ids if name in given]
                kept = _kept_names(keep, list(given))
            if keep == "all" and (late := [name for name in given if name not in kept]):
                raise InputError(f"The column {late[0]!r} begins only part-way. Name the columns to keep.")
            outputs = _with_problems({name: values_of(cells) for name, cells in answers.items()}, batch)
            copies = {}
            for name in dict.fromkeys([*(name for name in ids if name not in answers), *kept]):
                cells = given[name] if name in given else pa.nulls(rows)
                copies[f"{name} (input)" if name in outputs else name] = copied(
                    cells, training.get(name), as_text
                )
            columns = copies | outputs
            yield pd.DataFrame(columns, pd.RangeIndex(rows)), batch


def _examine_and_answer(
    saved: SavedModel,
    contract: Contract | None,
    language: str,
    answer: Callable[[Dataset], pd.DataFrame],
    numbered_batch: tuple[int, Dataset],
) -> tuple[Examined, pd.DataFrame]:
    start, batch = numbered_batch
    with speaking(language):
        return examine(saved, contract, batch.frame, start), answer(batch)


def _predictions(
    saved: SavedModel, study: Study, explainer: SavedExplainer | None, reasons: int, batch: Dataset
) -> pd.DataFrame:
    frame = batch.frame
    answers = analysis_for(study).predict(saved, frame) if len(frame) else pd.DataFrame({"prediction": []})
    return answers.assign(**explainer.words(batch, reasons)) if explainer else answers


def _indexed_like(source: Source, answers: pd.DataFrame) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame) and len(source) == len(answers):
        answers.index = source.index
    return answers


def _kept_names(keep: Keep, given: list[str]) -> list[str]:
    if keep == "all":
        return given
    if isinstance(keep, str):
        keep = [keep] if keep in given else [name.strip() for name in keep.split(",") if name.strip()]
    for name in keep:
        if name not in given:
            raise unknown("column to keep", name, given)
    return list(keep)


def _with_problems(answers: dict[str, Any], batch: Dataset) -> dict[str, Any]:
    """Take back the answers for rows that could not be read, and add the column that says why."""
    reasons = np.full(len(batch.frame), None)
    if batch.problems:
        reasons[list(batch.problems)] = list(batch.problems.values())
        places = np.where(pd.isna(reasons), np.arange(len(reasons)), -1)
        answers = {name: _with_gaps(values, places) for name, values in answers.items()}
    name = PROBLEM
    while name in answers:  # A network returns the user's own columns.
        name += "_"
    return answers | {name: pd.array(reasons, "str")}


def _with_gaps(values: Any, places: np.ndarray) -> Any:
    # Classes 0 and 1 must not become 0.0 and 1.0.
    nullable = pd.array(values) if values.dtype.kind in "iub" else values
    return pd.api.extensions.take(nullable, places, allow_fill=True)


def _joined(batches: list[pd.DataFrame]) -> pd.DataFrame:
    if len(batches) == 1:
        return batches[0]
    # A copied column is text throughout if it is text in some batch.
    texts = {name: "str" for batch in batches for name, dtype in batch.dtypes.items() if dtype == "str"}
    return pd.concat([batch.astype(texts) for batch in batches], ignore_index=True)


def load_predictor(workspace: Workspace, model: str) -> Predictor:
    name, at, alias = model.rpartition("@")
    run_id, version = _aliased_version(workspace, name, alias) if at else (model, None)
    run = find_run(workspace, run_id)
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
        run.result.run,
        version,
    )


def _aliased_version(workspace: Workspace, name: str, alias: str) -> tuple[str, str]:
    telemetry.switch_off()
    from assay.workspace.registry import aliased_version

    if (run_and_version := aliased_version(workspace, name, alias)) is None:
        raise InputError(
            f"There is no model {name}@{alias}. A study registers one when it is run with name={name}."
        )
    return run_and_version


def _load_pyfunc(data_path: str) -> Served:
    """MLflow calls this to load a model. Logged models name it and this module, so neither can move."""
    with storage.trusting_all():
        return Served(Predictor(codec.load(Path(data_path) / "model.json")))
