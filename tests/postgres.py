"""A real PostgreSQL on loopback, started from the system's binaries and gone when the block ends."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from signal import SIGINT
from urllib.parse import quote

import psycopg
import pytest
from psycopg import sql

USER = "assay"
PASSWORD = "open-sesame-4821"
START_SECONDS = 60


@dataclass(frozen=True)
class Postgres:
    port: int

    def url(self, database="postgres", driver="psycopg", password=PASSWORD):
        """For SQLAlchemy. Prefect wants `driver="asyncpg"`, and psycopg itself `driver=None`."""
        scheme = f"postgresql+{driver}" if driver else "postgresql"
        return f"{scheme}://{USER}:{quote(password, safe='${}')}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database, driver=None), autocommit=True)

    def create_database(self, name, driver="psycopg"):
        """Make an empty database and return its URL."""
        with self.connect() as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name, driver)


@contextmanager
def running_postgres():
    programs, owner = _programs(), _owner()
    # Not pytest's folder, which only its own user can enter.
    with tempfile.TemporaryDirectory(prefix="assay-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if owner else ():
            os.chown(path, owner["user"], owner["group"])
        create = ["-D", "data", "-U", USER, "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
        with (folder / "log").open("w") as log:
            options = {"cwd": folder, "stdout": log, "stderr": log, **owner}
            if subprocess.run([programs / "initdb", *create, "--no-locale", "-N"], **options).returncode:
                pytest.fail((folder / "log").read_text())
            server = Postgres(_free_port())
            serve = ["-D", "data", "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F"]
            with subprocess.Popen([programs / "postgres", *serve], **options) as process:
                try:
                    _wait_for(server, process, folder / "log")
                    yield server
                finally:
                    process.send_signal(SIGINT)  # Does not wait for clients to leave.


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed.")
    return Path(found).resolve().parent


def _owner():
    """PostgreSQL does not run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_for(server, process, log):
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return server.connect().close()
        except psycopg.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(log.read_text())
            time.sleep(0.05)
