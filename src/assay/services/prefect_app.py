"""The workspace's Prefect server: `python -m assay.services.prefect_app WORKSPACE PORT [--full]`.

It prints its port once it answers. It ends when its standard input closes, so it cannot outlive its parent.
"""

import asyncio
import os
import socket
import sys
import threading
from typing import Any

from assay.services.imports import without_garbage_collection
from assay.services.servers import MLFLOW_REDIRECT, published
from assay.workspace.home import Workspace

_GRACE_SECONDS = 5


def main(workspace: Workspace, port: int, full: bool) -> None:
    """Only a `full` server has the UI and the scheduler."""
    parent_gone = threading.Event()
    threading.Thread(target=_watch_parent, args=(_detach_input(), parent_gone), daemon=True).start()
    listener = socket.create_server(("127.0.0.1", port))
    port = listener.getsockname()[1]
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://127.0.0.1:{port}"

    with without_garbage_collection():
        import prefect
        import uvicorn
        from prefect.server.api.server import create_app

        workspace.migrate(workspace.prefect / "prefect.db", prefect.__version__, _migrate)
        app = _with_mlflow_redirect(create_app(ephemeral=not full), workspace)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))

    async def serve() -> None:
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.01)
        if server.started:
            print(port, flush=True)
            await asyncio.to_thread(parent_gone.wait)
            server.should_exit = True
        await serving
        os._exit(0)  # The database is closed, and unloading the modules would keep the parent waiting.

    asyncio.run(serve())


def _with_mlflow_redirect(app: Any, workspace: Workspace) -> Any:
    """A browser keeps the part after #, which names MLflow's page, across the redirect."""
    from starlette.responses import RedirectResponse

    async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        address = scope.get("path") == MLFLOW_REDIRECT and published(workspace).get("mlflow")
        await (RedirectResponse(f"{address}/") if address else app)(scope, receive, send)

    return application


def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())


def _detach_input() -> int:
    """On Windows, a library that looks at standard input as it loads would wait for our read to end."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _watch_parent(pipe: int, parent_gone: threading.Event) -> None:
    os.read(pipe, 1)
    parent_gone.set()
    threading.Event().wait(_GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main(Workspace.at(sys.argv[1]), int(sys.argv[2]), "--full" in sys.argv)
