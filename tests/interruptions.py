"""Faults to set up inside a process, before its command starts."""

import resource
import signal
import time
from contextlib import suppress
from pathlib import Path


def stall_while_writing(tasks, marker):
    """Stop for good before the first task's output is put in its place. The others may run beside it."""
    from prefect.runtime import task_run

    from assay.workspace import outputs

    write = outputs._write_fields

    def write_then_stall(folder, result):
        write(folder, result)
        if task_run.name == tasks[0]:
            Path(marker).touch()
        if task_run.name in tasks:
            time.sleep(600)

    outputs._write_fields = write_then_stall


def swallow_a_signal(ending, marker):
    """As a library does that catches everything. The signal comes as the first task is about to start."""
    from assay.tasks import execution

    make_task = execution._prefect_task

    def make_task_and_swallow(name):
        with suppress(BaseException):
            signal.raise_signal(ending)
        return make_task(name)

    execution._prefect_task = make_task_and_swallow
    stall_while_writing(["acquire"], marker)


def stall_while_tracking(marker):
    """Stop for good while MLflow shows the run as running."""
    from assay.workspace import tracking

    tracking._log_model = lambda *_: (Path(marker).touch(), time.sleep(600))


def limit_file_size(size):
    """The kernel then refuses a write part-way, as it does on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
