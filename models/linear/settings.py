"""Checks of the parameters that the linear models share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from assay.errors import InputError


def check_range(name: str, value: Any, low: float, high: float = np.inf, above: bool = False) -> float:
    """Return a finite number from `low` (or `above` it) to `high`."""
    number = isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))
    if not (number and low <= value <= high and not (above and value == low)):
        lower = f"above {low:g}" if above else f"of at least {low:g}"
        upper = f" and at most {high:g}" if np.isfinite(high) else ""
        raise InputError(f"{name} is {value!r}. Give a number {lower}{upper}.")
    return float(value)


def check_count(name: str, value: Any, most: int | None = None, why: str = "") -> int:
    """Return a whole number from 1 to `most`; `why` says where that limit comes from."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least 1.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {value}, but {why}. Give at most {most}.")
    return int(value)


def check_flags(estimator: object, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(estimator, name), bool | np.bool_):
            raise InputError(f"{name} is {value!r}. Give true or false.")
