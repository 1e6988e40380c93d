"""A specification is an object as plain settings: {"class": "lightgbm.LGBMClassifier", "num_leaves": 63}.

An object given in Python becomes one too, so that its study can be stored, rerun and sent to a cluster.
Within one, {"import": PATH} stands for a function or a class itself, and {"tuple": [...]} for a tuple.
"""

import hashlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import invalidate_caches, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from assay.errors import InputError

CLASS, IMPORT, TUPLE = "class", "import", "tuple"

named_packages: set[str] = set()
"""The top-level packages that this process's studies have named."""
used_folders: list[str] = []
"""Those of the user's modules, which a Dask worker needs too."""
_unimportable: dict[str, Any] = {}
"""What was given in Python but has no import path, such as a lambda. It lasts as long as this process."""


def is_spec(value: object) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get(CLASS), str)


def use_folders(folders: Iterable[str]) -> None:
    """Let the user's modules be imported from there. They hide no installed package."""
    for folder in folders:
        for known in (sys.path, used_folders):
            if folder not in known:
                known.append(folder)


def imported(path: str) -> Any:
    if path in _unimportable:
        return _unimportable[path]
    if "<" in path:
        raise InputError(
            f"{path} existed only in the program that gave it. Define it at the top of a module."
        )
    try:
        invalidate_caches()  # The file may be newer than this process.
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"Cannot import {path} ({type(error).__name__}: {error}). Install its package, or put its file "
            "beside the study file, or name its folder in the setting `code`."
        ) from error
    named_packages.add(path.replace(":", ".").partition(".")[0])
    return found


