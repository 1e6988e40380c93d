"""Structures and parameters of Bayesian networks, learned from rows."""

import itertools
import math

import numpy as np
import pandas as pd
import pyagrum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import gammaln, xlogy
from shared_data import shared_path, shared_table
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from assay.analyses.network.explain import explain_network
from assay.blocks import Finding, Graph, Section
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import BayesianNetwork, IndependentNetwork, InformationNetwork, threads
from assay.models.network import inference
from assay.models.network.coding import distinct_rows
from assay.models.network.scores import SCORES, FamilyScores

STRUCTURES = ["hill_climb", "chow_liu", "mutual_information"]


def shared_network(name):
    return BayesianNetwork.read_bif(shared_path(f"networks/{name}.bif"))


def with_gaps(rows, share):
    return rows.mask(np.random.default_rng(0).random(rows.shape) < share)


def edges(network):
    return {frozenset(arc) for arc in network.arcs_}


def textbook_score(codes, weights, sizes, members, scoring):
    counts = np.zeros(sizes[members])
    np.add.at(counts, tuple(codes[:, members].T), weights)
    counts = counts.reshape(-1, counts.shape[-1])
    totals, (combinations, states) = counts.sum(axis=1), counts.shape
    if scoring in ("k2", "bdeu"):
        prior = 1 if scoring == "k2" else 3 / counts.size
        by_row = gammaln(states * prior) - gammaln(states * prior + totals)
        return by_row.sum() + (gammaln(prior + counts) - gammaln(prior)).sum()
    penalty = {"entropy": 0, "aic": 1}.get(scoring, math.log(weights.sum()) / 2)
    return xlogy(counts, counts).sum() - xlogy(totals, totals).sum() - penalty * combinations * (states - 1)


@given(st.integers(0, 10_000), st.sampled_from(SCORES))
def test_the_gain_of_every_parent_is_the_difference_of_textbook_scores(seed, scoring):
    rng = np.random.default_rng(seed)
    sizes, weights = rng.integers(1, 5, size=6), rng.uniform(0.5, 3, size=60)
    codes = (rng.random((60, 6)) ** 3 * sizes).astype(np.int16)
    node, *parents = rng.choice(6, rng.integers(1, 5), replace=False).tolist()
    family = FamilyScores(codes, weights, sizes, scoring, 3.0).of(node, tuple(sorted(parents)))
    assert family.score == pytest.approx(
        textbook_score(codes, weights, sizes, [*parents, node], scoring), abs=1e-8
    )
    for other in set(range(6)) - {node}:
        expected = textbook_score(codes, weights, sizes, [*{*parents} ^ {other}, node], scoring)
        assert family.score + family.gains[other] == pytest.approx(expected, abs=1e-8)


def test_long_rows_are_merged_only_when_equal():
    rng = np.random.default_rng(0)
    codes = np.repeat(rng.integers(-1, 3, size=(20, 90)), 6, axis=0).astype(np.int16)
    codes[:, -1] = rng.integers(-1, 2, size=120)
    rows, weights = distinct_rows(codes, np.ones(120))
    expected, counts = np.unique(codes, axis=0, return_counts=True)
    assert (rows.tolist(), weights.tolist()) == (expected.tolist(), counts.tolist())


@pytest.mark.parametrize("scoring", ["bic", "bdeu", "k2"])
def test_a_structures_score_is_pyagrums(scoring):
    rows = shared_network("asia" if scoring == "bdeu" else "sachs").sample(500)
    # pyAgrum's BDeu departs from the formula unless each cell's prior is a whole number of hundredths.
    network = BayesianNetwork(max_parents=1 if scoring == "bdeu" else 3).fit(rows)
    learner = pyagrum.BNLearner(rows)
    {"bic": learner.useScoreBIC, "bdeu": learner.useScoreBDeu, "k2": learner.useScoreK2}[scoring]()
    bits = sum(learner.score(name, [u for u, v in network.arcs_ if v == name]) for name in rows)
    assert network.structure_score(rows, scoring) == pytest.approx(bits * math.log(2))


