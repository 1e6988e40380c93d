"""The reduction study's pure functions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_table
from sklearn import decomposition
from stages import Stages, table_in

from assay import codec
from assay.analyses.reduce.rank import parallel_analysis
from assay.analyses.reduce.verdict import outlying_rows
from assay.blocks import Scatter
from assay.errors import InputError


class Outcome(Stages):
    def __init__(self, frame, **settings):
        super().__init__(frame, **{"kind": "reduce", "folds": 3} | settings)
        self.scores, self.codes = table_in(self.evaluation, "scores.csv"), set(self.verdict_findings)


def test_the_error_is_of_pca_on_the_training_rows_and_the_scores_of_pca_on_all():
    frame = shared_table("tables/wdbc.csv").drop(columns="diagnosis")
    outcome = Outcome(frame)
    preparation = outcome.winner.preparation
    X, training = preparation.apply(frame).to_numpy(), outcome.split.training
    assert_allclose(X[training].mean(axis=0), 0, atol=1e-12)
    reference = decomposition.PCA(0.95).fit(X[training])
    errors = (X - reference.inverse_transform(reference.transform(X)))[outcome.split.holdout] ** 2
    assert (outcome.winner.name, list(outcome.trained)) == ("pca", ["baseline", "pca", "svd"])
    assert_allclose(outcome.evaluation.holdout["reconstruction_error"], errors.mean())
    whole = decomposition.PCA(0.95).fit_transform((frame - frame.mean()) / frame.std())
    assert_allclose(outcome.scores.filter(like="PC"), whole, atol=1e-9)
    held_out = outcome.block("Reconstruction error by rank").lines[1]
    assert_allclose(held_out.y[reference.n_components_], errors.mean())
    assert outcome.codes == set()


def test_mixed_columns_with_gaps_are_projected_alike_by_the_study_and_the_saved_model(tmp_path):
    outcome = Outcome(shared_table("tables/penguins.csv"), target="species", reduce={"components": 2})
    assert outcome.scores.columns.tolist() == ["row", "species", "PC1", "PC2"]
    assert outcome.scores.notna().all(axis=None)
    codec.save([outcome.saved, outcome.evaluation.sections], tmp_path / "x.json")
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


def factors(rng, rows, count, columns=30):
    X = rng.normal(size=(rows, count)) @ rng.normal(0, 0.6, (count, columns)) + rng.normal(
        size=(rows, columns)
    )
    return pd.DataFrame((X - X.mean(axis=0)) / X.std(axis=0)).add_prefix("c")


@pytest.mark.parametrize("count", [0, 3])
def test_parallel_analysis_finds_the_number_of_factors(count):
    rng = np.random.default_rng(0)
    ranks = [parallel_analysis(factors(rng, 200, count), None, rng).rank for _ in range(60)]
    assert np.mean(np.equal(ranks, count)) >= 0.88


def test_the_report_sets_parallel_analysis_beside_the_variance_rule():
    outcome = Outcome(factors(np.random.default_rng(0), 400, 3))
    assert outcome.saved.model.estimator.n_components_ > 15
    assert "reduce.components=3 " in outcome.evaluation.blocks[1].text


@pytest.mark.parametrize(
    ("rows", "spreads"), [(50, [1]), (50, [1, 0.5, 0.2]), (1000, np.linspace(0.2, 1, 8))]
)
def test_rows_with_normal_errors_are_seldom_accused(rows, spreads):
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(300, rows, len(spreads))) * spreads
    assert np.mean([len(outlying_rows(table)) > 0 for table in tables]) <= 0.05


def test_only_a_row_that_breaks_the_pattern_is_named():
    assert "No row is" in Outcome(shared_table("clusters/usarrests.csv")).block("What is lost").blocks[1].text
    frame = factors(np.random.default_rng(0), 200, 3)
    frame.iloc[6, :4] = [5, -5, 5, -5]
    assert Outcome(frame, reduce={"components": 3}).block("Rows rebuilt worst").frame["Row"].tolist() == [7]


def test_the_verdicts_on_a_sampled_table_do_not_claim_all_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6_000, 3)), columns=["a", "b", "c"])
    settings = {"read.max_cells": 3_000, "folds": 2}
    summary = Stages(frame, kind="reduce", candidates=["pca"], **settings).evaluation.blocks[0]
    assert "The sample's scores" in summary.text
    settings["cluster.n_clusters"] = 2
    key_figures = Stages(frame, kind="cluster", candidates=["kmeans"], **settings).evaluation.blocks[1]
    assert key_figures.figures[1].caption.startswith("over a random")
