"""Store the user's fitted objects with skops, and on loading import only what this user trusts.

A type is trusted once this account has saved it, or when `ASSAY_TRUST` names its package. The list is kept in
the user's own configuration folder, so a model or a workspace from elsewhere cannot vouch for itself.
"""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from assay.errors import InputError, quoted
from assay.extensions import specs

_SCHEMA = "schema.json"
_HARMLESS = {"collections.OrderedDict", "collections.defaultdict", "numpy.dtype"}
_OBJECT_NAMES = re.compile(r'("(?:__id__|file)": "?)([\w-]+)')

_trusting_all: ContextVar[bool] = ContextVar("trusting_all", default=False)


class Packed(NamedTuple):
    files: dict[str, bytes]
    """Those of skops' archive."""
    types: dict[str, str | None]
    """Those that skops does not trust by itself, each with the folder of the user's that defines it."""
    packages: list[str]
    """The installed ones that it needs."""


def is_foreign(value: object) -> bool:
    return any(hasattr(value, method) for method in ("fit", "transform", "predict"))


def pack(value: object) -> Packed:
    import skops.io

    try:
        archive = skops.io.dumps(value)
        names = skops.io.get_untrusted_types(data=archive)
        skops.io.loads(archive, trusted=names)  # Better to fail now than at the first prediction.
    except Exception as error:
        raise InputError(
            f"skops cannot store this {type(value).__name__} ({type(error).__name__}: {error}), and assay "
            "does not fall back on pickle. Define it at the top of a module, and let it hold only plain "
            "values, arrays, estimators and named functions."
        ) from error
    modules = {name: sys.modules.get(name.rpartition(".")[0]) for name in names}
    folders = {name: module and specs.folder_of(module) for name, module in modules.items()}
    types = {name: str(folder) if folder else None for name, folder in folders.items()}
    _remember(types)
    packages = {specs.distribution_of(name) for name in names}
    return Packed(_numbered_in_order(archive), types, sorted(filter(None, packages)))


def unpack(packed: Packed) -> Any:
    import skops.io

    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, contents in packed.files.items():
            archive.writestr(name, contents)
    names, saved_here = skops.io.get_untrusted_types(data=buffer.getvalue()), _saved_here()
    if doubtful := [name for name in names if not _is_trusted(name, saved_here)]:
        packages = ",".join(sorted({name.partition(".")[0] for name in doubtful}))
        raise InputError(
            f"This model needs {quoted(doubtful)}, and loading it would run that code. If you trust the "
            f"model and that code, set the environment variable ASSAY_TRUST={packages}."
        )
    specs.use_folders(
        folder for name, folder in packed.types.items() if folder and (name, folder) in saved_here
    )
    try:
        return skops.io.loads(buffer.getvalue(), trusted=names)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"This model needs code that cannot be imported ({error}). Install it, or put its folder on "
            "PYTHONPATH. A class that was defined in a script or a notebook must be defined there again."
        ) from error


def require_trust(paths: list[str]) -> None:
    """For the import paths of a stored study, which may have come from elsewhere with its workspace."""
    saved_here = _saved_here()
    if doubtful := [path for path in paths if not _is_trusted(path, saved_here)]:
        packages = ",".join(sorted({re.split("[.:]", path)[0] for path in doubtful}))
        raise InputError(
            f"That run's study names {quoted(doubtful)}, and this would run that code. If you trust it, "
            f"set the environment variable ASSAY_TRUST={packages}."
        )


def trust(paths: list[str]) -> None:
    """The user has named these in a study of their own."""
    _remember(dict.fromkeys(paths))


@contextmanager
def trusting_all() -> Iterator[None]:
    """For a model that MLflow loads, which has run the code in the model's own folder already."""
    token = _trusting_all.set(True)
    try:
        yield
    finally:
        _trusting_all.reset(token)


def _is_trusted(name: str, saved_here: set[tuple[str, str | None]]) -> bool:
    packages = {each.strip() for each in os.environ.get("ASSAY_TRUST", "").split(",")}
    if specs.named_packages:  # A Dask worker reads what another saved, perhaps under another account.
        packages |= {*specs.named_packages, "sklearn"}
    known = _HARMLESS | {each for each, _ in saved_here}
    return _trusting_all.get() or name in known or re.split("[.:]", name)[0] in packages


def _trust_file() -> Path:
    import platformdirs

    return platformdirs.user_config_path("assay", appauthor=False) / "trusted.jsonl"


def _saved_here() -> set[tuple[str, str | None]]:
    lines = _trust_file().read_text(encoding="utf-8").splitlines() if _trust_file().exists() else []
    return {tuple(json.loads(line)) for line in lines if line.endswith("]")}


def _remember(types: dict[str, str | None]) -> None:
    if new := types.items() - _saved_here():
        _trust_file().parent.mkdir(parents=True, exist_ok=True)
        with _trust_file().open("a", encoding="utf-8") as file:
            file.write("".join(f"{json.dumps(pair)}\n" for pair in new))


def _numbered_in_order(archive: bytes) -> dict[str, bytes]:
    """skops names objects by their addresses in memory. With numbers, equal objects are stored alike."""
    numbers: dict[str, str] = {}

    def numbered(name: str) -> str:
        return numbers.setdefault(name, str(len(numbers) + 1))

    with ZipFile(io.BytesIO(archive)) as files:
        schema = _OBJECT_NAMES.sub(lambda found: found[1] + numbered(found[2]), files.read(_SCHEMA).decode())
        others = [Path(name) for name in files.namelist() if name != _SCHEMA]
        return {_SCHEMA: schema.encode()} | {
            numbered(name.stem) + name.suffix: files.read(str(name)) for name in others
        }
