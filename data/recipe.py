"""Which steps prepare the rows for each form of estimator, and those steps once they have learned."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.codec import storable
from assay.data import steps
from assay.data.prepared import Form, TrainingRows
from assay.data.rows import Rows
from assay.data.steps import Step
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
    """About how many columns each form has, for planning."""

    def learn(self, form: Form, rows: Rows, rng: np.random.Generator) -> tuple[Preparation, TrainingRows]:
        training = TrainingRows(rows.X, rows.y, target=rows.study.target or "y")
        features, learned = training.X.columns.tolist(), [copy.copy(step) for step in self.steps[form]]
        for step in learned:
            training = step.learn(training, rng)
        return Preparation(features, learned, training.sources), training


def steps_for(form: Form, prepare: Preparing, keep_constants: bool = False) -> list[Step]:
    aliases: dict[Form, Form] = {"encoded": "table", "ranked": "scaled", "sparse": "scaled"}
    form = aliases.get(form, form)
    if prepare.extract != "none":
        form = "scaled"  # Every estimator then gets the same components.
    complete = form != "table" or prepare.balance == "smote" or prepare.stable
    chosen = [
        steps.ExpandDates(),
        not keep_constants and steps.DropConstants(),
        prepare.outliers != "keep" and steps.HandleOutliers(prepare.outliers),
        prepare.select is not None and steps.SelectFeatures(prepare.select),
        prepare.discretize != "none" and steps.Discretize(prepare.discretize, prepare.bins),
        complete and steps.Impute(prepare.impute, prepare.indicator),
        form == "scaled" and prepare.scale != "none" and steps.Scale(prepare.scale),
        prepare.balance != "none" and steps.Balance(prepare.balance),
        prepare.stable and steps.StableWeights(),
        form != "table" and steps.Encode(form == "design", prepare.max_levels),
        prepare.extract != "none" and steps.Extract(prepare.extract, prepare.components),
    ]
    return [step for step in chosen if isinstance(step, Step)]
