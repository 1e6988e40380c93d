"""Real signals, processes and files: finished work is kept, and nothing is left half-done or running."""

import json
import os
import signal
import socket
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from interruptions import limit_file_size, stall_while_tracking, stall_while_writing, swallow_a_signal
from product import (
    QUICK,
    QUICK_FLAGS,
    Process,
    all_ended,
    codes,
    customers,
    family,
    flow_runs,
    free_port,
    mlflow_runs,
    saved,
    scores,
    states,
    task_states,
    until,
)

import assay
from assay.errors import DataCheckError, InputError
from assay.services import recovery
from assay.workspace.home import Workspace

STAGES = ["acquire", "validate", "split", "preprocess", "visualize", "train:naive_bayes"]
STAGES += ["cross-validate:naive_bayes", "evaluate", "report"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_a_run_resumes_after_a_signal_at_each_stage(workspace, tmp_path, ending):
    table, marker = saved(customers()), tmp_path / "stalled"
    stalls = [partial(stall_while_writing, STAGES[place:], marker) for place in range(len(STAGES))]
    for stall in [*stalls, partial(stall_while_tracking, marker)]:
        process = Process(tmp_path, "run", table, *QUICK_FLAGS, prepare=stall)
        until(lambda process=process: marker.exists() or not process.process.is_alive(), stall)
        os.kill(process.pid, ending)
        outcome = process.wait()
        assert outcome.status == (-ending if ending == signal.SIGKILL else 130), outcome.err
        assert "Traceback" not in outcome.err
        marker.unlink()

    result = assay.run(table, **QUICK)
    assert [task for task, state in states(result).items() if state == "ran"] == ["acquire"]
    assert scores(result) == scores(assay.rerun(result.run, "acquire", downstream=True))
    assert {run.info.status for run in mlflow_runs(workspace)} == {"FINISHED", "KILLED"}
    for run in flow_runs(workspace):
        assert run["state_type"] in ("COMPLETED", "CRASHED")
        # The server writes tasks' records once a second, so the last run's may still be waiting.
        until(lambda run=run: "Running" not in task_states(run).values(), "every task to be closed")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
def test_a_signal_ends_the_run_though_a_library_swallows_it(workspace, tmp_path, ending):
    swallow = partial(swallow_a_signal, ending, tmp_path / "stalled")
    assert Process(tmp_path, "run", saved(customers()), *QUICK_FLAGS, prepare=swallow).wait().status == 130


def test_first_runs_survive_signals_in_the_migrations_and_one_another(tmp_path):
    table, root = saved(customers(), tmp_path / "customers.csv"), tmp_path / "workspace"
    arguments = ["run", table, *QUICK_FLAGS, "--workspace", root, "--json"]
    for ending, database in [
        (signal.SIGINT, root / "mlflow.db"),
        (signal.SIGKILL, root / "prefect" / "prefect.db"),
        (signal.SIGTERM, root / "prefect" / "prefect.db"),
    ]:
        database.unlink(missing_ok=True)
        process = Process(tmp_path, *arguments)
        until(database.exists, "the migration")
        children = family(process.pid)
        os.kill(process.pid, ending)
        assert "Traceback" not in process.wait().err
        assert children and until(partial(all_ended, children), "the server to end")

    processes = [Process(tmp_path, *arguments) for _ in range(4)]
    outcomes = [process.wait() for process in processes]
    assert [outcome.status for outcome in outcomes] == [0] * 4, [outcome.err for outcome in outcomes]
    assert all(scores(outcome.json) == scores(outcomes[0].json) for outcome in outcomes)
    tracked = {run.info.run_id for run in mlflow_runs(root)}
    assert len({outcome.json["mlflow_run_id"] for outcome in outcomes} & tracked) == 4


def test_a_full_disk_is_named_and_loses_nothing(workspace, tmp_path, command):
    table = saved(customers())
    assay.run(table, **QUICK)  # So that the limit does not strike Numba's cache first.
    full = Process(
        tmp_path, "run", table, *QUICK_FLAGS, "--set", "seed=1", prepare=partial(limit_file_size, 60_000)
    )
    outcome = full.wait()
    assert outcome.status == 2 and "assay clean" in outcome.err and "Traceback" not in outcome.err
    assert not list(workspace.glob("outputs/.partial*"))
    resumed = states(assay.run(table, **QUICK, seed=1))
    assert (resumed["train:naive_bayes"], resumed["report"]) == ("reused", "ran")


def test_a_damaged_output_is_made_again_and_never_read(workspace):
    table = saved(customers())
    first = assay.run(table, **QUICK)
    outputs = json.loads((workspace / "runs" / first.run / "run.json").read_text(encoding="utf-8"))["outputs"]
    for task in ("acquire", "train:naive_bayes", "evaluate"):
        largest = max((workspace / "outputs" / outputs[task]["key"]).rglob("*.*"), key=os.path.getsize)
        largest.write_bytes(largest.read_bytes()[:-20] + bytes(20))
    with pytest.raises(InputError, match="damaged"):
        assay.load(first.run)
    second = assay.run(table, **QUICK)
    assert {task for task, state in states(second).items() if state == "ran"} == {
        "acquire",
        "train:naive_bayes",
        "evaluate",
    }
    assert scores(second) == scores(first) and len(assay.load(first.run).predict(table)) == 300


def test_a_run_is_kept_when_mlflow_is_away(workspace, monkeypatch):
    with monkeypatch.context() as away:
        away.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
        away.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        result = assay.run(customers(), **QUICK)
    assert result.mlflow_run_id is None and "tracking_failed" in codes(result.findings)
    assert assay.rerun(result.run, "report").mlflow_run_id in {
        run.info.run_id for run in mlflow_runs(workspace)
    }


@contextmanager
def web_server(answers):
    """Give each GET the next (status, body), and keep what is posted."""
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", posted
        finally:
            server.shutdown()


def test_a_passing_failure_is_retried_and_bad_data_is_reported_without_secrets(workspace, services):
    good, bad = (frame.to_csv(index=False) for frame in (customers(), customers().assign(churn="no")))
    answers = [(503, ""), (200, good), (200, bad), (200, good)]
    with web_server(answers) as (host, posted):
        settings = QUICK | {"name": "nightly", "notify": f"http://{host}/hooks/hunter4"}
        source = f"http://ann:hunter2@{host}/customers.csv?token=hunter3"
        assert assay.run(source, **settings).status == "done" and not posted
        with pytest.raises(DataCheckError):
            assay.run(source, **settings)
    assert len(answers) == 1
    assert [(message["study"], "'churn'" in message["error"]) for message in posted] == [("nightly", True)]
    stored = [path for root in (workspace, services[0].root) for path in root.rglob("*") if path.is_file()]
    assert [path for path in stored if b"hunter" in Path(path).read_bytes()] == []
    assert "hunter" not in json.dumps(posted)


def test_the_webhook_hears_of_a_typo_a_damaged_database_and_a_kill(workspace, tmp_path, command, monkeypatch):
    study, marker = tmp_path / "study.yaml", tmp_path / "stalled"
    with web_server([]) as (host, posted):
        valid = f"name: nightly\nsource: {saved(customers())}\ntarget: churn\nnotify: http://{host}/hook\n"
        for typo in ("flods: 3", "folds: [3"):
            study.write_text(valid + typo)
            assert command("run", study).status == 2
        study.write_text(valid)

        process = Process(tmp_path, "run", study, prepare=partial(stall_while_writing, ["acquire"], marker))
        until(marker.exists, "the run")
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
        until(lambda: len(posted) == 3, "the watchdog")
        recovery.report_abandoned_runs(Workspace.at(workspace))  # It has been reported already.
        next(workspace.glob("running/*.reported")).unlink()  # As if the watchdog had been killed too.
        recovery.report_abandoned_runs(Workspace.at(workspace))

        monkeypatch.delenv("PREFECT_API_URL")
        (workspace / "prefect" / "prefect.db").write_text("not a database" * 99)
        assert command("run", study).status == 2
    causes = ["Did you mean 'folds'", "not valid YAML", "was ended", "was ended", "prefect.db is damaged"]
    assert all(
        cause in each["error"] and each["study"] == "nightly"
        for cause, each in zip(causes, posted, strict=True)
    )


@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5")])
def test_a_proxy_sees_nothing_of_the_local_servers(workspace, tmp_path, monkeypatch, variable, scheme):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.getsockname()[1]}")
        outcome = Process(tmp_path, "run", saved(customers()), "--target", "chrun").wait()
        assert "Did you mean 'churn'" in outcome.err
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
