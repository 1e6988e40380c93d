"""What each release stored still opens, and answers as it did then."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from estimators import answers, example
from product import states

import assay
from assay.analyses.registry import all_algorithms, find_algorithm
from assay.models import load_model
from assay.study import build_study

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "stored")
    return tmp_path / "stored"


def assert_same(now, then, what):
    """Another processor may round the last digits differently."""
    frames = pd.DataFrame(now), pd.DataFrame(then)
    pd.testing.assert_frame_equal(*frames, check_exact=False, rtol=1e-5, atol=1e-7, obj=what)


def test_every_estimator_has_a_stored_model():
    names = {name for archive in ARCHIVES for name in ZipFile(archive).namelist()}
    assert {f"models/{each.kind}-{each.name}/model.json" for each in all_algorithms()} <= names


def test_saved_models_answer_as_before(stored):
    for folder in (stored / "models").iterdir():
        X, _ = example(find_algorithm(*folder.name.split("-")))
        now = answers(load_model(folder), X[::12])
        for method, then in json.loads((folder / "answers.json").read_text()).items():
            assert_same(now[method], then, f"{folder.name} {method}")


def test_each_model_opens_in_a_process_that_has_opened_no_other(stored):
    """A stored class is found only once its module is imported, which another model may have done."""
    program = """
import os, sys, assay.predictor
from assay.models import load_model
from pathlib import Path
opened = [(load_model, folder) for folder in Path("models").iterdir()]
opened += [(lambda run: assay.load(run.name, "workspace"), run) for run in Path("workspace/runs").iterdir()]
for load, folder in opened:
    if not os.fork():
        load(folder)
        os._exit(0)
    assert os.wait()[1] == 0, folder
"""
    subprocess.run([sys.executable, "-c", program], cwd=stored, check=True)


def test_a_workspace_opens_predicts_and_reruns(stored, workspace, command, request):
    shutil.copytree(stored / "workspace", workspace, dirs_exist_ok=True)
    expected = json.loads((stored / "predictions.json").read_text())
    assert {run["run"] for run in command("runs", "--json").json} == set(expected)
    for run, then in expected.items():
        now = assay.load(run).predict(stored / "rows.csv")
        now = now.drop(columns="problem", errors="ignore")
        assert list(now) == then["columns"]
        dates = "epoch" if "format-1" in request.node.name else "iso"  # As each archive wrote them.
        assert_same(
            json.loads(now.to_json(orient="values", double_precision=15, date_format=dates)),
            then["data"],
            run,
        )
        again = assay.rerun(run, "report")
        assert states(again)["evaluate"] == "reused" and Path(again.report).exists()
    assert build_study(stored / "study.yaml").name == "penguins"


@pytest.mark.parametrize("stored", ARCHIVES[:1], indirect=True, ids=["format-1"])
def test_an_old_model_names_the_rerun_that_gives_it_reasons(stored, workspace, command):
    shutil.copytree(stored / "workspace", workspace, dirs_exist_ok=True)
    run = next(each["run"] for each in command("runs", "--json").json if each["kind"] == "classify")
    refused = command("predict", run, str(stored / "rows.csv"), "--reasons", "2")
    assert refused.status == 2 and f"rerun {run} evaluate --downstream" in " ".join(refused.err.split())
    assert command("rerun", run, "evaluate", "--downstream").status == 0
    explained = command("predict", "latest", str(stored / "rows.csv"), "--reasons", "2", "--json").json
    assert " = " in explained["predictions"][0]["reason_1"]
