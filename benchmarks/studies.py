"""Time whole commands, beside the hand-built pipeline: `python -m benchmarks.studies [PART...]`."""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import pandas as pd
import psutil
import pyarrow as pa
from lightgbm import LGBMClassifier
from pyarrow import csv
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from tests.shared_data import shared_path

from assay import telemetry
from benchmarks.tables import interacting

ASSAY = Path(sys.executable).with_name("assay")
SAME_MODELS = [
    "--models",
    "logistic,naive_bayes,lda,cart,svm,adaboost,mlp",
    "--set",
    "tune=false",
    "--set",
    "metric=accuracy",
]
WDBC, LETTER = ("wdbc.csv", "diagnosis"), ("letter.csv", "class")


def timed(command, folder, watch_memory=False, most_gigabytes=None, **environment):
    """Seconds, the peak memory of the command with all its processes in GB, and what it printed."""
    folder.mkdir(exist_ok=True)
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = psutil.Popen(command, cwd=folder, env=os.environ | environment, stdout=out, stderr=err)
        peak = peak_memory(process, most_gigabytes or math.inf) if watch_memory or most_gigabytes else 0
        status, seconds = process.wait(), time.perf_counter() - start
        out.seek(0), err.seek(0)
        assert status == 0, err.read()
        return seconds, peak, out.read()


def peak_memory(process, most_gigabytes):
    """Of the process and all that it starts, until it ends. Above the cap, they are killed."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            in_use = sum(each.memory_info().rss for each in family)
            peak = max(peak, in_use / 1e9, own_peak(process) / 1e9)
        if peak > most_gigabytes:
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()
            raise MemoryError(f"The command took {peak:.2f} GB, and the cap is {most_gigabytes} GB.")
        time.sleep(0.1)
    return peak


def own_peak(process):
    """In bytes. Linux keeps it, and so shows a peak that fell between two looks."""
    with suppress(OSError):
        line = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
        return 1024 * int(line[1]) if line else 0
    return 0


def hand_built(folder, table, target):
    command = [
        sys.executable,
        Path(__file__).with_name("hand_built.py"),
        shared_path(f"tables/{table}"),
        target,
    ]
    seconds, _, printed = timed(command, folder / "hand", PREFECT_HOME=str(folder / "hand" / "prefect"))
    return seconds, float(printed.split()[-1])


def ours(folder, table, target, **environment):
    shutil.rmtree(folder / "ours" / "assay-workspace" / "outputs", ignore_errors=True)
    command = [ASSAY, "run", shared_path(f"tables/{table}"), "--target", target, *SAME_MODELS, "--json"]
    seconds, _, printed = timed(command, folder / "ours", **environment)
    return seconds, json.loads(printed)["leaderboard"][0]["accuracy"]


def compare(name, mine, theirs):
    assert mine[1] > theirs[1] - 0.015, f"Our winner's accuracy is {mine[1]}, and theirs {theirs[1]}."
    print(f"| {name} | {mine[0]:.1f} | {theirs[0]:.1f} | {theirs[0] / mine[0]:.2f} |", flush=True)


@contextmanager
def ui_up(folder, **environment):
    with subprocess.Popen(
        [ASSAY, "ui"], cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE
    ) as ui:
        try:
            ui.stdout.readline()
            while psutil.cpu_percent(2) > 15:  # Its worker and its warm process are still starting.
                pass
            yield
        finally:
            ui.terminate()


def rerun(folder):
    """One small candidate with `assay ui` up, beside the frameworks' imports. Medians of seven."""
    print("| Rerun (s) | Imports (s) | Share |\n|---|---|---|")
    timed([ASSAY, "run", "sample:penguins", "--models", "cart,logistic", "--set", "tune=false"], folder)
    with ui_up(folder):
        seconds = median(timed([ASSAY, "rerun", "latest", "train:cart"], folder)[0] for _ in range(7))
    command = [sys.executable, "-c", "import prefect.main, mlflow, pandas"]
    imports = median(timed(command, folder, PREFECT_HOME=str(folder / "home"))[0] for _ in range(7))
    print(f"| {seconds:.2f} | {imports:.2f} | {seconds / imports:.2f} |", flush=True)


def pipeline(folder):
    print("| Study | assay (s) | Hand-built (s) | Ratio |\n|---|---|---|---|")
    kernels = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    compare("wdbc, the very first run", ours(folder, *WDBC, **kernels), hand_built(folder, *WDBC))
    warm = min(hand_built(folder, *WDBC) for _ in range(2))
    compare("wdbc, starting its own services", min(ours(folder, *WDBC, **kernels) for _ in range(2)), warm)
    with ui_up(folder / "ours", **kernels):
        compare("wdbc, with `assay ui` up", min(ours(folder, *WDBC, **kernels) for _ in range(2)), warm)
    compare("letter", min(ours(folder, *LETTER, **kernels) for _ in range(2)), hand_built(folder, *LETTER))


