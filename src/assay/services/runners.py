"""Where the candidates run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prefect.exceptions import TerminationSignal
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from assay.errors import InputError
from assay.models.threads import THREADS
from assay.workspace.code import code_version
from assay.workspace.home import Workspace


@contextmanager
def task_runner(workspace: Workspace, scheduler: str | None) -> Iterator[TaskRunner[Any]]:
    with ExitStack() as stack:
        try:
            yield (
                _on_dask(stack, workspace, scheduler)
                if scheduler
                else stack.enter_context(ThreadPoolTaskRunner(THREADS))
            )
        except (KeyboardInterrupt, TerminationSignal):
            stack.pop_all()  # Compiled kernels cannot be interrupted, and closing would wait for them.
            raise


def _on_dask(stack: ExitStack, workspace: Workspace, scheduler: str) -> TaskRunner[Any]:
    if find_spec("prefect_dask") is None:
        raise InputError(
            'The setting `dask` needs the extra of that name: pip install ".[dask]" in the project.'
        )
    from prefect_dask import DaskTaskRunner

    runner = stack.enter_context(DaskTaskRunner(address=scheduler, client_kwargs={"timeout": 15}))
    try:
        sees = runner.client.run(_sees, str(workspace.root))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The Dask scheduler at {scheduler} does not answer ({error}). Start it, or unset `dask`."
        ) from error
    if not sees or set(sees.values()) != {code_version()}:
        raise InputError(
            f"The Dask cluster needs workers, each with this version of assay "
            f"and with {workspace.root} mounted."
        )
    return runner


def _sees(workspace: str) -> str | None:
    return code_version() if (Path(workspace) / "workspace.json").exists() else None
