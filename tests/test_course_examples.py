"""Each chapter's study runs, and its worked steps show the numbers that a student finds by hand."""

import numpy as np
import pytest
from product import PROJECT
from stages import Stages, nested

from assay.blocks import Table
from assay.predictor import Predictor
from assay.reports import render_report

FOLDER = PROJECT / "examples" / "course"


def cells(stages, model):
    tables = [block.frame for block in nested(stages.trained[model].blocks) if isinstance(block, Table)]
    return np.concatenate([frame.select_dtypes("number").to_numpy(float).ravel() for frame in tables])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_study_runs_and_explains_every_model(path):
    stages = Stages(str(path))
    assert stages.evaluation.winner != "baseline"
    assert all(fit.blocks for fit in stages.trained.values())
    assert "Verdict" in render_report(path.stem, [], stages.sections)["report.html"]


def test_the_tree_shows_the_gain_of_the_sky():
    # Five of ten go. Clear and rainy days are pure, and the four cloudy ones are even: 1 - 0.4.
    assert np.isclose(cells(Stages(str(FOLDER / "04-trees.yaml")), "id3"), 0.6).any()


def test_a_hidden_layer_learns_xor():
    stages = Stages(str(FOLDER / "10-xor.yaml"), candidates=["mlp"])
    assert Predictor(stages.saved).predict(FOLDER / "xor.csv")["prediction"].tolist() == [0, 1, 1, 0]
