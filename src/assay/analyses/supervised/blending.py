"""Choose a blend's weights by greedy selection with replacement (Caruana and others, 2004)."""

from collections.abc import Callable

import numpy as np

from assay.analyses.adjustments import to_mixing_scale
from assay.analyses.metrics import Outcomes, weighed

_STEPS = 20
_LEAST_WEIGHT = 0.025
"""A lighter member changes little, and costs a whole model at every prediction."""
_MOST_CELLS = 150_000
_BAGS, _BAGGED_CELLS = 12, 60_000

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of mixed values (a line for each choice) and the truth: each line's loss on each row."""

_LOSSES: dict[str, Loss] = {
    "mae": lambda mixed, truth: np.abs(mixed - truth),
    "mape": lambda mixed, truth: np.abs(mixed - truth) / np.maximum(np.abs(truth), 1e-12),
    "rmsle": lambda mixed, truth: np.square(np.log1p(mixed.clip(0)) - np.log1p(truth.clip(0))),
}


def choose_weights(members: dict[str, Outcomes], metric: str, rng: np.random.Generator) -> dict[str, float]:
    """By log loss for classes, whatever the metric: a score that counts rows is too coarse to choose by.

    On a small table the choice is averaged over resamples of the rows, so as not to fit their noise.
    """
    first = next(iter(members.values()))
    values = np.array([_mixable(outcomes) for outcomes in members.values()])
    loss = _LOSSES.get(metric, _squared_error) if first.probabilities is None else _log_loss
    count, cells = len(first.truth), values[0].size
    samples = [np.arange(0, count, 1 + cells // _MOST_CELLS)]
    if (bags := min(_BAGS, _BAGGED_CELLS // max(cells, 1))) > 2:
        samples = list(rng.integers(count, size=(bags, count)))
    weights = np.mean([_greedy(values[..., rows], first.take(rows), loss) for rows in samples], axis=0)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    names, order = list(members), np.argsort(-weights, kind="stable")
    return {names[place]: float(weights[place] / weights.sum()) for place in order if weights[place]}


def _mixable(outcomes: Outcomes) -> np.ndarray:
    """The predictions, or each wrong class's log odds against the true one, with the rows last."""
    if outcomes.probabilities is None:
        return outcomes.predicted
    logs = to_mixing_scale(outcomes.probabilities).astype(np.float32)
    is_true = outcomes.truth[:, None] == np.arange(logs.shape[1])
    return (logs[~is_true].reshape(len(logs), -1) - logs[is_true][:, None]).T


def _log_loss(mixed: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.log1p(np.exp(mixed).sum(axis=1))


def _squared_error(mixed: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.square(mixed - truth)


def _greedy(values: np.ndarray, outcomes: Outcomes, loss: Loss) -> np.ndarray:
    """Add the member that helps most, again and again, and keep the best mix that was met."""
    total, counts = np.zeros_like(values[0]), np.zeros(len(values))
    best_loss, best_weights = np.inf, np.eye(len(values))[0]
    for step in range(1, _STEPS + 1):
        by_row = weighed(loss((total + values) / step, outcomes.truth), outcomes.weights)
        losses = np.nan_to_num(by_row.mean(axis=1, dtype=np.float64), nan=np.inf)
        chosen = int(losses.argmin())
        total += values[chosen]
        counts[chosen] += 1
        if losses[chosen] < best_loss:
            best_loss, best_weights = losses[chosen], counts / step
    return best_weights
