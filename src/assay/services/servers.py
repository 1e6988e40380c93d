"""Find or start the Prefect server that a command's flows run on. Importing this loads no framework."""

import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from assay import telemetry
from assay.errors import AssayError, InputError
from assay.services.imports import QUICK_IMPORTS
from assay.services.processes import OWN_GROUP, UTF8_LOG, last_line
from assay.workspace.home import Workspace, database_damage, read_json
from assay.workspace.live import is_held

PREFECT_PORT, MLFLOW_PORT = 4200, 5000
MLFLOW_REDIRECT = "/assay/mlflow"
"""The path at which our Prefect server sends a browser on to MLflow, whichever port that has today."""

MEGABYTES_TO_START = 5
_MEGABYTES_NEARLY_FULL = 20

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
        _refuse_damaged_database(workspace)
        self._workspace = workspace
        self.auth = new_password()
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
            *(["--full"] if full else []),
        ]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment | QUICK_IMPORTS | UTF8_LOG,
                cwd=workspace.prefect,
                process_group=0,
                creationflags=OWN_GROUP,
            )
        assert self.process.stdout is not None
        reader = ThreadPoolExecutor(1)
        self.started = reader.submit(self.process.stdout.readline)
        reader.shutdown(wait=False)

    def settings(self) -> dict[str, str]:
        """Wait until it answers, and return what a client needs."""
        if not (port := self.started.result().strip()):
            self._workspace.require_space(_MEGABYTES_NEARLY_FULL)
            _refuse_damaged_database(self._workspace, every_page=True)
            raise InputError(f"The Prefect server did not start: {last_line(self._log)} See {self._log}.")
        return {"PREFECT_API_URL": f"http://127.0.0.1:{int(port)}/api", "PREFECT_API_AUTH_STRING": self.auth}

    def stop(self) -> None:
        if not self.started.done():
            self.process.kill()
        assert self.process.stdin is not None and self.process.stdout is not None
        self.process.stdin.close()
        self.process.wait()
        self.started.result()
        self.process.stdout.close()


def new_password() -> str:
    return f"assay:{secrets.token_urlsafe(18)}"


def home_settings(workspace: Workspace) -> dict[str, str]:
    return {
        "PREFECT_HOME": str(workspace.prefect),
        "PREFECT_PROFILES_PATH": str(workspace.prefect / "profiles.toml"),
    }


def published(workspace: Workspace) -> dict[str, Any]:
    """The addresses of the services that `assay ui` keeps up, or nothing."""
    note = workspace.services_file
    return read_json(note) if note.exists() and is_held(workspace.lock("ui").lock_file) else {}


def running_server(workspace: Workspace) -> dict[str, str]:
    """What a client needs for the user's server or that of `assay ui`, or nothing."""
    names = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_API_KEY")
    given = {name: os.environ[name] for name in names if os.environ.get(name)}
    return given if "PREFECT_API_URL" in given else published(workspace).get("prefect", {})


def uses_own_server(workspace: Workspace) -> bool:
    """The worker of `assay ui` is given that server's address, as a user would give theirs."""
    given = os.environ.get("PREFECT_API_URL")
    return not given or given == published(workspace).get("prefect", {}).get("PREFECT_API_URL")


@contextmanager
def prefect_server(workspace: Workspace, meanwhile: Callable[[], object] | None = None) -> Iterator[None]:
    """Run flows on the user's server, on that of `assay ui`, or on one that lasts as long as this block.

    `meanwhile` is called while a server starts.
    """
    telemetry.switch_off()  # Again, because a program may have set a proxy since it imported assay.
    workspace.require_space(MEGABYTES_TO_START)
    with ExitStack() as stack:
        settings = running_server(workspace)
        server = None if settings else Server(workspace)
        if server:
            stack.callback(server.stop)
        import_prefect(workspace)
        if meanwhile:
            meanwhile()
        addresses = server.settings() if server else settings
        try:
            with _connected(workspace, addresses):
                yield
        except AssayError:
            raise
        except Exception as error:
            _name_outside_cause(workspace, addresses["PREFECT_API_URL"], error)
            raise


def import_prefect(workspace: Workspace) -> None:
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


def client_settings(workspace: Workspace, addresses: dict[str, str]) -> AbstractContextManager[object]:
    from prefect import settings

    folders = {"PREFECT_HOME": workspace.prefect, "PREFECT_LOCAL_STORAGE_PATH": workspace.prefect / "storage"}
    wanted = {getattr(settings, name): str(value) for name, value in (addresses | folders).items()}
    # Prefect takes a tenth of a second to build new settings.
    is_current = all(str(setting.value()) == value for setting, value in wanted.items())
    return nullcontext() if is_current else settings.temporary_settings(wanted)


@contextmanager
def _connected(workspace: Workspace, addresses: dict[str, str]) -> Iterator[None]:
    import httpx
    from prefect.context import SyncClientContext
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from assay.data.reading.sources import without_secrets

    with ExitStack() as stack:
        stack.enter_context(client_settings(workspace, addresses))
        try:
            # The flow and its tasks share this client. Each new one would read every certificate again.
            stack.enter_context(SyncClientContext.get_or_create()).client.hello()
        except (httpx.HTTPError, RuntimeError) as error:
            address = without_secrets(addresses["PREFECT_API_URL"])
            raise InputError(
                f"The Prefect server at {address} does not answer or refuses us ({type(error).__name__}). "
                "Start it, check PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL."
            ) from None
        except (ValueError, ImportError) as error:
            if "proxy" not in str(error):
                raise
            raise InputError(
                "The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used. "
                "Give an http://, https:// or socks5:// address, or unset it."
            ) from None
        try:
            yield
        finally:
            # Task records and logs travel in the background, and must arrive before the server stops.
            EventsWorker.drain_all(timeout=10)
            APILogWorker.drain_all(timeout=10)


def _name_outside_cause(workspace: Workspace, api: str, error: Exception) -> None:
    """Raise a clear error if the disk or the server failed. The libraries word both in many ways."""
    import httpx

    from assay.data.reading.sources import without_secrets

    workspace.require_space(_MEGABYTES_NEARLY_FULL)
    if isinstance(error, httpx.HTTPError) and error.request.url.netloc == httpx.URL(api).netloc:
        is_ours = uses_own_server(workspace)
        if is_ours:
            _refuse_damaged_database(workspace, every_page=True)
        answer = (
            error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        )
        log = workspace.prefect / "server.log" if is_ours else "its log"
        raise InputError(
            f"The Prefect server at {without_secrets(api)} failed ({answer}). See {log}, then run again: "
            "finished tasks are kept."
        ) from error


def _refuse_damaged_database(workspace: Workspace, every_page: bool = False) -> None:
    database = workspace.prefect / "prefect.db"
    if damage := database_damage(database, every_page):
        raise InputError(
            f"{database} is damaged ({damage}). Restore it or delete it. It holds only Prefect's history and "
            "the schedules, which `assay schedule` makes again: runs and models are not in it."
        )
