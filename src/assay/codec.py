"""The one stored form of models and task outputs: JSON, with the arrays beside it in NumPy's format.

Nothing is pickled. Loading builds only classes marked `@storable`, and runs none of their code. A class is
stored by its name and attributes, so renaming either one needs an entry in `assay.migrations`.
An estimator or a transformer of the user's own is stored by `assay.extensions.storage`.
"""

import hashlib
import inspect
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from assay import migrations
from assay.errors import InputError
from assay.extensions import storage

FORMAT_VERSION = 2

_Class = TypeVar("_Class", bound=type)
_classes: dict[str, type] = {}
_importers: list[Callable[[str], object]] = []


def storable(cls: _Class) -> _Class:
    """Allow a class (plain, dataclass or named tuple) in stored files."""
    first = _classes.setdefault(cls.__name__, cls)
    if first.__module__ != cls.__module__:
        raise TypeError(f"{cls.__module__} and {first.__module__} both store a class named {cls.__name__}.")
    return cls


def on_unknown_class(importer: Callable[[str], object]) -> None:
    """Let a package that imports lazily define a class when a stored file names it."""
    _importers.append(importer)


def save(value: object, path: Path) -> None:
    """Write `path` (.json) and, if the value holds arrays, the .npz file of the same name."""
    arrays: dict[str, Any] = {}
    document = {"format": FORMAT_VERSION, "value": _encode(value, arrays)}
    if arrays:
        np.savez(path.with_suffix(".npz"), allow_pickle=False, **arrays)
    path.write_text(json.dumps(document, ensure_ascii=False, allow_nan=False), encoding="utf-8")


def size(value: object) -> int:
    """About how many bytes `save` would write."""
    arrays: dict[str, Any] = {}
    return len(json.dumps(_encode(value, arrays))) + sum(array.nbytes for array in arrays.values())


def checksum(value: object) -> str:
    """Equal for values that would be stored alike."""
    arrays: dict[str, Any] = {}
    total = hashlib.sha256(json.dumps(_encode(value, arrays)).encode())
    for array in arrays.values():
        total.update(array.tobytes())
    return total.hexdigest()


def foreign_needs(path: Path) -> tuple[dict[str, str], set[str]]:
    """The user's own types in a stored value, with their folders; and the packages of other types."""
    folders: dict[str, str] = {}
    packages: set[str] = set()

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("$") == "foreign":
            folders.update({name: folder for name, folder in node["types"].items() if folder})
            packages.update(node["packages"])
        return node

    json.loads(path.read_text(encoding="utf-8"), object_hook=note)
    return folders, packages


