"""MLflow loads a logged model through a copy of this file, which lies beside a zip of assay's code.

The code travels as one file, because an artifact store takes a request for each.
"""

import atexit
import shutil
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _load_pyfunc(data_path: str) -> Any:
    """An installed assay opens the models of earlier releases, so it comes first."""
    installed = find_spec("assay")
    if installed is None or installed.origin is None:  # A folder of that name is no installation.
        folder = tempfile.mkdtemp(prefix="assay-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        shutil.unpack_archive(Path(__file__).with_name("assay.zip"), folder)
        sys.path.append(folder)
    return import_module("assay.predictor")._load_pyfunc(data_path)
