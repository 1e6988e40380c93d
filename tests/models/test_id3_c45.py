import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from shared_data import shared_json, shared_table

from assay.analyses.registry import Shape
from assay.analyses.supervised.families.trees import explain_multiway, unpruned_plan
from assay.blocks import Table
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import C45Classifier, CLSClassifier, ID3Classifier
from assay.models.trees import structure

WITH_TREES = ["iris", "vote", "soybean", "credit_g", "play_tennis", "play_tennis_numeric"]
WITH_TREES += ["watermelon_2.0", "watermelon_2.0_alpha", "watermelon_3.0"]


def weka_set(name, results="weka_j48"):
    expected = shared_json(f"expected/{results}.json")["sets"][name]
    X = shared_table(expected["file"]).drop(columns="编号", errors="ignore")
    return X, X.pop(expected["target"]).to_numpy(), expected


def wekas_leaves(lines):
    """The weight (None for ID3) of each leaf that has rows, by its tests."""
    leaves, path = {}, []
    for line in lines:
        if found := re.fullmatch(r"([| ]*)(.+?) (=|<=|>) (.+?)(?:: (.+?)(?: \(([\d.]+).*\))?)?", line):
            indent, column, operator, value, label, weight = found.groups()
            path[indent.count("|") :] = [
                (column, operator, value.lower() if operator == "=" else float(value))
            ]
            if label not in (None, "null") and weight != "0.0":
                leaves[tuple(path)] = weight and float(weight)
    return leaves


def our_leaves(model, node=0, path=()):
    tree = model.tree_
    if not tree.branches[node]:
        return {path: tree.weight[node]}
    test, leaves = tree.nodes[node], {}
    name, levels = model.feature_names_in_[test["feature"]], model.levels_[test["feature"]]
    for branch in range(tree.branches[node]):
        if levels is None:
            step = (name, ("<=", ">")[branch], float(test["threshold"]))
        else:
            step = (name, "=", levels[tree.routed_levels(node)[0][branch]].lower())
        leaves |= our_leaves(model, test["child"] + branch, (*path, step))
    return leaves


def mixed_table(seed, rows=300, missing=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": rng.choice(list("pqrs"), rows), "b": rng.integers(0, 9, rows), "c": rng.random(rows)}
    )
    X["d"] = rng.integers(0, 30, rows).astype(str)
    y = ((X["a"] < "r").astype(int) + (X["b"] > 4) + (rng.random(rows) < 0.2)).to_numpy()
    return X.mask(rng.random(X.shape) < missing), y


def tables_of(model, X, y):
    blocks = explain_multiway(model.fit(X, y), TrainingRows(X, y))
    return [block.frame for block in blocks if isinstance(block, Table)]


@pytest.mark.parametrize("name", ["play_tennis", "watermelon_2.0"])
def test_id3_grows_wekas_trees(name):
    X, y, expected = weka_set(name, "weka_id3")
    model = ID3Classifier().fit(X, y)
    assert our_leaves(model).keys() == wekas_leaves(expected["tree_text"]).keys()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("run", ["default", "unpruned"])
@pytest.mark.parametrize("name", WITH_TREES)
def test_c45_grows_j48s_trees(name, run):
    X, y, expected = weka_set(name)
    model = C45Classifier(prune=run == "default").fit(X, y)
    assert our_leaves(model) == pytest.approx(wekas_leaves(expected[run]["tree_text"]), abs=0.0051)


@pytest.mark.parametrize("name", ["wine", "wdbc", "digits", "penguins", "segment", "hypothyroid", "letter"])
def test_c45_has_j48s_size_and_training_accuracy(name):
    X, y, expected = weka_set(name)
    model = C45Classifier().fit(X, y)
    splits = expected["default"]["tree_size"] - expected["default"]["leaves"]
    assert np.count_nonzero(model.tree_.branches) == splits
    assert model.score(X, y) == pytest.approx(expected["default"]["training_accuracy"], abs=1e-3)


