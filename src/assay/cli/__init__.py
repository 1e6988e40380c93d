"""The `assay` command. Each command imports what it needs when it runs, so that help is instant."""

import errno
import os
import signal
import sys
import traceback
from contextlib import suppress

import typer

from assay.cli import browse, judge, operate, query, study, tables, warm
from assay.cli.options import JsonOption, WorkspaceOption
from assay.cli.output import fail
from assay.errors import AssayError, InputError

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
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, _terminate)
    status = 0
    try:
        dispatch()
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 1
    except Exception:  # noqa: BLE001  A bug.
        traceback.print_exc()
        status = 1
    with suppress(BrokenPipeError):  # As after `assay predict ... | head`.
        sys.stdout.flush()
    return status


def _terminate(*_: object) -> None:
    raise _Terminated


def dispatch() -> None:
    try:
        app(prog_name="assay")
    except AssayError as error:
        fail(error)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        remedy = (
            "Make room (`assay clean`) or choose another folder, then run again: finished tasks are kept."
        )
        fail(InputError(f"Cannot write {error.filename or 'a file'}: {os.strerror(error.errno)}. {remedy}"))
