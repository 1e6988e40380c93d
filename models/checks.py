"""Checks of parameters, made at `fit`. Each returns the value as a plain Python one."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from assay.errors import InputError, unknown

UNLIMITED = 2**31 - 1


def check_count(name: str, value: Any, least: int = 1, most: int | None = None, why: str = "") -> int:
    """A whole number from `least` to `most`; `why` says where that limit comes from."""
    if not _is_count(value, least):
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")
    if most is not None and value > most:
        raise InputError(f"{name} is {value}{f', but {why}' if why else ''}. Give at most {most}.")
    return int(value)


def check_limit(name: str, value: Any, least: int = 1) -> int:
    """A count for which any huge number means no limit. The result fits a kernel's 32 bits."""
    return min(check_count(name, value, least), UNLIMITED)


def check_counts(name: str, value: Any) -> tuple[int, ...]:
    """One number stands for a list of one.

    >>> check_counts("sizes", 8), check_counts("sizes", [8, 4])
    ((8,), (8, 4))
    """
    counts = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not all(_is_count(count, 1) for count in counts):
        raise InputError(f"{name} is {value!r}. Give a list of whole numbers of at least 1.")
    return tuple(map(int, counts))


def check_number(
    name: str, value: Any, *, zero: bool = True, most: float = math.inf, below: float = math.inf
) -> float:
    """A finite number that is not negative."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 <= number < below and number <= most and (zero or number > 0)):
        bounds = ["of at least 0" if zero else "above 0"]
        bounds += [f"{word} {top:g}" for word, top in (("at most", most), ("below", below)) if top < math.inf]
        raise InputError(f"{name} is {value!r}. Give a finite number {' and '.join(bounds)}.")
    return number


def check_positive(name: str, value: Any) -> float:
    return check_number(name, value, zero=False)


def check_share(name: str, value: Any) -> float:
    return check_number(name, value, zero=False, most=1)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}. Give true or false.")
    return bool(value)


def check_verbose(value: Any) -> None:
    if not isinstance(value, bool):
        check_count("verbose", value, 0)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)
    return value


def generator(random_state: Any) -> np.random.Generator:
    """From a seed, None, or either of NumPy's random states."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(UNLIMITED)
    elif not (random_state is None or isinstance(random_state, np.random.Generator)):
        check_count("random_state", random_state, 0)
    return np.random.default_rng(random_state)


def scikit_learn_draws(random_state: Any) -> np.random.RandomState:
    """One seed gives scikit-learn's draws. What it would not take is read, or refused, as any other seed."""
    if isinstance(random_state, Integral):
        check_count("random_state", random_state, 0)
    try:
        return check_random_state(random_state)
    except ValueError:
        return np.random.RandomState(generator(random_state).integers(UNLIMITED))


def _is_count(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
