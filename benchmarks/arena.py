"""A study against AutoGluon or CatBoost on the arena's tables: errors on unseen rows, and CPU seconds.

`python -m benchmarks.arena PEER_PYTHON --cache DIR [--effort E] [--peer P] [TABLE...]`

The peer needs an environment of its own, with `autogluon.tabular[lightgbm,catboost,xgboost,fastai]` and
`torch`. Its answers are kept in the cache, because they take long and do not change. Each side is a whole
process on one thread, from reading the training file to writing its predictions.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from sklearn import metrics
from tests.shared_data import shared_json, shared_path

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
PEERS = ("default", "bagged", "best_quality", "catboost")
ONE_THREAD = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


def cpu_seconds(folder, *commands):
    """With those of the commands' own children, such as Prefect's server."""

    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    for command in commands:
        done = subprocess.run(
            command, cwd=folder, env=os.environ | ONE_THREAD | WITH_BYTECODE, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr[-2_000:])
    return used() - before


def ours(folder, train, test, table, effort):
    assay, kind = (
        Path(sys.executable).with_name("assay"),
        "regress" if table["task"] == "regression" else "classify",
    )
    settings = ["--set", f"metric={METRICS[table['task']]}", "--set", f"effort={effort}"]
    return cpu_seconds(
        folder,
        [assay, "run", train, "--target", table["target"], "--kind", kind, *settings],
        [assay, "predict", "latest", test, "--output", "predictions.csv"],
    )


def theirs(folder, train, test, table, python, peer):
    script = Path(__file__).with_name("arena_peer.py")
    return cpu_seconds(folder, [python, script, train, test, table["target"], table["task"], peer])


def measured(side, name, table, *options):
    train, test = (shared_path(f"arena/{name}.{part}.csv.gz") for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        seconds = side(folder, train, test, table, *options)
        predictions = pd.read_csv(Path(folder) / "predictions.csv")
    truth = pd.read_csv(test, dtype={table["target"]: str})[table["target"]]
    if table["task"] == "regression":
        return {
            "error": metrics.root_mean_squared_error(truth.astype(float), predictions["prediction"]),
            "seconds": seconds,
        }
    classes = sorted(truth.unique())
    probabilities = predictions[[f"probability_{label}" for label in classes]].to_numpy()
    if table["task"] == "binary":
        return {
            "error": 1 - metrics.roc_auc_score(truth == classes[1], probabilities[:, 1]),
            "seconds": seconds,
        }
    return {"error": metrics.log_loss(truth, probabilities, labels=classes), "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--effort", choices=("quick", "standard", "thorough"), default="standard")
    parser.add_argument("--peer", choices=PEERS, default="default")
    options = parser.parse_intermixed_args()
    options.cache.mkdir(exist_ok=True)
    tables, ratios = shared_json("arena/tables.json"), []
    print("| Table | Error | The peer's | Ratio | CPU seconds | The peer's |", "|---" * 6 + "|", sep="\n")
    for name in options.tables or tables:
        kept = options.cache / f"{name}-{options.peer}.json"
        if not kept.exists():
            kept.write_text(json.dumps(measured(theirs, name, tables[name], options.python, options.peer)))
        own, peer = measured(ours, name, tables[name], options.effort), json.loads(kept.read_text())
        ratios.append((own["error"] / peer["error"], own["seconds"] / peer["seconds"]))
        errors = f"{own['error']:.5g} | {peer['error']:.5g} | {ratios[-1][0]:.3f}"
        print(f"| {name} | {errors} | {own['seconds']:.0f} | {peer['seconds']:.0f} |", flush=True)
    error, seconds = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric means, ours over the peer's: error {error:.3f}, CPU time {seconds:.2f}")


if __name__ == "__main__":
    main()
