"""The workspace's Prefect server, as a program: `python -m assay.services.prefect_app WORKSPACE PORT [--full]`.

It prints its port once it answers. It ends when its standard input closes, so it cannot outlive its parent.
"""

import asyncio
import os
import socket
import sys
import threading

from assay.aside import importing
from assay.workspace.home import Workspace

_GRACE_SECONDS = 5


def main(workspace: Workspace, port: int, full: bool) -> None:
    """Only a `full` server has the UI and the scheduler."""
    parent_gone = threading.Event()
    threading.Thread(target=_watch_parent, args=(parent_gone,), daemon=True).start()
    listener = socket.create_server(("127.0.0.1", port))
    port = listener.getsockname()[1]
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://127.0.0.1:{port}"

    with importing():
        import prefect
        import uvicorn
        from prefect.server.api.server import create_app

        workspace.migrate(workspace.prefect / "prefect.db", prefect.__version__, _migrate)
        app = create_app(ephemeral=not full)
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


def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())


def _watch_parent(parent_gone: threading.Event) -> None:
    os.read(0, 1)
    parent_gone.set()
    threading.Event().wait(_GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main(Workspace.at(sys.argv[1]), int(sys.argv[2]), "--full" in sys.argv)
