"""Choose a blend's weights by greedy selection with replacement (Caruana and others, 2004)."""

from collections.abc import Callable

import numpy as np

from assay.analyses.metrics import Outcomes

_STEPS = 20
_LEAST_WEIGHT = 0.025
"""A lighter member changes little, and costs a whole model at every prediction."""
_BAGS, _BAGGED_CELLS = 12, 60_000

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of mixed values (a line for each choice) and the truth: each line's mean loss."""

_LOSSES: dict[str, Loss] = {
    "mae": lambda mixed, truth: np.abs(mixed - truth).mean(axis=1),
    "mape": lambda mixed, truth: (np.abs(mixed - truth) / np.maximum(np.abs(truth), 1e-12)).mean(axis=1),
    "rmsle": lambda mixed, truth: np.square(np.log1p(mixed.clip(0)) - np.log1p(truth.clip(0))).mean(axis=1),
}


def choose_weights(members: dict[str, Outcomes], metric: str, rng: np.random.Generator) -> dict[str, float]:
    """By log loss for classes, whatever the metric: a score that counts rows is too coarse to choose by.

    On a small table the choice is averaged over resamples of the rows, so as not to fit their noise.
    """
    truth = next(iter(members.values())).truth
    has_classes = any(outcomes.probabilities is not None for outcomes in members.values())
    values = np.array([_mixable(outcomes) for outcomes in members.values()])
    loss = _log_loss if has_classes else _LOSSES.get(metric, _squared_error)
    bags = min(_BAGS, _BAGGED_CELLS // len(truth))
    samples = rng.integers(len(truth), size=(bags, len(truth))) if bags > 1 else [np.arange(len(truth))]
    weights = np.mean([_greedy(values[:, rows], truth[rows], loss) for rows in samples], axis=0)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    names, order = list(members), np.argsort(-weights, kind="stable")
    return {names[place]: float(weights[place] / weights.sum()) for place in order if weights[place]}


def _mixable(outcomes: Outcomes) -> np.ndarray:
    """The prediction, or the probability that was given to the true class."""
    if outcomes.probabilities is None:
        return outcomes.predicted
    return outcomes.probabilities[np.arange(len(outcomes.truth)), outcomes.truth]


def _log_loss(mixed: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return -np.log(mixed + 1e-12).mean(axis=1)


def _squared_error(mixed: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.square(mixed - truth).mean(axis=1)


def _greedy(values: np.ndarray, truth: np.ndarray, loss: Loss) -> np.ndarray:
    """Add the member that helps most, again and again, and keep the best mix that was met."""
    total, counts = np.zeros(values.shape[1]), np.zeros(len(values))
    best_loss, best_weights = np.inf, np.eye(len(values))[0]
    for step in range(1, _STEPS + 1):
        losses = np.nan_to_num(loss((total + values) / step, truth), nan=np.inf)
        chosen = int(losses.argmin())
        total += values[chosen]
        counts[chosen] += 1
        if losses[chosen] < best_loss:
            best_loss, best_weights = losses[chosen], counts / step
    return best_weights