def commands(folder):
    print("| Command | Small (s) | Tall (s) | Wide (s) |\n|---|---|---|---|")
    tables = {"wdbc.csv": "diagnosis", "diamonds.csv.gz": "cut", "fashion_mnist_test2000.csv.gz": "label"}
    seconds = {}
    for table, target in tables.items():
        path = shared_path(f"tables/{table}")
        timed([ASSAY, "run", path, "--target", target, "--models", "logistic,cart"], folder)
        (folder / "study.yaml").unlink(missing_ok=True)
        for name, arguments in {
            "--help": [],
            "models": [],
            "runs": [],
            "show": ["latest"],
            "inspect": [path],
            "init": [path, "--target", target, "--output", "study.yaml"],
            "predict": ["latest", path, "--output", "scored.csv"],
            "rerun": ["latest", "evaluate"],
            "clean": [],
        }.items():
            repeats = 1 if name in ("init", "rerun") else 2
            best = min(timed([ASSAY, name, *arguments], folder)[0] for _ in range(repeats))
            seconds.setdefault(name, []).append(best)
    for network, variable in {"asia": "lung", "alarm": "LVFAILURE", "insurance": "Accident"}.items():
        query = [ASSAY, "query", shared_path(f"networks/{network}.bif"), variable]
        seconds.setdefault("query", []).append(min(timed(query, folder)[0] for _ in range(2)))
    for name, row in seconds.items():
        print(f"| `assay {name}` | {' | '.join(f'{each:.2f}' for each in row)} |", flush=True)


def growth(folder):
    print("| Default study | Seconds | Peak memory (GB) | Winner |\n|---|---|---|---|")
    for rows, columns in [(100_000, 30), (100_000, 300), (1_000_000, 30)]:
        time_study(folder, generated(rows, columns), "classify", "--target", "label")


def million(folder):
    """The default study beside one plain LightGBM fit, both on all rows and scored on fresh ones."""
    large_study(folder, 1_000_000, 30)


def beyond_memory(folder):
    """Fails above 4 GB of memory. LightGBM gets the first million rows. It needs 15 GB of disk."""
    large_study(folder, 30_000_000, 20, most_gigabytes=4)


def large_study(folder, rows, columns, *options, most_gigabytes=None):
    part_rows = min(rows, 1_000_000)
    (folder / "table").mkdir()
    for part in range(rows // part_rows):
        interacting(part_rows, columns, part).to_parquet(folder / "table" / f"{part:03}.parquet")
    command = [ASSAY, "run", "table", "--target", "label", *options, "--json"]
    seconds, memory, printed = timed(command, folder, watch_memory=True, most_gigabytes=most_gigabytes)
    fresh = interacting(200_000, columns, seed=1_000)
    truth = fresh.pop("label") == "yes"
    fresh.to_parquet(folder / "fresh.parquet")
    timed([ASSAY, "predict", "latest", "fresh.parquet", "--output", "scored.parquet"], folder)
    loss = log_loss(truth, pd.read_parquet(folder / "scored.parquet")["probability_yes"])
    table = interacting(part_rows, columns)
    peer = LGBMClassifier(verbose=-1).fit(table.drop(columns="label"), table["label"])
    peer_loss = log_loss(truth, peer.predict_proba(fresh)[:, 1])
    print(
        "| Default study | Seconds | Peak memory (GB) | Winner | Log loss | LightGBM |\n" + "|---" * 6 + "|"
    )
    figures = f"{seconds:.0f} | {memory:.1f} | {json.loads(printed)['winner']} | {loss:.4f} | {peer_loss:.4f}"
    print(f"| {rows:,} x {columns} | {figures} |", flush=True)


def kinds(folder):
    print("| Default study | Seconds | Peak memory (GB) | Winner |\n|---|---|---|---|")
    table = generated(1_000_000, 30)
    features = table.drop(columns="label")
    time_study(
        folder, features.assign(y=table["x0"] * table["x1"] + table["label"]), "regress", "--target", "y"
    )
    for kind in ("cluster", "reduce", "network", "rules"):
        time_study(folder, features, kind)


def generated(rows, columns):
    X, y = make_classification(rows, columns, n_informative=15, random_state=0)
    return pd.DataFrame(X.round(5)).add_prefix("x").assign(label=y)


def time_study(folder, table, kind, *options):
    csv.write_csv(pa.Table.from_pandas(table), folder / "table.csv")
    command = [ASSAY, "run", "table.csv", "--kind", kind, *options, "--json"]
    seconds, memory, printed = timed(command, folder, watch_memory=True)
    name = f"{kind}, {len(table):,} x {table.shape[1] - bool(options)}"
    print(f"| {name} | {seconds:.0f} | {memory:.1f} | {json.loads(printed)['winner']} |", flush=True)


def main():
    parts = {
        part.__name__: part for part in (pipeline, rerun, commands, growth, kinds, million, beyond_memory)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    telemetry.switch_off()  # For the hand-built pipeline too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
        print()


if __name__ == "__main__":
    main()
