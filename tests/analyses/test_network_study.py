"""The network study's pure functions, and `assay query`."""

import json

import numpy as np
import pandas as pd
import pytest
from shared_data import shared_path, shared_table
from stages import Stages, table_in
from typer.testing import CliRunner

from assay import codec
from assay.analyses import analysis_for
from assay.blocks import Finding
from assay.cli import app, options
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.data.steps import NameStates
from assay.errors import InputError
from assay.models import BayesianNetwork
from assay.predictor import Predictor
from assay.study import build_study


def run_study(frame, **settings):
    stages = Stages(frame, **{"kind": "network", "folds": 3, "tune": False, "effort": "quick"} | settings)
    return stages, stages.evaluation, stages.saved


def codes(evaluation):
    return {block.code for block in evaluation.blocks if isinstance(block, Finding)}


@pytest.fixture(scope="module")
def penguins():
    return run_study(shared_table("tables/penguins.csv"), tune=True, refit=False)


def test_the_holdout_score_is_that_of_the_written_network_on_intervals_cut_in_training(penguins, tmp_path):
    evidence, evaluation, saved = penguins
    (tmp_path / "network.bif").write_text(evaluation.files["network.bif"].read_text())
    network, rows = BayesianNetwork.read_bif(tmp_path / "network.bif"), evidence.holdout.X
    cuts = saved.model.preparation.steps[-1].cuts_
    for name, own in cuts.items():
        rows[name] = pd.cut(rows[name], [-np.inf, *own, np.inf], labels=network.states_[name])
    assert evaluation.holdout == {"log_likelihood": pytest.approx(network.score(rows))}
    quarters = pd.cut(evidence.training.column("bill_length_mm"), [0, *cuts["bill_length_mm"], 99])
    np.testing.assert_allclose(quarters.value_counts(normalize=True), 0.25, atol=0.02)
    assert network.states_["year"] == ["2007", "2008", "2009"]
    assert evidence.standings[-1].model == "baseline"
    assert not codes(evaluation)


def test_predict_fills_the_gaps_and_keeps_the_rest(penguins, tmp_path):
    codec.save(penguins[2], tmp_path / "model.json")
    rows = shared_table("tables/penguins.csv").dropna().iloc[::10]
    gappy = rows.assign(species=rows["species"].mask(np.arange(len(rows)) % 2 == 0))
    gappy.loc[rows["species"].eq("Gentoo") & gappy["species"].notna(), "flipper_length_mm"] = np.nan
    filled = Predictor(codec.load(tmp_path / "model.json")).predict(gappy)
    assert (filled["species"] == rows["species"]).mean() > 0.9
    assert (filled["flipper_length_mm"] - rows["flipper_length_mm"]).abs().max() < 25
    assert filled["body_mass_g"].tolist() == rows["body_mass_g"].tolist()
    assert filled.drop(columns="problem").notna().all().all()


def test_predict_answers_for_a_named_column_that_the_table_lacks(penguins):
    rows = shared_table("tables/penguins.csv").dropna()
    predicted = Predictor(penguins[2]).predict(rows.drop(columns="species"), target="species")
    assert predicted.columns.tolist() == [
        "prediction",
        *(f"probability_{name}" for name in sorted(set(rows["species"]))),
        "problem",
    ]
    assert (predicted["prediction"] == rows["species"]).mean() > 0.9
    with pytest.raises(InputError, match="Did you mean 'species'"):
        Predictor(penguins[2]).predict(rows, target="speceis")


def test_a_target_is_a_variable_and_the_arcs_given_bind_all_but_the_baseline():
    known = {
        "network.required": ["好瓜 -> 密度"],
        "network.forbidden": [["纹理", "好瓜"]],
        "network.hidden.品种": 2,
    }
    evidence, evaluation, _ = run_study(shared_table("tables/watermelon_3.0.csv"), target="好瓜", **known)
    for name in ("hill_climb", "mutual_information"):
        arcs = evidence.trained[name].model.estimator.arcs_
        assert {("好瓜", "密度"), ("品种", "纹理")} <= set(arcs)
        assert ("纹理", "好瓜") not in arcs
    assert evidence.trained["baseline"].model.estimator.arcs_ == []
    assert set(evaluation.holdout) == {"log_likelihood", "accuracy"}
    assert "too_few_rows" in evidence.data_findings
    assert "nan" not in evaluation.summary()


def test_noise_is_no_better_than_the_baseline_and_samples_share_their_intervals():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
    evidence, evaluation, _ = run_study(noise, **{"sample.hill_climb": 50})
    assert "no_better_than_baseline" in codes(evaluation)
    sampled, whole = (evidence.trained[name].model for name in ("hill_climb", "baseline"))
    assert (sampled.rows, sampled.estimator.states_) == (50, whole.estimator.states_)


