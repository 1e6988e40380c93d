"""The `assay` command. Each command imports what it needs when it runs, so that help is instant."""

import errno
import os
import signal
import sys
import traceback
from pathlib import Path

import typer

from assay.cli import browse, judge, operate, query, study, tables, warm
from assay.cli.options import JsonOption, WorkspaceOption
from assay.cli.output import fail
from assay.errors import AssayError, InputError
from assay.services.signals import exit_after_signal

_MAKE_ROOM = "Make room (`assay clean`) or choose another folder"
_REMEDIES = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], _MAKE_ROOM),
    errno.EROFS: "Choose another folder",
    errno.EACCES: "Close it if another program has it open, or choose another folder",
}

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback()
def _options(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """From a table to a tracked, explained, usable model. Try: assay run sample:penguins"""


for _command in (
    *(warm.where_possible(study.run), study.predict, warm.where_possible(study.rerun)),
    *(judge.evaluate, judge.compare),
    *(tables.inspect, tables.init, query.query),
    *(browse.runs, browse.show, browse.models),
    *(operate.ui, operate.schedule, operate.accept, operate.clean),
):
    app.command()(_command)


class _Terminated(KeyboardInterrupt):
    """SIGTERM ends a command as Ctrl-C does, but nobody is watching, so the webhook is told."""


def main() -> None:
    # All is written by then. Unloading the frameworks takes a second, and an interrupted fit far longer.
    os._exit(exit_status())


def exit_status() -> int:
    """Run the command in `sys.argv`, as the only work of this process."""
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a file or a pipe in its code page, which lacks most of the world's letters.
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, _terminate)
    exit_after_signal(seconds=15)
    status = 0
    try:
        dispatch()
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 1
    except Exception:  # noqa: BLE001  A bug.
        traceback.print_exc()
        status = 1
    _reaches_reader("")
    return status


def _reaches_reader(text: str) -> bool:
    """Print it, unless the reader has gone, as after `assay predict ... | head`. Windows says EINVAL."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        return False
    return True


def _terminate(*_: object) -> None:
    raise _Terminated


def dispatch() -> None:
    # Windows' shells leave ~ alone. Left to itself, Typer would expand patterns and ${SECRET} there too.
    arguments = [
        str(Path(argument).expanduser()) if argument.startswith(("~/", f"~{os.sep}")) else argument
        for argument in sys.argv[1:]
    ]
    try:
        app(arguments, prog_name="assay")
    except AssayError as error:
        fail(error)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENAMETOOLONG) and error.filename:
            fail(InputError(f"{error.filename} cannot be the name of a file here. Choose another."))
        if error.errno == errno.EINVAL and not _reaches_reader("\n"):
            sys.exit(1)
        if error.errno not in _REMEDIES:
            raise
        # A refused move names its target second.
        path, remedy = error.filename2 or error.filename or "a file", _REMEDIES[error.errno]
        cause = os.strerror(error.errno)
        fail(InputError(f"Cannot write {path}: {cause}. {remedy}, then run again: finished tasks are kept."))
