"""Load the frameworks, then fork for each command: `python -m assay.cli.warm_server WORKSPACE SOCKET`."""

import json
import os
import signal
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from typing import Any, TextIO

from assay import cli, telemetry
from assay.cli.options import shared
from assay.cli.warm import process_setup
from assay.services.imports import QUICK_IMPORTS
from assay.workspace.home import Workspace


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    setup: str


class _Command(socketserver.BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        """In the fork. It starts only on the caller's word, because the caller may have stopped waiting."""
        self.server.socket.close()
        streams, messages = socket.recv_fds(self.request, 1, 3)[1], self.request.makefile()
        request = json.loads(messages.readline())
        if request["setup"] != self.server.setup:
            return
        self.request.sendall(b"ready\n")
        if messages.readline():
            _become_caller(request, streams)
            threading.Thread(target=_follow_signals, args=(messages,), daemon=True).start()
            self.request.sendall(b"%d\n" % cli.exit_status())
            os._exit(0)


def _become_caller(request: dict[str, Any], streams: list[int]) -> None:
    os.setsid()  # A process of another session may write to the caller's terminal.
    for descriptor, stream in enumerate(streams):
        os.dup2(stream, descriptor)
        os.close(stream)
    # The old objects still take their streams for a log file.
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, sys.stderr.encoding) for number in (1, 2))
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["environment"])
    telemetry.switch_off()
    sys.argv, sys.path = request["arguments"], request["path"]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shared.is_warm = True


def _follow_signals(messages: TextIO) -> None:
    with suppress(ConnectionError):
        for number in messages:
            signal.pthread_kill(threading.main_thread().ident or 0, int(number))
    os.kill(os.getpid(), signal.SIGKILL)  # As the caller was.


def main(workspace: Workspace, address: str) -> None:
    setup = process_setup()  # Before loading, so that a change meanwhile is not missed.
    os.environ.update(QUICK_IMPORTS)
    from assay.services.startup import ready_for_forking

    modules = ("assay.api", "assay.flows.study", "rich.table", "rich.progress")
    with ready_for_forking(workspace, *modules), _Server(address, _Command) as server:
        server.setup = setup
        server.serve_forever()


if __name__ == "__main__":
    main(Workspace.at(sys.argv[1]), sys.argv[2])
