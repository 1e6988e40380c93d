"""What the report says drives the winner, on tables whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import precision_score, recall_score
from stages import Stages

from assay import tasks
from assay.analyses.advice import suited_to
from assay.analyses.explaining.slices import worst_slices
from assay.blocks import Finding, Section
from assay.study import build_study
from assay.tasks.report import sections


def noise(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x"), rng


@pytest.mark.parametrize(("rows", "columns"), [(1_500, 3), (1_500, 120), (9_000, 18)])
def test_importance_and_effects_recover_a_line_in_a_table_of_any_shape(rows, columns):
    frame, rng = noise(rows, columns)
    last = frame.columns[-1]
    frame["y"] = 3 * frame[last] - frame["x1"] + rng.normal(size=rows)
    stages = Stages(frame, target="y", candidates=["ols"], folds=2)
    bars = stages.block("What drives it")
    assert bars.labels[:2] == [last, "x1"]
    # Shuffling a column with the coefficient b adds 2b² to the squared error. The baseline's is 11.
    assert_allclose(bars.values[:3], [1800 / 11, 200 / 11, 0], rtol=0.2, atol=1.5)
    assert bars.low[0] < bars.values[0] < bars.high[0] < 1.3 * bars.low[0]
    curves = stages.block("Effect of the leading columns").curves
    assert_allclose([np.polyfit(curve.x, curve.y, 1)[0] for curve in curves[:2]], [3, -1], atol=0.1)
    assert f"'{last}' (higher raises it), 'x1' (higher lowers it)" in stages.evaluation.summary()
    assert "hardly interact" in stages.evaluation.sections[1].blocks[-1].text


def test_the_interaction_and_the_noisy_slice_are_found():
    frame, rng = noise(2_000, 4)
    frame["shop"] = rng.choice(list("abcde"), len(frame))
    errors = rng.normal(size=len(frame)) * np.where(frame["shop"] == "c", 1.5, 0.3)
    frame["y"] = 2 * frame["x0"] + 2 * frame["x1"] * np.sign(frame["x2"]) + errors
    stages = Stages(frame, target="y", candidates=["boosting"], folds=2)
    joint = stages.block("Strongest interaction").frame
    assert {joint.index.name, joint.columns.name} == {"x1", "x2"}
    assert stages.block("Where it does worst").frame.iloc[0].tolist()[:2] == ["shop", "c"]


@pytest.mark.parametrize("group_rows", [1, 20])
def test_slices_are_seldom_accused_by_chance(group_rows):
    """With groups, both the columns and the rate of misses belong to the group."""
    rng, units, accused = np.random.default_rng(0), np.arange(1_000) // group_rows, 0
    for _ in range(150):
        X = pd.DataFrame(rng.normal(size=(1_000, 6))[units]).add_prefix("x")
        accused += len(worst_slices(X, rng.random(1_000) < rng.beta(0.5, 2, 1_000)[units], units)[0]) > 0
    assert accused <= 12  # The 95th percentile of the count at a level of 5%.


def test_the_report_opens_with_the_answer_in_either_language():
    frame, rng = noise(800, 3)
    frame["y"] = np.where(2 * frame["x0"] + rng.logistic(size=len(frame)) > 1.5, "leaves", "stays")
    stages = Stages(frame, target="y", candidates=["logistic", "lda"], folds=2)
    headline, figures, drivers, charts, *_ = stages.evaluation.blocks
    flagged = stages.evaluation.predictions[stages.holdout.positions, 0] > 0.5
    recall, precision = (
        score(stages.holdout.labels == "leaves", flagged) for score in (recall_score, precision_score)
    )
    assert f"catches {recall:.0%} of the rows that are 'leaves', and {precision:.0%} of" in headline.text
    assert [figure.value for figure in figures.figures[:3]] == [
        f"{x:.0%}" for x in (recall, precision, flagged.mean())
    ]
    assert "most on 'x0' (higher raises it)" in drivers.text
    assert [chart.title for chart in charts.blocks] == ["What drives it", "Gains"]
    assert re.search(
        r"winner is l.*log_loss is 0\.\d\d \(95% .* scores 0\.\d\d\.", stages.evaluation.summary()
    )
    stages.run(tasks.visualize)
    parts = {part.title: part for part in sections(stages.study, stages.outputs)}
    assert list(parts)[1:5] == [
        "The winner on the hold-out",
        "What drives it, and which way",
        "Leaderboard",
        "The data and its checks",
    ]
    assert all(
        isinstance(part, Section) and part.collapsed for part in parts["What each model learned"].blocks
    )

    chinese = Stages(frame, target="y", candidates=["lda"], folds=2, language="zh", metric="accuracy")
    assert "其准确率为" in chinese.evaluation.summary() and "accuracy" not in chinese.evaluation.summary()
    assert {"准确率", "对数损失"} < set(chinese.evaluation.sections[0].blocks[0].frame.index)


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("outliers", {"prepare.outliers": "clip"}),
        ("duplicate_rows", {"split.group": "shop"}),
        ("imbalance", {"decide.share": 0.1}),
    ],
)
def test_a_setting_that_is_set_is_not_advised(code, settings):
    (name,) = settings
    finding = Finding(code, "", f"Set {name}.")
    assert suited_to(build_study(None, {"target": "y"}), finding) == finding
    assert name not in suited_to(build_study(None, {"target": "y"} | settings), finding).remedy
