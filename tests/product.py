"""Use the product as a user does: by commands and processes, and through the services' own interfaces."""

import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import httpx
import numpy as np
import pandas as pd
import psutil

PROJECT = Path(__file__).resolve().parents[1]
PATIENCE = 180
PRELOADED = [
    "assay.flows.study",
    "assay.expectations.validation",
    "assay.workspace.tracking",
    "assay.reports",
]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def in_process(capfd, arguments):
    from assay import cli
    from assay.cli.options import shared

    capfd.readouterr()
    status, shared.workspace, shared.as_json = 0, None, False
    with patch.object(sys, "argv", ["assay", *map(str, arguments)]), warnings.catch_warnings():
        try:
            cli.dispatch()
        except SystemExit as ending:
            status = ending.code
    return Outcome(status, *capfd.readouterr())


class Process:
    """The real command in a process of its own, forked from one that has imported the frameworks."""

    def __init__(self, folder, *arguments, prepare=None):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        self.files = [Path(folder) / f"{name}-{time.monotonic_ns()}.txt" for name in ("out", "err")]
        self.process = context.Process(
            target=_main, args=([*map(str, arguments)], dict(os.environ), self.files, prepare)
        )
        self.process.start()
        self.pid = self.process.pid

    def wait(self):
        self.process.join(PATIENCE)
        self.process.kill()
        return Outcome(self.process.exitcode, *(path.read_text(encoding="utf-8") for path in self.files))


def _main(arguments, environment, files, prepare):
    from assay import cli

    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(files, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["assay", *arguments]
    if prepare:
        prepare()
    cli.main()


@contextmanager
def running(log, *module, **environment):
    """Keep `python -m MODULE...` up, and end it with all that it started."""
    activated = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with Path(log).open("ab") as file:
        program = subprocess.Popen(
            [sys.executable, "-m", "assay.services.tether", sys.executable, "-m", *map(str, module)],
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
            env=os.environ | activated | environment,
        )
    try:
        yield program
    finally:
        program.stdin.close()
        program.wait()


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def family(pid):
    return psutil.Process(pid).children(recursive=True)


def all_ended(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


def prefect(path, body=None, settings=os.environ):
    """Ask Prefect's REST interface."""
    login = settings.get("PREFECT_API_AUTH_STRING")

    def answered():
        response = httpx.post(
            f"{settings['PREFECT_API_URL']}/{path}",
            json=body or {},
            auth=tuple(login.split(":")) if login else None,
            timeout=60,
        )
        return response.status_code != 503 and response  # Its database is busy: Prefect's client asks again.

    return until(answered, "Prefect to answer").raise_for_status().json()


def flow_runs(workspace, settings=os.environ):
    """The oldest first."""
    found = prefect("flow_runs/filter", {"sort": "START_TIME_DESC"}, settings)
    return [run for run in reversed(found) if run["parameters"].get("workspace") == str(workspace)]


def task_states(flow_run, settings=os.environ):
    found = prefect("task_runs/filter", {"flow_runs": {"id": {"any_": [flow_run["id"]]}}}, settings)
    return {task["name"]: task["state_name"] for task in found}


def mlflow_client(workspace):
    from mlflow import MlflowClient

    uri = os.environ.get("MLFLOW_TRACKING_URI", f"sqlite:///{workspace}/mlflow.db")
    return MlflowClient(uri, uri)


def mlflow_runs(workspace):
    client = mlflow_client(workspace)
    return client.search_runs([each.experiment_id for each in client.search_experiments()])


def states(result):
    return {task["name"]: task["state"] for task in result.tasks}


def scores(result):
    """All that a study measured, without its timings."""
    fields = result if isinstance(result, dict) else result.to_dict()
    return fields["holdout"], [(line["model"], line["cv_mean"]) for line in fields["leaderboard"]]


def codes(findings):
    return {finding["code"] if isinstance(finding, dict) else finding.code for finding in findings}


def customers(rows=300, seed=0):
    """Churn rises with age and on the basic plan. A few cells are missing."""
    rng = np.random.default_rng(seed)
    age, plan = rng.normal(40, 10, rows).round(2), rng.choice(["basic", "plus", "高级"], rows)
    odds = (age - 40) / 4 + 2 * (plan == "basic") - 0.7
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{seed:02}{row:06}" for row in range(rows)],
            "age": age,
            "spend": rng.normal(100, 20, rows).round(2),
            "plan": plan,
            "churn": np.where(rng.logistic(size=rows) < odds, "yes", "no"),
        }
    )
    frame.loc[rng.random(rows) < 0.03, "spend"] = np.nan
    return frame


def saved(frame, path="customers.csv"):
    frame.to_csv(path, index=False)
    return str(Path(path).resolve())


QUICK = {"target": "churn", "models": ["naive_bayes"], "tune": False, "folds": 2}
QUICK_FLAGS = ["--target", "churn", "--models", "naive_bayes", "--set", "tune=false", "--set", "folds=2"]
