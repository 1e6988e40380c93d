"""Keep a workspace's services up: Prefect with its scheduler, a worker, and MLflow's UI."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Listener
from tempfile import TemporaryDirectory

from filelock import Timeout

from assay import aside
from assay.data.reading.sources import without_secrets
from assay.errors import InputError
from assay.services import schedules
from assay.services.servers import MLFLOW_PORT, PREFECT_PORT, Server, home_settings, prefect_server
from assay.services.startup import PURE_MODULES
from assay.workspace.code import code_version
from assay.workspace.home import Workspace, write_json
from assay.workspace.live import live_runs

_POLL_SECONDS = 0.2
_POLLS_BETWEEN_RECOVERIES = 25
_RECORDING_SECONDS = 2


def serve(
    workspace: Workspace,
    prefect_port: int | None,
    mlflow_port: int | None,
    announce: Callable[[dict[str, str]], None],
) -> None:
    """Until interrupted. A server that the user named in the environment is used, and not started."""
    with ExitStack() as stack:
        try:
            stack.enter_context(workspace.lock("ui").acquire(timeout=1))
        except Timeout:
            raise InputError(
                f"`assay ui` is up already for {workspace.root}. Use it, or stop it first."
            ) from None
        note = workspace.root / "services.json"
        note.unlink(missing_ok=True)
        stack.callback(note.unlink, missing_ok=True)
        programs: dict[str, subprocess.Popen[bytes]] = {}

        server = (
            None
            if os.environ.get("PREFECT_API_URL")
            else Server(workspace, _port(prefect_port, PREFECT_PORT), full=True)
        )
        if server:
            stack.callback(server.stop)
            programs["server"] = server.process
        if not (mlflow := os.environ.get("MLFLOW_TRACKING_URI", "")).startswith("http"):
            port = _port(mlflow_port, MLFLOW_PORT)
            programs["mlflow"], mlflow = _start_mlflow(stack, workspace, port), f"http://127.0.0.1:{port}"
            while not _answers(port):
                _watch(workspace, programs)
        settings = server.settings() if server else {}
        # The socket is in a folder that only this user can enter.
        private = stack.enter_context(TemporaryDirectory())
        listener = stack.enter_context(
            Listener(f"{private}/assay" if os.name == "posix" else None, backlog=16)
        )
        host = {"address": listener.address, "code": code_version()}
        # Only this user may read the password, and it dies with the server.
        write_json(note, {"prefect": settings, "mlflow": without_secrets(mlflow), "host": host}, mode=0o600)

        with prefect_server(workspace):
            schedules.deploy_tools(workspace)
        worker = [
            "prefect",
            "worker",
            "start",
            "--pool",
            schedules.POOL,
            "--type",
            "process",
            "--install-policy",
            "never",
            "--limit",
            "1",
        ]
        environment = (
            home_settings(workspace)
            | settings
            | {"ASSAY_WORKSPACE": str(workspace.root), "PREFECT_WORKER_QUERY_SECONDS": "3"}
        )
        programs["worker"] = _tethered(stack, workspace, "worker", worker, environment)
        address = without_secrets(
            settings.get("PREFECT_API_URL") or os.environ["PREFECT_API_URL"]
        ).removesuffix("/api")
        announce(
            {"mlflow": without_secrets(mlflow), "prefect": address}
            | ({"password": server.auth} if server else {})
        )
        threading.Thread(target=aside.host, args=(PURE_MODULES, listener), daemon=True).start()
        while True:
            for _ in range(_POLLS_BETWEEN_RECOVERIES):
                _watch(workspace, programs)
            _recover(workspace)


def _recover(workspace: Workspace) -> None:
    """So that the UIs do not show a killed run as running until the next one."""
    if len(list(workspace.running.glob("*.json"))) > len(live_runs(workspace)):
        from assay.services.recovery import close_abandoned_runs

        time.sleep(_RECORDING_SECONDS)
        with prefect_server(workspace):
            close_abandoned_runs(workspace)


def _start_mlflow(stack: ExitStack, workspace: Workspace, port: int) -> subprocess.Popen[bytes]:
    from assay.workspace.tracking import tracking_uri

    artifacts = (workspace.root / "mlartifacts").as_uri()
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--default-artifact-root", artifacts]
    environment = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(workspace),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",  # It would relay calls to other hosts.
    }
    return _tethered(stack, workspace, "mlflow", command, environment)


def _tethered(
    stack: ExitStack, workspace: Workspace, name: str, module: list[str], environment: dict[str, str]
) -> subprocess.Popen[bytes]:
    """Leaving the stack closes the program's input, which ends it, and waits for that."""
    with (workspace.prefect / f"{name}.log").open("ab") as log:
        program = subprocess.Popen(
            [sys.executable, "-P", "-m", "assay.services.tether", sys.executable, "-m", *module],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | environment,
            cwd=workspace.prefect,
            process_group=0,
        )
    stack.callback(program.communicate)
    return program


def _watch(workspace: Workspace, programs: dict[str, subprocess.Popen[bytes]]) -> None:
    time.sleep(_POLL_SECONDS)
    for name, program in programs.items():
        if program.poll() is not None:
            raise InputError(
                f"The {name} service ended. See {workspace.prefect / name}.log, then start again."
            )


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _port(wanted: int | None, usual: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted or usual)):
            return wanted or usual
    except OSError as error:
        if wanted:
            raise InputError(f"Cannot listen on port {wanted}: {error.strerror}. Choose another.") from error
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
