"""MLflow's UI behind a password, as a program: `python -m assay.services.mlflow_app WORKSPACE PORT`.

It takes the password, of the form `user:secret`, from ASSAY_UI_PASSWORD.
"""

import base64
import mimetypes
import os
import secrets
import sys
from typing import Any

from assay.services.imports import without_garbage_collection
from assay.workspace.home import Workspace


def main(workspace: Workspace, port: int, password: str) -> None:
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"  # It would relay calls to other hosts.
    # Windows' registry may call scripts plain text, which a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    with without_garbage_collection():
        import uvicorn
        from mlflow.server import constants
        from mlflow.server.fastapi_app import create_fastapi_app

        from assay.workspace.mlflow_client import tracking_uri

        # What `mlflow server` tells its workers. That command has no single password.
        os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = tracking_uri(workspace)
        os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = workspace.mlflow_artifacts.as_uri()
        app = _behind_password(create_fastapi_app(), password)
    # The lifespan only serves MLflow's assistant and jobs, and would look into the user's Docker.
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", lifespan="off", ws="none")


def _behind_password(app: Any, password: str) -> Any:
    from starlette.responses import PlainTextResponse

    challenge = {"WWW-Authenticate": 'Basic realm="assay"'}
    refusal = PlainTextResponse("Give the password that `assay ui` printed.", 401, challenge)

    async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        is_allowed = _has_password(dict(scope["headers"]).get(b"authorization", b""), password.encode())
        await (app if is_allowed else refusal)(scope, receive, send)

    return application


def _has_password(authorization: bytes, password: bytes) -> bool:
    """Prefect's page asks for `user:secret` in one field, so it may be pasted whole, or split in two."""
    try:
        login = base64.b64decode(authorization.removeprefix(b"Basic "))
    except ValueError:
        return False
    return any(secrets.compare_digest(given, password) for given in (login, login.partition(b":")[2]))


if __name__ == "__main__":
    main(Workspace.at(sys.argv[1]), int(sys.argv[2]), os.environ.pop("ASSAY_UI_PASSWORD"))
