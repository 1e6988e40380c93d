"""A study of rules, stage by stage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import fisher_exact
from shared_data import shared_path
from stages import Stages, table_in

from assay.analyses.rules import fitting, verdict
from assay.blocks import Finding
from assay.models import FPGrowth, PopularItems
from assay.models.rules.baskets import as_baskets
from assay.reports import render_report


def studied(source, settings=None):
    stages = Stages(source, **{"kind": "rules", "folds": 2} | (settings or {}))
    assert "<table" in render_report("", [], stages.sections)["report.html"]
    return stages.analysis, stages.saved, stages.evaluation


def codes(evaluation):
    return {block.code for block in evaluation.blocks if isinstance(block, Finding)}


def noise(rows):
    return pd.DataFrame(np.random.default_rng(1).random((rows, 12)) < 0.4, columns=list("abcdefghijkl"))


def test_an_item_is_said_to_be_in_every_basket_only_if_the_held_out_ones_hold_it_too():
    frame = noise(60).assign(bag=True)
    stages = Stages(frame, kind="rules", folds=2)
    assert "bag" in stages.verdict_findings["item_in_every_basket"].message
    other = Stages(frame.assign(bag=frame.index != stages.split.holdout[0]), kind="rules", folds=2)
    assert other.training.positions.tolist() == stages.training.positions.tolist()
    assert "item_in_every_basket" not in other.verdict_findings | other.data_findings


def test_groceries_give_readable_rules_that_hold_and_recommend(tmp_path):
    analysis, saved, evaluation = studied(str(shared_path("baskets/groceries.csv")))
    rules = table_in(evaluation, "rules.csv")
    assert saved.model.name == "fpgrowth"
    assert 100 <= len(rules) < 200
    assert (table_in(evaluation, "tested_rules.csv")["status"] == "holds").mean() > 0.7
    assert_allclose(rules["count"] / rules["support"], 9835)
    assert evaluation.holdout["lift"] > 2

    (tmp_path / "new.txt").write_text("whole milk\ncurd,yogurt,tropical fruit,moon rock\n")
    (batch,) = analysis.read_new(saved, str(tmp_path / "new.txt"))
    assert analysis.predict(saved, batch.frame)["prediction"].tolist() == ["other vegetables", "whole milk"]
    assert "'moon rock'" in batch.notes[-1]


def test_rules_mined_from_noise_are_not_confirmed():
    _, _, evaluation = studied(noise(400))
    assert "no_better_than_baseline" in codes(evaluation)


def test_one_basket_cannot_make_a_rule_fail():
    _, _, evaluation = studied(str(shared_path("faults/four_baskets.csv")), {"rules.min_support": 2})
    assert set(table_in(evaluation, "tested_rules.csv")["status"]) == {"unconfirmed"}


def test_true_rules_seldom_fail():
    """Each rule's confidence is exactly the minimum, which is the hardest case."""
    rng = np.random.default_rng(0)
    miner = FPGrowth(1).fit([[f"x{rule}", f"y{rule}"] for rule in range(5)] * 2)
    names, failures = [f"{side}{rule}" for side in "xy" for rule in range(5)], 0
    for _ in range(100):
        left = rng.random((100, 5)) < 0.3
        right = rng.random((100, 5)) < np.where(left, 0.5, 0.15 / 0.7)
        failures += "fails" in set(
            verdict.tested_rules(miner, pd.DataFrame(np.hstack([left, right]), columns=names))["status"]
        )
    assert failures <= 8


def test_a_rule_that_stops_being_true_is_flagged():
    table = noise(1000).assign(day=np.arange(1000))
    table["b"] |= table["a"]
    table.loc[:799, "d"] |= table["c"]
    table.loc[800:, "d"] &= ~table["c"]
    _, _, evaluation = studied(
        table, {"split.time": "day", "rules.min_confidence": 0.9, "rules.min_support": 0.3}
    )
    status = table_in(evaluation, "tested_rules.csv").set_index(["antecedent", "consequent"])["status"]
    assert status.to_dict() == {("a", "b"): "holds", ("c", "d"): "fails"}


def test_no_rules_is_a_finding_and_the_baseline_is_saved():
    _, saved, evaluation = studied(noise(200), {"rules.min_support": 0.9})
    assert (saved.model.name, codes(evaluation)) == ("baseline", {"no_rules"})


@pytest.mark.parametrize("key", ["rules.min_support", "models.apriori.min_support"])
def test_a_count_is_scaled_to_the_training_baskets(key):
    _, saved, _ = studied(noise(500).assign(m=lambda table: table["a"]), {key: 100, "refit": False})
    assert saved.model.estimator.min_count_ == 80


def test_measurements_are_cut_into_items_and_a_blank_is_filled():
    analysis, saved, evaluation = studied(str(shared_path("tables/iris.csv")))
    assert table_in(evaluation, "rules.csv")["antecedent"].str.contains(r"=\(-inf").any()
    assert (table_in(evaluation, "rules.csv")["status"] == "holds").mean() > 0.5
    new = pd.read_csv(shared_path("tables/iris.csv")).iloc[[1, 117]].assign(species=None)
    (batch,) = analysis.read_new(saved, new)
    assert analysis.predict(saved, batch.frame)["prediction"].tolist() == [
        "species=setosa",
        "species=virginica",
    ]


def test_the_p_value_is_fishers():
    miner = FPGrowth(2, min_confidence=0.9).fit([["a", "b"], ["a", "b"], ["b"], ["c"]])
    holdout = [["a", "b"]] * 7 + [["a"]] * 1 + [["b"]] * 3 + [[]] * 9
    (p_value,) = verdict.tested_rules(miner, holdout)["p_value"]
    assert p_value == pytest.approx(fisher_exact([[7, 1], [3, 9]], alternative="greater").pvalue)


def test_the_hit_rate_counts_hidden_items_that_are_recommended():
    model = PopularItems().fit([["a", "b"], ["a", "b"], ["c"]])
    baskets = as_baskets([["a", "b"], ["c", "d"], ["c", "d"], ["b", "a"], ["a"]])
    assert fitting.hit_rate(model, baskets, 1, np.random.default_rng(0)) == 0.5
