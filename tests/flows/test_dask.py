"""A real Dask scheduler with two workers, of which one at a time is killed."""

import json
import os
import pickle
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from own_code import MODULE
from product import codes, customers, free_port, running, saved, until
from stages import Stages

import assay
from assay import tasks
from assay.errors import InputError
from assay.expectations.contract import learn_contract, read_contract
from assay.predictor import Predictor
from assay.workspace.cluster import Cluster, _Work

# A worker notes each call of these functions. The first to meet the file doomed-NAME is killed in that call.
WATCHED = """
import os, signal
from assay import predictor
from assay.analyses.fitting import Fitting
from assay.analyses.supervised import beyond_sample
from assay.data import all_rows
from assay.data.reading import sampling, spool
from assay.expectations import profile, validation

def watch(owner, name):
    def watched(*arguments, function=getattr(owner, name)):
        result = function(*arguments)
        open(f"calls/{name}", "a").close()
        try:
            os.rmdir(f"doomed-{name}")
        except FileNotFoundError:
            return result
        os.kill(os.getpid(), signal.SIGKILL)
    setattr(owner, name, watched)

for owner, name in [
    (spool, "_spool"), (sampling, "_draw"), (all_rows, "_typed_block"), (validation, "check_batch"),
    (profile, "_count_batch"), (beyond_sample, "_batch_sums"), (predictor, "_predictions"),
    (Fitting, "train"),
]:
    watch(owner, name)
"""
PRIVATE = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


class OwnCluster:
    def __init__(self, stack):
        self.stack, self.started, port = stack, 0, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        Path("watched.py").write_text(WATCHED)
        Path("calls").mkdir()
        stack.enter_context(running("dask.log", "dask", "scheduler", "--port", port, *PRIVATE))

    def add_workers(self, count):
        worker = ["dask", "worker", self.address, "--nthreads", 1, "--no-nanny", "--preload", "watched.py"]
        for _ in range(count):
            self.stack.enter_context(running("dask.log", *worker, *PRIVATE))
        self.started += count
        until(lambda: Path("dask.log").read_text().count("Registered to") == self.started, "the workers")


def calls():
    """Since this was last asked."""
    return {path.unlink() or path.name for path in list(Path("calls").iterdir())}


def test_a_cluster_gives_the_same_results_though_its_workers_die(workspace, tmp_path, monkeypatch):
    """One test, since a worker takes seconds to start."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("assay.data.all_rows._BLOCK_CELLS", 5_000)
    monkeypatch.setattr("assay.data.reading.formats.parquet._BATCH_CELLS", 5_000)
    with ExitStack() as stack:
        cluster = OwnCluster(stack)
        cluster.add_workers(2)
        check_a_large_table(cluster.address)
        cluster.add_workers(1)
        settings = check_the_users_own_estimators(cluster.address)

        # Now the last worker dies too, while a candidate and some batches wait for it.
        monkeypatch.setattr("assay.workspace.cluster._WORKER_DEADLINE_SECONDS", 1)
        batches = Cluster(cluster.address).map(abs, range(100))
        assert next(batches) == 0
        Path("doomed-train").mkdir()
        with pytest.raises(InputError, match="had no worker for"):
            assay.run("customers.csv", **settings, dask=cluster.address, seed=1)
        with pytest.raises(InputError, match="had no worker for"):
            list(batches)


def check_a_large_table(address):
    Path("parts").mkdir()
    for number in range(4):
        part = customers(1_500, seed=number)
        part.assign(age=part["age"] + 5).to_parquet(f"parts/{number}.parquet")
    usual = Stages(customers(), target="churn").table
    contract = json.loads(learn_contract("churn", usual.frame, usual.columns[1:], "churn"))
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "age", "max_value": 75}}
    contract["expectations"].append(rule | {"severity": "warning"})

    def studied(**where):
        settings = {"target": "churn", "name": "churn", "language": "zh", "read.max_cells": 5_000}
        stages = Stages("parts", **settings, **where, candidates=["logistic"], tune=False, folds=2)
        path = stages.job.workspace.contract("churn")
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(contract))
        checks, predictor = stages.run(tasks.validate), Predictor(stages.saved, read_contract(path))
        predictions = predictor.predict("parts", **where)
        keys = {name: output.key for name, output in stages.done.items()}
        return predictions, (keys, checks.findings, predictor.findings, stages.saved.model.rows)

    Path("doomed-_spool").mkdir()
    spread, local = studied(dask=address), studied()
    assert not Path("doomed-_spool").exists()
    reading, checks = {"_spool", "_draw", "_typed_block"}, {"check_batch", "_count_batch"}
    assert calls() == {*reading, *checks, "_batch_sums", "_predictions"}
    pd.testing.assert_frame_equal(spread[0], local[0], check_exact=True)
    assert spread[1] == local[1] and local[1][-1] == 6_000
    assert {"contract", "drift"} <= codes(local[1][1]) & codes(local[1][2])


def check_the_users_own_estimators(address):
    Path("project").mkdir()  # The workers' own folder would make the module importable by itself.
    Path("project/dask_code.py").write_text(MODULE)
    models = {
        "nearest": {"class": "dask_code.Nearest"},
        "tree": {"class": "sklearn.tree.DecisionTreeClassifier", "max_depth": 3},
    }
    settings = {"target": "churn", "tune": False, "folds": 2, "code": ["project"], "models": models}
    settings["prepare.steps"] = [{"class": "dask_code.PerYear"}]
    table, new = saved(customers()), saved(customers(seed=1), "new.csv")
    Path("doomed-train").mkdir()
    spread = assay.run(table, **settings, dask=address, score={"source": new, "output": "scored.parquet"})
    assert not Path("doomed-train").exists() and calls() == {"train", "_predictions"}
    local = Stages(table, **settings)
    means = {line["model"]: line["cv_mean"] for line in spread.leaderboard}
    assert (
        means == {each.model: each.mean(spread.metric) for each in local.standings}
        and means.keys() > models.keys()
    )
    expected = Predictor(local.saved).predict(new)["probability_yes"]
    assert pd.read_parquet("scored.parquet")["probability_yes"].tolist() == expected.tolist()
    return settings


def test_a_worker_switches_telemetry_off_before_it_works(monkeypatch):
    monkeypatch.delenv("GX_ANALYTICS_ENABLED")
    assert _Work(pickle.dumps(os.getenv), [], "en", "token")(pickle.dumps("GX_ANALYTICS_ENABLED")) == "false"
