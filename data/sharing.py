"""Let the candidates of a study share the costly steps that they learn from the same rows."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from assay.data.prepared import TrainingRows
from assay.data.steps import Step

_MOST_BYTES = 400_000_000
_MOST_ENTRIES = 64
_MOST_CELLS = 10_000_000
"""Few candidates take more, and the result would be pushed out before another could use it."""

Learned = tuple[list[Step], TrainingRows]
"""Fitted steps, and the training rows as they left them. Neither may be written to."""


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    learned: Learned | None = None
    size: int = 0


_lock = threading.Lock()
_entries: OrderedDict[str, _Entry] = OrderedDict()


def shared(
    learn: Callable[[list[Step], TrainingRows, int], Learned],
    steps: list[Step],
    rows: TrainingRows,
    seed: int,
) -> Learned:
    """`learn(steps, rows, seed)`, remembered by the content of all three, so that no result can change."""
    if rows.X.size > _MOST_CELLS:
        return learn(steps, rows, seed)
    key = _digest(steps, rows, seed)
    with _lock:
        entry = _entries.setdefault(key, _Entry())
        _entries.move_to_end(key)
    with entry.lock:  # A second thread waits for the first one's result.
        if entry.learned is None:
            entry.learned = learn(steps, rows, seed)
            entry.size = 8 * entry.learned[1].X.size
    with _lock:
        while len(_entries) > _MOST_ENTRIES or sum(each.size for each in _entries.values()) > _MOST_BYTES:
            _entries.popitem(last=False)
    return entry.learned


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
