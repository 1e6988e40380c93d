"""Connect to MLflow: to the user's server, or to the workspace's own database."""

import logging
import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mlflow
from mlflow import MlflowClient

from assay.data.reading.sources import scrubbed, without_secrets
from assay.errors import AssayError, TrackingError
from assay.workspace.entries import given_tracking_uri, sqlite_uri
from assay.workspace.home import Workspace, database_damage

_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]

logging.getLogger("mlflow.utils.environment").setLevel(logging.ERROR)
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # It logs what it also raises.
logging.getLogger("mlflow").setLevel(logging.WARNING)
logging.getLogger("alembic").setLevel(logging.WARNING)


@contextmanager
def connected(workspace: Workspace) -> Iterator[MlflowClient]:
    """Whatever fails in the block is a `TrackingError`: each database and artifact store raises its own."""
    # MLflow's own default waits four minutes for a server that has gone.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    try:
        uri = tracking_uri(workspace)
        yield MlflowClient(tracking_uri=uri, registry_uri=uri)
    except AssayError:
        raise
    except Exception as error:  # noqa: BLE001
        place = given_tracking_uri() or str(_database(workspace))
        reason = scrubbed(str(error), place).strip().partition("\n")[0][:300]
        message = f"MLflow at {without_secrets(place)} failed: {type(error).__name__}: {reason}"
        raise TrackingError(message) from None
    finally:
        if is_own_database(workspace):  # Windows cannot move or delete a folder that holds an open file.
            close_connections()


def close_connections() -> None:
    """MLflow keeps a pool for each database. It opens new connections when it needs them."""
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as RegistryStore
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as TrackingStore

    for engine in [*TrackingStore._engine_map.values(), *RegistryStore._engine_map.values()]:
        engine.dispose()


def every_page(search: Callable[..., Any]) -> list[Any]:
    page = search()
    items = list(page)
    while page.token:
        page = search(page_token=page.token)
        items += page
    return items


def is_own_database(workspace: Workspace) -> bool:
    """Also when MLFLOW_TRACKING_URI names it, as it does for serving a model."""
    uri = given_tracking_uri()
    return uri is None or (
        Path(unquote(uri.removeprefix("sqlite:///"))).resolve() == _database(workspace)
        and _database(workspace).with_suffix(".version").exists()
    )


def tracking_uri(workspace: Workspace) -> str:
    """The user's server, or else the workspace's database, brought up to date."""
    if not is_own_database(workspace):
        return str(given_tracking_uri())
    database = _database(workspace)
    if damage := database_damage(database):
        raise TrackingError(
            f"{database} is damaged ({damage}). Restore it, or delete it to begin MLflow's records afresh."
        )
    workspace.migrate(database, mlflow.__version__, lambda: _migrate(workspace))
    _follow_move(workspace)
    return sqlite_uri(database)


def _database(workspace: Workspace) -> Path:
    return workspace.root / "mlflow.db"


def _migrate(workspace: Workspace) -> None:
    database = _database(workspace)
    if database.stat().st_size == 0:
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        # A client would put the default experiment's artifacts in the working directory.
        SqlAlchemyStore(sqlite_uri(database), workspace.mlflow_artifacts.as_uri())
        return
    _stored_artifact_root(workspace)  # Refuses a database that is not ours to upgrade.
    command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_uri(database)]
    if (upgrade := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
        reason = upgrade.stderr.strip().rpartition("\n")[2][:300]
        raise TrackingError(
            f"MLflow {mlflow.__version__} cannot open {database}: {reason}. "
            "If a newer MLflow has written to it, install that version."
        )


def _stored_artifact_root(workspace: Workspace) -> str:
    with closing(sqlite3.connect(_database(workspace), timeout=60)) as connection:
        query = "SELECT artifact_location FROM experiments ORDER BY experiment_id"
        root = connection.execute(query).fetchone()[0].removesuffix("/0")
    if not (root.startswith("file:") and root.endswith(f"/{workspace.mlflow_artifacts.name}")):
        raise TrackingError(
            f"{_database(workspace)} was not made by assay, and is left alone. "
            "Name it in MLFLOW_TRACKING_URI to use it, or choose another --workspace."
        )
    return root


def _follow_move(workspace: Workspace) -> None:
    """MLflow stores full paths, and would go on writing where a moved or copied workspace used to be."""
    old_root, root = _stored_artifact_root(workspace), workspace.mlflow_artifacts.as_uri()
    if old_root != root:
        with closing(sqlite3.connect(_database(workspace), timeout=60)) as connection, connection:
            for table, column in _PATH_COLUMNS:
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old_root, root))
