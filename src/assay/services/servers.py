"""Find or start the Prefect server that a command's flows run on. Importing this loads no framework."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from assay.aside import QUICK_IMPORTS
from assay.errors import InputError
from assay.workspace.home import Workspace, read_json, write_text
from assay.workspace.live import is_held

PREFECT_PORT, MLFLOW_PORT = 4200, 5000

_SERVER_SETTINGS = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PY_KEY_VALUE_DISABLE_BEARTYPE": "true",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
    # Writing each task's record alone keeps SQLite locked, and flows then back off for seconds.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    # Bounds the runs that are made up for after the services have been down.
    "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
    "PREFECT_SERVER_UI_API_URL": "/api",
}


class Server:
    """A Prefect server of our own, which starts in the background."""

    def __init__(self, workspace: Workspace, port: int = 0, full: bool = False) -> None:
        self.auth = f"assay:{secrets.token_urlsafe(18)}"
        self._log = workspace.prefect / "server.log"
        # The user's own Prefect settings could point this server at another database or interface.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("PREFECT_") or "ANALYTICS" in name or "PROMOTIONAL" in name
        }
        environment |= (
            _SERVER_SETTINGS | home_settings(workspace) | {"PREFECT_SERVER_API_AUTH_STRING": self.auth}
        )
        environment["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(workspace.prefect / "ui")
        # Automations build a second copy of the application, and belong to a server that stays up.
        environment["PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED"] = str(full)
        command = [
            sys.executable,
            "-P",
            "-m",
            "assay.services.prefect_app",
            str(workspace.root),
            str(port),
            *["--full"] * full,
        ]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment | QUICK_IMPORTS,
                cwd=workspace.prefect,
                process_group=0,
            )
        assert self.process.stdout is not None
        reader = ThreadPoolExecutor(1)
        self.started = reader.submit(self.process.stdout.readline)
        reader.shutdown(wait=False)

    def settings(self) -> dict[str, str]:
        """Wait until it answers, and return what a client needs."""
        if not (port := self.started.result().strip()):
            last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"The Prefect server did not start: {last} See {self._log}.")
        return {"PREFECT_API_URL": f"http://127.0.0.1:{int(port)}/api", "PREFECT_API_AUTH_STRING": self.auth}

    def stop(self) -> None:
        if not self.started.done():
            self.process.kill()
        assert self.process.stdin is not None and self.process.stdout is not None
        self.process.stdin.close()
        self.process.wait()
        self.started.result()
        self.process.stdout.close()


def home_settings(workspace: Workspace) -> dict[str, str]:
    return {
        "PREFECT_HOME": str(workspace.prefect),
        "PREFECT_PROFILES_PATH": str(workspace.prefect / "profiles.toml"),
    }


def published(workspace: Workspace) -> dict[str, Any]:
    """The addresses of the services that `assay ui` keeps up, or nothing."""
    note = workspace.root / "services.json"
    return read_json(note) if is_held(workspace.lock("ui").lock_file) and note.exists() else {}


@contextmanager
def prefect_server(workspace: Workspace, modules: Iterable[str] = ()) -> Iterator[None]:
    """Run flows on the user's server, on that of `assay ui`, or on one that lasts as long as this block.

    The modules are imported while a server starts.
    """
    with ExitStack() as stack:
        given = {
            name: os.environ[name]
            for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_API_KEY")
            if os.environ.get(name)
        }
        settings = given if "PREFECT_API_URL" in given else published(workspace).get("prefect")
        server = None if settings else Server(workspace)
        if server:
            stack.callback(server.stop)
        _import_prefect(workspace)
        for module in modules:
            import_module(module)
        stack.enter_context(_client_of(workspace, server.settings() if server else settings or {}))
        yield


def _import_prefect(workspace: Workspace) -> None:
    """Prefect makes its home folder and sets up its logging when it is imported."""
    quiet = {
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
        "PREFECT_LOGGING_ROOT_LEVEL": "WARNING",
    }
    added = {
        name: value for name, value in (home_settings(workspace) | quiet).items() if name not in os.environ
    }
    os.environ.update(added)
    try:
        import prefect.main  # noqa: F401
    finally:
        for name in added:
            del os.environ[name]


@contextmanager
def _client_of(workspace: Workspace, addresses: dict[str, str]) -> Iterator[None]:
    import httpx
    from prefect import get_client, settings
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from assay.data.reading.sources import without_secrets

    values = addresses | {
        "PREFECT_HOME": str(workspace.prefect),
        "PREFECT_LOCAL_STORAGE_PATH": str(workspace.prefect / "storage"),
    }
    if addresses["PREFECT_API_URL"].startswith("http://127.0.0.1:"):
        values["PREFECT_API_SSL_CERT_FILE"] = str(_one_certificate(workspace))
    with settings.temporary_settings({getattr(settings, name): value for name, value in values.items()}):
        try:
            with get_client(sync_client=True) as client:
                client.hello()
        except (httpx.HTTPError, RuntimeError) as error:
            address = without_secrets(addresses["PREFECT_API_URL"])
            raise InputError(
                f"The Prefect server at {address} does not answer or refuses us ({type(error).__name__}). "
                "Start it, check PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL."
            ) from None
        try:
            yield
        finally:
            # Task records and logs travel in the background, and must arrive before the server stops.
            EventsWorker.drain_all(timeout=10)
            APILogWorker.drain_all(timeout=10)


def _one_certificate(workspace: Workspace) -> Path:
    """Each of a flow's five clients takes 0.1 s to parse every authority's, which plain HTTP never uses."""
    import certifi

    path = workspace.prefect / "unused.pem"
    write_text(path, "".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
    return path
