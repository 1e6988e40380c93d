"""Checks of the networks' parameters, made at `fit`."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from assay.errors import InputError, unknown


def check_count(name: str, value: object) -> int:
    if not _is_count(value):
        raise InputError(f"{name} is {value!r}. Give a whole number that is 1 or more.")
    return int(np.asarray(value))


def check_counts(name: str, value: object) -> tuple[int, ...]:
    """One number stands for a list of one.

    >>> check_counts("sizes", 8), check_counts("sizes", [8, 4])
    ((8,), (8, 4))
    """
    counts: list[Any] = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not all(map(_is_count, counts)):
        raise InputError(f"{name} is {value!r}. Give a list of whole numbers that are 1 or more.")
    return tuple(map(int, counts))


def check_number(name: str, value: object, zero: bool = True, below: float = math.inf) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not 0 <= number < below or (number == 0 and not zero):
        least = "0 or more" if zero else "above 0"
        most = "" if below == math.inf else f" and below {below:g}"
        raise InputError(f"{name} is {value!r}. Give a finite number that is {least}{most}.")
    return number


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}. Give true or false.")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)
    return value


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
