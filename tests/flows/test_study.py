"""A study from end to end: the commands, the Python interface, reuse, reruns, Prefect and MLflow."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from product import (
    QUICK,
    QUICK_FLAGS,
    codes,
    customers,
    flow_runs,
    mlflow_client,
    mlflow_runs,
    prefect,
    saved,
    scores,
    states,
    task_states,
    until,
)

import assay
from assay.errors import InputError

PAIR = QUICK | {"models": ["naive_bayes", "logistic"]}


def test_a_run_is_printed_tracked_and_usable(workspace, command, monkeypatch):
    import mlflow

    table = saved(customers())
    done = command("run", table, *QUICK_FLAGS, "--json")
    result = done.json
    assert (done.status, result["kind"], result["rows"], result["winner"]) == (
        0,
        "classify",
        300,
        "naive_bayes",
    )
    assert result["holdout"]["accuracy"] == pytest.approx(1 - result["holdout"]["error_rate"])
    assert result["holdout"]["accuracy"] > 0.7
    assert [task["name"] for task in result["tasks"]] == [
        *["acquire", "validate", "split", "visualize", "preprocess", "train:baseline", "train:naive_bayes"],
        *["cross-validate:baseline", "cross-validate:naive_bayes", "evaluate", "report"],
    ]
    assert len(done.err.splitlines()) == len(result["tasks"]), "Only progress is on standard error."
    assert command("show", result["run"], "--json").json == result
    assert result["run"] in command("runs").out
    assert result["verdict"] in command("show", "latest").out

    (flow_run,) = flow_runs(workspace)
    every_task = {task["name"]: "Completed" for task in result["tasks"]}
    until(lambda: task_states(flow_run) == every_task, "Prefect to hold every task")
    artifacts = prefect("artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [flow_run["id"]]}}})
    (page,) = [each for each in artifacts if each["key"] == "leaderboard"]
    assert {each["description"] for each in artifacts if each["task_run_id"]} == set(every_task)
    assert result["mlflow_run_id"] in page["data"] and "| naive_bayes | ok |" in page["data"]

    client, runs = mlflow_client(workspace), {run.info.run_name: run for run in mlflow_runs(workspace)}
    parent, child = runs[result["run"]], runs[f"naive_bayes {result['run']}"]
    assert parent.data.metrics["holdout_accuracy"] == result["holdout"]["accuracy"]
    assert parent.data.params["folds"] == "2" and parent.inputs.dataset_inputs[0].dataset.digest
    assert child.data.tags["mlflow.parentRunId"] == result["mlflow_run_id"]
    folds = [metric.value for metric in client.get_metric_history(child.info.run_id, "fold_log_loss")]
    assert len(folds) == 2 and np.mean(folds) == pytest.approx(result["leaderboard"][0]["cv_mean"])
    assert {each.path for each in client.list_artifacts(parent.info.run_id)} >= {"report.html", "figures"}

    fresh = customers(40, seed=1).drop(columns="churn").iloc[:, ::-1].assign(extra=1)
    fresh.loc[0, "plan"] = "unheard of"
    scored = command("predict", result["run"], saved(fresh, "new.csv"), "--output", "out.xlsx", "--json")
    predictions = pd.read_excel("out.xlsx", engine="calamine")
    assert list(predictions) == ["customer_id", "prediction", "probability_no", "probability_yes", "problem"]
    assert predictions["customer_id"].tolist() == fresh["customer_id"].tolist()
    assert "new_categories" in codes(scored.json["findings"])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    served = mlflow.pyfunc.load_model(f"runs:/{result['mlflow_run_id']}/model")
    for model in (served, assay.load(result["run"])):
        np.testing.assert_allclose(model.predict(fresh)["probability_yes"], predictions["probability_yes"])

    lacking = command("predict", "latest", saved(fresh.drop(columns="age"), "new.csv"))
    assert lacking.status == 2 and "'age'" in lacking.err


def test_only_what_changed_is_computed_again(workspace):
    frame = customers()
    first, again = assay.run(frame, **PAIR), assay.run(frame, **PAIR)
    assert [task for task, state in states(again).items() if state == "ran"] == ["acquire"]
    assert scores(again) == scores(first)
    until(lambda: task_states(flow_runs(workspace)[1]).get("report") == "Cached", "a cached task in Prefect")

    changed = assay.run(frame, **PAIR, **{"models.logistic.C": 0.001})
    ran = {task for task, state in states(changed).items() if state == "ran"}
    assert ran == {"acquire", "train:logistic", "cross-validate:logistic", "evaluate", "report"}

    frame.loc[0, "age"] += 1
    assert set(states(assay.run(frame, **PAIR)).values()) == {"ran"}


def test_a_rerun_never_shows_a_result_whose_inputs_changed(workspace, command):
    table = saved(customers())
    first = assay.run(table, **PAIR)
    record = (workspace / "runs" / first.run / "run.json").read_bytes()
    Path(table).unlink()

    same = assay.rerun(first.run, "cross-validate:logistic")
    assert [task for task, state in states(same).items() if state == "ran"] == ["cross-validate:logistic"]
    assert (same.status, scores(same)) == ("done", scores(first))

    change = ["train:logistic", "--set", "models.logistic.C=0.0001", "--json"]
    partial = command("rerun", first.run, *change).json
    assert (partial["status"], partial["winner"], partial["report"]) == ("partial", None, None)
    assert {line["model"]: line["status"] for line in partial["leaderboard"]}["logistic"] == "stale"
    assert partial["verdict"].startswith("train:logistic: Fitted with") and "C=0.0001" in partial["verdict"]
    with pytest.raises(InputError, match="has no model"):
        assay.load(partial["run"])

    whole = command("rerun", first.run, *change, "--downstream").json
    assert whole["status"] == "done" and scores(whole) != scores(first)
    assert (workspace / "runs" / first.run / "run.json").read_bytes() == record
    assert "Did you mean 'evaluate'" in command("rerun", first.run, "evalute").err


def test_truth_values_are_predicted_as_truth_values(workspace):
    frame = customers().assign(churn=lambda rows: rows["churn"] == "yes")
    predicted = assay.load(assay.run(frame, **QUICK).run).predict(frame)["prediction"]
    assert predicted.dtype == bool and (predicted == frame["churn"]).mean() > 0.7


def test_a_failed_candidate_stays_on_the_leaderboard(workspace):
    result = assay.run(customers(), **PAIR, **{"models.logistic.C": -1})
    line = result.leaderboard[-1]
    assert (result.winner, line["model"], line["status"]) == ("naive_bayes", "logistic", "failed")
    assert "C" in line["reason"] and "model_failed" in codes(result.findings)


def test_a_critical_check_stops_the_run_and_is_recorded(workspace, command):
    stopped = command("run", saved(customers().assign(churn="no")), *QUICK_FLAGS, "--json")
    assert stopped.status == 3 and "'churn'" in stopped.err and "row 1" in stopped.err
    assert [task["name"] for task in stopped.json["tasks"]] == ["acquire", "validate", "report"]
    checks = Path(stopped.json["report"]).with_name("checks")
    assert json.loads((checks / "results.json").read_text(encoding="utf-8"))["success"] is False
    assert json.loads((checks / "suite.json").read_text(encoding="utf-8"))["expectations"]
    assert [run.info.status for run in mlflow_runs(workspace)] == ["FAILED"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "chrun"], "Did you mean 'churn'?"),
        (["--target", "churn", "--models", "crat"], "Did you mean 'cart'?"),
        (["--target", "churn", "--set", "flods=3"], "Did you mean 'folds'?"),
        (["--target", "churn", "--set", "models.cart.max_dept=3"], "Did you mean 'max_depth'?"),
        (["--target", "churn", "--set", "metric=rmse"], "Unknown metric"),
        (["--target", "churn", "--set", "folds=1"], "folds (1) is not valid"),
        (["--kind", "clustr"], "Did you mean 'cluster'?"),
        ([], "--target"),
    ],
)
def test_a_wrong_call_names_its_remedy(workspace, command, flags, message):
    refused = command("run", saved(customers()), *flags)
    assert refused.status == 2 and message in refused.err and "Traceback" not in refused.err


def test_prefect_shows_each_tasks_direct_dependencies(workspace):
    result = assay.run(customers(), **PAIR | {"models": ["naive_bayes", "blend"], "name": "churn"})
    wanted = {"flow_runs": {"id": {"any_": [flow_runs(workspace)[0]["id"]]}}}
    until(lambda: len(prefect("task_runs/filter", wanted)) == len(result.tasks), "Prefect to hold every task")
    names = {task["id"]: task["name"] for task in prefect("task_runs/filter", wanted)}
    upstream = {
        task["name"]: {names[each["id"]] for inputs in task["task_inputs"].values() for each in inputs}
        for task in prefect("task_runs/filter", wanted)
    }
    assert upstream == {
        "acquire": set(),
        "validate": {"acquire"},
        "split": {"validate"},
        "visualize": {"split"},
        "preprocess": {"split"},
        "train:baseline": {"preprocess"},
        "train:naive_bayes": {"preprocess"},
        "cross-validate:baseline": {"train:baseline"},
        "cross-validate:naive_bayes": {"train:naive_bayes"},
        "blend": {"cross-validate:baseline", "cross-validate:naive_bayes"},
        "evaluate": {"blend"},
        "promote": {"evaluate", "visualize"},
        "report": {"promote"},
    }
    assert assay.rerun(result.run, "train:naive_bayes").status == "done"

    assay.rerun(result.run, "split", seed=5)
    until(lambda: task_states(flow_runs(workspace)[-1]).get("report") == "Stale", "a stale task in Prefect")
