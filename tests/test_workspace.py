"""A workspace keeps to what it wrote, and survives damage to any one file."""

import json
import sqlite3
from contextlib import closing

import pytest

from assay.errors import InputError, TrackingError
from assay.services.servers import Server
from assay.workspace.cleaning import clean_workspace
from assay.workspace.home import Workspace, write_json, write_text
from assay.workspace.mlflow_client import connected
from assay.workspace.runs import Result, Run, all_runs, find_run, save_run


@pytest.fixture
def home(tmp_path):
    return Workspace.at(tmp_path / "project").create()


def add_run(home, day):
    """With one output of its own, which has one file for the run's folder."""
    run_id, key = f"202701{day:02}-120000-abcdef", f"{day:032x}"
    write_json(home.outputs / key / "manifest.json", {"seconds": 0, "files": {"files/checks/suite.json": ""}})
    for name in ("report.html", "checks/suite.json"):
        write_text(home.runs / run_id / name, "ours")
    result = Result(
        run_id, "done", f"2027-01-{day:02}T12:00:00+00:00", None, "a.csv", "y", "classify", 9, "f1"
    )
    result = Result(**result.to_dict() | {"report": "report.html"})
    save_run(home, Run(result, {}, {"acquire": {"key": key}}, flow_run=f"flow-{day}"))
    return run_id, home.outputs / key


def make_database(path, artifact_location):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE experiments (experiment_id, artifact_location)")
        connection.executemany("INSERT INTO experiments VALUES (?, ?)", enumerate([artifact_location] * 999))


def test_cleaning_leaves_the_users_files(home):
    (old, old_output), (new, new_output) = add_run(home, 1), add_run(home, 2)
    theirs = ["outputs/figures/a.png", "outputs/notes.txt", f"outputs/{'e' * 32}/model.pkl", "running/a.json"]
    theirs += ["running/a.lock", "runs/tensorboard/events", "runs/trial/run.json", f"runs/{old}/my notes.txt"]
    for name in theirs:
        write_text(home.root / name, "theirs")
    interrupted = [home.outputs / f".partial-{'0' * 32}", home.runs / "20270103-120000-abcdef"]
    for folder in interrupted:
        write_text(folder / "checks" / "suite.json", "ours")

    assert clean_workspace(home, keep=1)[:2] == (1, 2)
    assert all((home.root / name).read_text() == "theirs" for name in theirs)
    assert [path.name for path in (home.runs / old).iterdir()] == ["my notes.txt"]
    assert not any(path.exists() for path in [old_output, *interrupted])
    assert new_output.exists() and [run.result.run for run in all_runs(home)] == [new]


@pytest.mark.parametrize("text", ["", '{"format": 1, "resu', "[]", '{"format": 1}', '{"format": "x"}'])
def test_a_damaged_record_hides_no_other_run_and_keeps_its_outputs(home, text):
    (_, first_output), (second, _), (damaged, its_output) = (add_run(home, day) for day in (1, 2, 3))
    (home.runs / damaged / "run.json").write_text(text)
    assert find_run(home, "latest").result.run == second
    with pytest.raises(InputError, match="is damaged"):
        find_run(home, damaged)
    assert clean_workspace(home, keep=1).runs == 1
    assert its_output.exists() and not first_output.exists()


def test_a_run_is_found_by_what_prefect_shows(home):
    run, _ = add_run(home, 1)
    add_run(home, 2)
    assert {find_run(home, name).result.run for name in ("flow-1", f"my study {run}")} == {run}


def test_a_first_migration_leaves_backups_and_is_private(home):
    database, backups = home.root / "mlflow.db", [home.root / "mlflow.db.backup", home.root / "mlflow.db-old"]
    for path in [*backups, home.root / "mlflow.db-wal"]:
        path.write_text("kept?")
    home.migrate(database, "1", lambda: make_database(database, ""))
    assert all(path.exists() for path in backups) and not (home.root / "mlflow.db-wal").exists()
    folders = [path for path in home.root.iterdir() if path.is_dir() and path.name != "locks"]
    assert {path.stat().st_mode & 0o077 for path in [home.root, database, *folders]} == {0}


def test_the_users_own_mlflow_database_is_not_touched(home):
    make_database(home.root / "mlflow.db", "/home/ann/mlruns/0")
    before = (home.root / "mlflow.db").read_bytes()
    with pytest.raises(TrackingError, match="not made by assay"), connected(home):
        pass
    assert (home.root / "mlflow.db").read_bytes() == before


def test_a_database_that_was_cut_short_is_named(home):
    for database in (home.prefect / "prefect.db", home.root / "mlflow.db"):
        make_database(database, "x" * 50)
        database.write_bytes(database.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"prefect\.db is damaged"):
        Server(home)
    with pytest.raises(TrackingError, match=r"mlflow\.db is damaged"), connected(home):
        pass


def test_long_chinese_names_get_contracts_of_their_own(home):
    names = ["流" * 100, "流" * 99 + "失", "流失"]
    for name in names:
        write_text(home.contract(name), json.dumps(name))
        write_text(home.contract(name).with_suffix(".before-20270101-120000-abcdef.json"), "")
    assert [json.loads(home.contract(name).read_text()) for name in names] == names
    assert home.contract("流失").name == "流失.json"
