"""While `assay ui` is up, a command runs in a fork of a process that has loaded the frameworks already.

The caller sends its standard streams, arguments, folder and environment, passes signals on, and ends with
the fork's exit status. `warm_server.py` is the other side.
"""

import json
import os
import signal
import site
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from assay.cli.options import shared
from assay.errors import AssayError
from assay.workspace.code import source_files
from assay.workspace.home import Workspace, read_json

_READ_ON_IMPORT = (
    *("PREFECT_", "MLFLOW_", "GX_", "NUMBA_", "OMP_", "MKL_", "LD_", "TZ"),
    *("PYTHONPATH", "PYTHONWARNINGS", "PYTHONHASHSEED"),
)
"""Python and the libraries read these variables once, so a fork could not follow a change in them."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_READY_SECONDS = 2

SERVER = "assay.cli.warm_server"


def where_possible(command: Callable[..., None]) -> Callable[..., None]:
    """Run the command in the warm process if there is one that would behave as this one does."""

    @wraps(command)
    def run(**options: Any) -> None:
        if not shared.is_warm and (status := _hand_over(Workspace.at(shared.workspace))) is not None:
            sys.exit(status)
        command(**options)

    return run


def _hand_over(workspace: Workspace) -> int | None:
    """The exit status, or None if the command has to run here."""
    names_a_descriptor = any("/dev/fd/" in argument or "/proc/self/" in argument for argument in sys.argv)
    if not (hasattr(os, "fork") and workspace.services_file.exists()) or names_a_descriptor:
        return None
    umask = os.umask(0o077)
    os.umask(umask)
    request: dict[str, object] = {
        "arguments": sys.argv,
        "folder": str(Path.cwd()),
        "environment": dict(os.environ),
    }
    request |= {"umask": umask, "path": sys.path, "setup": process_setup()}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as answers:
        try:
            address = read_json(workspace.services_file)["warm"]
            if Path(address).stat().st_uid != os.getuid():  # The environment holds secrets.
                return None
            connection.settimeout(_READY_SECONDS)
            connection.connect(address)
            socket.send_fds(connection, [b"\n"], [0, 1, 2])
            connection.sendall(json.dumps(request).encode() + b"\n")
            if not answers.readline():
                return None
            connection.settimeout(None)
            connection.sendall(b"start\n")
        except OSError:  # `assay ui` is starting, stopping or was killed.
            return None
        handlers = {
            number: signal.signal(number, lambda number, _: connection.sendall(b"%d\n" % number))
            for number in _SIGNALS
        }
        try:
            with suppress(ConnectionError):
                if status := answers.readline():
                    return int(status)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    raise AssayError(
        "The process that ran this command was ended: by stopping `assay ui`, or for lack of memory. "
        "Run the command again to resume from the finished tasks."
    )


def process_setup() -> str:
    """All that a fork inherits and cannot change: the code, its libraries, their settings and the limits."""
    import resource

    files = [*source_files(), *map(Path, site.getsitepackages())]  # Installing a package changes its folder.
    return repr(
        [
            (sys.prefix, sys.getfilesystemencoding(), sys.stderr.encoding, os.getuid()),
            [(str(path), path.stat().st_mtime_ns) for path in files if path.exists()],
            sorted(_library_variables().items()),
            [resource.getrlimit(limit) for limit in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE)],
            sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None,
        ]
    )


def _library_variables() -> dict[str, str]:
    from assay.telemetry import SWITCHES
    from assay.workspace.entries import given_tracking_uri

    variables = {name: value for name, value in os.environ.items() if name.startswith(_READ_ON_IMPORT)}
    return variables | SWITCHES | {"MLFLOW_TRACKING_URI": given_tracking_uri() or ""}
