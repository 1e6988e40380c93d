"""Which code this is, so that results of other code are not taken for its own."""

import hashlib
from functools import cache
from pathlib import Path

import assay

_PACKAGES = ("analyses", "data", "expectations", "language", "models", "reports", "study", "tasks")


@cache
def code_version() -> str:
    """Any change to the code that computes makes every output be computed afresh."""
    root, total = Path(assay.__file__).parent, hashlib.sha256()
    for path in [
        *sorted(root.glob("*.py")),
        *(path for name in _PACKAGES for path in sorted((root / name).rglob("*.*"))),
    ]:
        if "__pycache__" not in path.parts:
            total.update(path.read_bytes())
    return total.hexdigest()
