"""Between a user's table and the matrix of state numbers that the algorithms see."""

import re
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from assay.errors import InputError, quoted
from assay.models.network.tables import CODE, MISSING, MOST_STATES, NetworkTables

MOST_WHOLE_NUMBERS = 100
MOST_FRACTIONS = 10
_NUMBER = r"[-+]?(?:inf|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"


def named_columns(X: Any) -> dict[str, pd.Series]:
    """The columns by the text of their names: x0, x1, ... where they have none."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise InputError("A network takes a table. Pass a DataFrame with a column for each variable.")
        X = pd.DataFrame(X).add_prefix("x")
    columns = {str(name): column for name, column in X.items()}
    if len(columns) < X.shape[1]:
        names = X.columns.astype(str)
        raise InputError(f"Columns share a name: {quoted(names[names.duplicated()].unique())}. Rename them.")
    if X.empty:
        raise InputError(f"The table has {len(X)} rows and {X.shape[1]} columns. Give at least one of each.")
    return columns


def learn_states(name: str, column: pd.Series) -> tuple[list[Any], np.ndarray]:
    """A column's states and codes. A categorical keeps its own, in order; other values are sorted.

    >>> learn_states("doors", pd.Series([4, None, 2]))
    ([2, 4], array([ 1, -1,  0], dtype=int16))
    """
    codes, values = _factorize(column)
    if column.dtype.kind in "fiu":
        whole = all(isinstance(value, int) for value in values)
        if len(values) > (MOST_WHOLE_NUMBERS if whole else MOST_FRACTIONS):
            raise InputError(
                f"Column {name!r} holds {len(values):,} different numbers; a network needs states. Cut it "
                "into bins (pandas.qcut; a study does so itself), or make it categorical to keep every value."
            )
    states = list({str(value): value for value in values}.values())
    if not isinstance(column.dtype, pd.CategoricalDtype):
        states.sort(key=lambda state: (isinstance(state, str), state))
    if not states:
        raise InputError(f"Column {name!r} is empty. Drop it, or give its number of states in `hidden`.")
    if len(states) > MOST_STATES:
        raise InputError(f"Column {name!r} has more than {MOST_STATES:,} states. Drop it, or merge states.")
    return states, _recode(codes, find_states(values, states))


def code_rows(X: Any, network: NetworkTables, ignored: Collection[str]) -> np.ndarray:
    """Match columns by name. An ignored variable, and a value that is no state, count as missing."""
    columns = named_columns(X)
    absent = [name for name in network.names if name not in columns and name not in ignored]
    if absent:
        raise InputError(f"The table lacks {quoted(absent)}. Add each as a column, empty if it is unknown.")
    coded = np.full((len(network.names), len(X)), MISSING, CODE)
    for node, (name, states) in enumerate(zip(network.names, network.states, strict=True)):
        if name in ignored:
            continue
        codes, values = _factorize(columns[name])
        places = find_states(values, states)
        coded[node] = _recode(codes, places)
        if MISSING in places and (strange := codes[(coded[node] < 0) & (codes >= 0)]).size:
            shown = quoted(values[code] for code in np.unique(strange))
            message = f"{name!r} has no state {shown}, so {strange.size:,} of its cells count as missing."
            warnings.warn(message, stacklevel=2)
    return np.ascontiguousarray(coded.T)


def find_states(values: Sequence[Any], states: Sequence[Any]) -> list[int]:
    """Each value's place among the states, or -1. Case is ignored where that leaves one choice.

    >>> find_states([True, "1", 1.0, "no"], ["TRUE", 1])
    [0, 1, 1, -1]
    """
    exact = {str(state): place for place, state in enumerate(states)}
    folded: dict[str, int] = {}
    for text, place in exact.items():
        folded[text.casefold()] = MISSING if text.casefold() in folded else place
    texts = (str(value) if str(value) in exact else str(_plain(value)) for value in values)
    return [exact.get(text, folded.get(text.casefold(), MISSING)) for text in texts]


def find_interval(value: Any, states: Sequence[Any]) -> int:
    """The place of the state, written as an interval, that holds a number; or -1.

    >>> find_interval("7", ["(-inf, 2.5]", "(2.5, 7]", "(7, inf)"]), find_interval("x", ["(0, 1]"])
    (1, -1)
    """
    if re.fullmatch(_NUMBER, str(value)):
        for place, state in enumerate(states):
            ends = re.fullmatch(rf"\(({_NUMBER}), ({_NUMBER})[])]", str(state))
            if ends and float(ends[1]) < float(value) <= float(ends[2]):
                return place
    return MISSING


def distinct_rows(codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each different row once, sorted, with its total weight. A fit gains 1.8 times over `np.unique`."""
    keys, span = np.zeros(len(codes), np.int64), 1
    columns = np.ascontiguousarray(codes.T)
    for column, highest in zip(columns, columns.max(axis=1, initial=0).tolist(), strict=True):
        if span * (highest + 2) >= 1 << 62:
            seen, keys = np.unique(keys, return_inverse=True)
            span = len(seen)
            if span == len(codes):
                break
        keys *= highest + 2
        keys += column
        span *= highest + 2
    seen, groups = np.unique(keys, return_inverse=True)
    examples = np.empty(len(seen), np.intp)
    examples[groups] = np.arange(len(codes))
    return codes[examples], np.bincount(groups, weights)


def _factorize(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    array = column.array
    codes, values = (
        (array.codes, array.categories) if isinstance(array, pd.Categorical) else array.factorize()
    )
    return codes, [_plain(value) for value in values.tolist()]


def _recode(codes: np.ndarray, places: list[int]) -> np.ndarray:
    return np.array([*places, MISSING], CODE)[codes]


def _plain(value: Any) -> Any:
    """A value that can be stored. One empty cell turns a column of 1 and 2 into 1.0 and 2.0: undo that."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) else str(value)