def load(path: Path) -> Any:
    """Read what `save` wrote."""
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        if document["format"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {document['format']}, from a later assay. Upgrade assay.")
        outdated = document["format"] < FORMAT_VERSION
        if not path.with_suffix(".npz").exists():
            return _decode(document["value"], {}, outdated)
        with np.load(path.with_suffix(".npz"), allow_pickle=False) as arrays:
            return _decode(document["value"], arrays, outdated)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot open {path} ({error!r}). Restore it, or run the study again.") from error


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_encode(item, arrays) for item in items]

    name = type(value).__name__
    if _classes.get(name) is type(value):
        state = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {"$": "object", "class": name, "state": dict(zip(state, each(state.values()), strict=True))}
    match value:
        case np.bool_() | np.number() | np.str_():
            return _encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"$": "float", "text": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return each(value)
        case tuple() if type(value) is tuple:
            return {"$": "tuple", "items": each(value)}
        case dict():
            return {"$": "dict", "keys": each(value), "values": each(value.values())}
        case np.ndarray() if value.dtype == object:
            return {"$": "objects", "shape": value.shape, "items": each(value.ravel())}
        case np.ndarray():
            key = str(len(arrays))
            arrays[key] = value
            return {"$": "array", "key": key}
        case pd.RangeIndex():
            return {"$": "range", "parts": [value.start, value.stop, value.step, value.name]}
        case pd.MultiIndex():
            return {"$": "levels", "parts": each([value.to_frame(index=False), list(value.names)])}
        case pd.Index():
            return {"$": "index", "parts": each([value.array, value.name])}
        case pd.Series():
            return {"$": "series", "parts": each([value.array, value.index, value.name])}
        case pd.DataFrame():
            columns = [column.array for _, column in value.items()]
            return {"$": "frame", "parts": each([columns, value.index, value.columns])}
        case pd.Categorical():
            return {"$": "categorical", "parts": each([value.codes, value.categories, value.ordered])}
        case pd.api.extensions.ExtensionArray():
            if type(value) is pd.arrays.NumpyExtensionArray or value.dtype.kind == "M":
                return _encode(np.asarray(value), arrays)
            return {"$": "column", "parts": [each(value.to_numpy(object, na_value=None)), str(value.dtype)]}
    if storage.is_foreign(value):
        files, types, packages = storage.pack(value)
        contents = {file: _encode(np.frombuffer(data, np.uint8), arrays) for file, data in files.items()}
        return {"$": "foreign", "files": contents, "types": types, "packages": packages}
    raise TypeError(f"Cannot store a {name}. Keep plain values and arrays, or mark the class @storable.")


def _decode(node: Any, arrays: Mapping[str, np.ndarray], outdated: bool) -> Any:
    def decode(part: Any) -> Any:
        return _decode(part, arrays, outdated)

    if isinstance(node, list):
        return [decode(item) for item in node]
    if not isinstance(node, dict):
        return node
    match node["$"]:
        case "object":
            name = migrations.class_name(node["class"]) if outdated else node["class"]
            cls = _find_class(name)  # First, because its module defines the classes of its parts.
            state = {key: decode(item) for key, item in node["state"].items()}
            if outdated:
                migrations.upgrade_state(name, state)
            return _build(cls, state)
        case "foreign":
            files = {file: decode(data).tobytes() for file, data in node["files"].items()}
            return storage.unpack(storage.Packed(files, node["types"], node["packages"]))
        case "float":
            return float(node["text"])
        case "tuple":
            return tuple(decode(node["items"]))
        case "dict":
            return dict(zip(decode(node["keys"]), decode(node["values"]), strict=True))
        case "objects":
            return np.fromiter(decode(node["items"]), object).reshape(node["shape"])
        case "array":
            return arrays[node["key"]]
    return _PANDAS[node["$"]](*decode(node["parts"]))


_PANDAS: dict[str, Callable[..., object]] = {
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "levels": lambda frame, names: pd.MultiIndex.from_frame(frame, names=names),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    "series": lambda values, index, name: pd.Series(values, index, values.dtype, name),
    "frame": lambda columns, index, names: (
        pd.DataFrame(
            {place: pd.Series(column, dtype=column.dtype) for place, column in enumerate(columns)},
            index=pd.RangeIndex(len(index)),
        )
        .set_axis(index)
        .set_axis(names, axis=1)
    ),
    "categorical": lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    "column": lambda values, dtype: pd.array(values, dtype),
}


def _find_class(name: str) -> type:
    for importer in _importers:
        if name not in _classes:
            importer(name)
    if name not in _classes:
        raise InputError(f"The stored file names a class {name!r} that this assay lacks. Upgrade assay.")
    return _classes[name]


def _build(cls: type, state: dict[str, Any]) -> object:
    if issubclass(cls, tuple):
        return cls(**state)
    instance: object = object.__new__(cls)
    vars(instance).update(_default_parameters(cls) | state)
    return instance


def _default_parameters(cls: type) -> dict[str, Any]:
    """An estimator or a step that was stored before it had some parameter gets that parameter's default."""
    if not hasattr(cls, "get_params"):
        return {}
    parameters = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
