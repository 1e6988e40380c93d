"""Get ready to run a study. Importing this loads no framework."""

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

from assay.errors import TrackingError
from assay.frameworks import page, tracking, validation
from assay.services.imports import without_garbage_collection
from assay.services.servers import client_settings, import_prefect, prefect_server, running_server
from assay.workspace.home import Workspace

_LOADED_BY_A_FLOW = (
    *("prefect.flow_engine", "prefect.task_engine", "prefect.utilities.visualization"),
    *("anyio._backends._asyncio", "pyarrow.feather"),
)


@contextmanager
def flows_ready(workspace: Workspace, *modules: str) -> Iterator[None]:
    """Connect to a Prefect server. The modules and the frameworks load while it starts."""

    def load() -> None:
        if not modules or not all(module in sys.modules for module in modules):
            load_frameworks(workspace, *modules)

    with ExitStack() as stack:
        stack.callback(gc.unfreeze)
        with without_garbage_collection():
            stack.enter_context(prefect_server(workspace, meanwhile=load))
        yield


def load_frameworks(workspace: Workspace, *modules: str) -> None:
    """All on this thread, because the threads of a study could deadlock on importing the same library."""
    import_prefect(workspace)
    for module in modules:
        import_module(module)
    validation.warm_up()
    page.warm_up()
    with suppress(TrackingError):  # The run meets the same error, and reports it as a finding.
        tracking.warm_up(workspace)


@contextmanager
def ready_for_forking(workspace: Workspace, *modules: str) -> Iterator[None]:
    """Also do all that a run does only on first use. Within the block, no connection is open."""
    import_prefect(workspace)
    with client_settings(workspace, running_server(workspace)):
        with without_garbage_collection():
            load_frameworks(workspace, *modules, *_LOADED_BY_A_FLOW)
            _rehearse(workspace)
        yield


def _rehearse(workspace: Workspace) -> None:
    import numba

    from assay.analyses import analysis_for
    from assay.analyses.registry import all_algorithms
    from assay.models.threads import one_blas_thread
    from assay.study.settings import KINDS, Study
    from assay.workspace.code import code_version
    from assay.workspace.mlflow_client import close_connections

    all_algorithms()
    for kind in KINDS:
        analysis_for(Study(kind=kind))
    code_version()
    numba.njit(lambda: None)()  # Numba loads most of itself for its first kernel.
    with prefect_server(workspace), one_blas_thread():
        pass
    close_connections()
