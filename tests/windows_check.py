"""Use the installed `assay.exe` on Windows: `pytest tests/windows_check.py`, or `.ci/windows` under Wine.

Its name keeps it out of the ordinary suite. The tests share one workspace, and run in this order.
"""

import ctypes
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from product import (
    QUICK,
    QUICK_FLAGS,
    Outcome,
    codes,
    customers,
    family,
    flow_runs,
    mlflow_runs,
    prefect,
    until,
)

from assay.workspace.mlflow_client import close_connections

ASSAY = Path(sys.executable).with_name("assay.exe")
WORKSPACE = Path("assay-workspace")
STALLING_MODEL = """
import pathlib, time
from sklearn.dummy import DummyClassifier

class Stalling(DummyClassifier):
    def fit(self, X, y):
        pathlib.Path("stalled").touch()
        time.sleep(600)
"""
PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def start(*arguments):
    """In a console of its own, so that Ctrl-C reaches all that it starts, and nothing else."""
    return psutil.Popen(
        [ASSAY, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )


def ended(process, seconds=400):
    out, err = process.communicate(timeout=seconds)
    return Outcome(process.wait(), out.decode(), err.decode())


def assay(*arguments):
    outcome = ended(start(*arguments))
    assert outcome.status == 0, outcome.err
    return outcome


def press_ctrl_c(process):
    subprocess.run([sys.executable, "-c", PRESS_CTRL_C, str(process.pid)], check=True)
    return ended(process, seconds=60)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # A launcher and its program end together.
            process.kill()


@contextmanager
def stalled_run():
    Path("stalled").unlink(missing_ok=True)
    process = start("run", "stalling.yaml")
    until(lambda: Path("stalled").exists() or process.poll() is not None, "the model to stall")
    assert process.poll() is None, ended(process).err
    started = [*family(process.pid), process]
    try:
        yield process
    finally:
        kill(started)


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    # Wine starts its desktop on first use. Started by a command, it would keep that command's pipes open.
    ctypes.windll.user32.GetDesktopWindow()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("数据 données"))
        patch.delenv("PREFECT_HOME")
        table = customers().rename(columns={"plan": "套餐: a/b?"})
        table["customer_id"] = "客户🙂" + table["customer_id"]
        table.to_excel("客户.xlsx", index=False)
        Path("new").mkdir()
        table[:5].to_csv("new/1.csv", index=False)
        table[5:9].to_csv("new/2.csv", index=False)
        Path("stalling.py").write_text(STALLING_MODEL)
        models = {"stalling": {"class": "stalling.Stalling"}}
        Path("stalling.yaml").write_text(json.dumps(QUICK | {"source": "客户.xlsx", "models": models}))
        yield
        kill(family(os.getpid()))  # What a failed test left.


@pytest.fixture(scope="module")
def result():
    """Windows keeps the study's name for a device."""
    return assay("run", "客户.xlsx", *QUICK_FLAGS, "--set", "name=aux", "--set", "language=zh", "--json").json


@pytest.fixture(scope="module")
def ui(result):
    """The process, and what a client of its Prefect server needs."""
    process = start("ui")
    while (line := process.stdout.readline()) and b"Ctrl-C" not in line:
        pass
    assert line, ended(process).err
    return process, json.loads((WORKSPACE / "prefect" / "services.json").read_bytes())


def test_a_study_runs(result):
    assert (result["status"], result["winner"]) == ("done", "naive_bayes")
    assert codes(result["findings"]) == {"reading"}  # The note that names the id column.
    assert "套餐: a/b?" in Path(result["report"]).read_text(encoding="utf-8")
    assert len(list((WORKSPACE / "contracts").iterdir())) == 1
    assert result["report"] in assay("show", "latest").out


def test_printed_predictions_keep_every_letter(result):
    printed = pd.read_csv(io.StringIO(assay("predict", "aux@champion", "new/*.csv").out))
    assert list(printed["customer_id"]) == [f"客户🙂C{row:08}" for row in range(9)]


def test_a_workbook_that_is_open_is_kept(result):
    arguments = ("predict", "latest", "客户.xlsx", "--output", "预测.xlsx")
    assay(*arguments)
    with Path("预测.xlsx").open("rb"):
        refused = ended(start(*arguments))
    assert refused.status == 2 and "Close it" in refused.err
    assert len(pd.read_excel("预测.xlsx", engine="calamine")) == 300


def test_a_reader_may_stop_early(result):
    process = start("predict", "latest", "客户.xlsx")
    process.stdout.close()
    assert b"Error" not in process.stderr.read()
    process.wait()


def test_both_interfaces_answer(result, ui):
    addresses = ui[1]
    login = tuple(addresses["prefect"]["PREFECT_API_AUTH_STRING"].split(":"))
    report = httpx.get(
        f"{addresses['mlflow']}/get-artifact",
        params={"run_id": result["mlflow_run_id"], "path": "report.html"},
        auth=login,
        timeout=60,
    )
    assert report.content == Path(result["report"]).read_bytes()
    for page in (addresses["mlflow"], addresses["prefect"]["PREFECT_API_URL"].removesuffix("/api")):
        assert "<script" in httpx.get(page, auth=login, follow_redirects=True, timeout=60).text


def test_the_worker_runs_a_schedule(ui):
    settings = ui[1]["prefect"]
    study = QUICK | {"source": "客户.xlsx", "name": "每晚"}
    Path("每晚.yaml").write_text(json.dumps(study))
    assay("schedule", "每晚.yaml", "--cron", "0 2 29 2 *")
    (deployment,) = prefect("deployments/filter", {"deployments": {"name": {"any_": ["每晚"]}}}, settings)
    run = prefect(f"deployments/{deployment['id']}/create_flow_run", {}, settings)
    this_run = {"flow_runs": {"id": {"any_": [run["id"]]}}}

    def final_state():
        state = prefect("flow_runs/filter", this_run, settings)[0]["state"]
        return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and state

    state = until(final_state, "the scheduled run")
    assert state["type"] == "COMPLETED", state["message"]


@pytest.mark.parametrize("ending", ["ctrl-c", "killed"])
def test_an_interrupted_run_is_closed(ui, ending):
    with stalled_run() as process:
        if ending == "ctrl-c":
            assert press_ctrl_c(process).status == 130
        else:
            kill([*family(process.pid), process])
    until(lambda: not list((WORKSPACE / "running").iterdir()), "the run to be closed")
    assert "RUNNING" not in [run["state_type"] for run in flow_runs(WORKSPACE.resolve(), ui[1]["prefect"])]
    assert "RUNNING" not in [run.info.status for run in mlflow_runs(WORKSPACE.resolve())]
    close_connections()


def test_ctrl_c_ends_every_service(ui):
    services = family(ui[0].pid)
    outcome = press_ctrl_c(ui[0])
    assert (outcome.status, outcome.err.strip()) == (130, "")
    until(lambda: not any(each.is_running() for each in services), "the services to end")


def test_a_workspace_can_be_moved_cleaned_and_deleted(result):
    import assay as library

    moved = WORKSPACE.rename("moved 100%")
    again = library.run("客户.xlsx", workspace=moved, name="aux", **QUICK)
    assert len(library.load("aux@champion", moved).predict("new/1.csv")) == 5
    assert again.status == "done" and again.mlflow_run_id
    assert assay("clean", "--keep", "0", "--workspace", moved, "--json").json["outputs"] > 0
    shutil.rmtree(moved)
