"""Each kind of study through the whole flow, on a table whose names and values are markup."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import opened
from product import mlflow_runs, states

import assay

SCRIPT, IMAGE, FORMULA = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>", "=1+1"
TARGET, PRICE = "类别 <b>(%)", "$价格$ [a,b]"
STUDIES = {
    "classify": {"target": TARGET, "models": ["logistic", "cart"]},
    "regress": {"target": PRICE, "models": ["ols"]},
    "cluster": {"target": TARGET, "models": ["kmeans"]},
    "reduce": {"target": TARGET},
    "rules": {},
    "network": {},
}


def table(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=240)
    mostly = group ^ (rng.random(240) < 0.1)
    return pd.DataFrame(
        {
            PRICE: rng.normal(10 + 8 * group),
            "重量": rng.normal(5 + 6 * group),
            SCRIPT: np.array([IMAGE, "plain"])[mostly],
            TARGET: np.array([FORMULA, "是 & 否"])[group ^ (rng.random(240) < 0.1)],
        }
    )


@pytest.mark.parametrize("kind", STUDIES)
def test_a_study_is_reported_in_chinese_tracked_and_challenged(kind, workspace):
    settings = STUDIES[kind] | {"kind": kind, "name": kind, "tune": False, "folds": 2}
    first = assay.run(table(0), **settings, language="zh")
    assert first.winner != "baseline" and re.search(r"[一-鿿]{4}", first.verdict)
    with opened(Path(first.report)) as visit:
        assert SCRIPT in visit.page.text_content("body")
        assert visit.page.locator("body b, body img[src=x]").count() == 0
        assert visit.page.locator("svg").count() > 1
        assert (visit.errors, visit.requests) == ([], [])

    second = assay.run(table(1), **settings)
    assert states(second)["promote"] == "ran" and "neither learned from" in second.verdict
    assert second.mlflow_run_id in {run.info.run_id for run in mlflow_runs(workspace)}
    assert len(assay.load(f"{kind}@champion").predict(table(2)[:7])) == 7
