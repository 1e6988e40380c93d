"""What a logistic fit says: its coefficients, and the tests of the same model without a penalty."""

import numpy as np
import pandas as pd

from assay.analyses.registry import Settings, Tested
from assay.analyses.supervised.families import linear_errors
from assay.analyses.supervised.families.linear_budget import TESTED_CELLS
from assay.analyses.supervised.families.linear_errors import Corrected
from assay.analyses.supervised.families.linear_separation import separation_findings
from assay.analyses.supervised.families.linear_tables import long_table, redundant_terms
from assay.analyses.supervised.families.linear_terms import terms_to_test
from assay.blocks import Bars, Block, Finding, Heatmap, Section, Text
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.language import counted, paragraph, say
from assay.models.inputs import feature_names
from assay.models.linear import sandwich
from assay.models.linear.least_squares import LinearRegression
from assay.models.linear.logistic import LogisticRegression
from assay.models.linear.moments import Columns, moments
from assay.models.linear.wald import LogisticSummary

_MOST_DRAWN_TERMS = 20
_MOST_TESTED_PARAMETERS = 600
_ROWS_PER_TESTED_PARAMETER = 5
"""With fewer, the likelihood ratio is far from χ²."""
_TESTING_WORK = 1e10
"""Rows times squared parameters: the cost of the one exact Hessian that the tests need."""


def explain_logistic(model: LogisticRegression, rows: TrainingRows) -> list[Block]:
    blocks: list[Block] = []
    if not model.converged_:
        message = say("Logistic regression stopped before it converged, so its coefficients are approximate.")
        blocks.append(Finding("not_converged", message, say("Raise max_iter, or lower C."), "note"))
    estimates = model.summary().coefficients[["estimate"]]
    table = long_table(
        say("Coefficients of the model that predicts"),
        _flat(estimates),
        _reading(model),
        estimates["estimate"].abs().to_numpy(),
    )
    return [*blocks, _effects(model, rows), Section(say("The fit to the training rows"), [table], True)]


