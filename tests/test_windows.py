"""What Windows does differently, simulated. `windows_check.py` meets the real thing."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from assay import cli
from assay.errors import InputError
from assay.workspace import home as home_module
from assay.workspace import live
from assay.workspace.home import Workspace, write_text

RUN = "20270101-120000-abcdef"


@pytest.fixture
def home(tmp_path):
    return Workspace.at(tmp_path / "project").create()


def test_an_interrupted_run_is_found_although_its_lock_file_is_gone(home):
    with pytest.raises(KeyboardInterrupt), live.in_progress(home, RUN, "flow"):
        assert (live.live_runs(home), live.abandoned_runs(home)) == ([RUN], {})
        raise KeyboardInterrupt
    (home.running / f"{RUN}.lock").unlink(missing_ok=True)
    assert (live.live_runs(home), live.abandoned_runs(home)) == ([], {RUN: {"flow_run": "flow"}})
    live.forget(home, RUN)
    assert not list(home.running.iterdir())


@pytest.mark.parametrize(("refusals", "expected"), [(3, "new"), (99, "old")])
def test_a_file_is_replaced_once_another_program_lets_go(tmp_path, monkeypatch, refusals, expected):
    path, replace, pauses = tmp_path / "note.txt", Path.replace, []
    path.write_text("old")

    def replace_unless_open(source, target):
        if len(pauses) < refusals:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(home_module, "time", SimpleNamespace(sleep=pauses.append))
    if expected == "old":
        with pytest.raises(PermissionError):
            write_text(path, "new")
    else:
        write_text(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == [expected]


@pytest.mark.parametrize("name", ["aux", "CON", "nul.v2", "com1", "prn .old"])
def test_no_contract_is_named_like_a_device(home, name):
    stem = PureWindowsPath(home.contract(name)).name.partition(".")[0].strip().lower()
    assert stem not in ("aux", "con", "nul", "com1", "prn")
    earlier = home.contracts / f"{name}.json"
    earlier.touch()
    assert home.contract(name) == earlier


def test_a_workspace_too_deep_for_its_files_is_refused(tmp_path, monkeypatch):
    touch = Path.touch

    def touch_if_short(path, *arguments):
        if len(str(path.relative_to(tmp_path))) >= 260:
            raise FileNotFoundError(errno.ENOENT, "The system cannot find the path specified")
        touch(path, *arguments)

    monkeypatch.setattr(Path, "touch", touch_if_short)
    fitting = Workspace.at(tmp_path / ("a" * 100)).create()
    assert [path.name for path in fitting.root.iterdir() if path.is_file()] == ["workspace.json"]
    with pytest.raises(InputError, match=r"too long.*--workspace"):
        Workspace.at(tmp_path / ("a" * 150)).create()


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    arguments = [sys.executable, "-m", "assay.cli", "show", "企鹅", "--workspace", tmp_path]
    outcome = subprocess.run(arguments, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "'企鹅'" in outcome.stderr.decode()


def test_arguments_are_taken_as_typed_but_for_the_home_folder(tmp_path, monkeypatch, command):
    from typer import core

    monkeypatch.setattr(core, "os", SimpleNamespace(name="nt", environ=os.environ))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SECRET", "swordfish")
    outcome = command("show", "${SECRET}", "--workspace", "~/a")
    assert "${SECRET}" in outcome.err and "swordfish" not in outcome.err
    assert "Cannot open the study file " + str(tmp_path / "a.yaml") in command("inspect", "~/a.yaml").err


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError(errno.EINVAL, "Invalid argument", "a?.yaml"), "a?.yaml cannot be the name of a file"),
        (OSError(errno.EACCES, "Access is denied", ".partial", None, "a.json"), "Cannot write a.json"),
    ],
)
def test_a_refused_file_is_named(monkeypatch, command, error, words):
    def refuse(*_, **__):
        raise error

    monkeypatch.setattr(cli, "app", refuse)
    outcome = command("runs")
    assert outcome.status == 2 and words in outcome.err


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path, monkeypatch):
    class ClosedPipe(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(cli, "app", lambda *_, **__: print("a row"))
    monkeypatch.setattr(sys, "stdout", ClosedPipe())
    with pytest.raises(SystemExit):
        cli.dispatch()
