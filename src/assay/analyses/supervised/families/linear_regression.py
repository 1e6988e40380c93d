"""What a least squares fit says: its tests, and the plots that check their assumptions."""

import numpy as np
import pandas as pd
from scipy import special

from assay.analyses.registry import Settings, Shape, Tested
from assay.analyses.supervised.families import linear_errors
from assay.analyses.supervised.families.linear_budget import TESTED_CELLS, gram_rows
from assay.analyses.supervised.families.linear_errors import Corrected
from assay.analyses.supervised.families.linear_tables import long_table, redundant_terms
from assay.analyses.supervised.families.linear_terms import terms_to_test
from assay.blocks import Block, Finding, Scatter, Section, Table, Text
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.language import counted, listed, say
from assay.models.inputs import feature_names
from assay.models.linear import sandwich
from assay.models.linear.inference import INTERCEPT, RegressionSummary
from assay.models.linear.least_squares import LinearRegression

_MOST_POINTS = 1500
_MOST_TESTED_TERMS = 2000
_HIGH_INFLATION = 10


def explain_least_squares(model: LinearRegression, rows: TrainingRows) -> list[Block]:
    names = [*([INTERCEPT] if model.fit_intercept else []), *feature_names(model)]
    estimates = np.append([model.intercept_] * model.fit_intercept, model.coef_)
    table = long_table(
        say("Coefficients of the model that predicts"),
        pd.DataFrame({"estimate": estimates}, names),
        _reading(rows),
        np.abs(estimates),
    )
    plots = _residual_plots(model, rows) if model.solution_.residual_sd > 0 and not model.positive else []
    return [Section(say("The fit to the training rows"), [table, *plots], collapsed=True)]


def least_squares_tests(all_rows: Rows, settings: Settings) -> Tested:
    rows, sentences = terms_to_test(
        all_rows, _MOST_TESTED_TERMS, lambda terms: min(gram_rows(Shape(0, terms)), TESTED_CELLS // terms)
    )
    if rows is None:
        return linear_errors.tested(sentences, [])
    model = LinearRegression(fit_intercept=settings["fit_intercept"]).fit(rows.X, rows.y)
    summary = model.summary(sources=rows.sources)
    if not summary.residual_sd > 0:
        table = linear_errors.classical(
            summary.coefficients.assign(std_error=np.nan, low=np.nan, high=np.nan)
        )
        blocks = [*_without_residuals(model, summary), _coefficients(table, summary, rows)]
        return linear_errors.tested(sentences, blocks, table.table)

    corrected = _corrected(model, summary, rows)
    overview = say(
        "The fit explains {share:.1%} of the variation in {target!r} on these rows (adjusted R² "
        "{adjusted:.3f}). The residual standard deviation is {sd:.4g}, on {df:,} degrees of freedom.",
        share=summary.r_squared,
        target=rows.target,
        adjusted=summary.adjusted_r_squared,
        sd=summary.residual_sd,
        df=summary.residual_df,
    )
    blocks = [
        *corrected.findings,
        *redundant_terms(summary.redundant),
        *_collinearity(summary, rows),
        Text(overview),
        _coefficients(corrected, summary, rows),
        *_joint_tests(corrected, summary, rows),
    ]
    return linear_errors.tested([*sentences, corrected.sentence], blocks, corrected.table)


def _corrected(model: LinearRegression, summary: RegressionSummary, rows: TrainingRows) -> Corrected:
    table, solution = summary.coefficients, model.solution_
    if not table["estimate"].notna().any():
        return linear_errors.classical(table)
    residuals = np.asarray(rows.y) - model.predict(rows.X)
    fit = sandwich.Linearised(solution.coordinates(rows.X.to_numpy(float)), solution.contrasts, residuals)
    if rows.groups is not None:
        return linear_errors.for_groups(table, fit, rows.groups)
    if rows.times is not None:
        times = pd.factorize(rows.times, sort=True)[0]
        return linear_errors.for_time(table, fit, times, sandwich.memories(fit, times))
    return linear_errors.for_uneven_spread(table, fit)


def _coefficients(corrected: Corrected, summary: RegressionSummary, rows: TrainingRows) -> Table:
    table = corrected.table.drop(columns="errors").rename(columns={"statistic": "t"})
    table[say("VIF")] = np.append([np.nan] * (len(table) - len(summary.vif)), summary.vif)
    return long_table(say("Coefficients"), table, _reading(rows), table["t"].abs().to_numpy())


def _reading(rows: TrainingRows) -> str:
    return say(
        "An estimate is the change in {target!r} for one more unit of the term, the others held fixed. "
        "A category is compared with its column's first category.",
        target=rows.target,
    )


def _without_residuals(model: LinearRegression, summary: RegressionSummary) -> list[Block]:
    if summary.residual_df > 0:
        message = say("Least squares fits every row exactly, so its tests are withheld.")
        remedy = say("Check whether the target was calculated from the other columns.")
        return [Finding("exact_fit", message, remedy), *redundant_terms(summary.redundant)]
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


def _joint_tests(corrected: Corrected, summary: RegressionSummary, rows: TrainingRows) -> list[Block]:
    """The F tests and the tests of correlations assume what the classical errors do, and fall with them."""
    anova = summary.anova.set_axis(
        pd.Index([say("Regression"), say("Residual"), say("Total")], name=say("Source"))
    ).set_axis([say("Degrees of freedom"), say("Sum of squares"), say("Mean square"), "F", "p_value"], axis=1)
    correlations = summary.correlations.rename(columns={"statistic": "t"})
    if corrected.is_classical:
        overall = say("The F test asks whether the terms together explain more than chance would.")
        title, columns = say("Partial F tests"), summary.terms.rename(columns={"statistic": "F"})
        note = say("Each row tests whether leaving out one column, with all its categories, worsens the fit.")
        alone = say("Each row tests one term alone, with no allowance for the others.")
    else:
        overall = say("The F test is withheld, since it assumes independent rows of equal spread.")
        anova, correlations, alone = anova.drop(columns=["F", "p_value"]), correlations[["correlation"]], ""
        title = say("Tests of each column")
        columns, note = linear_errors.column_tests(corrected.table, rows)
    strengths = correlations["correlation"].abs().to_numpy()
    tables: list[Block] = [
        long_table(title, columns, note, -columns["p_value"].to_numpy()),
        long_table(say("Correlation with the target"), correlations, alone, strengths),
    ]
    return [
        Table(say("Analysis of variance"), anova, overall),
        Section(say("Tests of each column"), tables, collapsed=True),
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
            note=say("A curve means a missing term; a funnel means unequal variance."),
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