def _effects(model: LogisticRegression, rows: TrainingRows) -> Block:
    sample = rows.X.iloc[:: max(1, len(rows.X) // 20_000)].to_numpy(float)
    effects = model.coef_ * moments(Columns(sample), correlate=False).spreads
    top = np.argsort(-np.abs(effects).max(axis=0), kind="stable")[:_MOST_DRAWN_TERMS]
    names = np.array(feature_names(model), object)[top].tolist()
    title = say("The strongest terms")
    if len(effects) == 1:
        label = say("Log odds of {label!r} for one standard deviation more", label=str(model.classes_[1]))
        return Bars(title, label, names, effects[0, top])
    classes = pd.Index([str(label) for label in model.classes_], name=say("Class"))
    frame = pd.DataFrame(effects[:, top].T, pd.Index(names, name=say("Term")), classes)
    note = say("The change in each class's score for one standard deviation more of the term.")
    return Heatmap(title, frame, diverging=True, note=note)


def logistic_tests(all_rows: Rows, settings: Settings) -> Tested:
    """Wald tests do not hold for shrunken estimates, so their fit has no penalty."""
    classes, study = len(pd.unique(all_rows.labels)), all_rows.study
    # Robust errors for more than two classes take a row for each class of each row.
    is_expanded = classes > 2 and (study.split.group or study.split.time or study.layout.window)

    def most_rows(terms: int) -> int:
        parameters = (classes - 1) * (terms + 1)
        cells = classes * parameters if is_expanded else terms + classes
        return int(min(_TESTING_WORK / parameters**2, TESTED_CELLS / cells))

    rows, sentences = terms_to_test(all_rows, _MOST_TESTED_PARAMETERS // (classes - 1) - 1, most_rows)
    if rows is None:
        return linear_errors.tested(sentences, [])
    if rows.X.shape[1] + 1 >= len(rows.X) or len(pd.unique(np.asarray(rows.y))) < 2:
        sentence = say(
            "There are no tests: {rows} without gaps are too few for {terms}, or hold a single class.",
            rows=counted(len(rows.X), "row"),
            terms=counted(rows.X.shape[1], "term"),
        )
        return linear_errors.tested([sentence], [])

    predicting = LogisticRegression(**settings)
    model = predicting.without_penalty(rows.X, rows.y)
    summary = model.summary(sources=rows.sources)
    corrected = _corrected(model, summary, rows)
    table = corrected.table.copy()
    # The estimate of a separated term is wherever the solver stopped.
    table["estimate"] = table["estimate"].where(summary.coefficients["std_error"].notna())
    blocks: list[Block] = [*corrected.findings, *redundant_terms(summary.redundant)]
    if separation := separation_findings(model, summary.separated, rows, predicting.is_penalised):
        blocks += separation
    elif not model.evidence_.root.size:
        blocks.append(
            Text(say("Wald tests are withheld: the fit has too many coefficients, or did not converge."))
        )
    has_enough_rows = 0 < summary.lr_df <= len(rows.X) / _ROWS_PER_TESTED_PARAMETER
    if model.converged_ and has_enough_rows and not linear_errors.are_dependent(rows):
        blocks.append(_likelihood_ratio(summary))
    if table["estimate"].notna().any():
        blocks += _wald_tables(model, summary, table, rows)
    if len(model.classes_) == 2:
        table["class"] = model.classes_[1]
    return linear_errors.tested([*sentences, corrected.sentence], blocks, table)


def _corrected(model: LogisticRegression, summary: LogisticSummary, rows: TrainingRows) -> Corrected:
    table = summary.coefficients
    if not linear_errors.are_dependent(rows) or table["std_error"].isna().all():
        return linear_errors.classical(table)
    X, probabilities = rows.X.to_numpy(float), model.predict_proba(rows.X)
    members = (np.asarray(rows.y)[:, None] == model.classes_).astype(float)
    solution = LinearRegression(fit_intercept=model.fit_intercept).fit(X, members[:, 1]).solution_
    basis, contrasts = solution.coordinates(X), solution.contrasts
    fit = sandwich.linearised_logistic(basis, contrasts, members, probabilities)
    copies = len(fit.basis) // len(X)
    if rows.groups is not None:
        return linear_errors.for_groups(table, fit, rows.groups.repeat(copies))
    times = pd.factorize(np.asarray(rows.times), sort=True)[0]
    memories = np.array(
        [
            sandwich.memories(sandwich.Linearised(basis, contrasts, residuals), times)
            for residuals in (members - probabilities).T
        ]
    )
    # A coefficient compares its class with the first, so the memory of either counts.
    return linear_errors.for_time(
        table, fit, times.repeat(copies), np.maximum(memories[1:], memories[0]).ravel()
    )


def _likelihood_ratio(summary: LogisticSummary) -> Text:
    return Text(
        say(
            "Likelihood-ratio test against a model with no terms: χ² = {statistic:,.1f} on {df:,} degrees of "
            "freedom, p {p}. The deviance is {deviance:,.1f} and AIC is {aic:,.1f}.",
            statistic=summary.lr_statistic,
            df=summary.lr_df,
            p="< 0.001" if summary.lr_p_value < 0.001 else f"= {summary.lr_p_value:.3f}",
            deviance=summary.deviance,
            aic=summary.aic,
        )
    )


def _wald_tables(
    model: LogisticRegression, summary: LogisticSummary, tests: pd.DataFrame, rows: TrainingRows
) -> list[Block]:
    is_robust = linear_errors.are_dependent(rows)
    with np.errstate(over="ignore"):
        odds = np.exp(tests[["estimate", "low", "high"]]).rename(columns={"estimate": say("Odds ratio")})
    table = pd.concat([tests[["estimate", "std_error", "statistic", "p_value"]], odds], axis=1)
    table = _flat(table.rename(columns={"statistic": "t" if is_robust else "z"}))
    note = say("A category is compared with its column's first category. The interval is for the odds ratio.")
    note = paragraph(_reading(model), note)
    blocks: list[Block] = [long_table(say("Wald tests"), table, note, tests["statistic"].abs().to_numpy())]
    if (summary.terms["df"] > 1).any():
        if is_robust:
            columns, note = linear_errors.column_tests(tests, rows)
        else:
            columns = summary.terms.rename(columns={"statistic": "χ²"})
            note = say("Each row tests all the coefficients of one column together.")
        blocks.append(long_table(say("Tests of each column"), columns, note, -columns["p_value"].to_numpy()))
    return blocks


def _reading(model: LogisticRegression) -> str:
    if len(model.classes_) == 2:
        return say(
            "An estimate is the change in the log odds of {label!r} for one more unit of the term.",
            label=str(model.classes_[1]),
        )
    return say(
        "An estimate is the change in the log odds of the class against {label!r} for one more unit of "
        "the term.",
        label=str(model.classes_[0]),
    )


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """Index a table of several classes by its terms alone, with the class as its first column."""
    if table.index.nlevels == 1:
        return table
    return table.reset_index("class").astype({"class": str}).rename(columns={"class": say("Class")})
