"""`assay ui` with its schedules, Prefect's own deployment, and servers and clusters that users bring."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial, partialmethod
from pathlib import Path

import httpx
import psutil
import pytest
from postgres import running_postgres
from product import (
    PATIENCE,
    PROJECT,
    QUICK,
    Process,
    all_ended,
    codes,
    customers,
    family,
    flow_runs,
    free_port,
    listening,
    mlflow_runs,
    prefect,
    running,
    saved,
    task_states,
    until,
)

import assay
from assay.errors import InputError
from assay.services.servers import MLFLOW_REDIRECT, published
from assay.workspace.home import Workspace
from assay.workspace.runs import all_runs


def test_a_schedule_survives_a_move_and_fires(workspace, tmp_path, command, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    study = tmp_path / "nightly.yaml"
    study.write_text(json.dumps(QUICK | {"name": "nightly", "source": saved(customers())}))
    # The sixth field is the second.
    assert command("schedule", study, "--cron", "* * * * * */20", "--no-serve").status == 0
    home = Workspace.at(workspace.rename(tmp_path / "moved"))
    monkeypatch.setenv("ASSAY_WORKSPACE", str(home.root))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///moved/mlflow.db")

    ui = Process(tmp_path, "ui", "--prefect-port", free_port(), "--mlflow-port", free_port())
    try:
        services = until(partial(published, home), "the services")
        settings = services["prefect"]
        (first, *_) = until(partial(all_runs, home), "the schedule to fire")
        assert command("schedule", "--remove", "nightly", "--json").json == []
        assert not workspace.exists()

        page = f"{services['mlflow']}/api/2.0/mlflow/runs/get?run_id={first.result.mlflow_run_id}"
        password = settings["PREFECT_API_AUTH_STRING"]
        assert [httpx.get(page, auth=login).status_code for login in (None, ("assay", "wrong"))] == [401, 401]
        assert (
            httpx.get(page, auth=("anyone", password)).json()["run"]["info"]["run_name"] == first.result.run
        )

        # What the Prefect UI's "Run" button does.
        (rerun,) = prefect("deployments/filter", {"deployments": {"name": {"any_": ["rerun"]}}}, settings)
        assert all(
            field.get("description") for field in rerun["parameter_openapi_schema"]["properties"].values()
        )
        parameters = {"run": first.flow_run, "task": "evaluate"}
        asked = prefect(f"deployments/{rerun['id']}/create_flow_run", {"parameters": parameters}, settings)
        states = until(lambda: "report" in (now := task_states(asked, settings)) and now, "the rerun")
        assert (states["acquire"], states["evaluate"]) == ("Cached", "Completed")

        check_commands_run_warm(first.result.run, Path(services["warm"]))

        api = settings["PREFECT_API_URL"]
        assert httpx.get(api.replace("/api", MLFLOW_REDIRECT)).headers["location"] == f"{services['mlflow']}/"
        assert httpx.post(f"{api}/flow_runs/filter").status_code == 401
        preflight = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
        assert "access-control-allow-origin" not in httpx.options(f"{api}/flows/", headers=preflight).headers
        private = [home.services_file, Path(services["warm"]).parent]
        assert {path.stat().st_mode & 0o077 for path in private} == {0}
        children = family(ui.pid)
        sockets = [each for child in children if child.is_running() for each in child.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    finally:
        os.kill(ui.pid, signal.SIGKILL)
    until(partial(all_ended, children), "the services to end")
    assert not published(home)


def check_commands_run_warm(run, warm_socket):
    """The command loads no framework, yet has its own folder, variables, output, status and signals."""

    def start(*arguments, **variables):
        program = [sys.executable, "-X", "importtime", "-m", "assay.cli", *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(program, env=os.environ | variables, **streams)

    until(warm_socket.exists, "the warm process")
    rerun = start("rerun", run, "train:naive_bayes", "--json")
    out, err = rerun.communicate()
    assert (rerun.returncode, json.loads(out)["status"]) == (0, "done")
    assert "train:naive_bayes" in err and "pandas" not in err
    wrong = start("run", "customers.csv", "--target", "chrun")
    assert "Did you mean 'churn'" in wrong.communicate()[1] and wrong.returncode == 2
    other_threads = start("rerun", "nothing", "report", NUMBA_NUM_THREADS="7")
    assert "pydantic" in other_threads.communicate()[1]

    with socket.create_server(("127.0.0.1", 0)) as silent_source:
        silent_source.settimeout(PATIENCE)
        for ending, status in [(signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)]:
            address = f"http://127.0.0.1:{silent_source.getsockname()[1]}/a.csv"
            stalled = start("run", address + "?key=${KEY}", "--target", "churn", KEY="mine")
            with silent_source.accept()[0] as request:
                assert b"key=mine" in request.recv(999)
                stalled.send_signal(ending)
                # The streams close only once the fork has ended too.
                assert "Traceback" not in stalled.communicate(timeout=PATIENCE)[1]
            assert stalled.returncode == status


def test_schedules_stay_paused_and_are_found_on_any_page(workspace, tmp_path, command, monkeypatch):
    from prefect.client.orchestration import SyncPrefectClient

    monkeypatch.setattr(
        SyncPrefectClient, "read_deployments", partialmethod(SyncPrefectClient.read_deployments, limit=1)
    )
    studies = [tmp_path / "R&D.yaml", tmp_path / "second.yaml", tmp_path / "other" / "second.yaml"]
    for study in studies:
        study.parent.mkdir(exist_ok=True)
        study.write_text("source: sample:penguins")

    def schedule(study, cron):
        return command("schedule", study, "--cron", cron, "--no-serve", "--json")

    assert [schedule(study, "0 2 * * *").status for study in studies] == [0, 0, 2]
    (paused,) = prefect("deployments/filter", {"deployments": {"name": {"any_": ["R_D"]}}})
    httpx.post(
        f"{os.environ['PREFECT_API_URL']}/deployments/{paused['id']}/pause_deployment",
        auth=tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":")),
    ).raise_for_status()
    listed = {each["name"]: (each["cron"], each["active"]) for each in schedule(studies[0], "0 3 * * *").json}
    assert (listed["R_D"], listed["second"]) == (("0 3 * * *", False), ("0 2 * * *", True))
    assert [command("schedule", "--remove", name).status for name in ("R&D", "second", "second")] == [0, 0, 2]


def test_prefect_deploys_the_three_flows(workspace, command, tmp_path):
    study = PROJECT / "examples" / "penguins.yaml"
    assert command("schedule", study, "--cron", "not cron").status == 2
    assert command("schedule", study, "--cron", "0 2 * * *", "--no-serve").status == 0  # Makes the pool.
    (tmp_path / "prefect.yaml").write_bytes((PROJECT / "prefect.yaml").read_bytes())
    subprocess.run([sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"], check=True)
    deployed = {each["name"]: each for each in prefect("deployments/filter")}
    assert deployed.keys() >= {"nightly", "rerun", "predict"}
    assert deployed["nightly"]["schedules"][0]["schedule"]["cron"] == "0 2 * * *"

    from assay.flows.predict import predict_batch
    from assay.services.servers import prefect_server

    table = saved(customers())
    result = assay.run(table, **QUICK)
    with prefect_server(Workspace.at(workspace)):
        assert predict_batch(result.run, table, "scored.parquet") == 300


def test_the_users_own_servers_on_postgresql_replace_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace, prefect_port, mlflow_port = tmp_path / "workspace", free_port(), free_port()
    with running_postgres() as postgres, ExitStack() as stack, ExitStack() as mlflow:
        stack.enter_context(
            running(
                "prefect.log",
                *["prefect", "server", "start", "--host", "127.0.0.1", "--port", prefect_port, "--no-ui"],
                PREFECT_HOME=str(tmp_path / "prefect"),
                PREFECT_SERVER_DATABASE_CONNECTION_URL=postgres.create_database("prefect", "asyncpg"),
                PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
            )
        )
        mlflow.enter_context(
            running(
                "mlflow.log",
                *["mlflow", "server", "--host", "127.0.0.1", "--port", mlflow_port, "--workers", 1],
                MLFLOW_BACKEND_STORE_URI=postgres.create_database("mlflow"),
                MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
            )
        )
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{prefect_port}/api")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{mlflow_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        until(lambda: listening(prefect_port) and listening(mlflow_port), "the servers")

        result = assay.run(customers(), **QUICK, name="churn", workspace=workspace)
        assert [run["state_type"] for run in flow_runs(workspace)] == ["COMPLETED"]
        assert result.mlflow_run_id in {run.info.run_id for run in mlflow_runs(workspace)}
        assert len(assay.load("churn@champion", workspace).predict(customers(5))) == 5
        assert not list(workspace.rglob("*.db"))

        # A colleague's workspace has the champion from the registry, to predict with and to compare with.
        colleague = tmp_path / "colleague"
        rows = customers(5)
        assert (
            assay.load("churn@champion", colleague)
            .predict(rows)
            .equals(assay.load(result.run, workspace).predict(rows))
        )
        challenger = assay.run(customers(seed=2), **QUICK, name="churn", workspace=colleague)
        assert result.run in challenger.verdict and "promotion_failed" not in codes(challenger.findings)
        assert [run.result.run for run in all_runs(Workspace.at(colleague))] == [challenger.run]

        mlflow.close()
        later = assay.run(customers(seed=1), **QUICK, name="churn", workspace=workspace)
        assert later.status == "done" and codes(later.findings) >= {"tracking_failed", "promotion_failed"}
    with pytest.raises(InputError, match="does not answer"):
        assay.run(customers(), **QUICK, workspace=workspace)
