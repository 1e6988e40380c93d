"""Scores as probabilities. SciPy's versions take longer to dispatch than a small prediction does to run."""

import numpy as np


def softmax(scores: np.ndarray, axis: int) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


def log_softmax(scores: np.ndarray, axis: int) -> np.ndarray:
    gaps = scores - scores.max(axis=axis, keepdims=True)
    return gaps - np.log(np.exp(gaps).sum(axis=axis, keepdims=True))
