"""What every estimator in the registry must do."""

import subprocess
import sys

import numpy as np
import pytest
from estimators import ROWS, answers, example, seeded
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import assay.models
from assay import codec
from assay.analyses.registry import Shape, all_algorithms
from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.models import load_model, save_model, threads

# Baskets and discrete tables are outside what scikit-learn's checks can generate.
ON_MATRICES = [algorithm for algorithm in all_algorithms() if algorithm.kind not in ("rules", "network")]


def each(algorithms):
    return pytest.mark.parametrize("algorithm", algorithms, ids=lambda a: f"{a.kind}-{a.name}-{a.class_name}")


@each(ON_MATRICES)
@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(algorithm):
    model = algorithm.estimator()
    check_estimator(model, expected_failed_checks=getattr(model, "unmet_checks", None))


@each(all_algorithms())
def test_is_exported_under_its_class_name(algorithm):
    assert getattr(assay.models, algorithm.class_name) is algorithm.estimator


@each(all_algorithms())
def test_one_seed_gives_one_model_on_any_number_of_threads(algorithm, monkeypatch):
    X, y = example(algorithm)
    first = answers(seeded(algorithm).fit(X, y), X)
    monkeypatch.setattr(threads, "THREADS", 1)
    assert repr(answers(seeded(algorithm).fit(X, y), X)) == repr(first)


@each(all_algorithms())
def test_a_saved_model_answers_as_before_and_holds_no_pickle(algorithm, tmp_path):
    X, y = example(algorithm)
    model = seeded(algorithm).fit(X, y)
    save_model(model, tmp_path)
    assert repr(answers(load_model(tmp_path), X)) == repr(answers(model, X))
    assert {path.name for path in tmp_path.iterdir()} <= {"model.json", "model.npz"}


@each(all_algorithms())
def test_explains_itself_in_blocks_that_can_be_stored(algorithm, tmp_path):
    X, y = example(algorithm)
    blocks = algorithm.explain(seeded(algorithm).fit(X, y), TrainingRows(X, y))
    codec.save(blocks, tmp_path / "blocks.json")
    stored = codec.load(tmp_path / "blocks.json")
    assert stored
    assert all(isinstance(block, Block) for block in stored)


@each([algorithm for algorithm in all_algorithms() if algorithm.kind in ("classify", "regress")])
@pytest.mark.filterwarnings("ignore")
def test_sharing_work_among_settings_gives_the_models_of_separate_fits(algorithm):
    X, y = example(algorithm)
    plan = algorithm.plan(Shape(ROWS, 4, 3 if algorithm.kind == "classify" else 0))
    model, search = seeded(algorithm).set_params(**plan.settings), plan.search or [{}]
    for settings, shared in zip(search, model.fit_each(search, X, y), strict=True):
        alone, together = clone(model).set_params(**settings).fit(X, y).predict(X), shared.predict(X)
        # Warm starts stop within the solver's tolerance of the same optimum.
        agree = alone == together if algorithm.kind == "classify" else np.isclose(alone, together, atol=0.02)
        assert agree.mean() > 0.98


def test_models_import_without_the_frameworks():
    program = "import sys; from assay.models import *; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"prefect", "mlflow", "great_expectations", "matplotlib"} & set(imported.stdout.split())