def test_on_alarm_the_search_scores_at_least_as_well_as_pyagrums():
    rows = shared_network("alarm").sample(50_000)
    learner = pyagrum.BNLearner(rows)
    learner.setNumberOfThreads(1)  # Its threads spin while they wait, which takes minutes on a busy machine.
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    theirs = [(learner.nameFromId(u), learner.nameFromId(v)) for u, v in learner.learnDAG().arcs()]
    ours, greedy = BayesianNetwork().fit(rows), BayesianNetwork(escape=False).fit(rows)
    assert ours.structure_score(rows) >= BayesianNetwork(theirs).fit(rows).structure_score(rows)
    assert ours.structure_score(rows) > greedy.structure_score(rows)


@pytest.mark.parametrize("scoring", ["bic", "k2", "entropy"])
def test_no_single_change_improves_the_result(scoring):
    rows = shared_network("asia").sample(400)[["smoke", "lung", "bronc", "either", "dysp"]]
    found = BayesianNetwork(scoring=scoring, max_parents=2).fit(rows)
    best, arcs, compared = found.structure_score(rows), set(found.arcs_), 0
    for u, v in itertools.permutations(rows, 2):
        changed = (arcs ^ {(u, v)}) - {(v, u)}
        graph = np.array([[(a, b) in changed for b in rows] for a in rows], int)
        if graph.sum(axis=0).max() <= 2 and not np.linalg.matrix_power(graph, 5).any():
            assert BayesianNetwork(list(changed)).fit(rows).structure_score(rows, scoring) <= best + 1e-5
            compared += 1
    assert compared >= len(arcs) > 0


def test_beyond_64_variables_the_search_finds_a_chain_and_closes_no_cycle():
    flips = np.random.default_rng(0).random((2_000, 70)) < 0.15
    rows = flips.cumsum(axis=1) % 2
    chain = {frozenset({f"x{place}", f"x{place + 1}"}) for place in range(69)}
    assert chain <= edges(BayesianNetwork(scoring="aic", escape=False).fit(rows))


def test_the_chow_liu_tree_is_the_maximum_spanning_tree():
    rows = shared_network("sachs").sample(1_000)
    codes, information = [column.cat.codes for _, column in rows.items()], np.zeros((11, 11))
    for a, b in itertools.combinations(range(11), 2):
        information[a, b] = mutual_info_score(codes[a], codes[b])
    tree = BayesianNetwork("chow_liu").fit(rows)
    spanning = zip(*minimum_spanning_tree(-information).nonzero(), strict=True)
    assert edges(tree) == {frozenset(rows.columns[list(pair)]) for pair in spanning}
    assert sorted(child for _, child in tree.arcs_) == sorted(rows.columns[1:])
    for parent, child, bits in tree.arc_strengths().itertuples(index=False):
        assert bits == pytest.approx(
            (information + information.T)[*rows.columns.get_indexer([parent, child])] / math.log(2)
        )


@pytest.mark.parametrize("name", ["asia", "child"])
@pytest.mark.parametrize("estimator", [BayesianNetwork, InformationNetwork])
def test_many_rows_give_a_network_equivalent_to_the_true_one(name, estimator):
    true = shared_network(name)
    rows = true.sample(50_000)
    found = estimator().fit(rows)
    assert edges(found) == edges(true)
    assert found.structure_score(rows) == pytest.approx(true.structure_score(rows))


@given(st.integers(0, 10_000), st.sampled_from(STRUCTURES))
def test_required_and_forbidden_arcs_and_the_limit_on_parents_are_kept(seed, structure):
    rng = np.random.default_rng(seed)
    rows = with_gaps(shared_network("sachs").sample(300, seed), 0.05 * (seed % 2))
    required = [
        pair for pair in itertools.combinations(rng.permutation(rows.columns), 2) if rng.random() < 0.08
    ]
    forbidden = [
        pair for pair in itertools.permutations(rows, 2) if rng.random() < 0.3 and pair not in required
    ]
    arcs = BayesianNetwork(structure, required=required, forbidden=forbidden, max_parents=2).fit(rows).arcs_
    assert set(required) <= set(arcs)
    assert not set(forbidden) & set(arcs)
    for name in rows:
        assert sum(v == name for _, v in arcs) <= max(2, sum(v == name for _, v in required))


