"""The t and F tests of a least squares fit, and the tables that every test of coefficients fills."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from assay.models.linear.settings import check_range
from assay.models.linear.solution import LeastSquaresSolution

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class RegressionSummary:
    """What R's `summary`, `confint` and `drop1` report. A test that is not defined is NaN."""

    coefficients: pd.DataFrame
    """estimate, std_error, statistic (t), p_value, low, high. The intercept comes first."""
    terms: pd.DataFrame
    """The partial F test of leaving out each source column: df, statistic, p_value."""
    anova: pd.DataFrame
    """df, sum_of_squares, mean_square, statistic and p_value, for regression, residual and total."""
    correlations: pd.DataFrame
    """Of each column with the target, with its t test: correlation, statistic, p_value."""
    vif: pd.Series
    redundant: list[str]
    """Columns that are combinations of those before them. Their coefficients are NaN here."""
    r_squared: float
    adjusted_r_squared: float
    residual_sd: float
    residual_df: int
    f_statistic: float
    f_p_value: float
    log_likelihood: float
    aic: float
    bic: float


def critical_value(level: float, df: float | None = None) -> float:
    """The half-width of a central interval in standard errors: Student's t, or normal without `df`."""
    tail = (1 + check_range("level", level, 0, 1, above=True)) / 2
    return special.ndtri(tail) if df is None else special.stdtrit(df, tail)


def coefficient_tests(
    index: pd.Index, estimates: np.ndarray, errors: np.ndarray, level: float, df: float | None = None
) -> pd.DataFrame:
    """Test each estimate against zero: by Student's t, or by Wald's z without `df`."""
    statistic = estimates / np.where(errors > 0, errors, np.nan)
    tail = special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic))
    margin = critical_value(level, df) * errors
    values = np.column_stack([estimates, errors, statistic, 2 * tail, estimates - margin, estimates + margin])
    return pd.DataFrame(values, index, ["estimate", "std_error", "statistic", "p_value", "low", "high"])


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
    rotated = np.linalg.solve(np.linalg.qr(root.T, "r").T, estimates)
    return rotated @ rotated


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def summarise(
    solution: LeastSquaresSolution, names: list[str], level: float, sources: Mapping[str, str] | None
) -> RegressionSummary:
    kept, rows, df = solution.kept, solution.rows, solution.residual_df
    spreads, rank = solution.spreads, len(kept)
    # NumPy's floats, so that a ratio with nothing to divide by is NaN or infinite.
    unexplained = np.float64(solution.unexplained if spreads[-1] > 0 else np.nan)
    noise = unexplained / df

    estimates, errors, inflation = np.full((3, len(names)), np.nan)
    inflation[kept] = np.einsum("ij,ij->i", solution.inverse, solution.inverse)
    estimates[kept] = solution.coef[kept]
    errors[kept] = solution.residual_sd / spreads[kept] * np.sqrt(inflation[kept] / solution.total_weight)
    labels = names
    if solution.intercept:
        labels = [INTERCEPT, *names]
        estimates = np.append(solution.level - solution.shift[:-1] @ solution.coef, estimates)
        at_zero = solution.leverage(np.zeros((1, len(names))))
        errors = np.append(solution.residual_sd * np.sqrt(at_zero), errors)

    standardised = solution.coef[kept] * (spreads[kept] / spreads[-1])
    groups = group_by_source([names[place] for place in kept], sources)
    sizes = np.array([len(places) for places in groups.values()], int)
    lost = np.array([joint_statistic(standardised[at], solution.inverse[at]) for at in groups.values()])
    partial = lost / sizes / (noise if noise > 0 else np.nan)

    dfs = np.array([rank, df, rank + df])
    shares = np.array([1 - unexplained, unexplained, 1])
    squares = np.nan_to_num(shares) * spreads[-1] ** 2 * solution.total_weight
    overall = shares[0] / rank / noise if rank else np.nan
    overall_p = special.fdtrc(rank, df, overall)

    correlation = np.where((spreads[:-1] > 0) & (spreads[-1] > 0), solution.correlations.clip(-1, 1), np.nan)
    pair_df = rows - 1 - solution.intercept
    pair_t = correlation * np.sqrt(pair_df / (1 - correlation**2))

    log_variance = 2 * np.log(spreads[-1]) + np.log(unexplained * solution.total_weight / rows)
    log_likelihood = (solution.log_weight - rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
    parameters = rank + solution.intercept + 1
    index = pd.Index(labels, name="term")
    columns = index[int(solution.intercept) :]
    return RegressionSummary(
        coefficients=coefficient_tests(index, estimates, errors, level, df),
        terms=_table(list(groups), df=sizes, statistic=partial, p_value=special.fdtrc(sizes, df, partial)),
        anova=_table(
            ["regression", "residual", "total"],
            df=dfs,
            sum_of_squares=squares,
            mean_square=np.where(dfs > 0, squares / dfs, np.nan),
            statistic=[overall, np.nan, np.nan],
            p_value=[overall_p, np.nan, np.nan],
        ),
        correlations=_table(
            columns,
            correlation=correlation,
            statistic=pair_t,
            p_value=2 * special.stdtr(pair_df, -np.abs(pair_t)),
        ),
        vif=pd.Series(inflation, columns, name="vif"),
        redundant=[name for name, value in zip(names, inflation, strict=True) if np.isnan(value)],
        r_squared=float(1 - unexplained),
        adjusted_r_squared=float(1 - noise * (rank + df)),
        residual_sd=float(solution.residual_sd),
        residual_df=df,
        f_statistic=float(overall),
        f_p_value=float(overall_p),
        log_likelihood=float(log_likelihood),
        aic=float(2 * parameters - 2 * log_likelihood),
        bic=float(np.log(rows) * parameters - 2 * log_likelihood),
    )


def _table(terms: Any, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.Index(terms, name="term"))