def test_the_study_draws_no_more_false_arcs_than_the_plain_estimator_and_doubts_those():
    truth = BayesianNetwork.read_bif(shared_path("networks/alarm.bif"))
    rows, true_pairs = truth.sample(5_000, 1), set(map(frozenset, truth.arcs_))
    _, evaluation, saved = run_study(rows, tune=True)
    arcs = table_in(evaluation, "arcs.csv")
    is_true = np.array([frozenset(pair) in true_pairs for pair in arcs.to_numpy()[:, :2]])
    assert (~is_true).sum() <= len(set(map(frozenset, BayesianNetwork().fit(rows).arcs_)) - true_pairs)
    assert arcs["support"][is_true].mean() > 0.9 > arcs["support"][~is_true].mean()
    assert saved.model.rows == 5_000


@pytest.mark.parametrize("rows", [6, 14])
def test_without_a_hold_out_no_score_is_claimed(rows):
    _, evaluation, saved = run_study(
        shared_table("tables/play_tennis.csv").head(rows), **{"split.holdout": 0}
    )
    assert (evaluation.holdout, saved.model.rows) == ({}, rows)
    assert "held-out" not in evaluation.summary()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network.required": ["play -> outlok"]}, "Did you mean 'outlook'"),
        ({"network.required": ["play -> windy", "windy -> play"]}, "form a cycle"),
        ({"network.hidden.play": 2}, "has the name of a column"),
        ({"prepare.extract": "pca"}, "remove prepare.extract"),
    ],
)
def test_a_wrong_setting_stops_the_study_before_training(settings, message):
    analysis = analysis_for(build_study(None, {"kind": "network"} | settings))
    rows = Rows.all(analysis.read(shared_table("tables/play_tennis.csv")), analysis.study)
    with pytest.raises(InputError, match=message):
        analysis.recipe(rows, np.random.default_rng(0))


def test_rare_categories_are_pooled_and_a_tick_box_has_two_states():
    X = pd.DataFrame(
        {"town": pd.Categorical([*"aaabbcd", None]), "box": [1, None] * 4, "kind": list("xyxyxyxy")}
    )
    step = NameStates(max_levels=3)
    step.learn(TrainingRows(X), np.random.default_rng(0))
    new = step.apply(
        pd.DataFrame({"town": ["c", "new", None], "box": [1, None, 1], "kind": ["x", "new", None]})
    )
    assert new.astype(object).fillna("-").to_dict("list") == {
        "town": ["(other)", "(other)", "-"],
        "box": ["1", "(empty)", "1"],
        "kind": ["x", "-", "-"],
    }


@pytest.fixture
def ask(monkeypatch):
    monkeypatch.setattr(options.shared, "as_json", False)
    return lambda *arguments: (
        CliRunner().invoke(app, ["query", *map(str, arguments)], catch_exceptions=False).stdout
    )


def test_query_prints_a_table_or_one_json_document(ask):
    asia = shared_path("networks/asia.bif")
    assert ask(asia, "lung", "--given", "smoke=yes").split()[:3] == ["P(lung", "|", "smoke=yes)"]
    assert "Estimated from weighted samples" in ask(asia, "lung", "--samples", 1000)
    document = json.loads(ask(asia, "lung", "bronc", "--given", "smoke=yes", "--json"))
    assert document["probabilities"][0] == {
        "states": {"lung": "yes", "bronc": "yes"},
        "probability": pytest.approx(0.1 * 0.6),
    }
    assert (document["method"], document["evidence_probability"]) == ("exact", pytest.approx(0.5))


def test_query_finds_the_interval_of_a_number(ask, penguins, tmp_path):
    (tmp_path / "network.bif").write_text(penguins[1].files["network.bif"].read_text())
    document = json.loads(
        ask(tmp_path / "network.bif", "species", "--given", "flipper_length_mm=228", "--json")
    )
    assert document["given"]["flipper_length_mm"].endswith("inf)")
    assert max(document["probabilities"], key=lambda line: line["probability"])["states"] == {
        "species": "Gentoo"
    }


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        (["smoke"], "VAR=STATE"),
        (["smoke=maybe"], "Choose from 'yes', 'no'"),
        (["smoke=yes", "smoke=no"], "both 'yes' and 'no'"),
        (["tub=yes", "either=no"], "evidence is impossible"),
    ],
)
def test_query_refuses_wrong_evidence(ask, evidence, message):
    with pytest.raises(InputError, match=message):
        ask(shared_path("networks/asia.bif"), "lung", *(f"--given={item}" for item in evidence))
