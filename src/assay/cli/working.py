"""The terminal while a flow runs: our progress on standard error, and none of the frameworks' noise."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def showing_progress() -> Iterator[None]:
    from assay.services.imports import QUICK_IMPORTS

    os.environ.update(QUICK_IMPORTS)
    progress = logging.getLogger("assay.progress")
    progress.addHandler(logging.StreamHandler(sys.stderr))
    progress.setLevel(logging.INFO)
    progress.propagate = False
    if not sys.warnoptions:
        warnings.simplefilter(
            "ignore"
        )  # What a user needs to know is a finding. PYTHONWARNINGS shows the rest.
    with redirect_stdout(sys.stderr):
        yield
