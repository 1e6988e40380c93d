"""Which code this is, so that results of other code are not taken for its own."""

import hashlib
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

_NOT_COMPUTING = ("cli", "flows", "services")
_NUMERICAL_LIBRARIES = (
    *("numpy", "scipy", "pandas", "pyarrow", "numba"),
    *("scikit-learn", "statsmodels", "great-expectations"),
)


@cache
def code_version() -> str:
    """Any change to the code that computes, or to its libraries, makes every output be computed afresh."""
    total = hashlib.sha256(" ".join(map(version, _NUMERICAL_LIBRARIES)).encode())
    for path in source_files():
        if path.relative_to(PACKAGE).parts[0] not in _NOT_COMPUTING:
            total.update(path.read_bytes())
    return total.hexdigest()


def source_files() -> list[Path]:
    files = []
    for folder, subfolders, names in os.walk(PACKAGE, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(("__pycache__", "."))]
        files += [os.path.join(folder, name) for name in names if not name.startswith(".")]  # noqa: PTH118
    return [Path(name) for name in sorted(files)]
