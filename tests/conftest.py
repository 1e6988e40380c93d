import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from assay import telemetry

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

# Collecting imports Prefect, which would otherwise write in the home folder and find the user's servers.
telemetry.switch_off()
for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "MLFLOW_TRACKING_URI", "ASSAY_WORKSPACE"):
    os.environ.pop(name, None)
PREFECT_HOME = os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="assay-tests-")
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    """One Prefect server and one migrated MLflow database, so that a test does not wait for its own."""
    from assay.services.servers import Server
    from assay.workspace.home import Workspace
    from assay.workspace.tracking import tracking_uri

    home = Workspace.at(tmp_path_factory.mktemp("services")).create()
    server = Server(home)
    tracking_uri(home)
    yield home, server.settings()
    server.stop()


@pytest.fixture
def workspace(services, tmp_path, monkeypatch):
    """An empty workspace, named by the environment, whose runs go to the shared Prefect server."""
    home, addresses = services
    root = tmp_path / "工作 区"
    root.mkdir()
    for database in home.root.glob("mlflow.*"):
        shutil.copy(database, root)
    for name, value in (addresses | {"ASSAY_WORKSPACE": str(root)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return root


@pytest.fixture
def command(capfd):
    """Run `assay ARGUMENTS` in this process."""
    from product import in_process

    return lambda *arguments: in_process(capfd, arguments)
