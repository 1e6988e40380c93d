"""The default study's winner against PyCaret's, on the same unseen rows.

`python -m benchmarks.winners PYCARET_PYTHON [TABLE...]`. PyCaret 3.3.2 needs an environment of its own, with
`six` and `setuptools<80`. Its answers are kept in `--cache`, because they take long and do not change.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from tests.shared_data import shared_table

CLASSIFY = {
    "iris.csv": "species",
    "wine.csv": "cultivar",
    "penguins.csv": "species",
    "vote.csv": "Class",
    "wdbc.csv": "diagnosis",
    "soybean.csv": "class",
    "credit_g.csv": "class",
    "digits.csv": "digit",
    "segment.csv": "class",
    "hypothyroid.csv": "Class",
    "fashion_mnist_train6000.csv.gz": "label",
    "mushroom.csv": "class",
    "letter.csv": "class",
}
REGRESS = {
    "auto_mpg.csv": "mpg",
    "diabetes.csv": "progression",
    "concrete.csv": "strength",
    "california_housing.csv.gz": "median_house_value",
    "diamonds.csv.gz": "price",
}


def printed(command, folder):
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True
    ).stdout


def ours(folder, target, kind):
    assay, start = Path(sys.executable).with_name("assay"), time.perf_counter()
    study = ["training.csv", "--target", target, "--kind", kind, "--set", "refit=true", "--json"]
    result = json.loads(printed([assay, "run", *study], folder))
    printed([assay, "predict", result["run"], "unseen.csv", "--output", "scored.csv"], folder)
    seconds, predicted = time.perf_counter() - start, pd.read_csv(folder / "scored.csv")["prediction"]
    return {"winner": result["winner"], "seconds": seconds, "predicted": predicted}


def theirs(folder, target, kind, python, kept):
    if not kept.exists():
        command = [python, Path(__file__).with_name("pycaret_side.py"), target, kind]
        kept.write_bytes(printed(command, folder).splitlines()[-1])
    return json.loads(kept.read_text())


def error(kind, truth, predicted):
    """No mistake at all counts as half of one, so that a ratio exists."""
    if kind == "regress":
        return np.sqrt(np.mean((truth - np.asarray(predicted)) ** 2))
    return max(np.sum(truth.astype(str) != np.asarray(predicted).astype(str)), 0.5) / len(truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--cache", type=Path, required=True)
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    print(
        "| Table | Rows | assay | Error | Seconds | PyCaret | Error | Seconds |", "|---" * 8 + "|", sep="\n"
    )
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table in options.tables or CLASSIFY | REGRESS:
            kind, target = "classify" if table in CLASSIFY else "regress", (CLASSIFY | REGRESS)[table]
            frame = shared_table(f"tables/{table}")
            if kind == "classify":  # PyCaret refuses a class that has too few rows to stratify.
                frame = frame[frame.groupby(target)[target].transform("size") > 4]
            strata = frame[target] if kind == "classify" else None
            training, unseen = train_test_split(frame, test_size=0.25, stratify=strata, random_state=0)
            training.to_csv(folder / "training.csv", index=False)
            unseen.drop(columns=target).to_csv(folder / "unseen.csv", index=False)
            kept = options.cache / f"{table}.json"
            answers = [ours(folder, target, kind), theirs(folder, target, kind, options.python, kept)]
            errors = [error(kind, unseen[target].to_numpy(), answer["predicted"]) for answer in answers]
            cells = [
                f"{a['winner']} | {e:.4g} | {a['seconds']:.0f}" for a, e in zip(answers, errors, strict=True)
            ]
            print(f"| {table.split('.')[0]} | {len(frame):,} | {' | '.join(cells)} |", flush=True)
            ratios.append(errors[0] / errors[1])
    print(f"\nGeometric mean of our error over PyCaret's: {geometric_mean(ratios):.3f}")


main()
