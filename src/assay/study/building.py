"""Build a `Study` from a file, flags or keyword arguments, and word what is wrong with them."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from assay.errors import InputError, unknown
from assay.extensions import specs
from assay.study.settings import Study

STUDY_SUFFIXES = (".yaml", ".yml")

_TEXT_SETTINGS = (str | None, Study.model_fields["metric"].annotation)


def build_study(source: str | Path | None, settings: Mapping[str, Any] | None = None) -> Study:
    """`source` is a table or a study file. Dotted keys reach into sections.

    >>> study = build_study("sample:iris", {"models": ["cart"], "models.cart.max_depth": 2})
    >>> study.candidates, study.models
    (('cart',), {'cart': {'max_depth': 2}})
    """
    document: dict[str, Any] = {}
    folder = Path()
    if source is not None and Path(source).suffix.lower() in STUDY_SUFFIXES:
        folder = Path(source).parent
        _assign_all(document, _read_study_file(Path(source)), folder)
    elif source is not None:
        _assign_all(document, {"source": source}, Path())
    _assign_all(document, settings or {}, Path())
    return _with_code_folders(_validate(document), folder)


def change_study(study: Study, settings: Mapping[str, Any]) -> Study:
    document = study.model_dump(mode="json")
    _assign_all(document, settings, Path())
    return _with_code_folders(_validate(document), Path())


def _with_code_folders(study: Study, folder: Path) -> Study:
    """A rerun, a schedule and a Dask worker start elsewhere, and must find the user's modules too."""
    if study.code or not (paths := study.import_paths()):
        return study
    modules = filter(None, (sys.modules.get(re.split("[.:]", path)[0]) for path in paths))
    folders = [folder.absolute(), *filter(None, map(specs.folder_of, modules))]
    return study.model_copy(update={"code": tuple(dict.fromkeys(map(str, folders)))})


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `--set` flags. A value is YAML, except where the setting takes only text.

    >>> parse_assignments(["folds=3", "models.svm.C=1e-2", "split.group=no"])
    {'folds': 3, 'models.svm.C': 0.01, 'split.group': 'no'}
    """
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, such as folds=10, and not {assignment!r}.")
        key = key.strip()
        takes_text = _annotation(_path(key)) in _TEXT_SETTINGS and text != "null"
        settings[key] = text if takes_text or text in (",", "?", "-", "*") else _value(key, text)
    return settings


def _read_yaml(text: str | bytes) -> Any:
    """By the rules of YAML 1.2, under which the classes `yes` and `no` are words and 1e-3 is a number."""
    return YAML(typ="safe", pure=True).load(text)


def _value(key: str, text: str) -> Any:
    try:
        return _read_yaml(text)
    except YAMLError as error:
        raise InputError(
            f"Cannot read the value {text!r} of {key}. Put it in quotes if it is text."
        ) from error


def _read_study_file(path: Path) -> dict[str, Any]:
    try:
        document = _read_yaml(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open the study file {path}: {error.strerror}. Check the path.") from error
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML in UTF-8. Correct it: {error}") from error
    if not isinstance(document, dict) or "source" not in document:
        raise InputError(f"{path} must hold settings, `source` among them. `assay init FILE` writes one.")
    return document


def _assign_all(document: dict[str, Any], settings: Mapping[str, Any], folder: Path) -> None:
    for key, value in settings.items():
        if key == "score" and isinstance(value, Mapping):
            _assign_all(document, {f"score.{name}": each for name, each in value.items()}, folder)
            continue
        if key in ("source", "score.source", "score.output") and isinstance(value, str | Path):
            value = _locate(str(value), folder)
        if key == "code":
            value = [
                _locate(str(each), folder) for each in (value if isinstance(value, list | tuple) else [value])
            ]
        if (
            key == "models"
            and isinstance(value, list | tuple)
            and any(hasattr(each, "fit") for each in value)
        ):
            value = {
                each if isinstance(each, str) else type(each).__name__: {} if isinstance(each, str) else each
                for each in value
            }
        if key == "metric":
            document.pop("metric", None)  # A new scorer takes none of an earlier one's parameters.
        if key == "models" and not isinstance(value, Mapping):
            key = "candidates"
        elif key == "models" and value and "candidates" not in settings:
            document["candidates"] = list(value)
        if key == "candidates" and isinstance(value, str):
            value = [name.strip() for name in value.split(",") if name.strip()]
        for part in reversed(_path(str(key))):
            value = {part: value}
        _merge(document, value, [])


def _locate(source: str, folder: Path) -> str:
    if "://" in source or source.startswith("sample:"):
        return source
    return str((folder / Path(source).expanduser()).absolute())


def _path(key: str) -> list[str]:
    """Split at the dots, except those inside a column's name."""
    parts = key.split(".")
    return [parts[0], ".".join(parts[1:-1]), parts[-1]] if parts[0] == "columns" and parts[3:] else parts


def _merge(document: dict[str, Any], changes: Mapping[Any, Any], path: list[str]) -> None:
    for key, value in changes.items():
        name = str(key)
        if value is None and not path[1:] and _is_mapping(_annotation([*path, name])):
            value = {}  # An empty section in YAML.
        if _is_object(value):
            document[name] = specs.describe(value)
        elif isinstance(value, Mapping):
            if not isinstance(document.get(name), dict):
                document[name] = {}
            _merge(document[name], value, [*path, name])
        else:
            document[name] = _plain(value)


def _plain(value: Any) -> Any:
    """Python callers pass tuples and NumPy values, which JSON lacks."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if _is_object(value):
        return specs.describe(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _is_object(value: object) -> bool:
    """An estimator, a transformer or a scorer of the user's."""
    return callable(value) or hasattr(value, "fit")


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _is_mapping(annotation: Any) -> bool:
    return get_origin(annotation) is dict or _is_section(annotation)


def _annotation(path: Sequence[object]) -> Any:
    annotation: Any = Study
    for part in path:
        if get_origin(annotation) is dict:
            annotation = get_args(annotation)[1]
        elif _is_section(annotation) and part in annotation.model_fields:
            annotation = annotation.model_fields[part].annotation
        else:
            return None
    return annotation


def _validate(document: dict[str, Any]) -> Study:
    try:
        return Study.model_validate(document)
    except ValidationError as error:
        # Pydantic's own text repeats the input, which may hold a password.
        raise _worded(error.errors()[0]) from None


def _worded(problem: ErrorDetails) -> InputError:
    place = problem["loc"]
    while _annotation(place) is None and problem["type"] != "extra_forbidden":
        place = place[:-1]  # Drops the names that pydantic gives to the members of a union.
    key = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        prefix = "".join(f"{part}." for part in place[:-1])
        return unknown("setting", key, _keys(_annotation(place[:-1]), prefix))
    if key == "format":
        return InputError(f"The study has format {problem['input']!r}, from a later assay. Upgrade assay.")
    if key == "name":
        return InputError(
            "A study's name is up to 100 letters, digits, spaces, dots, dashes and underscores."
        )
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return unknown(f"value of {key}:", problem["input"], choices)
    reason = problem["msg"].removeprefix("Value error, ")
    given = "" if isinstance(problem["input"], dict) or key == "source" else f" ({problem['input']!r})"
    return InputError(f"The setting {key}{given} is not valid: {reason[0].lower()}{reason[1:]}.")


def _keys(section: type[BaseModel], prefix: str) -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        if _is_section(field.annotation):
            keys += _keys(field.annotation, f"{prefix}{name}.")  # type: ignore[arg-type]
    return keys