def build(value: Any) -> Any:
    """The object that a specification describes. Other values stay as they are.

    >>> build({"class": "fractions.Fraction", "numerator": 1, "denominator": 2})
    Fraction(1, 2)
    """
    if isinstance(value, list):
        return [build(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if list(value) == [IMPORT]:
        return imported(value[IMPORT])
    if list(value) == [TUPLE]:
        return tuple(build(value[TUPLE]))
    parameters = {name: build(item) for name, item in value.items() if name != CLASS}
    if not is_spec(value):
        return parameters
    make = imported(value[CLASS])
    try:
        for name, default in _defaults(make).items():  # YAML has no tuples.
            if isinstance(default, tuple) and isinstance(parameters.get(name), list):
                parameters[name] = tuple(parameters[name])
        return make(**parameters)
    except TypeError as error:
        raise InputError(f"Cannot make a {value[CLASS]}: {error}. Correct its parameters.") from error


def describe(value: Any) -> Any:
    """The reverse of `build`.

    >>> from sklearn.preprocessing import MinMaxScaler
    >>> build(describe(MinMaxScaler(feature_range=(0, 2))))
    MinMaxScaler(feature_range=(0, 2))
    """
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [describe(item) for item in value]
    if isinstance(value, tuple):
        return {TUPLE: describe(list(value))}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {key: describe(item) for key, item in value.items()}
        return {CLASS: f"{__name__}.mapping_of", "pairs": describe([list(pair) for pair in value.items()])}
    if inspect.isclass(value) or (callable(value) and hasattr(value, "__name__")):
        return {IMPORT: _path_of(value)}
    if hasattr(value, "tolist"):
        return describe(value.tolist())
    if hasattr(value, "_score_func"):  # scikit-learn's scorers keep their parameters under private names.
        parameters = {
            "score_func": value._score_func,
            "greater_is_better": value._sign > 0,
            "response_method": value._response_method,
        }
        return {CLASS: "sklearn.metrics.make_scorer", **describe(parameters | value._kwargs)}
    if not hasattr(value, "get_params"):
        raise InputError(
            f"A study cannot keep a {type(value).__name__}. Give an estimator that has get_params, as "
            "scikit-learn's BaseEstimator provides, with numbers, text, functions or estimators as "
            "parameters."
        )
    defaults, given = _defaults(type(value)), value.get_params(deep=False)
    changed = {
        name: each
        for name, each in given.items()
        if name not in defaults or repr(each) != repr(defaults[name])
    }
    return {CLASS: _path_of(type(value)), **describe(changed)}


def mapping_of(pairs: list[list[Any]]) -> dict[Any, Any]:
    """For keys that are not text, as in class_weight={0: 1, 1: 5}."""
    return dict(map(tuple, pairs))


def paths_in(value: object) -> Iterator[str]:
    """Every import path in these settings."""
    if isinstance(value, Mapping):
        yield from (value[key] for key in (CLASS, IMPORT) if isinstance(value.get(key), str))
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from paths_in(item)


def name_of(metric: str | Mapping[str, Any]) -> str:
    """A word or an import path is its own name, and a scorer has that of its function."""
    if isinstance(metric, str):
        return metric
    paths = [*paths_in(metric)]
    if not paths:
        raise InputError("Give the metric as a name, an import path, or {class: PATH, ...parameters}.")
    return re.findall(r"\w+", re.sub(r"<\w{8}>$", "", paths[min(1, len(paths) - 1)]))[-1]


def version_of(path: str) -> str:
    """Changes when the code behind the path does: a package's version, or a hash of the user's own source."""
    found = imported(path)
    found = getattr(found, "_score_func", found)
    module = sys.modules.get(getattr(found, "__module__", None) or path.partition(".")[0])
    if module and (installed := distribution_of(module.__name__)):
        return f"{installed} {metadata.version(installed)}"
    sources = [file.read_bytes() for file in own_files(module)] if module else []
    # A notebook has no file, and a running program may differ from its file.
    return hashlib.sha256(b"".join([*sources, *_compiled(found)])).hexdigest()


def distribution_of(module: str) -> str | None:
    """The installed package that provides the module. None for the user's own, whose version says little."""
    top = module.partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return _distributions().get(top, [None])[0] if "-packages" in file and top != "__main__" else None


def own_files(module: ModuleType) -> list[Path]:
    """Its file, and those of the modules in its folder that it uses, however indirectly."""
    if (folder := folder_of(module)) is None:
        return []
    files, waiting = set(), [module]
    while waiting:
        current = waiting.pop()
        file = Path(getattr(current, "__file__", None) or "/").resolve()
        if file not in files and file.is_relative_to(folder) and "-packages" not in str(file):
            files.add(file)
            used = (
                each if inspect.ismodule(each) else inspect.getmodule(each) for each in vars(current).values()
            )
            waiting += filter(None, used)
    return sorted(files)


def folder_of(module: ModuleType) -> Path | None:
    """Where the user's own module is imported from."""
    file, top = getattr(module, "__file__", None), module.__name__.partition(".")[0]
    if (
        not file
        or not Path(file).is_file()
        or distribution_of(top)
        or top in (*sys.stdlib_module_names, "assay")
    ):
        return None
    depth = module.__name__.count(".") + (Path(file).stem == "__init__")
    return Path(file).resolve().parents[depth]


def _compiled(value: Any) -> Iterator[bytes]:
    for member in vars(value).values() if inspect.isclass(value) else [value]:
        if code := getattr(member, "__code__", None):
            cells = [cell.cell_contents for cell in member.__closure__ or ()]
            plain = [each for each in (*code.co_consts, *cells) if isinstance(each, int | float | str)]
            yield code.co_code + repr([code.co_names, plain, member.__defaults__]).encode()


def _path_of(value: Any) -> str:
    path = f"{getattr(value, '__module__', None) or 'numpy'}.{getattr(value, '__qualname__', value.__name__)}"
    if "<" in path:
        path = f"{path}<{hashlib.sha256(b''.join(_compiled(value))).hexdigest()[:8]}>"
        _unimportable[path] = value
    return path


def _defaults(make: Any) -> dict[str, Any]:
    parameters = inspect.signature(make).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


@cache
def _distributions() -> Mapping[str, list[Any]]:
    return metadata.packages_distributions()
