"""Pass a study's settings to a flow, although Prefect refuses parameters above 512 KiB."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_LONGEST_SETTING = 10_000
_PLACEHOLDER = "(too long to show)"

_long_settings: ContextVar[dict[str, Any]] = ContextVar("long_settings")


@contextmanager
def as_parameter(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the settings with a placeholder for each long one. A flow called in the block can restore them.

    >>> with as_parameter({"folds": 3, "columns": dict.fromkeys(map(str, range(9999)))}) as parameter:
    ...     parameter, len(from_parameter(parameter)["columns"])
    ({'folds': 3, 'columns': '(too long to show)'}, 9999)
    """
    long = {key: value for key, value in settings.items() if _length(value) > _LONGEST_SETTING}
    parameter = settings | dict.fromkeys(long, _PLACEHOLDER)
    if _length(parameter) > 20 * _LONGEST_SETTING:  # Thousands of dotted keys, each of them short.
        long, parameter = settings, {_PLACEHOLDER: _PLACEHOLDER}
    token = _long_settings.set(long)
    try:
        yield parameter
    finally:
        _long_settings.reset(token)


def from_parameter(parameter: dict[str, Any]) -> dict[str, Any]:
    if _PLACEHOLDER in parameter:
        return _long_settings.get()
    return {
        key: _long_settings.get()[key] if value == _PLACEHOLDER else value for key, value in parameter.items()
    }


def _length(value: object) -> int:
    return len(json.dumps(value, default=repr))
