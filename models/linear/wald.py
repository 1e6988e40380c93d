"""Wald and likelihood-ratio tests of a logistic fit without a penalty, and the signs of separation."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from assay.codec import storable
from assay.models.checks import check_share
from assay.models.linear.design import Design
from assay.models.linear.factor import invert
from assay.models.linear.inference import (
    INTERCEPT,
    coefficient_tests,
    group_by_source,
    joint_statistic,
    term_table,
)
from assay.models.linear.likelihood import Likelihood, damped_cholesky

MOST_TESTED_PARAMETERS = 1500
# A term is separated when fitted probabilities of 0 and 1 have multiplied its variance this much, and one
# standard deviation of its independent part moves the log odds by an amount this uncertain.
_INFLATION, _UNCERTAIN_LOG_ODDS = 50.0, 3.0


@storable
class LogisticEvidence(NamedTuple):
    """What the tests need. The arrays have a row for each class but the first, and a column for each term."""

    estimated: np.ndarray
    """For each term, the intercept first, whether it is in the arrays: a redundant one is not."""
    errors: np.ndarray
    separated: np.ndarray
    root: np.ndarray
    """Its products with itself over the last axis are the correlations of the estimates."""
    deviance: float
    null_deviance: float


def gather_evidence(
    likelihood: Likelihood, design: Design, coef: np.ndarray, converged: bool
) -> LogisticEvidence:
    """Standard errors are NaN for a fit that has not converged, or has too many parameters to invert."""
    assert design.factor is not None
    probabilities = np.empty((likelihood.classes, len(likelihood.Z)))
    deviance = 2 * likelihood.evaluate(coef, probabilities)[0]
    totals = np.bincount(likelihood.codes, likelihood.weights)
    shares = totals / totals.sum() if design.intercept else np.full(len(totals), 1 / len(totals))
    null_deviance = -2 * totals @ np.log(shares)

    count, (free, width) = len(design.stats.spreads), likelihood.shape
    estimated = np.zeros(count + 1, bool)
    estimated[0], estimated[design.kept + 1] = design.intercept, True
    errors, separated, root = np.full((free, width), np.nan), np.zeros((free, width), bool), np.empty(0)
    if converged and 0 < likelihood.parameters <= MOST_TESTED_PARAMETERS:
        # Slopes stay in standard units until the end, so that no square overflows.
        slopes, level = design.in_units(np.eye(width), np.zeros(count))
        to_terms = np.column_stack([level, slopes * design.stats.spreads])[:, estimated].T
        root = to_terms @ invert(damped_cholesky(likelihood.hessian(probabilities))).reshape(free, width, -1)
        errors = np.linalg.norm(root, axis=2)
        root /= errors[:, :, None]

        # What collinearity alone would make of each standard error.
        whiten = np.eye(width)
        if design.rotation is None:
            whiten[int(design.intercept) :, int(design.intercept) :] = design.factor.inverse
        uncertainty = errors / np.linalg.norm(to_terms @ whiten, axis=1) * np.sqrt(likelihood.weights.mean())
        null_variance = (1 / shares[1:, None] + 1 / shares[0]) / len(likelihood.Z)
        separated = (uncertainty > _UNCERTAIN_LOG_ODDS) & (uncertainty**2 > _INFLATION * null_variance)
        errors = np.where(separated, np.nan, errors / np.append(1, design.stats.spreads)[estimated])
    return LogisticEvidence(estimated, errors, separated, root, float(deviance), float(null_deviance))


def no_evidence(classes: int, columns: int, intercept: bool) -> LogisticEvidence:
    """For a penalised fit, whose estimates are biased by design and have no such tests."""
    estimated = np.append(intercept, np.ones(columns, bool))
    errors = np.full((classes - 1, estimated.sum()), np.nan)
    return LogisticEvidence(estimated, errors, np.zeros(errors.shape, bool), np.empty(0), np.nan, np.nan)


class LogisticSummary:
    """What R's `glm` and `multinom` report. Each class is compared with the first. A withheld test is NaN.

    `separated` and `redundant` name the terms without a test. The `lr_` values test the model as a whole.
    """

    def __init__(
        self,
        evidence: LogisticEvidence,
        contrasts: np.ndarray,
        names: list[str],
        classes: np.ndarray,
        level: float,
        sources: Mapping[str, str] | None,
    ) -> None:
        """`contrasts` holds each later class's intercept and slopes against the first class."""
        self._evidence, self._contrasts, self._classes, self._sources = evidence, contrasts, classes, sources
        self._level = check_share("level", level)
        self._labels, estimated = np.array([INTERCEPT, *names], object), evidence.estimated
        self.separated: list[str] = self._labels[estimated][evidence.separated.any(axis=0)].tolist()
        self.redundant: list[str] = self._labels[1:][~estimated[1:]].tolist()
        self.deviance, self.null_deviance = evidence.deviance, evidence.null_deviance
        self.log_likelihood, self.aic = -self.deviance / 2, self.deviance + 2 * evidence.errors.size
        self.lr_statistic = float(np.maximum(self.null_deviance - self.deviance, 0))
        self.lr_df = len(contrasts) * int(estimated[1:].sum())
        self.lr_p_value = float(special.chdtrc(self.lr_df, self.lr_statistic)) if self.lr_df else np.nan

    def __repr__(self) -> str:
        fit = (
            f"deviance {self.deviance:.6g}, likelihood ratio {self.lr_statistic:.4g}, p {self.lr_p_value:.3g}"
        )
        return f"{self.coefficients}\n{fit}"

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """estimate, std_error, statistic (z), p_value, low, high. With many classes, by class and term."""
        estimated = self._evidence.estimated
        estimates, errors = np.full((2, *self._contrasts.shape), np.nan)
        estimates[:, estimated], errors[:, estimated] = self._contrasts[:, estimated], self._evidence.errors
        shown = slice(0 if estimated[0] else 1, None)
        index = pd.Index(self._labels[shown].tolist(), name="term")
        if len(self._classes) > 2:
            index = pd.MultiIndex.from_product([self._classes[1:], index], names=["class", "term"])
        return coefficient_tests(index, estimates[:, shown].ravel(), errors[:, shown].ravel(), self._level)

    @cached_property
    def odds_ratios(self) -> pd.DataFrame:
        """The exponentials of estimate, low and high."""
        with np.errstate(over="ignore"):
            return np.exp(self.coefficients[["estimate", "low", "high"]])

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Wald's χ² test of each source column over all classes: df, statistic, p_value."""
        evidence, intercept = self._evidence, int(self._evidence.estimated[0])
        z = self._contrasts[:, evidence.estimated] / evidence.errors
        groups = group_by_source(self._labels[evidence.estimated][intercept:].tolist(), self._sources)
        sizes = np.array([len(places) * len(z) for places in groups.values()], int)
        statistics = np.full(len(groups), np.nan)
        for row, places in enumerate(groups.values()):
            at = np.add(places, intercept)
            if np.isfinite(z[:, at]).all():
                root = evidence.root[:, at].reshape(sizes[row], -1)
                statistics[row] = joint_statistic(z[:, at].ravel(), root)
        return term_table(
            list(groups), df=sizes, statistic=statistics, p_value=special.chdtrc(sizes, statistics)
        )
