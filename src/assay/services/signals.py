"""Make Ctrl-C and SIGTERM take effect, although a library may swallow the exception that they raise."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
            return set(receiver.recv(1024)) & {signal.SIGINT, signal.SIGTERM}
        except BlockingIOError:
            return set()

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
