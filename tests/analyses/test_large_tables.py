"""Tables of more than `read.max_cells` cells, with a small bound in place of a large table."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from stages import Stages

from assay import tasks
from assay.analyses.fitted import Blend
from assay.analyses.metrics import METRICS, Outcomes, thinned
from assay.analyses.own_metric import own_metric
from assay.analyses.supervised import racing
from assay.analyses.supervised.beyond_sample import finish_on_all_rows
from assay.expectations.contract import learn_contract
from assay.models import HistGradientBoostingClassifier, HistGradientBoostingRegressor

ROWS = 30_000


def sales(rows=ROWS, seed=0):
    """In the order of `day`. The last shop and the only gaps come late."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows)).round(3)
    signal = 2 * np.sin(3 * x) * np.sin(3 * z) + x * z
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "shop": np.where(np.arange(rows) < 0.9 * rows, rng.choice(["a", "b"], rows), "c"),
            "day": np.arange(rows) // 100,
            "customer": rng.integers(6_000, size=rows),
            "amount": (signal + rng.normal(size=rows) / 4).round(3),
            "label": np.where(rng.logistic(size=rows) < 2 * signal, "yes", "no"),
        }
    )


def sampled(source, rows=4_000, columns=7, **settings):
    return Stages(source, **{"read.max_cells": rows * columns, "split.detect_time": False} | settings)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("assay.data.reading.formats.parquet._BATCH_CELLS", 50_000)
    monkeypatch.setattr("assay.data.all_rows._BLOCK_CELLS", 60_000)


def test_every_row_is_kept_and_the_sample_does_not_depend_on_the_format(tmp_path):
    table = sales()
    table.to_csv(tmp_path / "one.csv", index=False)
    (tmp_path / "parts").mkdir()
    for number, start in enumerate(range(0, ROWS, 11_000)):
        table[start : start + 11_000].to_parquet(tmp_path / "parts" / f"{number}.parquet")
    sources = table, str(tmp_path / "one.csv"), str(tmp_path / "parts")
    first, *others = (sampled(source, target="label").table for source in sources)
    assert first.rows == ROWS and len(first.frame) == pytest.approx(4_000, rel=0.06)
    assert first.frame["day"].is_monotonic_increasing and first.frame["day"].nunique() == 300
    for name in table:
        assert first.whole[name].tolist() == table[name].tolist()
    rest = pd.concat(first.all_rows.outside_sample(3))
    assert sorted([*rest["amount"], *first.frame["amount"]]) == sorted(table["amount"])
    for other in others:
        assert other.digest == first.digest
        pd.testing.assert_frame_equal(other.frame, first.frame)
    table.loc[ROWS - 1, "x"] += 1
    assert sampled(table, target="label").table.digest != first.digest


def test_groups_stay_whole_unless_they_are_few():
    table = sales()
    sample = sampled(table, target="label", **{"split.group": "customer"}).table.frame
    sizes = sample["customer"].value_counts()
    assert len(sizes) < 1_000 and (sizes == table["customer"].value_counts()[sizes.index]).all()
    assert sampled(table, target="label", **{"split.group": "day"}).table.frame["day"].nunique() == 300


def test_a_stray_cell_outside_the_sample_is_named():
    table = sales().astype({"x": object})
    table.loc[20_000, "x"] = "oops"
    stages = sampled(table, target="label")
    assert any("row 20,001: 'oops' in 'x'" in note for note in stages.notes)
    assert np.isnan(stages.table.whole["x"][20_000])


@pytest.mark.parametrize(("target", "other"), [("label", "amount"), ("amount", "label")])
def test_a_booster_goes_on_through_all_rows_and_gains(target, other):
    table, fresh = sales().drop(columns=other), sales(5_000, seed=1).astype({"shop": "category"})
    settings = {"target": target, "models.boosting.max_iter": 100, "candidates": ["boosting"], "folds": 2}
    stages = sampled(table, columns=6, **settings)
    alone = Stages(stages.table.frame, **settings, **{"split.detect_time": False})

    def error(model):
        estimates = model.estimate(fresh)
        return log_loss(fresh[target], estimates) if target == "label" else np.std(fresh[target] - estimates)

    assert stages.saved.model.rows == ROWS
    assert error(stages.saved.model) < 0.97 * error(alone.saved.model)


