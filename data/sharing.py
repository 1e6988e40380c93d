"""Fit steps. The candidates of a study share the costly ones that they fit on the same rows."""

import copy
import hashlib
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
import pandas as pd

from assay.data.prepared import TrainingRows
from assay.data.steps import Step

_MOST_BYTES = 400_000_000
_MOST_ENTRIES = 64
_MOST_CELLS = 10_000_000
"""Few candidates take more, and the result would be pushed out before another could use it."""

FittedSteps = tuple[list[Step], TrainingRows]
"""Fitted steps, and the training rows as they left them. Neither may be written to."""


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    result: FittedSteps | None = None
    size: int = 0


_lock = threading.Lock()
_entries: OrderedDict[str, _Entry] = OrderedDict()


def learn_steps(unfitted: list[Step], rows: TrainingRows, seed: int) -> FittedSteps:
    fitted = [copy.copy(step) for step in unfitted]
    for step in fitted:
        # A stream for each step, so that its draws do not depend on which steps ran, or were shared, before.
        rows = step.learn(rows, np.random.default_rng([seed, crc32(type(step).__name__.encode())]))
    return fitted, rows


def learn_shared(steps: list[Step], rows: TrainingRows, seed: int) -> FittedSteps:
    """`learn_steps`, remembered by the content of its arguments, so that no result can change."""
    if rows.X.size > _MOST_CELLS:
        return learn_steps(steps, rows, seed)
    key = _digest(steps, rows, seed)
    with _lock:
        entry = _entries.setdefault(key, _Entry())
        _entries.move_to_end(key)
    with entry.lock:  # A second thread waits for the first one's result.
        if entry.result is None:
            entry.result = learn_steps(steps, rows, seed)
            entry.size = 8 * entry.result[1].X.size
    with _lock:
        while len(_entries) > _MOST_ENTRIES or sum(each.size for each in _entries.values()) > _MOST_BYTES:
            _entries.popitem(last=False)
    return entry.result


def _digest(steps: list[Step], rows: TrainingRows, seed: int) -> str:
    settings = [(type(step).__name__, step.get_params()) for step in steps]
    types = [(name, str(dtype)) for name, dtype in rows.X.dtypes.items()]
    arrays = [rows.y, rows.sample_weight, rows.groups, rows.times]
    given = [None if values is None else str(values.dtype) for values in arrays]
    digest = hashlib.sha256(
        repr((settings, seed, types, given, rows.target, rows.has_classes, rows.sources)).encode()
    )
    parts = [rows.X.index, *(pd.Series(values) for values in arrays if values is not None)]
    for _, column in rows.X.items():
        parts.append(column)
        if isinstance(column.dtype, pd.CategoricalDtype):  # Their order passes through to the estimator.
            parts.append(column.dtype.categories)
    for part in parts:
        digest.update(
            np.int64(len(part)).tobytes() + pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes()
        )
    return digest.hexdigest()
