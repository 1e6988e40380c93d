"""What MLflow's and Prefect's pages say about a run, and the model that MLflow is given."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from importlib.metadata import packages_distributions, version
from pathlib import Path

import numpy as np
import pytest
from product import QUICK, codes, customers, flow_runs, mlflow_client, mlflow_runs, prefect, saved

import assay
from assay.errors import InputError, TrackingError
from assay.workspace import registry
from assay.workspace.entries import Heading
from assay.workspace.home import Workspace
from assay.workspace.mlflow_client import connected
from assay.workspace.tracking import TrackedRun

NAME = "流" * 100

# Stands for an environment that has the model's requirements, and neither assay nor its other libraries.
WITHOUT_ASSAY = """
import json, sys
folder, rows, *missing = sys.argv[1:]
sys.path = [place for place in sys.path if not place.endswith("src")]
import importlib.util, mlflow.pyfunc, pandas
assert importlib.util.find_spec("assay") is None
sys.modules.update(dict.fromkeys(missing))
print(mlflow.pyfunc.load_model(folder).predict(pandas.read_csv(rows)).to_json(double_precision=15))
"""


def predicted_without_assay(folder, rows, *missing):
    program = [sys.executable, "-c", WITHOUT_ASSAY, folder, rows, *missing]
    answer = json.loads(subprocess.run(program, stdout=subprocess.PIPE, check=True).stdout)
    return list(answer["probability_yes"].values())


def test_a_registered_model_is_described_runs_anywhere_and_outlasts_its_table(workspace, command):
    table = saved(customers(600))
    result = assay.run(table, **QUICK, name=NAME)
    client, runs = mlflow_client(workspace), {run.info.run_name: run for run in mlflow_runs(workspace)}
    child = runs[f"naive_bayes {result.run}"]
    for metric in ("accuracy", "log_loss"):
        folds = [each.value for each in client.get_metric_history(child.info.run_id, f"fold_{metric}")]
        assert child.data.metrics[f"cv_{metric}"] == pytest.approx(np.mean(folds))
    model = client.get_logged_model(runs[result.run].outputs.model_outputs[0].model_id)
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": NAME, "version": 1}]
    assert model.params["model"] == "naive_bayes"
    assert {each.key: each.value for each in model.metrics}["holdout_accuracy"] == result.holdout["accuracy"]

    (flow_run,) = flow_runs(workspace)
    assert flow_run["name"] == f"{NAME} {result.run}" and set(flow_run["tags"]) == {NAME, "customers.csv"}
    only_its_own = {"flow_run_id": {"any_": [flow_run["id"]]}, "key": {"any_": ["leaderboard"]}}
    (page,) = prefect("artifacts/filter", {"artifacts": only_its_own})
    assert "".join(result.verdict.split()) in "".join(page["data"].split())

    folder = workspace / "mlartifacts" / "models" / model.model_id / "artifacts"
    required = {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()}
    left_out = {"prefect", "great_expectations", "altair", "vl_convert", "typer", "xlsxwriter", "pyreadstat"}
    distributions = packages_distributions()
    assert not {re.sub("_", "-", distributions[name][0]).lower() for name in left_out} & required
    rows = saved(customers(9, seed=1), "new.csv")
    expected = assay.load(result.run).predict(rows)["probability_yes"]
    assert predicted_without_assay(folder, rows, *left_out) == pytest.approx(expected.tolist())

    # What the page's "Register model" button does.
    by_hand = client.create_model_version(NAME, model.artifact_location, result.mlflow_run_id)
    client.set_registered_model_alias(NAME, "champion", by_hand.version)

    assert command("clean", "--keep", "0", "--json").json["outputs"] > 0
    assert not list(workspace.glob("outputs/*/table.arrow")) and Path(result.report).exists()
    assert assay.load(f"{NAME}@champion").predict("new.csv")["probability_yes"].equals(expected)
    with pytest.raises(InputError, match="removed the table"):
        assay.rerun(result.run, "report")


def test_a_logged_model_carries_the_users_code_and_names_its_libraries(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "shop_models").mkdir()
    (tmp_path / "shop_models" / "__init__.py").touch()
    (tmp_path / "shop_models" / "tools.py").write_text("import lightgbm\ndef double(x): return 2 * x")
    (tmp_path / "shop_models" / "linear.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "from .tools import double\n"
        "class Mine(LogisticRegression): pass"
    )
    table = saved(customers())
    result = assay.run(table, **QUICK | {"models": {"mine": {"class": "shop_models.linear.Mine"}}})
    (folder,) = workspace.glob("mlartifacts/models/*/artifacts")
    assert f"lightgbm=={version('lightgbm')}" in (folder / "requirements.txt").read_text().split()
    expected = assay.load(result.run).predict(table)["probability_yes"].tolist()
    shutil.rmtree(tmp_path / "shop_models")
    assert predicted_without_assay(folder, table) == pytest.approx(expected)


def test_a_failed_run_is_recorded_with_its_cause(workspace):
    with pytest.raises(InputError):
        assay.run(saved(customers()), **QUICK | {"target": "chrun"})
    (run,) = mlflow_runs(workspace)
    assert run.info.status == "FAILED" and "Did you mean 'churn'?" in run.data.tags["mlflow.note.content"]


def test_candidates_are_logged_as_they_finish_and_any_failure_is_a_finding(workspace, monkeypatch):
    from mlflow import MlflowClient

    seen = {}

    def refuse(*_):
        raise RuntimeError("An error occurred (AccessDenied) when calling the PutObject operation")

    def finish(self, entry, finish=TrackedRun.finish):
        seen.update({run.info.run_name.split()[0]: run.info.status for run in mlflow_runs(workspace)})
        return finish(self, entry)

    monkeypatch.setattr(MlflowClient, "log_artifacts", refuse)
    monkeypatch.setattr(TrackedRun, "finish", finish)
    result = assay.run(customers(), **QUICK)
    assert seen == {result.run: "RUNNING", "baseline": "FINISHED", "naive_bayes": "FINISHED"}
    assert result.status == "done" and "tracking_failed" in codes(result.findings)
    assert "RUNNING" not in {run.info.status for run in mlflow_runs(workspace)}


def test_tables_and_kinds_with_one_file_name_have_experiments_of_their_own(workspace):
    def experiment(source, kind):
        heading = Heading("20270101-000000-abcdef", "2027-01-01T00:00:00", None, source, "y", kind, {})
        tracked = TrackedRun(Workspace.at(workspace).create(), heading)
        tracked.show_progress()
        tracked.fail("Only its experiment is wanted.")
        return tracked.experiment

    sources = ["/a/data/t.csv", "/b/data/t.csv", "/c/data/t.csv"]
    studies = [(source, kind) for source in sources for kind in ("classify", "cluster")]
    first, again = ([experiment(*study) for study in studies] for _ in range(2))
    assert first == again and len(set(first)) == len(studies)


def test_the_verdict_and_the_report_say_when_the_alias_moved_meanwhile(workspace, monkeypatch):
    rival = "20270101-000000-abcdef"

    def register_after_a_rival(home, result, model_id, *decision):
        registry.register(home, replace(result, run=rival), model_id, None, True)
        return registry.register(home, result, model_id, *decision)

    monkeypatch.setattr("assay.workspace.tracking.register", register_after_a_rival)
    result = assay.run(customers(600), **QUICK, name="churn")
    for text in (result.verdict, Path(result.report).read_text(encoding="utf-8")):
        assert f"the alias moved to {rival}" in text and "this model becomes" not in text.lower()


def test_the_database_of_a_newer_mlflow_is_a_tracking_error(workspace):
    with closing(sqlite3.connect(workspace / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'from_the_future'")
    (workspace / "mlflow.version").write_text("99.0")
    with pytest.raises(TrackingError, match="newer MLflow"), connected(Workspace.at(workspace)):
        pass
