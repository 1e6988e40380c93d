"""A model in use: scoring a file each run, labels that arrive later, and comparing runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from product import QUICK, codes, customers, mlflow_client, saved
from sklearn import metrics

import assay
from assay.errors import DataCheckError, InputError

STUDY = """
name: nightly
source: customers.csv
target: churn
models: [naive_bayes]
folds: 2
score: {source: current.csv, output: calls.csv, keep: [plan]}
"""


def test_each_run_scores_a_file_with_the_champion(workspace):
    Path("job").mkdir()
    Path("job/study.yaml").write_text(STUDY, encoding="utf-8")
    saved(customers(600), "job/customers.csv")
    saved(customers(20, seed=1).drop(columns="churn"), "job/current.csv")
    first = assay.run("job/study.yaml")
    assert first.tasks[-1] == {"name": "score", "state": "ran"} and "20 rows" in first.verdict

    saved(customers(600).assign(churn="no"), "job/customers.csv")
    current = saved(customers(30, seed=2).drop(columns="churn"), "job/current.csv")
    with pytest.raises(DataCheckError):
        assay.run("job/study.yaml")
    calls, expected = pd.read_csv("job/calls.csv"), assay.load(first.run).predict(current)
    assert "plan" in calls and calls["probability_yes"].tolist() == pytest.approx(expected["probability_yes"])

    with pytest.raises(DataCheckError) as stopped:
        assay.run("job/study.yaml", **{"score.output": "job/customers.csv"})
    assert "scoring_failed" in codes(stopped.value.result.findings)
    assert len(pd.read_csv("job/customers.csv")) == 600
    saved(customers(600), "job/customers.csv")
    with pytest.raises(InputError, match=r"calls\.csv was not written") as unscored:
        assay.run("job/study.yaml", **{"score.source": "job/absent.csv"})
    assert unscored.value.result.status == "done" and len(pd.read_csv("job/calls.csv")) == 30
    with pytest.raises(InputError, match=r"\$\{NAME\}"):
        assay.run("job/study.yaml", **{"score.source": "postgresql://ann:secret@127.0.0.1/sales"})


def test_later_labels_are_held_against_the_promise_and_runs_are_compared(workspace, command):
    table, later = customers(600), customers(500, seed=1)
    run = assay.run(table, **QUICK)
    later.loc[:9, "churn"] = None
    result = command("evaluate", run.run, saved(later), "--json").json
    predictions, is_leaver = assay.load(run.run).predict(later[10:]), later["churn"][10:] == "yes"
    assert (result["rows"], result["promised"], codes(result["findings"])) == (
        490,
        run.holdout,
        {"missing_target"},
    )
    assert result["scores"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(is_leaver, predictions["probability_yes"])
    )
    assert result["scores"]["accuracy"] == pytest.approx(
        np.mean(predictions["prediction"] == later["churn"][10:])
    )
    logged = mlflow_client(workspace).get_run(result["mlflow_run_id"]).data.metrics
    assert logged["evaluation_log_loss"] == pytest.approx(
        metrics.log_loss(is_leaver, predictions["probability_yes"])
    )

    for frame, code in [
        (later.assign(churn=np.roll(later["churn"], 1)), "worse_than_promised"),
        (later.replace({"churn": {"no": "stayed"}}), "new_classes"),
        (table, "rows_seen_in_training"),
    ]:
        assert code in codes(assay.evaluate(run.run, frame).findings)
    refused = command("evaluate", run.run, saved(later.drop(columns="churn")))
    assert refused.status == 2 and "lacks the target 'churn'" in refused.err

    changed = table.assign(spend=table["spend"] + 9, shop=["north", "south"] * 300)
    coarse = assay.run(changed, **QUICK, prepare={"discretize": "quantile", "bins": 2})
    compared = command("compare", coarse.run, run.run, "--json").json
    assert compared["settings"] == {"prepare.discretize": ["quantile", "none"], "prepare.bins": [2, 4]}
    assert compared["data"]["removed_columns"] == ["shop"] and list(compared["data"]["drifted_columns"]) == [
        "spend"
    ]
    test = compared["test"]
    assert (test["rows"], test["better"]) == (600, run.run) and 0 < test["interval"][0] < test["gain"]
    assert test["scores"][0] - test["scores"][1] == pytest.approx(test["gain"])
    assert "prepare.bins" in command("compare", coarse.run, run.run).out
