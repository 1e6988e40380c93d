"""Make Ctrl-C and SIGTERM take effect, although a library may swallow the exception that they raise."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_grace_seconds: float | None = None


def exit_after_signal(seconds: float) -> None:
    """For a process that runs one command: end it this long after a signal has interrupted its tasks.

    The signal's exception can leave a library's lock held, and tidying up would then wait for ever.
    The next run closes the records, as it does for a killed run.
    """
    global _grace_seconds
    _grace_seconds = seconds


@contextmanager
def noting_signals() -> Iterator[Callable[[], None]]:
    """Give a function that repeats each signal which has arrived and has not ended the block.

    It leaves the handlers alone, because Prefect cancels a run only while its own is in place.
    """
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield lambda: None
        return
    receiver, sender = socket.socketpair()
    receiver.setblocking(False)
    sender.setblocking(False)

    def arrived() -> set[int]:
        try:
            numbers = set(receiver.recv(1024)) & {signal.SIGINT, signal.SIGTERM}
        except BlockingIOError:
            return set()
        if numbers and _grace_seconds is not None:
            deadline = threading.Timer(_grace_seconds, os._exit, [130])
            deadline.daemon = True
            deadline.start()
        return numbers

    def repeat() -> None:
        for number in arrived():
            signal.raise_signal(number)
            arrived()  # A handler that raises nothing would otherwise be called for ever.

    with receiver, sender:
        event_loop_socket = signal.set_wakeup_fd(sender.fileno())
        try:
            if event_loop_socket >= 0:  # The caller's event loop listens for signals itself.
                signal.set_wakeup_fd(event_loop_socket)
            yield repeat
        finally:
            signal.set_wakeup_fd(event_loop_socket)
            arrived()  # Starts the deadline, if a signal is ending the block.
