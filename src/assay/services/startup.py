"""Get ready to run a study, with the slow imports side by side. Importing this loads no framework."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from assay import aside
from assay.services.servers import prefect_server, published
from assay.workspace.code import code_version
from assay.workspace.home import Workspace

PURE_MODULES: aside.Modules = {"assay.expectations.validation": (), "assay.reports.page": ()}
"""Their answers depend on their arguments alone, so `assay ui` can keep them loaded for every run."""

_FLOWS = "assay.flows.study"


@contextmanager
def flows_ready(workspace: Workspace) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(gc.unfreeze)
        with aside.importing():
            helpers = []
            # A program that runs many studies is better off loading the frameworks itself, once.
            if _FLOWS not in sys.modules and os.name == "posix":
                if address := _host_address(workspace):
                    stack.enter_context(aside.joined(PURE_MODULES, address))
                else:
                    helpers.append(PURE_MODULES)
                helpers.append({"assay.workspace.tracking": (workspace,)})
            # MLflow is needed last. Without a core to spare, it would slow the imports that are needed first.
            at_once = len(helpers) if (os.cpu_count() or 1) > 3 else 1
            for modules in helpers[:at_once]:
                stack.enter_context(aside.started(modules))
            stack.enter_context(prefect_server(workspace, [_FLOWS]))
            for modules in helpers[at_once:]:
                stack.enter_context(aside.started(modules))
        yield


def _host_address(workspace: Workspace) -> str | None:
    """Where `assay ui` answers, unless it runs other code than ours or its socket is out of our sight."""
    host = published(workspace).get("host")
    if host and host["code"] == code_version() and Path(host["address"]).exists():
        return host["address"]
    return None
