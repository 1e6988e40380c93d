"""Tell a study's webhook of a failure, however early it comes and even if the process is killed.

As a program, this is the watchdog: it reads a run's `Notice`, and sends it if its input then ends abruptly.
"""

import errno
import json
import logging
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from assay.data.reading.sources import filled, recordable
from assay.errors import AssayError
from assay.services.processes import OWN_GROUP
from assay.study.building import STUDY_SUFFIXES
from assay.workspace import live
from assay.workspace.home import Workspace

KILLED = "Its process was ended, perhaps for lack of memory. Run it again to resume from the finished tasks."

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
_NOTICE_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?((?:notify|name) *:.*)", re.MULTILINE)


@dataclass
class Notice:
    """Whom to tell, and about what."""

    webhook: str | None = None
    study: str | None = None
    source: str | None = None
    """The study file, or else the table."""
    run: str | None = None
    running_folder: str | None = None

    def send(self, reason: str, outcome: str = "failed") -> None:
        if not self.webhook:
            return
        import httpx

        subject = f"run {self.run}" if self.run else "a run"
        text = f"assay: {subject} of {self.study or self.source or 'a DataFrame'} {outcome}. {reason}"
        message = {"text": text, "study": self.study, "run": self.run, "error": reason}
        try:
            httpx.post(filled(self.webhook), json=message, timeout=10).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            # The run's own error matters more, and httpx's message would repeat the secret address.
            logging.getLogger("assay.progress").warning(
                "The webhook was not reached (%s).", type(error).__name__
            )

    def send_once(self, reason: str) -> None:
        is_recorded = self.run and self.running_folder
        if self.webhook and (
            not is_recorded or live.is_first_to_report(Path(str(self.running_folder)), str(self.run))
        ):
            self.send(reason)


_current: ContextVar[tuple[Notice, subprocess.Popen[str] | None] | None] = ContextVar("notice", default=None)


def notice_for(source: object, settings: Mapping[str, Any] | None = None) -> Notice:
    """`source` is a study file or a table. The file need not be valid: a typo in it is worth a message."""
    place = str(source) if isinstance(source, str | Path) else None
    is_study_file = place is not None and Path(place).suffix.lower() in STUDY_SUFFIXES
    if is_study_file:
        place = str(Path(str(place)).absolute())
    known = (_read_leniently(Path(str(place))) if is_study_file else {}) | dict(settings or {})
    webhook, name = known.get("notify"), known.get("name")
    place = place or known.get("source")
    return Notice(
        webhook if isinstance(webhook, str) else None,
        None if name is None else str(name),
        None if place is None else recordable(str(place)),
    )


@contextmanager
def reporting_failure(source: object, settings: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Of nested blocks, only the outermost reports. Ctrl-C is no failure, since somebody is watching."""
    if _current.get():
        yield
        return
    notice = notice_for(source, settings)
    watchdog = _start_watchdog() if notice.webhook else None
    token = _current.set((notice, watchdog))
    _tell(watchdog, asdict(notice))
    try:
        yield
    except BaseException as error:
        if type(error) is not KeyboardInterrupt:
            notice.send_once(reason_for(error))
        elif notice.run:
            live.is_first_to_report(Path(str(notice.running_folder)), notice.run)
        raise
    finally:
        _current.reset(token)
        if watchdog:
            watchdog.kill()
            watchdog.communicate()


def begin_run(workspace: Workspace, run_id: str) -> dict[str, Any]:
    """Name the run in later messages. Return what may be stored, for `report_abandoned`."""
    notice, watchdog = _current.get() or (Notice(), None)
    notice.run, notice.running_folder = run_id, str(workspace.running)
    _tell(watchdog, asdict(notice))
    is_variable = (notice.webhook or "").startswith("${")
    return {"name": notice.study, "source": notice.source} | (
        {"notify": notice.webhook} if is_variable else {}
    )


def report_problem(reason: str) -> None:
    """For a run that finishes, but without something that its user relies on."""
    if current := _current.get():
        current[0].send(reason, "finished with a problem")


def report_abandoned(workspace: Workspace, run_id: str, stored: Mapping[str, Any]) -> None:
    """For a run that was killed together with its watchdog, as in a power cut."""
    notice = notice_for(stored.get("source"), stored)
    if not notice.webhook and (current := _current.get()):
        same_study = (current[0].study, current[0].source) == (notice.study, notice.source)
        notice.webhook = current[0].webhook if same_study else None
    notice.run, notice.running_folder = run_id, str(workspace.running)
    notice.send_once(KILLED)


def reason_for(error: BaseException) -> str:
    """Another library's message could hold a secret or some of the data, so only its type is told."""
    if isinstance(error, AssayError):
        return str(error)
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return f"A file cannot be written: {error.strerror}. Make room (`assay clean`), then run again."
    if not isinstance(error, Exception):
        return KILLED
    return f"{type(error).__name__}. The run's page in Prefect has the traceback."


def _read_leniently(study_file: Path) -> dict[str, Any]:
    try:
        content = study_file.read_bytes()
    except OSError:
        return {}
    # Single lines first: they survive a mistake elsewhere, and spare parsing a long file twice.
    lines = _NOTICE_LINE.findall(content)
    settings: dict[str, Any] = {}
    for part in [*lines, content]:
        if part is content and (settings.get("notify") or (lines and b"notify" not in content)):
            break
        with suppress(YAMLError):
            document = YAML(typ="safe", pure=True).load(part)
            settings |= document if isinstance(document, dict) else {}
    return settings


def _start_watchdog() -> subprocess.Popen[str]:
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        creationflags=OWN_GROUP,
    )


def _tell(watchdog: subprocess.Popen[str] | None, fields: dict[str, Any]) -> None:
    if watchdog and watchdog.stdin:
        with suppress(OSError):  # The run goes on without it, and `report_abandoned` stands in.
            print(json.dumps(fields), file=watchdog.stdin, flush=True)


if __name__ == "__main__":
    if received := sys.stdin.readlines():
        Notice(**json.loads(received[-1])).send_once(KILLED)
