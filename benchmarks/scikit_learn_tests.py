"""Run the installed scikit-learn's own tests with our classes in place of those of the same names.

    python -m benchmarks.scikit_learn_tests [MODULE ...] [--seconds 300] [--results FOLDER]

A case counts if it builds or fits one of our classes, is not skipped, and names nothing private. Each module
runs in a process of its own, in which this file is a pytest plugin. FOLDER keeps every case's outcome.
"""

import argparse
import functools
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
from sklearn.utils import all_estimators

import assay.models
from assay.errors import InputError

MODULES = {
    "least_squares": "linear_model.tests.test_base",
    "ridge": "linear_model.tests.test_ridge",
    "lasso": "linear_model.tests.test_coordinate_descent",
    "sparse_lasso": "linear_model.tests.test_sparse_coordinate_descent",
    "logistic": "linear_model.tests.test_logistic",
    "perceptron": "linear_model.tests.test_perceptron",
    "lda": "tests.test_discriminant_analysis",
    "svm": "svm.tests.test_svm",
    "mlp": "neural_network.tests.test_mlp",
    "tree": "tree.tests.test_tree",
    "forest": "ensemble.tests.test_forest",
    "adaboost": "ensemble.tests.test_weight_boosting",
    "boosting": "ensemble._hist_gradient_boosting.tests.test_gradient_boosting",
    "kmeans": "cluster.tests.test_k_means",
    "dbscan": "cluster.tests.test_dbscan",
    "agglomerative": "cluster.tests.test_hierarchical",
    "spectral": "cluster.tests.test_spectral",
    "mixture": "mixture.tests.test_gaussian_mixture",
    "pca": "decomposition.tests.test_pca",
    "svd": "decomposition.tests.test_truncated_svd",
}
_RESULTS = "ASSAY_CASE_RESULTS"
_PRIVATE = re.compile(r"\._[a-zA-Z]|\b_[a-zA-Z]\w*\(|monkeypatch")
_SLOW = "LogisticRegressionCV("
"""Its cases spend minutes in that class, which we lack."""
_theirs: dict[str, type] = {}
_used: set[str] = set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*", choices=list(MODULES))
    parser.add_argument("--seconds", type=float, default=300, help="the limit for each module")
    parser.add_argument("--results", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.results or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for module in options.modules or MODULES:
            _run(module, folder / f"{module}.jsonl", options.seconds, scratch)
        print(summary(folder).to_string())


def _run(module: str, results: Path, seconds: float, scratch: str) -> None:
    results.write_text("")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "benchmarks.scikit_learn_tests"]
    command += ["-p", "no:cacheprovider", "--pyargs", f"sklearn.{MODULES[module]}"]
    variables = {
        _RESULTS: str(results),
        "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "SKLEARN_SKIP_NETWORK_TESTS": "1",
    }
    try:
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | variables, timeout=seconds, capture_output=True, text=True
        )
    except subprocess.TimeoutExpired:
        print(f"{module}: stopped after {seconds:g} seconds, so its later cases are missing.")
        return
    if done.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        print(f"{module}: pytest did not finish.\n{done.stdout[-1000:]}{done.stderr[-1000:]}")


def summary(folder: Path) -> pd.DataFrame:
    """The cases of each module by outcome, and the share that passed."""
    cases = pd.DataFrame(
        json.loads(line) | {"module": path.stem}
        for path in folder.glob("*.jsonl")
        for line in path.read_text().splitlines()
    )
    table = pd.crosstab(cases["module"], cases["outcome"], margins=True)
    return table.assign(share=(table.get("passed", 0) / table["All"]).round(2))


def pytest_configure() -> None:
    for name, theirs in all_estimators():
        if name in assay.models.__all__:
            _theirs[name], ours = theirs, getattr(assay.models, name)
            for method in ("__init__", "fit"):
                setattr(ours, method, _noting_use(getattr(ours, method), name))
            for module in (theirs.__module__, theirs.__module__.partition("._")[0]):
                setattr(importlib.import_module(module), name, ours)


def _noting_use(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def noted(*arguments: Any, **keywords: Any) -> Any:
        _used.add(name)
        return method(*arguments, **keywords)

    return noted


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    # Now that the tests have imported ours, scikit-learn's other estimators get their own parts back.
    for name, theirs in _theirs.items():
        setattr(sys.modules[theirs.__module__], name, theirs)
    ours = re.compile(rf"\b({'|'.join(_theirs)})\b")

    def counts(item: pytest.Function) -> bool:
        source, parameters = _source(item.function), getattr(getattr(item, "callspec", None), "params", "")
        if _PRIVATE.search(source) or _SLOW in source:
            return False
        return bool(ours.search(f"{source} {parameters}"))

    items[:] = filter(counts, items)


@functools.cache
def _source(test: Callable[..., Any]) -> str:
    """With the helpers and the lists of estimators that it takes from its own module."""
    test = inspect.unwrap(test)
    parts = [inspect.getsource(test)]
    for value in map(test.__globals__.get, test.__code__.co_names):
        if inspect.isfunction(value) and value.__module__ == test.__module__:
            parts.append(inspect.getsource(value))
        elif isinstance(value, dict | list):
            parts += re.findall(r"\b[A-Z]\w+", repr(value))
    return " ".join(parts)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo) -> Generator[None, Any, Any]:
    report = yield
    if call.when == "call" and _used and not report.skipped:
        error = call.excinfo.value if call.excinfo else None
        case = {"case": item.name, "outcome": _outcome(error), "error": str(error or "").strip()[:300]}
        with Path(os.environ[_RESULTS]).open("a") as file:
            print(json.dumps(case), file=file)
    _used.clear()
    return report


def _outcome(error: BaseException | None) -> str:
    if error is None:
        return "passed"
    if isinstance(error, pytest.fail.Exception) or "Regex pattern did not match" in str(error):
        return "other message"
    if isinstance(error, InputError) or "Sparse data was passed" in str(error):
        return "refused"
    if isinstance(error, AttributeError):
        return "no attribute"
    return "other value" if isinstance(error, AssertionError) else "other error"


if __name__ == "__main__":
    main()
