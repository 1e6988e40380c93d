"""The clustering study's pure functions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shared_data import shared_table
from sklearn import datasets, metrics
from stages import Stages, table_in

from assay import codec
from assay.analyses import analysis_for
from assay.analyses.cluster.separation import DensityProfile
from assay.blocks import Dendrogram, Lines
from assay.study import build_study


class Outcome(Stages):
    def __init__(self, frame, **settings):
        super().__init__(frame, **{"kind": "cluster"} | settings)
        self.listing, self.codes = table_in(self.evaluation, "clusters.csv"), set(self.verdict_findings)


def table(X):
    return pd.DataFrame(X).add_prefix("x")


def separation(X, labels):
    return DensityProfile(table(X), None, np.random.default_rng(0)).separation(np.asarray(labels))


def blobs(sizes, centres):
    return datasets.make_blobs(sizes, centers=centres, random_state=0)


@pytest.mark.parametrize("name", ["s1", "fcps_hepta", "fcps_chainlink", "spiral"])
def test_the_default_study_recovers_the_shape_sets_without_their_labels(name):
    frame = shared_table(f"clusters/{name}.csv")
    outcome = Outcome(frame.drop(columns="label"), folds=5 if name == "spiral" else 2)
    assert metrics.adjusted_rand_score(frame["label"], outcome.listing["cluster"]) >= 0.9
    assert outcome.codes == set()


CLOUDS = {
    "uniform": lambda rng: rng.random((300, 2)),
    "normal": lambda rng: rng.normal(size=(300, 2)),
    "skewed and correlated": lambda rng: np.exp(
        0.4 * (rng.normal(size=(300, 4)) + rng.normal(size=(300, 1)))
    ),
}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_one_cloud_is_segmented_and_said_to_have_no_gaps(cloud):
    outcome = Outcome(table(CLOUDS[cloud](np.random.default_rng(0))), folds=2)
    assert "no_structure" in outcome.codes
    assert 2 <= outcome.listing["cluster"].nunique() <= 8
    structure = [standing.mean("structure") for standing in outcome.standings]
    assert structure[0] == max(structure) > structure[-1] == 0


def test_chance_clumps_of_filled_rows_in_a_tail_are_not_gaps():
    rng = np.random.default_rng(0)
    frame = table(rng.lognormal(size=(500, 2))).mask(rng.random((500, 2)) < 0.3)
    assert "no_structure" in Outcome(frame, folds=2).codes


def test_a_small_group_that_stands_apart_is_a_cluster():
    X, labels = blobs([388, 12], [(0, 0), (15, 15)])
    assert metrics.adjusted_rand_score(labels, Outcome(table(X), folds=2).listing["cluster"]) > 0.9


@pytest.mark.parametrize("seed", [1, 2, 7])
def test_a_lucky_gap_among_few_rows_does_not_merge_two_groups(seed):
    frame = shared_table("tables/wine.csv")
    outcome = Outcome(frame.drop(columns="cultivar"), seed=seed)
    assert metrics.adjusted_rand_score(frame["cultivar"], outcome.listing["cluster"]) > 0.75


def test_groups_that_overlap_are_saved_and_scored_over_the_whole_table():
    frame = shared_table("tables/wdbc.csv")
    outcome = Outcome(frame, target="diagnosis", folds=2)
    labels, X = outcome.listing["cluster"], frame.drop(columns="diagnosis")
    assert_array_equal(outcome.analysis.predict(outcome.saved, outcome.data.frame)["prediction"], labels)
    expected = {
        "silhouette": metrics.silhouette_score((X - X.mean()) / X.std(), labels),
        "davies_bouldin": metrics.davies_bouldin_score((X - X.mean()) / X.std(), labels),
        "adjusted_rand": metrics.adjusted_rand_score(frame["diagnosis"], labels),
        "fowlkes_mallows": metrics.fowlkes_mallows_score(frame["diagnosis"], labels),
    }
    assert {name: outcome.evaluation.holdout[name] for name in expected} == pytest.approx(expected)
    assert expected["adjusted_rand"] > 0.6
    assert outcome.codes == {"no_structure"}


def test_a_rare_flag_and_unrelated_categories_do_not_decide_the_clusters():
    rng = np.random.default_rng(0)
    X, groups = blobs([130] * 3, [(0, 0, 0), (5, 0, 4), (0, 5, 6)])
    frame = table(X).assign(
        vip=(rng.random(390) < 0.05) * 1,
        sex=rng.choice(["f", "m"], 390),
        region=rng.choice(list("abcde"), 390),
    )
    assert metrics.adjusted_rand_score(groups, Outcome(frame, folds=2).listing["cluster"]) > 0.95


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"cluster": {"n_clusters": 3}}, 3),
        ({"models": {"diana": {"n_clusters": 4}}}, 4),
        ({"candidates": ["gmm"], "cluster": {"max_clusters": 2}}, 2),
    ],
)
def test_a_cut_that_was_asked_for_is_made_and_said_to_follow_no_gap(settings, count):
    outcome = Outcome(shared_table("clusters/watermelon_4.0.csv"), **settings)
    assert outcome.listing["cluster"].nunique() == count
    assert {"no_structure", "too_few_rows"} <= outcome.codes


def test_seventeen_rows_of_mixed_columns_get_every_figure():
    outcome = Outcome(shared_table("tables/watermelon_3.0.csv"))
    blocks = [block for trained in outcome.trained.values() for block in trained.blocks]
    titles = {block.title for block in blocks if isinstance(block, Lines | Dendrogram)}
    assert {"Dendrogram", "k-distance curve"} <= titles
    assert len(outcome.listing) == 17
    assert "too_few_rows" in outcome.codes


def test_mixed_columns_with_gaps_are_profiled_in_their_own_units_and_assigned_alike_later(tmp_path):
    frame = shared_table("tables/penguins.csv")
    outcome = Outcome(frame, target="species", candidates=["gmm"], folds=2)
    labels, profile = outcome.listing["cluster"], outcome.block("Profile of each cluster").frame
    for label, rows in frame.groupby(labels):
        assert profile.loc["body_mass_g", str(label)] == f"{rows['body_mass_g'].mean():,.0f}"
    gentoo = str(labels[frame["species"] == "Gentoo"].mode()[0])
    assert profile.loc["island", gentoo] == "Biscoe (100%)"
    assert "high flipper_length_mm" in outcome.block("The clusters").frame.loc[gentoo, "What sets it apart"]
    codec.save(
        [outcome.saved, outcome.evaluation.sections],
        tmp_path / "x.json",
    )
    predicted = outcome.analysis.predict(codec.load(tmp_path / "x.json")[0], outcome.data.frame)
    assert_array_equal(predicted["prediction"], labels)
    assert_allclose(predicted.filter(like="probability").sum(axis=1), 1)


def test_reference_labels_are_scored_against_and_change_no_cluster():
    frame = shared_table("tables/wine.csv")
    settings = {"candidates": ["kmeans"], "folds": 2}
    blind, told = (
        Outcome(frame.drop(columns="cultivar"), **settings),
        Outcome(frame, target="cultivar", **settings),
    )
    assert_array_equal(blind.listing["cluster"], told.listing["cluster"])
    assert "adjusted_rand" not in blind.evaluation.holdout


def test_the_search_goes_past_twenty_clusters_when_they_run_out():
    X, labels = blobs([30] * 28, [(12 * i, 12 * j) for i in range(7) for j in range(4)])
    outcome = Outcome(table(X), candidates=["kmeans"], folds=2)
    assert metrics.adjusted_rand_score(labels, outcome.listing["cluster"]) > 0.99


def test_rows_beyond_a_methods_sample_are_assigned_and_the_sample_is_stated():
    X, labels = blobs([200] * 3, [(0, 0), (12, 0), (6, 12)])
    outcome = Outcome(table(X), candidates=["diana"], sample={"diana": 150}, folds=2)
    assert outcome.trained["diana"].blocks[0].code == "sampled"
    assert metrics.adjusted_rand_score(labels, outcome.listing["cluster"]) > 0.99


def test_the_hold_out_and_the_folds_take_no_run_of_neighbours():
    places = np.random.default_rng(0).permutation(200)
    analysis = analysis_for(build_study(None, {"kind": "cluster"}))
    split, _ = analysis.split(analysis.read(table(np.exp(places / 100))), np.random.default_rng(0))
    assert sorted([*split.training, *split.holdout]) == list(range(200))
    for fold in range(5):
        learned = np.sort(places[split.training[split.folds.fold_of_row != fold]])
        assert len(learned) == 128
        assert np.diff(learned).max() <= 4


def test_separation_is_the_entropy_of_clusters_that_gaps_divide():
    X, labels = blobs([200, 100, 100], [(0, 0), (20, 0), (0, 20)])
    assert_allclose(separation(X, labels), 1.5)
    assert_allclose(separation(X, labels > 0), 1.0)
    halved = np.where((labels == 0) & (X[:, 0] > 0), 3, labels)
    assert separation(X, halved) < 1.1


def test_calling_rows_noise_opens_no_gap_and_earns_nothing():
    X = np.random.default_rng(0).random((600, 2))
    assert separation(X, np.select([X[:, 0] < 0.3, X[:, 0] > 0.7], [0, 1], -1)) < 0
    X, labels = blobs([200, 200], [(0, 0), (20, 0)])
    assert_allclose(separation(X, np.where(np.arange(400) % 2, labels, -1)), 0.5, atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_ring_cut_at_its_widest_chance_gaps_scores_below_the_whole_ring(seed):
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], 240)
    angles = np.sort(rng.uniform(0, 2 * np.pi, (2, 240))).ravel()
    X = (
        np.column_stack([np.cos(angles), np.sin(angles)])
        * (1 - labels / 2 + rng.normal(0, 0.05, 480))[:, None]
    )
    cuts = np.sort(np.argsort(np.diff(angles[:240]))[-3:])
    arcs = np.where(labels == 0, cuts.searchsorted(np.arange(480)) % 3, 3)
    assert separation(X, arcs) < separation(X, labels) == pytest.approx(1)


def test_the_steps_of_a_rating_and_the_values_of_one_category_are_not_gaps():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(1, 6, 500), rng.integers(0, 2, 500), rng.normal(size=500)])
    assert separation(X, X[:, 0] > 2) < 0
    assert separation(X, X[:, 1]) < 0


def test_a_cut_that_one_more_outlier_would_ruin_is_chosen_again_for_the_whole_table():
    X, groups = datasets.make_moons(200, noise=0.03, random_state=0)
    stages = Stages(table(np.vstack([X, [[9, 9]]])), kind="cluster")
    candidate = stages.preprocessed.candidate(stages.study, "agglomerative")
    everything = stages.training.joined(stages.holdout)
    model = stages.analysis.fitting.fit(candidate, {"linkage": "single", "n_clusters": 2}, everything)[0]
    assert metrics.adjusted_rand_score(groups, model.estimator.labels_[:200]) > 0.99
