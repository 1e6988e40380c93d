"""What a least squares fit says: its tests, and the plots that check their assumptions."""

import numpy as np
import pandas as pd
from scipy import special

from assay.analyses.supervised.families.linear_tables import long_table, redundant_terms
from assay.blocks import Block, Finding, Scatter, Section, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, listed, say
from assay.models.linear.inference import RegressionSummary
from assay.models.linear.least_squares import LinearRegression

_MOST_POINTS = 1500
_HIGH_INFLATION = 10


def explain_least_squares(model: LinearRegression, rows: TrainingRows) -> list[Block]:
    summary = model.summary(sources=rows.sources)
    table = summary.coefficients.rename(columns={"statistic": "t"})
    table[say("VIF")] = np.append([np.nan] * model.fit_intercept, summary.vif)
    note = say(
        "An estimate is the change in {target!r} for one more unit of the term, the others held fixed. "
        "A category is compared with its column's first category.",
        target=rows.target,
    )
    coefficients = long_table(say("Coefficients"), table, note, table["t"].abs().to_numpy())
    if not summary.residual_sd > 0:
        return [*_without_residuals(model, summary), coefficients]
    overview = say(
        "The fit explains {share:.1%} of the variation in {target!r} on the training rows (adjusted R² "
        "{adjusted:.3f}). The residual standard deviation is {sd:.4g}, on {df:,} degrees of freedom.",
        share=summary.r_squared,
        target=rows.target,
        adjusted=summary.adjusted_r_squared,
        sd=summary.residual_sd,
        df=summary.residual_df,
    )
    return [
        *([redundant_terms(summary.redundant)] if summary.redundant else []),
        *_collinearity(summary, rows),
        Text(overview),
        coefficients,
        *_f_tests(summary),
        Section(say("Residual plots"), _residual_plots(model, rows), collapsed=True),
    ]


def _without_residuals(model: LinearRegression, summary: RegressionSummary) -> list[Block]:
    if summary.residual_df > 0:
        message = say("Least squares fits every training row exactly, so its tests are withheld.")
        remedy = say("Check whether the target was calculated from the other columns.")
        redundant = [redundant_terms(summary.redundant)] if summary.redundant else []
        return [Finding("exact_fit", message, remedy), *redundant]
    message = say(
        "Least squares has {terms} for {rows}, so it passes through every row and its tests are withheld.",
        terms=counted(len(summary.coefficients), "term"),
        rows=counted(model.solution_.rows, "row"),
    )
    return [Finding("too_few_rows", message, say("Use ridge or lasso, fewer columns or more rows."))]


def _collinearity(summary: RegressionSummary, rows: TrainingRows) -> list[Finding]:
    # The 0/1 columns of one category inflate each other whenever its first level is rare, which is harmless.
    alone = set(summary.terms.index[summary.terms["df"] == 1])
    high = summary.vif[summary.vif > _HIGH_INFLATION].sort_values(ascending=False)
    names = [name for name in high.index if (rows.sources or {}).get(name, name) in alone]
    if not names:
        return []
    message = say(
        "In least squares, other terms nearly determine {names} (variance inflation up to {most:,.0f}).",
        names=listed(names),
        most=high[names].max(),
    )
    remedy = say("Predictions are unaffected, but do not read these coefficients one at a time.")
    return [Finding("collinearity", message, remedy, "note")]


def _f_tests(summary: RegressionSummary) -> list[Block]:
    anova = summary.anova.set_axis(
        pd.Index([say("Regression"), say("Residual"), say("Total")], name=say("Source"))
    ).set_axis([say("Degrees of freedom"), say("Sum of squares"), say("Mean square"), "F", "p_value"], axis=1)
    partial = long_table(
        say("Partial F tests"),
        summary.terms.rename(columns={"statistic": "F"}),
        say("Each row tests whether leaving out one column, with all its categories, worsens the fit."),
        summary.terms["statistic"].to_numpy(),
    )
    correlations = long_table(
        say("Correlation with the target"),
        summary.correlations.rename(columns={"statistic": "t"}),
        say("Each row tests one term alone, with no allowance for the others."),
        summary.correlations["correlation"].abs().to_numpy(),
    )
    overall = say("The F test asks whether the terms together explain more than chance would.")
    return [
        Table(say("Analysis of variance"), anova, overall),
        Section(say("Tests of each column"), [partial, correlations], collapsed=True),
    ]


def _residual_plots(model: LinearRegression, rows: TrainingRows) -> list[Block]:
    weights = np.ones(len(rows.X)) if rows.sample_weight is None else np.asarray(rows.sample_weight)
    shown = np.flatnonzero(weights)
    if len(shown) > _MOST_POINTS:
        shown = np.random.default_rng(0).choice(shown, _MOST_POINTS, replace=False)
    X, weights, solution = rows.X.iloc[shown], weights[shown], model.solution_
    fitted = model.predict(X)
    residuals = np.asarray(rows.y, float)[shown] - fitted
    leverage = weights * solution.leverage(X.to_numpy(float))
    # A row with a term to itself has no residual to standardise.
    free = leverage < 1 - 1e-9
    standardised = (residuals * np.sqrt(weights))[free] / solution.residual_sd / np.sqrt(1 - leverage[free])
    quantiles = special.ndtri((np.arange(len(standardised)) + 0.5) / len(standardised))
    return [
        Scatter(
            say("Residuals against fitted values"),
            say("Fitted value"),
            say("Residual"),
            fitted,
            residuals,
            mark_y=0.0,
            note=say(
                "A curve means a missing term; a funnel means unequal variance, which biases the tests."
            ),
        ),
        Scatter(
            say("Normal quantile plot"),
            say("Normal quantile"),
            say("Standardised residual"),
            quantiles,
            np.sort(standardised),
            diagonal=True,
            note=say("Normal errors follow the diagonal. Prediction intervals depend on that."),
        ),
        Scatter(
            say("Residuals against leverage"),
            say("Leverage"),
            say("Standardised residual"),
            leverage[free],
            standardised,
            mark_y=0.0,
            note=say("A row far to the right and far from zero pulls the fit towards itself."),
        ),
    ]
