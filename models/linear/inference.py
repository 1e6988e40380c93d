"""The t and F tests of a least squares fit, and the tables that every test of coefficients fills."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from assay.models.checks import check_share
from assay.models.linear.solution import LeastSquaresSolution

INTERCEPT = "(Intercept)"

_undefined_is_nan = np.errstate(divide="ignore", invalid="ignore", over="ignore")


def critical_value(level: float, df: float | np.ndarray | None = None) -> Any:
    """The half-width of a central interval in standard errors: Student's t, or normal without `df`."""
    tail = (1 + check_share("level", level)) / 2
    return special.ndtri(tail) if df is None else special.stdtrit(df, tail)


def coefficient_tests(
    index: pd.Index,
    estimates: np.ndarray,
    errors: np.ndarray,
    level: float,
    df: float | np.ndarray | None = None,
) -> pd.DataFrame:
    """Test each estimate against zero: by Student's t, or by Wald's z without `df`."""
    statistic = estimates / np.where(errors > 0, errors, np.nan)
    tail = special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic))
    margin = critical_value(level, df) * errors
    values = np.column_stack([estimates, errors, statistic, 2 * tail, estimates - margin, estimates + margin])
    return pd.DataFrame(values, index, ["estimate", "std_error", "statistic", "p_value", "low", "high"])


def term_table(terms: Sequence[str], **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.Index(terms, name="term"))


def group_by_source(names: Sequence[str], sources: Mapping[str, str] | None) -> dict[str, list[int]]:
    """The places of the names that stand for each of the user's columns."""
    groups: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        groups.setdefault((sources or {}).get(name, name), []).append(place)
    return groups


def joint_statistic(estimates: np.ndarray, root: np.ndarray) -> float:
    """b' V⁻¹ b, where V = root @ root.T. V is not formed, because that would square its condition."""
    if len(estimates) == 1:
        return estimates[0] ** 2 / (root[0] @ root[0])
    rotated = np.linalg.solve(np.transpose(np.linalg.qr(root.T, "r")), estimates)
    return float(rotated @ rotated)


class RegressionSummary:
    """What R's `summary`, `confint` and `drop1` report. A test that is not defined is NaN.

    `redundant` names the columns that are combinations of those before them. Their coefficients are NaN here.
    """

    @_undefined_is_nan
    def __init__(
        self,
        solution: LeastSquaresSolution,
        names: list[str],
        level: float,
        sources: Mapping[str, str] | None,
    ) -> None:
        self._solution, self._names, self._sources = solution, names, sources
        self._level = check_share("level", level)
        rows, rank, df = solution.rows, len(solution.kept), solution.residual_df
        # NumPy's floats, so that a ratio with nothing to divide by is NaN or infinite.
        unexplained = np.float64(solution.unexplained if solution.spreads[-1] > 0 else np.nan)
        self._unexplained, self._noise = unexplained, unexplained / df
        self._inflation = np.full(len(names), np.nan)
        self._inflation[solution.kept] = np.einsum("ij,ij->i", solution.inverse, solution.inverse)

        self.redundant = [names[place] for place in np.flatnonzero(np.isnan(self._inflation))]
        self.r_squared = float(1 - unexplained)
        self.adjusted_r_squared = float(1 - self._noise * (rank + df))
        self.residual_sd, self.residual_df = float(solution.residual_sd), df
        self.f_statistic = float((1 - unexplained) / rank / self._noise if rank else np.nan)
        self.f_p_value = float(special.fdtrc(rank, df, self.f_statistic))
        log_variance = 2 * np.log(solution.spreads[-1]) + np.log(unexplained * solution.total_weight / rows)
        self.log_likelihood = float(solution.log_weight - rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
        parameters = rank + solution.intercept + 1
        self.aic = 2 * parameters - 2 * self.log_likelihood
        self.bic = float(np.log(rows) * parameters - 2 * self.log_likelihood)

    def __repr__(self) -> str:
        fit = f"R² {self.r_squared:.4f}, F {self.f_statistic:.4g}, p {self.f_p_value:.3g}"
        return f"{self.coefficients}\n{fit}"

    @cached_property
    @_undefined_is_nan
    def coefficients(self) -> pd.DataFrame:
        """estimate, std_error, statistic (t), p_value, low, high. The intercept comes first."""
        solution, labels = self._solution, self._names
        estimates = np.where(np.isnan(self._inflation), np.nan, solution.coef)
        errors = self.residual_sd / solution.spreads[:-1] * np.sqrt(self._inflation / solution.total_weight)
        if solution.intercept:
            at_zero = solution.leverage(np.zeros((1, len(labels))))
            labels = [INTERCEPT, *labels]
            estimates = np.append(solution.level - solution.shift[:-1] @ solution.coef, estimates)
            errors = np.append(self.residual_sd * np.sqrt(at_zero), errors)
        index = pd.Index(labels, name="term")
        return coefficient_tests(index, estimates, errors, self._level, self.residual_df)

    @cached_property
    @_undefined_is_nan
    def terms(self) -> pd.DataFrame:
        """The partial F test of leaving out each source column: df, statistic, p_value."""
        solution, kept = self._solution, self._solution.kept
        standardised = solution.coef[kept] * (solution.spreads[kept] / solution.spreads[-1])
        groups = group_by_source([self._names[place] for place in kept], self._sources)
        sizes = np.array([len(places) for places in groups.values()], int)
        lost = np.array([joint_statistic(standardised[at], solution.inverse[at]) for at in groups.values()])
        partial = lost / sizes / (self._noise if self._noise > 0 else np.nan)
        p_value = special.fdtrc(sizes, self.residual_df, partial)
        return term_table(list(groups), df=sizes, statistic=partial, p_value=p_value)

    @cached_property
    @_undefined_is_nan
    def anova(self) -> pd.DataFrame:
        """df, sum_of_squares, mean_square, statistic and p_value, for regression, residual and total."""
        solution, rank = self._solution, len(self._solution.kept)
        dfs = np.array([rank, self.residual_df, rank + self.residual_df])
        shares = np.nan_to_num([1 - self._unexplained, self._unexplained, 1])
        squares = shares * solution.spreads[-1] ** 2 * solution.total_weight
        return term_table(
            ["regression", "residual", "total"],
            df=dfs,
            sum_of_squares=squares,
            mean_square=np.where(dfs > 0, squares / dfs, np.nan),
            statistic=[self.f_statistic, np.nan, np.nan],
            p_value=[self.f_p_value, np.nan, np.nan],
        )

    @cached_property
    @_undefined_is_nan
    def correlations(self) -> pd.DataFrame:
        """Of each column with the target, with its t test: correlation, statistic, p_value."""
        solution, varies = self._solution, self._solution.spreads > 0
        correlation = np.where(varies[:-1] & varies[-1], solution.correlations.clip(-1, 1), np.nan)
        df = solution.rows - 1 - solution.intercept
        t = correlation * np.sqrt(df / (1 - correlation**2))
        return term_table(
            self._names, correlation=correlation, statistic=t, p_value=2 * special.stdtr(df, -abs(t))
        )

    @cached_property
    def vif(self) -> pd.Series:
        """How many times the other columns multiply each coefficient's variance."""
        return pd.Series(self._inflation, pd.Index(self._names, name="term"), name="vif")
