import subprocess
import sys

STUCK_WHILE_ENDING = """
import signal, threading
from assay.services.signals import exit_after_signal, noting_signals

exit_after_signal(seconds=0.1)
try:
    with noting_signals():
        signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    threading.Event().wait()
"""


def test_a_command_that_is_stuck_after_a_signal_ends_all_the_same():
    assert subprocess.run([sys.executable, "-c", STUCK_WHILE_ENDING], timeout=60).returncode == 130
