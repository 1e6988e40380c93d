"""What classification and regression share: reading and dividing a table that has a target."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from assay.analyses import exploring, quality
from assay.analyses.base import Analysis
from assay.analyses.records import SavedModel
from assay.analyses.supervised import dating, leaks, series, targets
from assay.blocks import Block, Finding
from assay.data.columns import Column
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.reading.new_rows import joined_batches
from assay.data.reading.sampling import Sampling
from assay.data.recipe import steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split, split_rows
from assay.data.steps import Step
from assay.errors import InputError
from assay.language import counted, say
from assay.study import KINDS


class SupervisedAnalysis(Analysis):
    forms = get_args(Form)
    learns_text = True

    @property
    def target(self) -> str:
        if self.study.target is None:
            raise InputError(
                f"Name the column to predict with --target, or give --kind: {', '.join(KINDS[2:])}."
            )
        return self.study.target

    def target_column(self, columns: list[Column]) -> Column:
        return next(column for column in columns if column.name == self.target)

    def sampling(self) -> Sampling | None:
        study = self.study
        if study.layout.window or study.layout.horizon:  # A row's features come from its neighbours.
            return None

        def are_classes(values: np.ndarray) -> bool:
            return (study.kind or targets.inferred_kind(pd.Series(values.repeat(3)))[0]) == "classify"

        return Sampling(self.target, study.split.group, are_classes)

    def read(self, source: str | pd.DataFrame) -> Dataset:
        data = self.read_rows(source)
        return series.windowed(data, self.study) if self.study.layout.window else data

    def read_rows(self, source: str | pd.DataFrame) -> Dataset:
        if self.study.layout.horizon and self.study.kind == "classify":
            raise InputError("layout.horizon forecasts numbers, and not classes. Remove it, or `kind`.")
        target, data = self.target, super().read(source)
        if self.target_column(data.columns).type == "date":
            raise InputError(
                f"The target {target!r} holds dates. Predict a number of days, or set its type to category."
            )
        time = self.study.split.time
        if time and len(data.frame) and data.frame[time].dtype.kind not in "fiuM":
            raise InputError(
                f"split.time needs dates or numbers, and {time!r} holds words. Set its type, or correct it."
            )
        return targets.with_measured_target(data, self.study)

    def infer_settings(self, data: Dataset) -> tuple[dict[str, Any], list[Finding]]:
        target = data.frame[self.target]
        kind, findings = (self.study.kind, []) if self.study.kind else targets.inferred_kind(target)
        inferred: dict[str, Any] = {"kind": kind}
        if kind == "classify" and target.nunique() == 2:
            rows = Rows(data, self.study.model_copy(update={"kind": kind}), np.flatnonzero(target.notna()))
            inferred["decide.positive"] = targets.rarer_class(rows.labels)
        study = self.study.model_copy(update={"kind": kind})
        has_layout = any(study.layout.model_dump().values())
        if study.split.detect_time and study.split.method == "random" and not has_layout:
            time, notes = dating.time_that_matters(data, study)
            inferred, findings = inferred | ({"split.time": time} if time else {}), [*findings, *notes]
        return inferred, findings

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        rows, left_out = targets.labelled_rows(data, self.study)
        rows, blocks = dating.without_undated(rows)
        split = split_rows(rows, self.scoring.has_classes, rng)
        blocks += left_out
        blocks += quality.few_rows(split)
        folds, asked = split.folds.count, self.study.fold_count(len(split.training))
        if 0 < folds < asked:
            message = say(
                "There are only enough rows, groups or times for {folds}, in place of {asked}.",
                folds=counted(folds, "fold"),
                asked=asked,
            )
            blocks.append(Finding("fewer_folds", message, say("Expect a noisy leaderboard."), "note"))
        if rows.data.frame[self.target].take(split.training).nunique() < 2:
            raise InputError(
                f"Once the hold-out is set aside, every training row has the same {self.target!r}. Add rows "
                "with other values, or change the settings under `split`."
            )
        return split, [*blocks, *leaks.duplicates(data, self.study, split, rng)]

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        measured = not self.scoring.has_classes
        return [
            *leaks.giveaways(rows, self.scoring.has_classes, rng),
            *quality.column_findings(rows, rng, measured),
            *exploring.figures(rows, rng, measured),
        ]

    def steps(self, form: Form) -> list[Step]:
        return steps_for(
            form, self.study.prepare, keep_constants=any(self.study.layout.model_dump().values())
        )

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        if not self.study.layout.window:
            return super().read_new(saved, source)
        features, time = saved.model.features, self.study.split.time
        names = [column.name for column in saved.columns if series.lag_name(column.name, 1) in features]
        names.sort(key=lambda name: features.index(series.lag_name(name, 1)))
        data = joined_batches(self.read_columns(saved, source, [*names, time] if time else names))
        note = say(
            "The earliest {rows} lack a whole window of history, so their predictions mean little.",
            rows=counted(min(self.study.layout.window, len(data.frame)), "row"),
        )
        frame = series.with_lags(data.frame, names, self.study)
        return iter([replace(data, frame=frame, notes=[*data.notes, note])])