@pytest.mark.parametrize("name", ["iris", "vote", "soybean", "credit_g"])
def test_c45_is_within_a_point_of_j48_on_its_folds(name):
    X, y, expected = weka_set(name)
    folds, right = np.array(shared_json("expected/weka_folds_seed1.json")["folds"][name]), 0
    for fold in range(10):
        model = C45Classifier().fit(X[folds != fold], y[folds != fold])
        right += (model.predict(X[folds == fold]) == y[folds == fold]).sum()
    assert right / len(y) == pytest.approx(expected["default"]["cv10_accuracy_seed1"], abs=0.01)


def test_the_soybean_tree_needs_raising():
    X, y, _ = weka_set("soybean")
    assert C45Classifier(subtree_raising=False).fit(X, y).rules() != C45Classifier().fit(X, y).rules()


def test_reports_show_the_textbooks_gains_and_ratios():
    X, y, _ = weka_set("play_tennis")
    gains = tables_of(ID3Classifier(), X, y)[0]
    assert gains.loc["All rows", X.columns].tolist() == pytest.approx([0.247, 0.029, 0.152, 0.048], abs=1e-3)
    assert gains.loc["outlook = sunny", X.columns[1:]].tolist() == pytest.approx(
        [0.571, 0.971, 0.02], abs=1e-3
    )
    ratios = tables_of(C45Classifier(), X, y)[1]
    assert ratios.loc["All rows", X.columns].tolist() == pytest.approx([0.156, 0.019, 0.152, 0.049], abs=1e-3)


def test_worked_steps_on_the_watermelons_are_the_textbooks():
    X, y, _ = weka_set("watermelon_2.0")
    _, steps, pruning = tables_of(ID3Classifier(), X, y)
    root = steps.loc["All rows"].set_index("Column")
    assert root["Ent(D)"].tolist() == pytest.approx([0.998] * 6, abs=1e-3)
    assert root.loc[["纹理", "色泽"], "Information gain"].tolist() == pytest.approx([0.381, 0.108], abs=1e-3)
    assert root.loc[["触感", "色泽"], "Split information"].tolist() == pytest.approx([0.874, 1.580], abs=1e-3)
    assert root.index[root["Chosen"] == "✓"].tolist() == ["纹理"]
    # The root has 8 good melons of 17, over 8 leaves. The clear ones have 2 bad of 9, over 5 leaves.
    assert pruning.loc[["All rows", "纹理 = 清晰"], "α"].tolist() == pytest.approx(
        [8 / (17 * 7), 2 / (17 * 4)]
    )


def test_gains_are_scaled_by_the_share_of_known_values():
    X, y, _ = weka_set("watermelon_2.0_alpha")
    gains = tables_of(C45Classifier(), X, y)[0].loc["All rows"]
    for name, column in X.items():
        counts = pd.crosstab(column, y).to_numpy()
        after = np.average(entropy(counts, base=2, axis=1), weights=counts.sum(axis=1))
        assert gains[name] == pytest.approx(
            (entropy(counts.sum(axis=0), base=2) - after) * column.notna().mean()
        )


def test_epsilon_stops_at_a_smaller_gain():
    X, y, _ = weka_set("play_tennis")
    assert [ID3Classifier(epsilon=epsilon).fit(X, y).get_n_leaves() for epsilon in (0.24, 0.25)] == [5, 1]


def test_tied_thresholds_and_columns_take_the_first():
    model = ID3Classifier(max_depth=1).fit(np.repeat([[1], [3], [5], [7], [9]], 2, axis=1), [0, 1, 0, 1, 0])
    assert model.rules()[0].startswith("IF x0 ≤ 2 THEN")


def test_cls_takes_the_columns_in_order_and_needs_no_gain():
    X, y = pd.DataFrame({"a": list("ppqq"), "b": list("pqpq")}), [0, 1, 1, 0]
    assert CLSClassifier().fit(X, y).predict(X).tolist() == y
    assert ID3Classifier().fit(X, y).get_n_leaves() == 1
    X, y, _ = weka_set("play_tennis")
    assert CLSClassifier().fit(X.iloc[:, ::-1], y).rules()[0].startswith("IF windy")


