"""The terminal while a flow runs: our progress on standard error, and none of the frameworks' noise."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout

_LEAST_SHARE_TO_ESTIMATE = 0.15


class _ProgressBar(logging.Handler):
    """One bar for the records of finished tasks. Any other record is a line above it."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        super().__init__()
        self._bar = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=1, start=False)

    def emit(self, record: logging.LogRecord) -> None:
        if (share := getattr(record, "share_done", None)) is None:
            self._bar.console.print(record.getMessage(), soft_wrap=True)
            return
        self._bar.start()
        self._bar.start_task(self._task)
        description = " ".join(record.getMessage().split())
        if share >= _LEAST_SHARE_TO_ESTIMATE:
            seconds = (self._bar.tasks[0].elapsed or 0) * (1 - share) / share
            left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
            description = f"about {left} left   {description}"
        self._bar.update(self._task, completed=share, description=description)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
        super().close()


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal, and otherwise a line for each task."""
    from assay.services.imports import QUICK_IMPORTS

    os.environ.update(QUICK_IMPORTS)
    handler = _ProgressBar() if sys.stderr.isatty() else logging.StreamHandler(sys.stderr)
    progress = logging.getLogger("assay.progress")
    progress.addHandler(handler)
    progress.setLevel(logging.INFO)
    progress.propagate = False
    if not sys.warnoptions:  # What a user needs to know is a finding. PYTHONWARNINGS shows the rest.
        warnings.simplefilter("ignore")
    with closing(handler), redirect_stdout(sys.stderr):
        try:
            yield
        finally:
            progress.removeHandler(handler)
