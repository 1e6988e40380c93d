"""Give each distinct item of a Python list a number. On most data this takes longer than mining.

With `pandas.factorize` in its place, a whole fit of FP-growth takes 1.4 to 1.7 times as long.
"""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from assay.errors import InputError
from assay.models.threads import kernel


def number_items(entries: list[Any]) -> tuple[np.ndarray, pa.Array]:
    """The number of each entry, and the items in the order of their first appearance.

    >>> codes, items = number_items(["tea", "jam", "tea"])
    >>> codes.tolist(), items.to_pylist()
    ([0, 1, 0], ['tea', 'jam'])
    """
    return _number_texts(entries) or _number_objects(entries)


def _number_texts(texts: list[Any]) -> tuple[np.ndarray, pa.Array] | None:
    """Joining is Python's quickest way to read many strings. None unless all are text without a NUL."""
    try:
        text, entries = np.frombuffer("\0".join(texts).encode() + b"\0", np.uint8), len(texts)
    except (TypeError, UnicodeEncodeError):
        return None
    if len(text) - np.count_nonzero(text) != entries:
        return None
    codes, bounds = np.empty(entries, np.int32), np.zeros(entries + 1, np.int64)
    slots, letters = np.zeros(2 << entries.bit_length(), np.int32), np.empty(len(text), np.uint8)
    distinct = _number(text, slots, bounds, letters, codes)
    buffers = [None, pa.py_buffer(bounds[: distinct + 1].astype(np.int32)), pa.py_buffer(letters)]
    return codes, pa.Array.from_buffers(pa.string(), distinct, buffers)


def _number_objects(entries: list[Any]) -> tuple[np.ndarray, pa.Array]:
    numbering: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(numbering.__getitem__, entries), np.int32, len(entries))
        items = pa.array(list(numbering), from_pandas=True)
    except (TypeError, OverflowError, UnicodeEncodeError, pa.ArrowInvalid) as error:
        raise InputError(
            f"Items must be all text or all numbers ({error}). Convert them with str."
        ) from error
    if pa.types.is_nested(items.type):
        raise InputError("Items must be all text or all numbers, not tuples. Convert them with str.")
    return codes, items


@kernel
def _number(
    text: np.ndarray, slots: np.ndarray, bounds: np.ndarray, letters: np.ndarray, codes: np.ndarray
) -> int:
    """An open hash table of item numbers, from 1. Each new item is added to `letters`, within `bounds`."""
    keys = np.empty(len(codes), np.uint64)
    distinct, stop, mask = 0, 0, len(slots) - 1
    for entry in range(len(codes)):
        start, key = stop, np.uint64(0)
        while text[np.uint64(stop)]:
            key = key * np.uint64(257) + np.uint64(text[np.uint64(stop)])
            stop += 1
        length, stop = stop - start, stop + 1
        slot = np.int64(key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while slots[slot]:
            item = np.uint32(slots[slot] - 1)
            if keys[item] == key and bounds[item + 1] - bounds[item] == length:
                differences = 0
                for place in range(length if length > 7 else 0):  # A short item's key is the item itself.
                    differences |= letters[np.uint64(bounds[item] + place)] ^ text[np.uint64(start + place)]
                if not differences:
                    break
            slot = (slot + 1) & mask
        if not slots[slot]:
            for place in range(length):
                letters[bounds[distinct] + place] = text[start + place]
            keys[distinct], bounds[distinct + 1] = key, bounds[distinct] + length
            distinct += 1
            slots[slot] = distinct
        codes[entry] = slots[slot] - 1
    return distinct