def test_a_rare_class_is_kept_and_gets_its_true_probability():
    table = sales()[["x", "z"]].assign(label=np.where(np.arange(ROWS) % 300 == 0, 1, 0))
    stages = sampled(table, 2_000, 3, target="label", candidates=["logistic"])
    assert stages.table.frame["label"].sum() == 100
    assert stages.saved.model.estimate(table)[:, 1].mean() == pytest.approx(1 / 300, rel=0.1)
    assert stages.saved.model.rows == ROWS
    # The baseline's log loss is then the entropy of the true shares.
    entropy = -np.log([1 / 300, 299 / 300]) @ [1 / 300, 299 / 300]
    assert stages.evaluation.holdout["log_loss"] == pytest.approx(entropy, rel=0.1)


def frauds(rows, seed):
    """About one row in 200 is a fraud."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    return pd.DataFrame({"x": x, "z": z, "fraud": (rng.logistic(size=rows) < 3 * x + z - 9.4).astype(int)})


@pytest.mark.parametrize("wish", [{"decide.share": 0.01}, {"decide.precision": 0.5}, {}])
def test_scores_and_thresholds_hold_for_fresh_rows_although_a_class_was_topped_up(wish, monkeypatch):
    monkeypatch.setattr("assay.data.reading.sampling.LEAST_CLASS_ROWS", 1_000)  # To narrow the chance.
    stages = sampled(frauds(200_000, 0), 20_000, 3, target="fraud", candidates=["lda"], tune=False, **wish)
    assert stages.table.frame["fraud"].mean() > 0.04
    fresh, model = frauds(400_000, 1), stages.saved.model
    estimates, truth = model.estimate(fresh), fresh["fraud"]
    flagged = model.decision.apply(estimates)
    assert estimates[:, 1].mean() == pytest.approx(truth.mean(), rel=0.15)
    if "decide.share" in wish:
        assert flagged.mean() == pytest.approx(0.01, rel=0.15)
    elif wish:
        assert metrics.precision_score(truth, flagged) == pytest.approx(0.5, abs=0.07)
    else:
        precision, recall, _ = metrics.precision_recall_curve(truth, estimates[:, 1])
        assert (
            metrics.f1_score(truth, flagged)
            > np.max(2 * precision * recall / (precision + recall + 1e-9)) - 0.03
        )
    expected = log_loss(truth, estimates)
    assert stages.evaluation.holdout["log_loss"] == pytest.approx(expected, rel=0.2)


def test_weighted_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth, probabilities = rng.integers(3, size=300), rng.dirichlet(np.ones(3), 300)
    weights, predicted, members = np.array([9, 1, 2.5])[truth], probabilities.argmax(axis=1), np.eye(3)[truth]
    outcomes = Outcomes(truth, predicted, probabilities, None, None, [0, 1, 2], weights)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, sample_weight=weights),
        "precision": metrics.precision_score(truth, predicted, average="macro", sample_weight=weights),
        "f1": metrics.f1_score(truth, predicted, average="macro", sample_weight=weights),
        "log_loss": log_loss(truth, probabilities, sample_weight=weights),
        "brier": metrics.brier_score_loss(truth, probabilities, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(members, probabilities, sample_weight=weights),
        "average_precision": metrics.average_precision_score(members, probabilities, sample_weight=weights),
    }
    assert {name: METRICS[name](outcomes) for name in expected} == pytest.approx(expected)
    assert own_metric("f1_macro", []).function(outcomes) == pytest.approx(expected["f1"])


def test_a_metric_without_weights_gets_the_classes_at_their_true_shares():
    truth = np.arange(200) % 2
    outcomes = Outcomes(truth, np.zeros(200, int), classes=[0, 1], weights=np.where(truth, 1, 20))
    metric = own_metric(f"{__name__}:wrong_rows", [[0, 1]])
    assert metric.function(outcomes) == 5


def wrong_rows(truth, predicted):
    return np.sum(truth != predicted)


def test_thinning_keeps_a_rare_class_and_weighs_it_down():
    labels = np.where(np.arange(200_000) % 1_000 == 7, "rare", "common")
    places, weights = thinned(labels, None, 10_000)
    is_rare = labels[places] == "rare"
    assert len(places) < 10_000 and is_rare.sum() == 200
    assert np.average(is_rare, weights=weights) == pytest.approx(0.001, rel=0.001)


def test_the_contract_and_drift_see_the_rows_outside_the_sample(tmp_path):
    table, settings = sales(), {"target": "label", "name": "sales", "workspace": tmp_path}
    first = sampled(table, **settings)
    contract = json.loads(learn_contract("sales", first.table.whole, first.table.columns, "label"))
    assert contract["expectations"][0]["kwargs"]["min_value"] == ROWS / 2
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "x", "max_value": 9}}
    contract["expectations"].append(rule)
    path = first.job.workspace.contract("sales")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(contract))
    assert not first.run(tasks.validate).findings

    table.loc[20_000, ["x", "shop"]] = 10, "d"
    second = sampled(table.assign(z=table["z"] + 1), **settings)
    assert second.table.frame["x"].max() < 9
    found = {finding.code: finding.message for finding in second.run(tasks.validate).findings}
    assert found.keys() == {"contract", "new_categories", "drift"} and "row 20001" in found["contract"]


def test_more_rounds_leave_an_absent_class_alone():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, size=(3_000, 1))
    y = X[:, 0].astype(int)
    model = HistGradientBoostingClassifier(max_iter=3).fit(X[:600], y[:600])
    before = model.decision_function(X)
    after = model.fit_more(X[y < 2], y[y < 2], 10).decision_function(X)
    assert model.n_iter_ == 13 and after[:, 2] == pytest.approx(before[:, 2])
    assert (after[y == 0, 0] > before[y == 0, 0]).all()


def test_more_rounds_on_the_same_rows_equal_one_longer_fit():
    table = sales(2_000)
    X, y = table[["x", "z"]], table["amount"] * 1_000
    longer = HistGradientBoostingRegressor(max_iter=20).fit(X, y)
    resumed = HistGradientBoostingRegressor(max_iter=8).fit(X, y).fit_more(X, y, 12)
    assert resumed.predict(X) == pytest.approx(longer.predict(X))


@pytest.mark.parametrize(
    ("rows", "asked", "folds"), [(249_000, None, 5), (251_000, None, 3), (251_000, 5, 5)]
)
def test_a_large_table_has_three_folds_unless_asked_for_more(rows, asked, folds):
    assert Stages(sales(rows)[["x", "label"]], target="label", folds=asked).split.folds.count == folds


def test_the_sparse_linear_model_gets_more_rows_only_while_it_keeps_up(monkeypatch):
    monkeypatch.setattr("assay.analyses.supervised.fitting.LARGE_ROWS", 3_000)
    monkeypatch.setattr(racing, "HEAT_ROWS", (1_500,))
    table = sales(4_000)[["x", "z", "amount"]].assign(town=[f"t{row % 40}" for row in range(4_000)])
    additive = table.assign(amount=table["x"] + np.arange(4_000) % 40 / 10)

    def rows_used(frame):
        stages = Stages(frame, target="amount", tune=False, folds=2)
        stages.produce("train:linear_text")
        return stages.outputs.each(tasks.train.gives)["linear_text"].model.rows

    assert (rows_used(table), rows_used(additive)) == (1_500, 3_200)


def test_each_member_of_a_blend_goes_as_far_as_its_method_allows():
    names = ["boosting", "lda", "cart", "logistic", "mlp", "naive_bayes"]
    settings = {"candidates": names, "models.boosting.max_iter": 5, "tune": False, "sample.naive_bayes": 500}
    table = sales(16_000).drop(columns="amount")
    table.loc[::8, "label"] = None
    stages = sampled(table, 1_500, 6, target="label", folds=2, **settings, **{"models.mlp.max_iter": 3})
    trained, size = [stages.trained[name].model for name in names], len(stages.training)
    blend = Blend.of([(1 / 6, model) for model in trained], size)
    finished, blocks = finish_on_all_rows(blend, stages.training, stages.table.all_rows)
    further = 14_000 - len(stages.holdout)
    assert blocks[-1].frame.T.to_dict("list") == {
        "boosting": [further, "Further rounds of boosting"],
        "lda": [14_000, "Sums over all rows"],
        "cart": [size, "The sample alone"],
        "logistic": [14_000, "Sums over all rows"],
        "mlp": [further, "Mini-batches"],
        "naive_bayes": [500, "The sample alone"],
    }
    fresh = sales(5_000, seed=1).astype({"shop": "category"})
    assert log_loss(fresh["label"], finished.estimate(fresh)) < log_loss(
        fresh["label"], blend.estimate(fresh)
    )
    assert trained[0].estimator.n_iter_ == 5


def test_a_saved_regression_is_the_fit_on_all_rows():
    table = sales()[["x", "z", "shop", "amount"]].astype({"shop": "category"})
    table.loc[::7, "x"] = np.nan
    model = sampled(table, 1_000, 4, target="amount", candidates=["ols"], folds=2).saved.model
    X = model.preparation.apply(table)
    assert model.rows == ROWS
    assert model.estimate(table) == pytest.approx(LinearRegression().fit(X, table["amount"]).predict(X))


def test_a_wild_value_outside_the_sample_is_named_and_does_not_undo_the_fit():
    table = sales()[["x", "z"]].assign(amount=lambda table: 3 * table["x"] - table["z"])
    expected = table["amount"][:100].tolist()
    table.loc[20_000, "x"], table.loc[25_000, "amount"] = 999_999, -999_999
    stages = sampled(table, 1_000, 3, target="amount", candidates=["ols"], folds=2)
    assert stages.saved.model.estimate(table[:100]) == pytest.approx(expected)
    message = stages.verdict_findings["far_rows"].message
    assert all(words in message for words in ("2 rows", "'x'", "'amount'", "row 20,001"))


def test_with_none_held_out_each_folds_member_of_a_blend_learns_from_all_rows():
    stages = sampled(sales()[["x", "z", "amount"]], 1_000, 3, target="amount", candidates=["ols"], folds=2)
    blend = Blend.of([(0.5, model) for model in stages.evaluation.fold_models], len(stages.training))
    finished, _ = finish_on_all_rows(blend, stages.training, stages.table.all_rows)
    assert [model.rows for _, model in finished.members] == [ROWS, ROWS]


def test_a_saved_reduction_is_the_fit_on_all_rows():
    table = sales()[["x", "z", "amount"]]
    model = sampled(table, 1_000, 3, kind="reduce", candidates=["pca"], folds=2).saved.model
    expected = np.linalg.eigvalsh(np.cov(model.preparation.apply(table).T))[::-1]
    assert model.rows == ROWS
    assert model.estimator.explained_variance_ == pytest.approx(expected[: model.estimator.n_components_])


def test_k_means_goes_through_all_rows_and_lists_the_samples_by_their_numbers():
    rng = np.random.default_rng(0)
    is_late = np.arange(ROWS) >= ROWS / 3  # The table is sorted by cluster.
    table = pd.DataFrame(rng.normal(size=(ROWS, 2)) + 10 * is_late[:, None], columns=["x", "z"])
    settings = {"kind": "cluster", "candidates": ["kmeans"], "cluster.n_clusters": 2, "folds": 2}
    stages = sampled(table, 1_000, 2, **settings)
    model, listed = stages.saved.model, pd.read_csv(stages.evaluation.files["clusters.csv"])
    X = model.preparation.apply(table)
    labels = model.estimator.predict(X)
    assert model.estimator.cluster_centers_ == pytest.approx(X.groupby(labels).mean().to_numpy(), abs=5e-4)
    assert len(listed) < 1_100 and (listed["cluster"] == labels[listed["row"] - 1]).all()
