"""One kind of study: how it reads, divides and prepares its rows, and how a saved model predicts.

Its `scoring`, `fitting` and `judging` do the rest. Every method of the four is a pure function of its
arguments and the study, and none knows of Prefect, MLflow or paths. A `Finding` among the blocks that a
method returns is lifted to the top of the report.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from assay.analyses import exploring, quality
from assay.analyses.fitting import Fitting
from assay.analyses.judging import Judging
from assay.analyses.records import (
    SavedModel,
)
from assay.analyses.scoring import Scoring
from assay.blocks import Block, Finding, Text
from assay.data.prepared import Form
from assay.data.reading import Dataset, read_as, read_table
from assay.data.reading.sampling import Sampling
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split, split_rows
from assay.data.steps import Step
from assay.errors import InputError, unknown
from assay.language import listed, say
from assay.study import Study

TARGET_STEPS = ("select", "balance", "discretize=mdl", "extract=lda")

_PLANNING_ROWS, _PLANNING_CELLS = 20_000, 2_000_000


class Analysis:
    scoring_class: ClassVar[type[Scoring]] = Scoring
    fitting_class: ClassVar[type[Fitting[Any]]] = Fitting
    judging_class: ClassVar[type[Judging[Any]]] = Judging
    forms: ClassVar[tuple[Form, ...]] = ("table", "design", "scaled")
    """Those that the kind's candidates take."""
    learns_text: ClassVar[bool] = False

    def __init__(self, study: Study) -> None:
        self.study = study
        self.scoring = self.scoring_class(study)
        self.fitting = self.fitting_class(self.scoring)
        self.judging = self.judging_class(self.fitting)

    def sampling(self) -> Sampling | None:
        """How a table that is too large to hold is sampled. None if this kind needs every row at hand."""
        return None

    def read(self, source: str | pd.DataFrame) -> Dataset:
        study = self.study
        data = read_table(source, study.read, study.columns, study.key_columns, self.sampling())
        for what, name in [
            ("target", study.target),
            ("group", study.split.group),
            ("time", study.split.time),
        ]:
            if name is not None and name not in data.frame:
                raise unknown(f"{what} column", name, data.frame.columns)
        return data if self.learns_text else _without_text(data)

    def infer_settings(self, data: Dataset) -> tuple[dict[str, Any], list[Finding]]:
        """The settings that the table decides, by their dotted names. The kind is always among them."""
        return {"kind": self.study.kind}, []

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        return split_rows(Rows.all(data, self.study), False, rng), []

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        """Figures and findings about the training rows."""
        return [*quality.column_findings(rows, rng), *exploring.figures(rows, rng)]

    def steps(self, form: Form) -> list[Step]:
        if refused := self.study.prepare.chosen_among(*TARGET_STEPS):
            raise InputError(f"{refused[0]} learns from a target, which this kind of study lacks. Remove it.")
        return steps_for(form, self.study.prepare)

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        """Decide the steps. The blocks show what they learn from these rows, which no fit reuses."""
        recipe = Recipe({form: self.steps(form) for form in self.forms}, {})
        sample = rows.sample(
            max(2_000, min(_PLANNING_ROWS, _PLANNING_CELLS // max(len(rows.features), 1))), rng
        )
        blocks = recipe.survey(sample, rng)
        introduction = say(
            "Every fit, in every fold, learns these steps again from its own training rows. Shown here is "
            "what they learn from {rows:,} training rows. Unless a step needs otherwise, trees and naive "
            "Bayes take categories and missing values as they are.",
            rows=len(sample),
        )
        return recipe, [Text(introduction), *blocks]

    def log_target_forms(self, recipe: Recipe, rows: Rows) -> tuple[list[Form], list[Block]]:
        """The forms whose candidates learn the logarithm of the target, and what shows why."""
        return [], []

    def next_rows(self, saved: SavedModel) -> pd.DataFrame:
        """The rows to predict when none are given."""
        raise InputError("Give the rows to score. Only a model with layout.horizon forecasts without them.")

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        """The id and feature columns of new rows, in batches."""
        return self.read_columns(saved, source, saved.model.features)

    def read_columns(
        self, saved: SavedModel, source: str | pd.DataFrame, names: list[str], optional: Sequence[str] = ()
    ) -> Iterator[Dataset]:
        """These columns and any ids, read as the training table's were."""
        ids = [column.name for column in saved.columns if column.role == "id"]
        wanted = [column for column in saved.columns if column.name in ids or column.name in names]
        return read_as(source, wanted, self.study.read, optional=[*ids, *optional])

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        """One row for each row of the frame. The caller puts the id columns in front."""
        raise NotImplementedError


def _without_text(data: Dataset) -> Dataset:
    names = [column.name for column in data.columns if (column.type, column.role) == ("text", "feature")]
    if not names:
        return data
    columns = [replace(column, role="text") if column.name in names else column for column in data.columns]
    note = say(
        "Not used, because this kind of study does not learn from free text: {names}.", names=listed(names)
    )
    return replace(data, columns=columns, notes=[*data.notes, note])
