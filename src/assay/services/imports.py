"""Make the frameworks' imports quicker."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

QUICK_IMPORTS = {
    "OPENBLAS_NUM_THREADS": "1",  # Its threads spin when it loads, and a study does not use them.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Looking for them reads every installed package's metadata.
}


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Importing makes no garbage, and collecting, now or later, would take a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
