"""Where compiled kernels are kept between runs.

Numba keys a kernel on its own file, and so keeps running it after a helper in another file has changed.
Here the key covers every module of `assay.models` that the file imports, however indirectly. The cache is in
the user's cache folder (or `NUMBA_CACHE_DIR`), so an installation may be read-only.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numba
import platformdirs
from filelock import FileLock
from numba.core import caching

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^ *from assay\.models([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_NUMBA_SETTINGS = vars(numba.config)


def cached(dispatcher: Any) -> Any:
    """Give a Numba function our cache. Without a folder to write in, each process compiles it afresh."""
    folder = cache_folder(Path(dispatcher.py_func.__code__.co_filename))
    if _is_writable(folder.parent):
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


@cache
def cache_folder(source: Path) -> Path:
    sources, waiting = {source}, [source]
    while waiting:
        imported = _imported_files(waiting.pop()) - sources
        sources |= imported
        waiting += imported
    version = hashlib.sha256(f"{numba.__version__} {_NUMBA_SETTINGS['BOUNDSCHECK']}".encode())
    for path in sorted(sources):
        version.update(_contents(path))
    root = Path(_NUMBA_SETTINGS["CACHE_DIR"] or platformdirs.user_cache_path("assay", appauthor=False))
    return root / "kernels" / f"{source.stem}-{version.hexdigest()[:16]}"


@cache
def _contents(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _imported_files(source: Path) -> set[Path]:
    possible = set()
    for module, names in _IMPORT.findall(_contents(source)):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        possible.add(place.with_suffix(".py"))
        if place.is_dir():  # Each name is one of the package's modules, or comes through its __init__.
            possible |= {place / f"{name}.py" for name in re.findall(r"\w+", names.decode())}
            possible.add(place / "__init__.py")
    return {path for path in possible if path.is_file()}


@cache
def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "writable").touch()
    except OSError:
        return False
    return True


class _Locator(caching.InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(cache_folder(Path(self._py_file)))

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        return cls(function, source)


class _Files(caching.CompileResultCacheImpl):
    _locator_classes: ClassVar[list[Any]] = [_Locator]  # type: ignore[misc]


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Two processes that saved different signatures at once would number their files alike."""
        with FileLock(Path(self.cache_path) / "saving.lock"):
            super().save_overload(signature, compiled)
