"""Named studies: data contracts, drift, promotion, serving and cleaning."""

import json
from pathlib import Path

import httpx
import numpy as np
import pytest
from product import (
    QUICK,
    codes,
    customers,
    free_port,
    listening,
    mlflow_client,
    running,
    saved,
    until,
)

import assay
from assay.data.reading import read_table
from assay.errors import DataCheckError
from assay.expectations.drift import drift
from assay.expectations.profile import profile

NAMED = QUICK | {"name": "流失"}


def test_later_tables_are_held_to_the_first(workspace, command):
    assay.run(customers(600), **NAMED)
    fresh = customers(600, seed=1)
    assert not codes(assay.run(fresh, **NAMED).findings) & {"drift", "new_categories"}

    for code, broken in {
        "changed_type": fresh.assign(age=np.where(fresh["age"] > 40, "old", "young")),
        "row_count": fresh[:100],
        "missing_column": fresh.drop(columns="spend"),
    }.items():
        with pytest.raises(DataCheckError) as stopped:
            assay.run(broken, **NAMED)
        assert code in codes(stopped.value.result.findings)

    moved = fresh.assign(spend=fresh["spend"] + 25, plan=fresh["plan"].replace("plus", "family"))
    result = assay.run(moved, **NAMED)
    assert codes(result.findings) >= {"drift", "new_categories"}
    assert "Shares of rows in spend" in Path(result.report).read_text(encoding="utf-8")

    assert command("accept", result.run).status == 0
    assert not codes(assay.run(moved, **NAMED).findings) & {"drift", "new_categories"}


def test_an_edited_contract_guards_predictions(workspace, command):
    assay.run(customers(600), **NAMED)
    contract = workspace / "contracts" / "流失.json"
    suite = json.loads(contract.read_text(encoding="utf-8"))
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "age", "min_value": 0}}
    suite["expectations"].append(rule)
    contract.write_text(json.dumps(suite), encoding="utf-8")

    rows, model = customers(400, seed=2), assay.load("流失@champion")
    model.predict(rows.assign(age=rows["age"] + 15))
    assert codes(model.findings) == {"drift"}
    rows.loc[7, "age"] = -1
    refused = command("predict", "流失@champion", saved(rows), "--output", "out.csv")
    assert refused.status == 3 and "row 8" in refused.err and not Path("out.csv").exists()


@pytest.mark.parametrize("rows", [40, 300, 5000])
def test_fresh_samples_of_one_population_do_not_drift(rows):
    data = read_table(customers(rows))
    reference = profile(data.frame, [column for column in data.columns if column.role == "feature"])
    for seed in range(1, 40):
        later = customers(rows, seed)
        assert not drift(reference, {name: spread.count(later[name]) for name, spread in reference.items()})


def test_the_champion_moves_only_for_a_better_model(workspace, command):
    crippled = {"prepare.discretize": "quantile", "prepare.bins": 2, "prepare.select": 1}
    weak = assay.run(customers(600), **NAMED | crippled)
    assert command("clean", "--keep", "0").status == 0  # A champion needs no copy of its table.
    strong = assay.run(customers(600), **NAMED)
    assert "On 600 rows that neither learned from" in strong.verdict
    later = assay.run(customers(600, seed=2), **NAMED | crippled)
    assert "becomes the champion" in strong.verdict and f"(run {strong.run}) stays" in later.verdict
    client = mlflow_client(workspace)
    assert len(client.search_model_versions()) == 3
    assert client.get_model_version_by_alias("流失", "champion").run_id == strong.mlflow_run_id

    unnamed = assay.run(customers(seed=3), **QUICK)
    assert command("clean", "--keep", "0", "--json").json["runs"] == 1
    assert not Path(unnamed.report).exists() and Path(weak.report).exists()

    rows = customers(5, seed=4).drop(columns="churn")
    rows.loc[1, ["age", "plan"]] = None
    expected = assay.load(strong.run).predict(rows)["probability_yes"].tolist()
    printed = command("predict", "流失@champion", saved(rows), "--json").json["predictions"]
    assert [row["probability_yes"] for row in printed] == pytest.approx(expected)

    port = free_port()
    serve = ["mlflow", "models", "serve", "-m", "models:/流失@champion", "--env-manager", "local"]
    with running("serve.log", *serve, "-h", "127.0.0.1", "-p", port, MLFLOW_TRACKING_URI=client.tracking_uri):
        until(lambda: listening(port), "the model server")
        body = {"dataframe_records": json.loads(rows.to_json(orient="records"))}
        answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120).json()
    assert [row["probability_yes"] for row in answer["predictions"]] == pytest.approx(expected)


def test_a_shifted_target_waits_for_accept_and_an_old_rerun_never_promotes(workspace, command):
    old = assay.run(customers(600), **NAMED)
    flipped = customers(900, seed=1)
    flipped["churn"] = np.where((flipped["churn"] == "no") & (flipped["age"] < 33), "yes", "no")
    held = assay.run(flipped, **NAMED)
    assert "target_shift" in codes(held.findings) and assay.load("流失@champion").run == old.run

    assert command("accept", held.run).status == 0
    new = assay.rerun(held.run, "promote", downstream=True)
    assert "becomes the champion" in new.verdict and assay.load("流失@champion").run == new.run

    assert command("accept", old.run).status == 0
    assert "older table" in assay.rerun(old.run, "report").verdict
    assert assay.load("流失@champion").run == new.run


def test_a_moved_workspace_keeps_its_models_and_writes_only_in_itself(workspace, monkeypatch):
    import mlflow

    assay.run(customers(), **NAMED)
    moved = workspace.rename(workspace.with_name("moved"))
    assay.run(customers(seed=1), **NAMED, workspace=moved)
    assert not workspace.exists()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_client(moved).tracking_uri)
    assert len(mlflow.pyfunc.load_model("models:/流失/1").predict(customers(5))) == 5
