"""Start our own programs alike on every platform."""

import subprocess
from pathlib import Path

OWN_GROUP: int = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
"""The `creationflags` that keep Ctrl-C from a program on Windows, as `process_group=0` does elsewhere."""

UTF8_LOG = {"PYTHONIOENCODING": "utf-8"}
"""In a Windows code page, a program would fail on printing a name that the page lacks."""


def last_line(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