@pytest.mark.parametrize("kind", [CLSClassifier, ID3Classifier])
def test_unpruned_trees_fit_consistent_rows_exactly(kind):
    X, y = mixed_table(0)
    assert kind().fit(X, y).score(X, y) == 1
    close = np.array([[1.0], [np.nextafter(1, 2)], [1e308], [1.7e308]])
    assert kind().fit(close[:3], [0, 1, 0]).predict(close).tolist() == [0, 1, 0, 0]


def test_a_row_that_fits_no_branch_takes_its_nodes_shares_and_is_counted():
    X, y, _ = weka_set("watermelon_2.0")
    model, rows = ID3Classifier().fit(X, y), X.iloc[[0] * 5].reset_index(drop=True)
    rows.loc[[0, 1], ["根蒂", "色泽"]] = "稍蜷", "浅白"
    rows.loc[[1, 2], "纹理"] = None
    rows.loc[3, "纹理"] = rows.loc[4, "敲声"] = "new"
    assert model.predict_proba(rows)[0] == pytest.approx([1 / 3, 2 / 3])
    assert [model.count_unrouted(rows.iloc[[place]]) for place in range(5)] == [1, 1, 0, 1, 0]
    assert model.count_unrouted(X) == 0


@pytest.mark.parametrize("kind", [CLSClassifier, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("seed", range(3))
def test_fractions_of_rows_add_up_and_weights_count_as_repeats(kind, seed, monkeypatch):
    monkeypatch.setattr(structure, "_ROWS_IN_BLOCK", 64)
    X, y = mixed_table(seed, missing=0.25 * seed)
    counts = np.random.default_rng(seed).integers(0, 3, len(y))
    model = kind().fit(X, y, counts)
    assert model.tree_.weight[model.tree_.branches == 0].sum() == pytest.approx(counts.sum())
    repeated = kind().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    used = X[counts > 0]
    np.testing.assert_allclose(model.predict_proba(used), repeated.predict_proba(used), atol=1e-9)
    nothing_known = model.predict_proba(X.iloc[:1].mask(np.ones((1, 4), bool)))
    np.testing.assert_allclose(nothing_known[0], np.bincount(y, counts) / counts.sum())


def test_c45_does_not_split_on_a_row_number():
    X, y = mixed_table(0)
    model = C45Classifier(prune=False).fit(X.assign(id=X.index.astype(str)), y)
    assert model.feature_importances_[-1] == 0


def test_teaching_methods_run_by_default_only_on_small_tables():
    assert unpruned_plan(Shape(17, 6, 2)).skip is None
    assert unpruned_plan(Shape(5000, 6, 2)).skip


@pytest.mark.parametrize(
    "model",
    [
        ID3Classifier(epsilon=-1),
        CLSClassifier(max_depth=0),
        C45Classifier(confidence=0.9),
        C45Classifier(confidence=0),
        C45Classifier(min_samples_leaf=0),
        C45Classifier(prune="no"),
    ],
)
def test_bad_settings_are_named(model):
    with pytest.raises(InputError, match="Give"):
        model.fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("levels", [2, 3, 8, 9, 65, 600])
@pytest.mark.parametrize("share_seen", [1.0, 0.6])
def test_each_level_finds_its_branch_however_many_a_node_lists(levels, share_seen):
    rng = np.random.default_rng(levels)
    seen = rng.permutation(levels)[: max(2, int(share_seen * levels))]
    label_of = dict(zip(seen.tolist(), rng.permutation(len(seen)) % 2, strict=True))
    # The other levels are known to the model, but without weight they get no branch.
    X = pd.DataFrame({"level": pd.Categorical(range(levels))})
    y = np.array([label_of.get(level, 0) for level in range(levels)])
    is_seen = np.isin(range(levels), seen)
    shares = ID3Classifier().fit(X, y, is_seen * 1.0).predict_proba(X)[:, 1]
    np.testing.assert_allclose(shares, np.where(is_seen, y, y[is_seen].mean()))
