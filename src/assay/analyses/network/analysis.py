"""Bayesian networks. Every usable column is a variable; a target is the one that `predict` answers for."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from assay.analyses import quality
from assay.analyses.base import TARGET_STEPS, Analysis
from assay.analyses.network.fitting import NetworkFitting, NetworkScoring, known_arcs, preparing_rows
from assay.analyses.network.verdict import NetworkJudging
from assay.analyses.records import SavedModel
from assay.blocks import Block, Text
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.data.steps import Discretize, DropConstants, NameStates, Step
from assay.errors import InputError, unknown
from assay.language import say
from assay.models.network.estimator import BayesianNetwork


class NetworkAnalysis(Analysis):
    scoring_class = NetworkScoring
    fitting_class = NetworkFitting
    judging_class = NetworkJudging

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
        preparation, prepared = recipe.learn("table", preparing_rows(rows), rng)
        recipe.widths["table"] = prepared.X.shape[1]
        if self.study.target is not None and self.study.target not in prepared.X:
            raise InputError(
                f"The target {self.study.target!r} is a date, an id, free text or constant, so it is no "
                "variable of the network. Choose another, or leave out --target."
            )
        # A wrong arc stops the study here, and does not leave the baseline as its winner.
        BayesianNetwork(**known_arcs(self.study)).check_arcs(prepared.X.columns)
        introduction = say(
            "A network takes states, so numbers are cut into intervals. Every fit, in every fold, learns "
            "them again from its own training rows; shown here are those of {rows:,} training rows. Missing "
            "cells stay missing.",
            rows=len(prepared.X),
        )
        return recipe, [Text(introduction), *preparation.describe()]

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        target, features = self.study.target, saved.model.preparation.features
        if target is not None and target not in saved.model.estimator.states_:
            raise unknown("variable to predict:", target, saved.model.estimator.states_)
        return self.read_columns(saved, source, features, optional=[target] if target else [])

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        """The target with the probability of each state; without one, the table with its gaps filled."""
        target, preparation, network = self.study.target, saved.model.preparation, saved.model.estimator
        naming = preparation.steps[-1]
        assert isinstance(naming, NameStates)

        def typical(name: str, codes: np.ndarray) -> pd.Series:
            values = pd.Series(naming.typical_.get(name, network.states_[name]))
            return values.take(codes).set_axis(frame.index)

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
