"""Where the candidates run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from prefect.exceptions import TerminationSignal
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from assay.models.threads import THREADS
from assay.workspace.cluster import CONNECT_SECONDS, Cluster
from assay.workspace.home import Workspace


@contextmanager
def task_runner(workspace: Workspace, scheduler: str | None) -> Iterator[TaskRunner[Any]]:
    with ExitStack() as stack:
        try:
            if scheduler:
                cluster = Cluster(scheduler, workspace)
                from prefect_dask import DaskTaskRunner

                runner = DaskTaskRunner(address=scheduler, client_kwargs={"timeout": CONNECT_SECONDS})
                stack.enter_context(runner)
                with cluster.answering():
                    client = runner.client
                with cluster.in_use(client):
                    yield runner
            else:
                yield stack.enter_context(ThreadPoolTaskRunner(THREADS))
        except (KeyboardInterrupt, TerminationSignal):
            stack.pop_all()  # Compiled kernels cannot be interrupted, and closing would wait for them.
            raise
