"""Which steps prepare the rows for each form of estimator, and those steps once they have learned."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.codec import storable
from assay.data import steps
from assay.data.prepared import Form, TrainingRows
from assay.data.rows import Rows
from assay.data.sharing import learn_shared, learn_steps
from assay.data.steps import Step
from assay.data.steps.base import wordy_names
from assay.extensions import specs
from assay.study.preparing import Preparing


@storable
@dataclass(frozen=True)
class Preparation:
    """Steps that have learned from one set of training rows."""

    features: list[str]
    steps: list[Step]
    sources: Mapping[str, str] | None = None
    """The user's column behind each prepared one."""

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        X = frame if frame.columns.tolist() == self.features else frame[self.features]
        for step in self.steps:
            X = step.apply(X)
        return X

    def describe(self) -> list[Block]:
        return [block for step in self.steps for block in step.describe()]


@storable
@dataclass(frozen=True)
class Recipe:
    """Steps that have learned nothing. Every fit learns its own copy, so no fold sees another's rows."""

    steps: dict[Form, list[Step]]
    widths: dict[Form, int]
    """About how many columns each form has, for planning.

    That of `sparse` is 0 where the table has no text and no many-valued category. `encoded` is then `table`.
    """

    def learn(
        self, form: Form, rows: Rows, seed: int | np.random.Generator
    ) -> tuple[Preparation, TrainingRows]:
        """Callers that give the same rows and seed share the costly steps, and must not write the result."""
        training, chosen = _training_rows(rows), self.steps[form]
        features, number = training.X.columns.tolist(), int(np.random.default_rng(seed).integers(2**63))
        fitted: list[Step] = []
        while rest := chosen[len(fitted) :]:
            if costly := list(takewhile(methodcaller("is_costly", training.X), rest)):
                more, training = learn_shared(costly, training, number)
            else:
                more, training = learn_steps(rest[:1], training, number)
            fitted += more
        return Preparation(features, fitted, training.sources), training

    def survey(self, rows: Rows, seed: int | np.random.Generator) -> list[Block]:
        """Learn every form from these rows, to fill in `widths`. The blocks show what the steps learned."""
        number, described = int(np.random.default_rng(seed).integers(2**63)), {}
        for form in self.steps:
            preparation, prepared = self.learn(form, rows, number)
            self.widths[form] = prepared.X.shape[1]
            if form == "sparse" and not wordy_names(prepared.X):
                self.widths[form] = 0
            if form in ("scaled", "encoded"):
                described[form] = {type(step): step.describe() for step in preparation.steps}
        by_step = described.get("scaled", {})
        others = [blocks for kind, blocks in described.get("encoded", {}).items() if kind not in by_step]
        return [block for blocks in [*by_step.values(), *others] for block in blocks]


def _training_rows(rows: Rows) -> TrainingRows:
    study = rows.study
    training = TrainingRows(rows.X, rows.y, target=study.target or "y", has_classes=study.kind != "regress")
    if study.split.group:
        return training._replace(groups=pd.factorize(rows.column(study.split.group))[0])
    if study.split.time and study.split.time in rows.data.frame:
        return training._replace(times=pd.factorize(rows.column(study.split.time), sort=True)[0])
    return training._replace(times=rows.positions) if study.layout.window else training


def steps_for(form: Form, prepare: Preparing, keep_constants: bool = False) -> list[Step]:
    if prepare.extract != "none":
        form = "scaled"  # Every estimator then gets the same components.
    encodes, all_numbers = form in ("encoded", "ranked"), form in ("design", "scaled", "ranked")
    complete = all_numbers or prepare.balance == "smote" or prepare.stable
    chosen = [
        *map(_user_step, prepare.steps),
        steps.ExpandDates(),
        not keep_constants and steps.DropConstants(),
        prepare.outliers != "keep" and steps.HandleOutliers(prepare.outliers),
        form in ("table", "design", "scaled") and steps.MarkWords(),
        prepare.select is not None and steps.SelectFeatures(prepare.select, keep_text=True),
        prepare.discretize != "none" and steps.Discretize(prepare.discretize, prepare.bins),
        (encodes or form == "sparse") and not keep_constants and steps.FindCodes(),
        encodes and steps.AddLinearScore(),
        encodes and steps.EncodeText(),
        encodes and steps.EncodeTargets(),
        complete
        and steps.Impute(
            prepare.impute,
            indicator=prepare.indicator or (form == "ranked" and not keep_constants),
            numbers_only=form == "sparse",
        ),
        form in ("scaled", "ranked")
        and prepare.scale != "none"
        and steps.Scale("robust" if form == "ranked" and prepare.scale == "zscore" else prepare.scale),
        prepare.balance != "none" and steps.Balance(prepare.balance),
        prepare.stable and steps.StableWeights(),
        all_numbers and steps.Encode(form == "design", prepare.max_levels),
        prepare.extract != "none" and steps.Extract(prepare.extract, prepare.components),
    ]
    return [step for step in chosen if isinstance(step, Step)]


def _user_step(spec: Any) -> Step:
    transformer = specs.build({name: value for name, value in spec.items() if name != "apply_to"})
    return steps.UserStep(transformer, spec.get("apply_to"))
