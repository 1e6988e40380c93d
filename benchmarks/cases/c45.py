"""CLS, ID3 and C4.5 against Weka, where it is installed, and scikit-learn's entropy tree."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import assay.models
from benchmarks.harness import Case
from benchmarks.tables import labelled, split

WEKA_JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
HAS_WEKA = WEKA_JAR.exists() and shutil.which("javac") is not None


class Weka:
    """One Java process that has read the rows and is warm, so that a timing holds only the work."""

    def __init__(self, learner, X, y, X_new, y_new):
        table = pd.concat([X, X_new]).assign(target=pd.Categorical(np.r_[y, y_new]))
        header = ["@relation rows"]
        for place, (name, column) in enumerate(table.items()):
            kind = "numeric"
            if isinstance(column.dtype, pd.CategoricalDtype):
                kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
                table[name] = column.cat.codes.astype("Int64").where(column.notna())
            header.append(f"@attribute a{place} {kind}")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.arff")
            path.write_text(
                "\n".join([*header, "@data", table.to_csv(header=False, index=False, na_rep="?")])
            )
            server = Path(__file__).with_name("WekaServer.java")
            command = [
                "java",
                "-cp",
                WEKA_JAR,
                server,
                f"weka.classifiers.trees.{learner}",
                path,
                str(len(X)),
            ]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            atexit.register(self.process.communicate)
            self.process.stdout.readline()

    def fit(self):
        self._ask("fit")
        return self

    def predict(self, _):
        return np.frombuffer(self._ask("predict").encode(), np.uint8) - ord("0")

    def _ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, "Weka stopped."
        return answer.rstrip("\n")


def coded_split(X, y, rows):
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return split(X, pd.factorize(y)[0], rows)


def table(name, target, rows, without=()):
    X, y = labelled(name, target, shuffled=True)
    return coded_split(X.drop(columns=list(without)), y, rows)


def synthetic(rows, columns, levels=None):
    X, y = make_classification(2 * rows, columns, n_informative=10, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    return coded_split(
        frame.apply(pd.qcut, q=levels, labels=list("abcdefgh"[:levels])) if levels else frame, y, rows
    )


def as_codes(X):
    """scikit-learn's natural input. Like Weka's and ours, it is made before the clock starts."""
    codes = {name: X[name].cat.codes.where(X[name].notna()) for name in X.select_dtypes("category")}
    return X.assign(**codes).to_numpy(np.float32)


class EntropyTree:
    def __init__(self, X, y, X_new, y_new):
        self.y, self.codes, self.new_codes = y, as_codes(X), as_codes(X_new)

    def fit(self):
        self.tree = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(self.codes, self.y)
        return self

    def predict(self, _):
        return self.tree.predict(self.new_codes)

    def score(self, *_):
        return self.tree.score(self.codes, self.y)


def check_predictions(ours, theirs, X, y, X_new, y_new, allowed):
    """Weka and scikit-learn prune differently, so allow for the sampling error of the test rows."""
    assert np.mean(ours != y_new) <= np.mean(theirs != y_new) + allowed + 0.5 / np.sqrt(len(y_new))


def check_models(ours, theirs, X, y, X_new, y_new, allowed):
    check_predictions(ours.predict(X_new), theirs.predict(X_new), X, y, X_new, y_new, allowed)


def check_training_fit(ours, theirs, X, y, *_):
    assert ours.score(X, y) >= theirs.score(X, y)


def fit_and_predict(estimator, learner, name, make):
    data, models = cache(make), {}
    weka = cache(lambda: Weka(learner, *data()))
    fitters = {"Weka": lambda *_: weka().fit()} if HAS_WEKA and learner else {}
    entropy_tree = cache(lambda: EntropyTree(*data()))
    fitters["scikit-learn"] = lambda *_: entropy_tree().fit()
    peers = list(fitters)
    fitters["assay"] = lambda X, y, *_: getattr(assay.models, estimator)().fit(X, y)

    def fit(library, *rows):
        models[library] = fitters[library](*rows)
        return models[library]

    def predict(library, X, y, X_new, y_new):
        return models[library].predict(X_new)

    def with_peers():
        entropy_tree()
        if "Weka" in fitters:
            weka()
        return data()

    def with_models():
        for library in fitters.keys() - models.keys():
            fit(library, *data())
        return data()

    def check_same_rows(ours, theirs, X, y, X_new, y_new):
        """CLS promises to fit its training rows, and nothing about new ones."""
        assert ours.shape == theirs.shape
        check_training_fit(models["assay"], models["scikit-learn"], X, y)

    # Binary splits of ordered levels suit these tables better than ID3's branch for each level.
    allowed = 0.01 if learner == "J48" else 0.05
    checks = [partial(check, allowed=allowed) for check in (check_models, check_predictions)]
    for action, rows, run, check in zip(
        ("fit", "predict"),
        (with_peers, with_models),
        (fit, predict),
        checks if learner else (check_training_fit, check_same_rows),
        strict=True,
    ):
        others = {peer: partial(run, peer) for peer in peers}
        yield Case(f"{estimator} {action}, {name}", estimator, rows, partial(run, "assay"), others, check)


def cases():
    for name, make in [
        ("small (iris)", partial(table, "iris", "species", 120)),
        ("small (credit_g)", partial(table, "credit_g", "class", 800)),
        ("small (soybean, missing values)", partial(table, "soybean", "class", 546)),
        ("letter (26 classes)", partial(table, "letter", "class", 16_000)),
        ("20k x 30", partial(synthetic, 20_000, 30)),
    ]:
        yield from fit_and_predict("C45Classifier", "J48", name, make)
    # Weka's Id3 takes neither numbers nor missing values, and Weka has no CLS.
    for name, make in [
        ("small (mushroom)", partial(table, "mushroom", "class", 1000, ["stalk-root"])),
        ("50k x 20 categories", partial(synthetic, 50_000, 20, 4)),
        ("2k x 200 categories", partial(synthetic, 2_000, 200, 2)),
    ]:
        yield from fit_and_predict("ID3Classifier", "Id3", name, make)
        yield from fit_and_predict("CLSClassifier", None, name, make)