@pytest.mark.parametrize(
    ("prior", "added"), [("mle", 0), ("uniform", 1), ("jeffreys", 0.5), ("bdeu", 12 / 6)]
)
def test_priors_add_their_counts(prior, added):
    rows = shared_table("tables/play_tennis.csv")
    table = (
        BayesianNetwork(["play -> outlook"], prior=prior, equivalent_sample_size=12)
        .fit(rows)
        .table("outlook")
    )
    counts = pd.crosstab(rows["play"], rows["outlook"]) + added
    np.testing.assert_allclose(table, counts.div(counts.sum(axis=1), axis=0))


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_weight_counts_as_repeated_rows(structure):
    rows, weights = shared_network("sachs").sample(300), np.arange(300) % 4
    weighted = BayesianNetwork(structure).fit(rows, sample_weight=weights)
    repeated = BayesianNetwork(structure).fit(rows.take(np.repeat(np.arange(300), weights)))
    assert weighted.arcs_ == repeated.arcs_
    assert weighted.score(rows) == pytest.approx(repeated.score(rows))


def test_em_reaches_the_closed_form_when_only_the_parent_is_missing_at_random():
    """P(a, b) = P(b) P(a | b), where every row tells of b and the complete ones of a given b."""
    rows = shared_network("asia").sample(500)[["smoke", "bronc"]]
    rows.loc[(rows["bronc"] == "yes") & (np.arange(500) % 3 > 0), "smoke"] = None
    network = BayesianNetwork([("smoke", "bronc")], prior="mle", tol=1e-15).fit(rows)
    expected = (
        pd.crosstab(rows["smoke"], rows["bronc"], normalize="columns") * rows["bronc"].value_counts() / 500
    )
    np.testing.assert_allclose(network.query(["smoke", "bronc"]), expected.stack(), atol=1e-6)
    assert network.objective_trace_[-1] == pytest.approx(network.score(rows))


@pytest.mark.parametrize("name", ["asia", "alarm"])
def test_with_a_fifth_missing_em_and_gibbs_come_closer_than_dropping_rows(name):
    true = shared_network(name)
    rows, errors = with_gaps(true.sample(5_000), 0.2), {}
    for method in ("drop", "gibbs", "em"):
        found = clone(true).set_params(incomplete=method).fit(rows)
        tables = [(found.table(variable).stack(), true.table(variable)) for variable in rows]
        errors[method] = np.mean(
            np.concatenate([abs(_like(ours, theirs) - theirs.stack().to_numpy()) for ours, theirs in tables])
        )
    assert max(errors["em"], errors["gibbs"]) < errors["drop"]
    assert errors["gibbs"] == pytest.approx(errors["em"], abs=0.01)
    assert np.diff(found.objective_trace_).min() >= 0


def _like(ours, theirs):
    """A file may list a variable's parents in any order."""
    expected = theirs.stack().index
    return ours.reorder_levels(expected.names).loc[expected].to_numpy()


@pytest.mark.parametrize("structure", ["hill_climb", "mutual_information"])
def test_structure_is_found_although_no_row_is_complete(structure):
    true = shared_network("child")
    rows = with_gaps(true.sample(10_000), 0.2)
    found = BayesianNetwork(structure).fit(rows[rows.isna().any(axis=1)])
    assert len(edges(found) ^ edges(true)) <= 3


@pytest.mark.parametrize("method", ["em", "gibbs"])
@pytest.mark.parametrize("structure", [(), "hill_climb"])
def test_a_hidden_variable_finds_the_parties(method, structure):
    votes = shared_table("tables/vote.csv")
    party = votes.pop("Class")
    network = BayesianNetwork(structure, hidden={"bloc": 2}, incomplete=method).fit(votes)
    assert adjusted_rand_score(party, network.predict(votes)["bloc"]) > (0.35 if structure else 0.5)


