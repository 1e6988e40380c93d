"""The reduction study's pure functions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_table
from sklearn import decomposition
from stages import Stages, table_in

from assay import codec
from assay.analyses.records import SavedModel
from assay.blocks import Scatter
from assay.errors import InputError


class Outcome(Stages):
    def __init__(self, frame, **settings):
        super().__init__(frame, **{"kind": "reduce", "folds": 3} | settings)
        self.scores, self.codes = table_in(self.evaluation, "scores.csv"), set(self.verdict_findings)


def test_rank_error_and_scores_are_those_of_pca_on_the_training_rows_alone():
    frame = shared_table("tables/wdbc.csv").drop(columns="diagnosis")
    outcome = Outcome(frame)
    preparation = outcome.winner.preparation
    X, training = preparation.apply(frame).to_numpy(), outcome.split.training
    assert_allclose(X[training].mean(axis=0), 0, atol=1e-12)
    reference = decomposition.PCA(0.95).fit(X[training])
    errors = (X - reference.inverse_transform(reference.transform(X)))[outcome.split.holdout] ** 2
    assert (outcome.winner.name, list(outcome.trained)) == ("pca", ["baseline", "pca", "svd"])
    assert_allclose(outcome.evaluation.holdout["reconstruction_error"], errors.mean())
    assert_allclose(outcome.scores.filter(like="PC"), reference.transform(X), atol=1e-9)
    held_out = outcome.evaluation.sections[0].blocks[0].lines[1]
    assert_allclose(held_out.y[reference.n_components_], errors.mean())
    assert outcome.codes == set()


def test_mixed_columns_with_gaps_are_projected_alike_by_the_study_and_the_saved_model(tmp_path):
    outcome = Outcome(shared_table("tables/penguins.csv"), target="species", reduce={"components": 2})
    assert outcome.scores.columns.tolist() == ["row", "species", "PC1", "PC2"]
    assert outcome.scores.notna().all(axis=None)
    codec.save(
        [SavedModel(outcome.winner, outcome.data.columns, {}), outcome.evaluation], tmp_path / "x.json"
    )
    saved, _ = codec.load(tmp_path / "x.json")
    assert_allclose(outcome.analysis.predict(saved, outcome.data.frame), outcome.scores[["PC1", "PC2"]])
    (biplot,) = (block for block in outcome.trained["lda"].blocks if isinstance(block, Scatter))
    assert set(biplot.colour) == {"Adelie", "Chinstrap", "Gentoo"}


def test_lda_learns_from_the_labelled_rows_and_projects_them_all():
    frame = shared_table("tables/wine.csv")
    frame.loc[::3, "cultivar"] = np.nan
    outcome = Outcome(frame, target="cultivar", candidates=["lda"])
    assert outcome.winner.estimator.classes_.tolist() == ["1", "2", "3"]
    assert outcome.scores[["LD1", "LD2"]].dropna().shape == (178, 2)


def test_lda_needs_classes():
    frame = shared_table("tables/diabetes.csv")
    assert "lda" not in Outcome(frame, target="progression").trained
    with pytest.raises(InputError, match="--target"):
        Outcome(frame, candidates=["lda"])


def test_a_rank_fixed_for_one_method_is_not_beaten_by_anothers_larger_rank():
    outcome = Outcome(shared_table("tables/wine.csv"), models={"pca": {"n_components": 2}})
    assert (outcome.winner.name, outcome.winner.estimator.n_components_) == ("pca", 2)


def test_uncorrelated_columns_are_reported_as_irreducible():
    outcome = Outcome(pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd")))
    assert (outcome.winner.name, outcome.codes) == ("pca", {"little_reduction"})
    assert outcome.evaluation.holdout == {"reconstruction_error": 0, "explained_variance": 1}


def test_components_of_a_few_wide_rows_are_reported_as_overfitted():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 40))).add_prefix("c")
    assert Outcome(frame, reduce={"components": 30}).codes == {"overfit"}
