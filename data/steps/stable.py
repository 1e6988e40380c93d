"""Stable learning: weight the training rows so that the features become uncorrelated."""

import numpy as np
from scipy.special import softmax

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, number_names, numbers, reweighted
from assay.data.steps.scale import z_scores
from assay.language import say
from assay.models.threads import one_blas_thread

# Trades what is left of the correlations against the evenness of the weights.
_EVENNESS = 0.02
_MOST_ITERATIONS = 200


class StableWeights(Step):
    """Minimise the squared weighted correlations among the numeric features. Needs no gaps.

    A model that is wrong in form leans on whatever happens to be correlated with the true causes, and fails
    when that correlation shifts. Without the correlation, it has nothing to lean on. With w = softmax(θ),
    this minimises  Σ_{j≠k} corr_w(x_j, x_k)² / p  +  λ n Σ w²,  by L-BFGS. The target plays no part.

    Attributes
    ----------
    before_, after_
        The largest absolute correlation between two features, without and with the weights.
    effective_share_
        The effective sample size, as a share of the rows.
    """

    takes_gaps = False

    def changes_rows(self) -> bool:
        return True

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        from scipy.optimize import minimize

        matrix = numbers(rows.X, number_names(rows.X))
        scores = z_scores(matrix[:, matrix.max(axis=0) > matrix.min(axis=0)])
        logits = np.zeros(len(scores))
        self.before_ = _largest_correlation(scores, softmax(logits))
        if scores.shape[1] > 1:
            options = {"maxiter": _MOST_ITERATIONS, "gtol": 0, "ftol": 1e-6}
            with one_blas_thread():  # Waking threads costs more than these small products.
                logits = minimize(_objective, logits, (scores,), "L-BFGS-B", jac=True, options=options).x
        weights = softmax(logits)
        self.after_ = _largest_correlation(scores, weights)
        self.effective_share_ = float(1 / (weights @ weights) / len(weights))
        return reweighted(rows, weights)

    def describe(self) -> list[Block]:
        text = say(
            "Stable-learning weights took the largest correlation between features from {before:.2f} to "
            "{after:.2f}. The weighted rows hold as much information as {share:.0%} of the unweighted ones.",
            before=self.before_,
            after=self.after_,
            share=self.effective_share_,
        )
        return [Text(text)]


def _correlations(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows standardised under the weights, and their correlations with a zero diagonal."""
    centred = scores - weights @ scores
    centred /= np.sqrt(weights @ centred**2)
    correlations = centred.T @ (centred * weights[:, None])
    np.fill_diagonal(correlations, 0)
    return centred, correlations


def _largest_correlation(scores: np.ndarray, weights: np.ndarray) -> float:
    return float(np.abs(_correlations(scores, weights)[1]).max(initial=0))


def _objective(logits: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    weights, (rows, columns) = softmax(logits), scores.shape
    centred, correlations = _correlations(scores, weights)
    squares = (correlations**2).sum(axis=0)
    by_weight = 2 * (((centred @ correlations) * centred).sum(axis=1) - centred**2 @ squares) / columns
    by_weight += 2 * _EVENNESS * rows * weights
    value = squares.sum() / columns + _EVENNESS * rows * (weights @ weights)
    return value, weights * (by_weight - weights @ by_weight)
