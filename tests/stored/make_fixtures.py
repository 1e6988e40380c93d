"""Store a model of each estimator and a small workspace: `python tests/stored/make_fixtures.py NEW.zip`.

Run it once for a release that adds a format or an estimator. The archives of earlier releases never change.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

import assay
from assay.analyses.registry import all_algorithms
from assay.data.samples import load_sample
from assay.models import save_model

sys.path.append(str(Path(__file__).parents[1]))
from estimators import answers, example, seeded

TINY = {"n_estimators": 3, "hidden_layer_sizes": (3,), "max_depth": 3}
EVERY_STEP = {"indicator": True, "outliers": "clip", "select": 5, "balance": "smote"}
STUDIES = {
    "classify": {"target": "species", "models": ["logistic"], "name": "penguins", "prepare": EVERY_STEP},
    "discrete": {"target": "sex", "models": ["naive_bayes"], "prepare": {"discretize": "mdl"}},
    "regress": {"target": "body_mass_g", "models": ["ridge"], "prepare": {"extract": "pca", "stable": True}},
    "blend": {
        "target": "sex",
        "models": ["lda", "linear_text", "boosting", "blend"],
        "effort": "quick",
        "decide": {"recall": 0.9},
    },
    "dated": {"target": "body_mass_g", "models": ["cart"], "split": {"time": "laid"}},
    "cluster": {"kind": "cluster", "models": ["kmeans"]},
    "reduce": {"kind": "reduce", "models": ["pca"]},
    "rules": {"kind": "rules"},
    "network": {"kind": "network", "models": ["hill_climb"]},
}


def store_models(folder):
    for algorithm in all_algorithms():
        model, (X, y) = seeded(algorithm), example(algorithm)
        model.set_params(**{name: value for name, value in TINY.items() if name in model.get_params()})
        if algorithm.name == "boosting":
            model.set_params(max_iter=3)
        place = folder / "models" / f"{algorithm.kind}-{algorithm.name}"
        save_model(model.fit(X, y), place)
        (place / "answers.json").write_text(json.dumps(answers(model, X[::12])))


def store_workspace(folder):
    workspace, penguins, expected = folder / "workspace", load_sample("penguins")[::3], {}
    penguins = penguins.assign(laid=pd.Timestamp("2008-01-01") + pd.to_timedelta(penguins.index, "D"))
    note = (
        "A " + penguins["sex"].fillna("young") + " bird was seen at nest number " + penguins.index.astype(str)
    )
    penguins = penguins.assign(note=note)
    rows = penguins[::10]
    rows.to_csv(folder / "rows.csv", index=False)
    for settings in STUDIES.values():
        result = assay.run(penguins, workspace=workspace, tune=False, folds=2, **settings)
        predictions = assay.load(result.run, workspace).predict(folder / "rows.csv").drop(columns="problem")
        expected[result.run] = json.loads(
            predictions.to_json(orient="split", double_precision=15, date_format="iso")
        )
    (folder / "predictions.json").write_text(json.dumps(expected))
    # A report is large, and the tests make it again.
    for page in list(workspace.glob("outputs/*/files/report.html")):
        shutil.rmtree(page.parents[1])
    for page in workspace.glob("runs/*/report.html"):
        page.unlink()
    shutil.copy(Path(__file__).parents[2] / "examples" / "penguins.yaml", folder / "study.yaml")
    # Prefect and MLflow migrate their own databases, which name the folder that they were made in.
    for view in [*workspace.glob("ml*"), workspace / "prefect", workspace / "locks", workspace / "running"]:
        shutil.rmtree(view) if view.is_dir() else view.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        store_models(Path(name))
        store_workspace(Path(name))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", name)
