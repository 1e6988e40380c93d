"""Keep a workspace's services up: Prefect with its scheduler, a worker, MLflow's UI and a warm process."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from filelock import Timeout

from assay.data.reading.sources import without_secrets
from assay.errors import AssayError, InputError
from assay.services import schedules, webhook
from assay.services.processes import OWN_GROUP, UTF8_LOG, last_line
from assay.services.servers import (
    MLFLOW_PORT,
    PREFECT_PORT,
    Server,
    home_settings,
    new_password,
    prefect_server,
)
from assay.workspace import live
from assay.workspace.entries import given_tracking_uri
from assay.workspace.home import PRIVATE_FILE, Workspace, write_json

_POLL_SECONDS = 0.2
_POLLS_BETWEEN_CHECKS = 50
_TASK_RECORD_DELAY_SECONDS = 2

Programs = dict[str, subprocess.Popen[bytes]]
"""By the name of each one's log."""


def serve(
    workspace: Workspace,
    prefect_port: int | None,
    mlflow_port: int | None,
    warm_module: str,
    announce: Callable[[dict[str, str]], None],
) -> None:
    """Until interrupted. A server that the user named in the environment is used, and not started.

    `warm_module` is the program that runs commands for others. It is given the workspace and its socket.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(workspace.lock("ui").acquire(timeout=1))
        except Timeout:
            raise InputError(
                f"`assay ui` is up already for {workspace.root}. Use it, or stop it first."
            ) from None
        workspace.services_file.unlink(missing_ok=True)
        stack.callback(workspace.services_file.unlink, missing_ok=True)
        programs: Programs = {}

        server = None
        if not os.environ.get("PREFECT_API_URL"):
            schedules.prepare_after_move(workspace)
            server = Server(workspace, _choose_port(prefect_port, PREFECT_PORT), full=True)
            stack.callback(server.stop)
            programs["server"] = server.process
        password = server.auth if server else new_password()
        if not (mlflow := given_tracking_uri() or "").startswith("http"):
            mlflow = _start_mlflow(
                stack, workspace, programs, _choose_port(mlflow_port, MLFLOW_PORT), password
            )
        settings = server.settings() if server else {}
        # Only this user can enter the folder, and so reach the socket.
        warm_socket = f"{stack.enter_context(TemporaryDirectory())}/assay"
        # Only this user may read the password, and it dies with the servers.
        addresses = {"prefect": settings, "mlflow": without_secrets(mlflow), "warm": warm_socket}
        write_json(workspace.services_file, addresses, PRIVATE_FILE)

        if hasattr(os, "fork"):
            # Not watched: without it, commands are only slower.
            _start(stack, workspace, "warm", [warm_module, str(workspace.root), warm_socket], {})
        schedules.deploy_tools(workspace)
        programs["worker"] = _start_worker(stack, workspace, settings)
        api = without_secrets(settings.get("PREFECT_API_URL") or os.environ["PREFECT_API_URL"])
        logins = {"password": password} if server or "mlflow" in programs else {}
        announce({"mlflow": without_secrets(mlflow), "prefect": api.removesuffix("/api"), **logins})
        _supervise(workspace, programs)


def _supervise(workspace: Workspace, programs: Programs) -> None:
    """With a full disk or a service down, no run starts that could tell its webhook. So this does."""
    study_files: list[str] = []
    was_healthy = True

    def report(error: AssayError) -> None:
        for study_file in study_files:
            webhook.notice_for(study_file).send(str(error), "cannot start")

    while True:
        try:
            study_files = [each["study"] for each in schedules.listed(workspace) if each["active"]]
            _close_killed_runs(workspace)
            was_healthy = True
        except AssayError as error:
            if was_healthy:
                print(f"Schedules cannot run: {error}", file=sys.stderr, flush=True)
                report(error)
            was_healthy = False
        try:
            for _ in range(_POLLS_BETWEEN_CHECKS):
                _poll(workspace, programs)
        except InputError as error:
            report(error)
            raise


def _close_killed_runs(workspace: Workspace) -> None:
    """So that the UIs do not show a killed run as running until the next one."""
    if live.abandoned_runs(workspace):
        from assay.services.recovery import close_abandoned_runs

        time.sleep(_TASK_RECORD_DELAY_SECONDS)
        with prefect_server(workspace):
            close_abandoned_runs(workspace)


def _start_mlflow(
    stack: ExitStack, workspace: Workspace, programs: Programs, port: int, password: str
) -> str:
    """Wait until it answers, and return its address."""
    module = ["assay.services.mlflow_app", str(workspace.root), str(port)]
    programs["mlflow"] = _start(stack, workspace, "mlflow", module, {"ASSAY_UI_PASSWORD": password})
    while not _is_listening(port):
        _poll(workspace, programs)
    return f"http://127.0.0.1:{port}"


def _start_worker(
    stack: ExitStack, workspace: Workspace, settings: dict[str, str]
) -> subprocess.Popen[bytes]:
    module = ["prefect", "worker", "start", "--pool", schedules.POOL, "--type", "process"]
    module += ["--install-policy", "never", "--limit", "1"]
    environment = home_settings(workspace) | settings
    environment |= {"ASSAY_WORKSPACE": str(workspace.root), "PREFECT_WORKER_QUERY_SECONDS": "3"}
    return _start(stack, workspace, "worker", module, environment)


def _start(
    stack: ExitStack, workspace: Workspace, name: str, module: list[str], environment: dict[str, str]
) -> subprocess.Popen[bytes]:
    """Leaving the stack closes the program's input, which ends it, and waits for that."""
    if uri := given_tracking_uri():  # The program has another working directory.
        environment = environment | {"MLFLOW_TRACKING_URI": uri}
    python = [sys.executable, "-P", "-m"]
    with (workspace.prefect / f"{name}.log").open("ab") as log:
        program = subprocess.Popen(
            [*python, "assay.services.tether", *python, *module],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | environment | UTF8_LOG,
            cwd=workspace.prefect,
            process_group=0,
            creationflags=OWN_GROUP,
        )
    stack.callback(program.communicate)
    return program


def _poll(workspace: Workspace, programs: Programs) -> None:
    time.sleep(_POLL_SECONDS)
    for name, program in programs.items():
        if program.poll() is not None:
            log = workspace.prefect / f"{name}.log"
            raise InputError(
                f"The {name} service ended: {last_line(log)} See {log}, then start `assay ui` again."
            )


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _choose_port(wanted: int | None, usual: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted or usual)):
            return wanted or usual
    except OSError as error:
        if wanted:
            raise InputError(f"Cannot listen on port {wanted}: {error.strerror}. Choose another.") from error
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