def test_gibbs_takes_over_when_the_network_is_too_wide_for_em(monkeypatch):
    asia = shared_network("asia")
    rows = with_gaps(asia.sample(2_000), 0.3)
    exact = clone(asia).fit(rows)
    with monkeypatch.context() as patch:
        patch.setattr(inference, "MOST_ROOM", 8)
        sampled = clone(asia).fit(rows)
    assert (exact.method_, sampled.method_) == ("em", "gibbs")
    assert sampled.score(rows) == pytest.approx(exact.score(rows), abs=0.002)
    assert [
        block.code for block in explain_network(sampled, TrainingRows(rows)) if isinstance(block, Finding)
    ] == ["em_too_wide"]


@pytest.mark.parametrize("method", ["em", "gibbs"])
def test_missing_cells_give_one_model_on_any_number_of_threads(method, monkeypatch):
    rows = with_gaps(shared_network("sachs").sample(6_000), 0.2)
    first = BayesianNetwork(incomplete=method, n_sweeps=6).fit(rows).to_bif()
    monkeypatch.setattr(threads, "THREADS", 1)
    assert BayesianNetwork(incomplete=method, n_sweeps=6).fit(rows).to_bif() == first


def test_labels_keep_their_types():
    rows = pd.DataFrame({"doors": [2, 4, None, 4], "new": [True, False, True, False], 7: list("abab")})
    network = BayesianNetwork([("new", "doors")]).fit(rows)
    assert network.states_ == {"doors": [2, 4], "new": [False, True], "7": ["a", "b"]}
    assert network.predict(rows)["doors"].tolist() == [2, 4, 2, 4]
    assert network.query(7).to_dict() == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_thousand_categories_and_many_columns_stay_bounded(structure):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(1_000, 1)) ^ (rng.random((1_000, 45)) < 0.2))
    rows["id"], rows["copy"], rows["constant"] = np.arange(1_000).astype(str), np.arange(1_000).astype(str), 1
    network = BayesianNetwork(structure, escape=False, max_parents=2).fit(rows)
    assert frozenset({"id", "copy"}) not in edges(network)
    blocks = explain_network(network, TrainingRows(rows))
    assert len(next(block for block in blocks if isinstance(block, Graph)).nodes) <= 40
    assert len(next(block for block in blocks if isinstance(block, Section)).blocks) <= 41


def test_the_baseline_multiplies_the_columns_shares():
    rows = shared_table("tables/play_tennis.csv")
    shares = [column.map(column.value_counts(normalize=True)) for _, column in rows.items()]
    assert IndependentNetwork(prior="mle").fit(rows).score(rows) == pytest.approx(np.log(shares).sum() / 14)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"structure": "hillclimb"}, "Did you mean 'hill_climb'"),
        ({"scoring": "BDeu"}, "Did you mean 'bdeu'"),
        ({"required": [("a", "b"), ("b", "a")]}, "form a cycle"),
        ({"required": ["a -> b"], "forbidden": ["a->b"]}, "both required and forbidden"),
        ({"required": [("a", "z")]}, "Unknown variable in an arc: 'z'"),
        ({"forbidden": ("a", "b")}, "'a' is not an arc"),
        ({"hidden": {"a": 2}}, "is a column with values"),
        ({"hidden": ["h"]}, "2 or more states"),
        ({"max_parents": 0}, "at least 1"),
        ({"significance": 5}, "below 1"),
        ({"incomplete": "drop"}, "Every row has a missing cell"),
    ],
)
def test_a_wrong_setting_names_its_fault(settings, message):
    with pytest.raises(InputError, match=message):
        BayesianNetwork(**settings).fit(pd.DataFrame({"a": ["x", None], "b": [None, "y"]}))


def test_measurements_are_refused_with_a_remedy():
    with pytest.raises(InputError, match=r"different numbers.*Cut it into bins"):
        BayesianNetwork().fit(shared_table("tables/iris.csv"))
