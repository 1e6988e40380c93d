"""Call a module's functions in a second process, which loads the module while this one does other work.

Great Expectations and MLflow each take seconds to import and are called only a few times in a study.
"""

import _thread
import gc
import os
import queue
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from assay.language import current_language, speaking

_GRACE_SECONDS = 3
_started: dict[str, tuple[Connection, threading.Lock]] = {}


class Aside:
    """Stands for a module: in its own process within `started`, and otherwise in this one."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, function: str) -> Callable[..., Any]:
        if self._module in _started:
            return partial(self._call, function)
        return getattr(import_module(self._module), function)

    def _call(self, function: str, *arguments: object) -> Any:
        connection, lock = _started[self._module]
        try:
            with lock:
                connection.send((function, arguments, current_language()))
                answer, error = connection.recv()
        except (EOFError, ConnectionError) as lost:
            raise RuntimeError(f"The process of {self._module} ended, perhaps for lack of memory.") from lost
        if error:
            raise error
        return answer


@contextmanager
def started(module: str, *arguments: object) -> Iterator[None]:
    """The process calls the module's `warm_up` with the arguments. It ends with this block, or with us."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", __name__, module],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
    try:
        with Connection(ours.detach()) as connection:
            connection.send(arguments)
            _started[module] = connection, threading.Lock()
            yield
    finally:
        _started.pop(module, None)
        process.wait()


def _serve(name: str) -> None:
    connection, calls, busy = Connection(0), queue.SimpleQueue[Any](), threading.Event()
    threading.Thread(target=_listen, args=(connection, calls, busy), daemon=True).start()
    gc.disable()  # Importing makes no garbage.
    module = import_module(name)
    with suppress(Exception):  # What fails here fails again in the first call, which reports it.
        module.warm_up(*calls.get())
    gc.freeze()
    gc.enable()
    while True:
        function, arguments, language = calls.get()
        busy.set()
        reply: tuple[object, Exception | None]
        try:
            with speaking(language):
                reply = getattr(module, function)(*arguments), None
        except Exception as error:  # noqa: BLE001  The caller raises it.
            error.add_note(traceback.format_exc())
            reply = None, error
        del arguments
        busy.clear()
        connection.send(reply)


def _listen(connection: Connection, calls: "queue.SimpleQueue[Any]", busy: threading.Event) -> None:
    try:
        while True:
            calls.put(connection.recv())
    finally:
        if busy.is_set():  # The parent is gone: let the call tidy up as it would after Ctrl-C.
            _thread.interrupt_main()
            threading.Event().wait(_GRACE_SECONDS)
        os._exit(0)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _serve(sys.argv[1])
    os._exit(0)
