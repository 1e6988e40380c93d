"""Bayesian networks. Every usable column is a variable; a target is the one that `predict` answers for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from assay.analyses import quality, tuning
from assay.analyses.base import TARGET_STEPS, Analysis
from assay.analyses.network import verdict
from assay.analyses.records import Candidate, Evaluation, Evidence, Model, SavedModel, Scores
from assay.analyses.registry import BASELINE, Settings
from assay.blocks import Block, Text
from assay.data.prepared import Form, TrainingRows
from assay.data.reading import Dataset
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.data.steps import Discretize, DropConstants, NameStates, Step
from assay.errors import InputError, unknown
from assay.expectations.check import Check
from assay.language import say
from assay.models.network.estimator import BayesianNetwork

_PREPARING_ROWS = 200_000


class Network(Analysis):
    metrics: ClassVar = {"log_likelihood": True}

    def checks(self, data: Dataset) -> list[Check]:
        return Analysis(self.study.model_copy(update={"target": None})).checks(data)

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        split, blocks = super().split(data, rng)
        return split, [*blocks, *quality.few_rows(split)]

    def steps(self, form: Form) -> list[Step]:
        prepare = self.study.prepare
        if refused := prepare.chosen_among(*TARGET_STEPS, "extract", "stable", "indicator"):
            raise InputError(f"A network models the columns as they are, so remove {refused[0]}.")
        # A column that is constant in one fold stays, since an arc may name it.
        shared = [step for step in super().steps(form) if not isinstance(step, Discretize | DropConstants)]
        width = prepare.discretize == "width"
        return [*shared, NameStates("width" if width else "quantile", prepare.bins, prepare.max_levels)]

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        recipe = Recipe({"table": self.steps("table")}, {})
        preparation, prepared = recipe.learn("table", self._preparing_rows(rows), rng)
        recipe.widths["table"] = prepared.X.shape[1]
        if self.study.target is not None and self.study.target not in prepared.X:
            raise InputError(
                f"The target {self.study.target!r} is a date, an id, free text or constant, so it is no "
                "variable of the network. Choose another, or leave out --target."
            )
        # A wrong arc stops the study here, and does not leave the baseline as its winner.
        BayesianNetwork(**self._knowledge()).check_arcs(prepared.X.columns)
        introduction = say(
            "A network takes states, so numbers are cut into intervals. Every fit, in every fold, learns "
            "them again from its own training rows; shown here are those of {rows:,} training rows. Missing "
            "cells stay missing.",
            rows=len(prepared.X),
        )
        return recipe, [Text(introduction), *preparation.describe()]

    def estimator(self, candidate: Candidate, settings: Settings) -> Any:
        known = {} if candidate.algorithm.name == BASELINE else self._knowledge()
        return super().estimator(candidate, known | settings)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """Likelihoods compare only over the same states, so all candidates learn those from one sample."""
        rng = np.random.default_rng(self.study.seed)
        preparing, sample = self._preparing_rows(rows), _all_variables(self.sample(candidate, rows))
        preparation, prepared = candidate.recipe.learn("table", preparing, rng)
        if len(preparing) < len(rows) or len(sample) < len(rows):
            prepared = TrainingRows(preparation.apply(sample.X))
        estimator = self.estimator(candidate, settings).fit(prepared.X)
        return Model(candidate.algorithm.name, preparation, estimator, len(sample)), prepared

    def states(self, model: Model, rows: Rows) -> pd.DataFrame:
        """The rows as the network sees them."""
        return model.prepare(_all_variables(rows))

    def score(self, model: Model, rows: Rows) -> Scores:
        return {self.metric: model.estimator.score(self.states(model, self.scored_sample(rows)))}

    def method_notes(self, training_rows: int) -> list[str]:
        meaning = say(
            "log_likelihood is the mean natural logarithm of the probability that a network gives to a "
            "row's known cells. Nearer zero is better. It compares networks over the same states only: "
            "more intervals always lower it."
        )
        return [meaning, *tuning.notes(self.study, nested=False), *super().method_notes(training_rows)]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        return verdict.judge(self, evidence)

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        target, features = self.study.target, saved.model.preparation.features
        if target is not None and target not in saved.model.estimator.states_:
            raise unknown("variable to predict:", target, saved.model.estimator.states_)
        return self.read_columns(saved, source, features, optional=[target] if target else [])

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        """The target with the probability of each state; without one, the table with its gaps filled."""
        target, (preparation, network) = self.study.target, (saved.model.preparation, saved.model.estimator)
        naming = preparation.steps[-1]
        assert isinstance(naming, NameStates)

        def typical(name: str, codes: np.ndarray) -> pd.Series:
            return (
                pd.Series(naming.typical_.get(name, network.states_[name])).take(codes).set_axis(frame.index)
            )

        table = frame.reindex(columns=preparation.features)
        states = preparation.apply(table)
        if target is not None:
            shares = network.predict_proba(states, target)
            prediction = typical(target, shares.to_numpy().argmax(axis=1)).rename("prediction")
            return pd.concat([prediction, shares.add_prefix("probability_")], axis=1)
        for name, filled in network.predict(states).items():
            if name in network.hidden_:
                table[name] = filled
            elif name in table:
                known = table[name] if name in naming.cuts_ else table[name].astype(object)
                table[name] = known.where(known.notna(), typical(name, filled.cat.codes.to_numpy()))
        return table

    def _knowledge(self) -> Settings:
        return {name: value for name, value in self.study.network.model_dump(mode="json").items() if value}

    def _preparing_rows(self, rows: Rows) -> Rows:
        return _all_variables(rows).sample(_PREPARING_ROWS, np.random.default_rng(self.study.seed))


def _all_variables(rows: Rows) -> Rows:
    return replace(rows, study=rows.study.model_copy(update={"target": None}))
