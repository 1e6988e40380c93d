"""The package as users install it, and what a first run does to their machine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from product import PROJECT, all_ended

# Python runs this at the start of every process. It notes each, and each address that it asks for.
WATCHER = """
import os, sys
def note(line):
    with open(os.environ["WATCH_LOG"], "a") as log:
        log.write(line + "\\n")
def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    note(f"host {host}")
    if host not in ("127.0.0.1", "::1"):
        raise OSError("Only loopback is allowed.")
note(f"process {os.getpid()}")
sys.addaudithook(watch)
"""


def files_in(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*") if path.suffix != ".pyc"
    }


def test_a_wheel_and_a_git_install_run_a_study_and_leave_no_trace(tmp_path):
    uv = shutil.which("uv", path=f"{PROJECT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if uv is None or not (PROJECT / ".git").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This needs uv and a git checkout.")
    install = [uv, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target"]
    subprocess.run(["git", "clone", "--quiet", PROJECT, tmp_path / "clone"], check=True)
    subprocess.run([uv, "build", "--quiet", "--python", sys.executable], cwd=tmp_path / "clone", check=True)
    subprocess.run([*install, tmp_path / "wheel", *tmp_path.glob("clone/dist/*.whl")], check=True)
    subprocess.run([*install, tmp_path / "git", f"git+{(tmp_path / 'clone').as_uri()}"], check=True)
    assert files_in(tmp_path / "wheel" / "assay") == files_in(tmp_path / "git" / "assay")

    home, work, log = tmp_path / "home", tmp_path / "work", tmp_path / "watched.txt"
    home.mkdir()
    work.mkdir()
    (tmp_path / "wheel" / "sitecustomize.py").write_text(WATCHER)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "PYTHONPATH": str(tmp_path / "wheel"),
        "WATCH_LOG": str(log),
    }
    study = ["run", "sample:penguins", "--models", "lda", "--set", "tune=false", "--json"]
    done = subprocess.run(
        [tmp_path / "wheel" / "bin" / "assay", *study],
        cwd=work,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["holdout"]["accuracy"] > 0.9 and Path(result["report"]).exists()
    assert len([line for line in done.stderr.splitlines() if not line.startswith("Compiling")]) == len(
        result["tasks"]
    ), done.stderr
    assert list((tmp_path / "wheel" / "assay").rglob("*.pyc")), "The installed copy is the one that ran."

    seen = [line.split() for line in log.read_text().splitlines()]
    assert {value for what, value in seen if what == "host"} - {"::1"} == {"127.0.0.1"}
    processes = [int(value) for what, value in seen if what == "process"]
    assert len(processes) > 1
    assert all_ended([psutil.Process(pid) for pid in processes if psutil.pid_exists(pid)])
    assert [path.name for path in work.iterdir()] == ["assay-workspace"]
    assert [path for path in home.rglob("*") if path.is_file() and "assay" not in path.parts] == []


def test_the_command_loads_no_library_before_it_is_needed():
    program = "import sys, assay.cli; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"numpy", "pydantic", "prefect"} & set(imported.stdout.split())
