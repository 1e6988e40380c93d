"""The user's own estimators, transformers, metrics and flows."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from own_code import MODULE
from product import (
    PATIENCE,
    PROJECT,
    QUICK,
    customers,
    free_port,
    listening,
    mlflow_client,
    prefect,
    running,
    saved,
    states,
    until,
)
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from stages import Stages

import assay
from assay import tasks
from assay.errors import InputError
from assay.predictor import Predictor

STUDY = """
source: customers.csv
target: churn
folds: 2
metric: churn_code.mistakes
prepare: {steps: [{class: churn_code.PerYear}]}
models:
  nearest: {class: churn_code.Nearest}
  light: {class: lightgbm.LGBMClassifier, n_estimators: 20, n_jobs: 1, verbose: -1}
  blend:
search:
  nearest: {power: [1, 2]}
"""


@pytest.fixture(autouse=True)
def own_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(sys, "path", sys.path.copy())


def predict_elsewhere(run, **environment):
    command = [sys.executable, "-m", "assay.cli", "predict", run, "project/customers.csv", "--json"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_a_study_file_uses_the_code_beside_it(workspace, command):
    Path("project").mkdir()
    saved(customers().rename(columns={"plan": 'plan: [a, "b"]'}), "project/customers.csv")
    Path("project/churn_code.py").write_text(MODULE)
    Path("project/study.yaml").write_text(STUDY)
    result = assay.run("project/study.yaml")
    lines = {line["model"]: line for line in result.leaderboard}
    assert {line["status"] for line in lines.values()} == {"ok"} and len(lines) == 4
    assert result.holdout["churn_code.mistakes"] == result.holdout["error_rate"] < 0.35
    assert result.leaderboard[-1]["model"] == "baseline", "Fewer mistakes are found to be better."
    assert assay.rerun(result.run, "train:nearest").status == "done"

    expected = assay.load(result.run).predict("project/customers.csv")["probability_yes"].tolist()
    printed = json.loads(predict_elsewhere(result.run).stdout)["predictions"]
    assert [row["probability_yes"] for row in printed] == pytest.approx(expected)
    stranger = predict_elsewhere(result.run, XDG_CONFIG_HOME=str(Path("stranger").absolute()))
    assert stranger.returncode == 2 and "ASSAY_TRUST=churn_code" in stranger.stderr

    assert assay.evaluate(result.run, "project/customers.csv").scores["churn_code.mistakes"] < 0.35

    assert states(assay.run("project/study.yaml"))["train:nearest"] == "reused"
    Path("project/churn_code.py").write_text(MODULE + "\n# Edited.\n")
    assert states(assay.run("project/study.yaml"))["train:nearest"] == "ran"


def test_mlflow_serves_own_and_scikit_learns_estimators_without_the_users_folder(workspace):
    Path("project").mkdir()
    Path("project/served_code.py").write_text(MODULE)
    members = [
        ["nearest", {"class": "served_code.Nearest"}],
        ["tree", {"class": "sklearn.tree.DecisionTreeClassifier", "max_depth": 2, "random_state": 0}],
    ]
    models = {"vote": {"class": "sklearn.ensemble.VotingClassifier", "estimators": members}}
    own = {"models": models, "code": ["project"], "prepare.steps": [{"class": "served_code.PerYear"}]}
    result = assay.run(customers(), **QUICK | own, name="own")
    rows = customers(30, seed=1).drop(columns="churn")
    expected = assay.load(result.run).predict(rows)["prediction"].tolist()
    assert result.winner == "vote" and set(expected) == {"yes", "no"}

    shutil.rmtree("project")
    port, uri = free_port(), mlflow_client(workspace).tracking_uri
    serve = ["mlflow", "models", "serve", "-m", "models:/own@champion", "--env-manager", "local"]
    stranger = {"MLFLOW_TRACKING_URI": uri, "XDG_CONFIG_HOME": str(Path("stranger").absolute())}
    with running("serve.log", *serve, "-h", "127.0.0.1", "-p", port, **stranger):
        until(lambda: listening(port), "the model server")
        body = {"dataframe_records": json.loads(rows.to_json(orient="records"))}
        answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=PATIENCE).json()
    assert [row["prediction"] for row in answer["predictions"]] == expected


def test_objects_are_candidates_and_scorers():
    scorer = metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="yes")
    forest = ExtraTreesClassifier(20, class_weight={"no": 1, "yes": 2})
    models = {"extra": forest, "margin": make_pipeline(StandardScaler(), LinearSVC())}
    frame = customers()
    stages = Stages(frame, target="churn", models=models, metric=scorer, folds=2, refit=False)
    assert stages.trained["extra"].model.estimator.n_estimators == 20 and not hasattr(forest, "estimators_")
    held = frame.iloc[stages.split.holdout]
    predicted = Predictor(stages.saved).predict(held)
    expected = metrics.fbeta_score(held["churn"], predicted["prediction"], beta=2, pos_label="yes")
    assert stages.evaluation.holdout["fbeta_score"] == pytest.approx(expected)
    np.testing.assert_allclose(predicted["probability_no"] + predicted["probability_yes"], 1)


def test_what_skops_cannot_store_is_refused_and_never_pickled():
    pipeline = make_pipeline(FunctionTransformer(lambda X: X), LinearSVC())
    with pytest.raises(InputError, match="does not fall back on pickle"):
        Stages(customers(), target="churn", models={"own": pipeline}).run(tasks.train)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"class": "no_such.Model"}, "Cannot import no_such.Model"),
        ({"class": "sklearn.svm.SVC", "Cc": 1}, "Cc"),
        ({"class": "sklearn.preprocessing.StandardScaler"}, "no method predict"),
    ],
)
def test_a_wrong_class_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        Stages(customers(), target="churn", models={"own": spec})


def test_the_example_flow_puts_its_own_tasks_around_ours(workspace):
    subprocess.run([sys.executable, PROJECT / "examples" / "own_flow.py"], check=True, capture_output=True)
    assert "The winner is" in Path("verdict.txt").read_text(encoding="utf-8")

    (flow_run,) = prefect("flow_runs/filter", {"flows": {"name": {"any_": ["weigh-penguins"]}}})
    wanted = {"flow_runs": {"id": {"any_": [flow_run["id"]]}}}
    until(lambda: any("publish" in task["name"] for task in prefect("task_runs/filter", wanted)), "the tasks")
    found = prefect("task_runs/filter", wanted)
    names = {task["id"]: task["name"].split("-")[0] for task in found}
    upstream = {
        names[task["id"]]: {names[each["id"]] for inputs in task["task_inputs"].values() for each in inputs}
        for task in found
    }
    assert upstream["acquire"] == {"export"} and upstream["check_islands"] == {"acquire"}
    assert upstream["split"] == {"validate", "check_islands"} and upstream["publish"] == {"report"}
