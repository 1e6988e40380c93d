"""Call a module's functions in a second process, which loads the module while this one does other work.

Great Expectations, MLflow and Matplotlib are slow to import and are called only a few times in a study.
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
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Client, Connection, Listener
from typing import Any, NamedTuple

from assay.language import current_language, speaking

QUICK_IMPORTS = {
    "OPENBLAS_NUM_THREADS": "1",  # Its threads spin when it loads, and a study does not use them.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Looking for them reads every installed package's metadata.
}

Modules = Mapping[str, tuple[object, ...]]
"""By name, each with the arguments of its `warm_up`."""

_GRACE_SECONDS = 3


class _Line(NamedTuple):
    connection: Connection
    lock: threading.Lock
    to_host: bool


_started: dict[str, _Line] = {}


class Aside:
    """Stands for a module: in its own process within `started` or `joined`, and otherwise in this one."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, function: str) -> Callable[..., Any]:
        if self._module in _started:
            return partial(self._call, function)
        return getattr(import_module(self._module), function)

    def _call(self, function: str, *arguments: object) -> Any:
        connection, lock, to_host = _started[self._module]
        try:
            with lock:
                connection.send((self._module, function, arguments, current_language()))
                answer, error = connection.recv()
        except (EOFError, ConnectionError) as lost:
            if to_host:  # Its user may stop it at any time, and its calls are safe to repeat.
                return getattr(import_module(self._module), function)(*arguments)
            raise RuntimeError(f"The process of {self._module} ended, perhaps for lack of memory.") from lost
        if error:
            raise error
        return answer


@contextmanager
def started(modules: Modules) -> Iterator[None]:
    """One process for the modules. It ends with this block, or with us."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", __name__],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=os.environ | QUICK_IMPORTS,
            process_group=0,
        )
    try:
        with _calling(modules, Connection(ours.detach()), to_host=False) as connection:
            connection.send(modules)
            yield
    finally:
        process.wait()


def joined(modules: Modules, address: str) -> AbstractContextManager[Connection]:
    """Use the modules that another process keeps loaded with `host`."""
    return _calling(modules, Client(address), to_host=True)


def host(modules: Modules, listener: Listener) -> None:
    """Answer whoever connects, for as long as this process lives."""

    def converse(connection: Connection) -> None:
        with connection, suppress(EOFError, ConnectionError):  # The caller has finished, or was interrupted.
            while True:
                connection.send(_reply(*connection.recv()))

    for name, arguments in modules.items():
        _warm_up(name, arguments)
    with suppress(OSError):  # The listener was closed.
        while True:
            threading.Thread(target=converse, args=(listener.accept(),), daemon=True).start()


@contextmanager
def _calling(modules: Modules, connection: Connection, to_host: bool) -> Iterator[Connection]:
    _started.update(dict.fromkeys(modules, _Line(connection, threading.Lock(), to_host)))
    try:
        yield connection
    finally:
        for module in modules:
            _started.pop(module, None)
        connection.close()


@contextmanager
def importing() -> Iterator[None]:
    """Importing makes no garbage, and collecting, now or later, would take a fifth of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()


def _serve() -> None:
    connection, calls, busy = Connection(0), queue.SimpleQueue[Any](), threading.Event()
    threading.Thread(target=_listen, args=(connection, calls, busy), daemon=True).start()
    cold = list(calls.get().items())
    _warm_up(*cold.pop(0))
    while True:
        while cold and calls.empty():
            _warm_up(*cold.pop(0))
        call = calls.get()
        busy.set()
        reply = _reply(*call)
        del call
        busy.clear()
        connection.send(reply)


def _reply(name: str, function: str, arguments: tuple[object, ...], language: str) -> tuple[object, object]:
    """The answer, or the error."""
    try:
        with speaking(language):
            return getattr(import_module(name), function)(*arguments), None
    except Exception as error:  # noqa: BLE001  The caller raises it.
        error.add_note(traceback.format_exc())
        return None, error


def _warm_up(name: str, arguments: tuple[object, ...]) -> None:
    # What fails here fails again in the first call, which reports it.
    with importing(), suppress(Exception):
        import_module(name).warm_up(*arguments)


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
        _serve()
    os._exit(0)
