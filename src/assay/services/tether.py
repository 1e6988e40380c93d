"""Run a program for as long as our standard input is open: `python -m assay.services.tether PROGRAM...`.

The parent holds the other end, so the program and all that it started end even if the parent is killed.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

_GRACE_SECONDS = 4


def main(command: list[str]) -> int:
    program = psutil.Popen(command, stdin=subprocess.DEVNULL)
    ending = threading.Event()

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        ending.set()

    for wait in (lambda: os.read(0, 1), program.wait):
        threading.Thread(target=end_after, args=(wait,), daemon=True).start()
    ending.wait()
    descendants = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in descendants:
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # Windows denies one that is ending.
                end(process)
        descendants = psutil.wait_procs(descendants, _GRACE_SECONDS)[1]
    return program.returncode or 0


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
