"""Time a rerun of one small candidate, with `assay ui` up: `python -m benchmarks.rerun`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.studies import ASSAY, timed

STUDY = [ASSAY, "run", "sample:penguins", "--models", "cart,logistic", "--set", "tune=false"]
RERUN = [ASSAY, "rerun", "latest", "train:cart"]
IMPORTS = [sys.executable, "-c", "import prefect.main, mlflow, pandas"]


def main(folder):
    timed(STUDY, folder)
    with subprocess.Popen([ASSAY, "ui"], cwd=folder, stdout=subprocess.PIPE) as ui:
        try:
            ui.stdout.readline()
            while psutil.cpu_percent(2) > 15:  # Its worker and its warm process are still starting.
                pass
            rerun, imports = (
                sorted(timed(command, folder, **environment)[0] for _ in range(7))[3]
                for command, environment in [(RERUN, {}), (IMPORTS, {"PREFECT_HOME": str(folder / "home")})]
            )
        finally:
            ui.terminate()
    print(f"Medians of 7: rerun {rerun:.2f} s, imports {imports:.2f} s, ratio {rerun / imports:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
