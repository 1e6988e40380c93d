"""What a logistic fit says: its coefficients, and the tests of the same model without a penalty."""

import numpy as np
import pandas as pd

from assay.analyses.supervised.families.linear_separation import separation_findings
from assay.analyses.supervised.families.linear_tables import long_table, redundant_terms
from assay.blocks import Bars, Block, Finding, Heatmap, Section, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, say
from assay.models.inputs import feature_names
from assay.models.linear.logistic import LogisticRegression
from assay.models.linear.moments import Columns, moments

_MOST_DRAWN_TERMS = 20
_MOST_REFITTED_PARAMETERS = 600
_REFIT_WORK = 5e9
"""Rows times squared parameters: the cost of the one exact Hessian that the tests need."""


def explain_logistic(model: LogisticRegression, rows: TrainingRows) -> list[Block]:
    blocks: list[Block] = []
    if not model.converged_:
        message = say("Logistic regression stopped before it converged, so its coefficients are approximate.")
        blocks.append(Finding("not_converged", message, say("Raise max_iter, or lower C."), "note"))
    blocks.append(_effects(model, rows))
    if not model.is_penalised:
        return [*blocks, *_tests(model, rows)]

    estimates = model.summary().coefficients[["estimate"]]
    table = long_table(
        say("Coefficients of the model that predicts"),
        _flat(estimates),
        _reading(model),
        estimates["estimate"].abs().to_numpy(),
    )
    return [*blocks, *_tests_of_refit(model, rows), Section(say("Penalised coefficients"), [table], True)]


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


def _tests_of_refit(model: LogisticRegression, rows: TrainingRows) -> list[Block]:
    """Wald tests do not hold for shrunken estimates, so they come from a second fit without the penalty."""
    parameters = (len(model.classes_) - 1) * (model.n_features_in_ + model.fit_intercept)
    if parameters > _MOST_REFITTED_PARAMETERS or model.n_features_in_ + 1 >= len(rows.X):
        text = say(
            "Tests are withheld: {parameters} are too many to test on {rows}. Select fewer columns to get "
            "them.",
            parameters=counted(parameters, "coefficient"),
            rows=counted(len(rows.X), "row"),
        )
        return [Text(text)]
    X, y = rows.X, np.asarray(rows.y)
    text = say(
        "The model that predicts is penalised (C = {C:g}), and tests do not hold for penalised estimates. "
        "The tests below come from the same terms fitted again with no penalty and no weights.",
        C=model.C,
    )
    blocks: list[Block] = [Text(text)]
    if len(X) > (most := min(200_000, int(_REFIT_WORK / parameters**2))):
        chosen = np.random.default_rng(0).random(len(X)) < most / len(X)
        chosen[np.flatnonzero(~pd.Series(y).duplicated())] = True  # No class may go missing.
        X, y = X[chosen], y[chosen]
        blocks.append(Text(say("That fit uses a random sample of {rows}.", rows=counted(len(X), "row"))))
    return [*blocks, *_tests(model.without_penalty(X, y), rows._replace(X=X, y=y), refitted=True)]


def _tests(model: LogisticRegression, rows: TrainingRows, refitted: bool = False) -> list[Block]:
    summary = model.summary(sources=rows.sources)
    blocks: list[Block] = [redundant_terms(summary.redundant)] if summary.redundant else []
    if separation := separation_findings(model, summary.separated, rows, refitted):
        blocks += separation
    elif not model.evidence_.root.size:
        text = say("Wald tests are withheld: the fit has too many coefficients, or did not converge.")
        blocks.append(Text(text))
    if model.converged_ and summary.lr_df:
        text = say(
            "Likelihood-ratio test against a model with no terms: χ² = {statistic:,.1f} on {df:,} degrees of "
            "freedom, p {p}. The deviance is {deviance:,.1f} and AIC is {aic:,.1f}.",
            statistic=summary.lr_statistic,
            df=summary.lr_df,
            p="< 0.001" if summary.lr_p_value < 0.001 else f"= {summary.lr_p_value:.3f}",
            deviance=summary.deviance,
            aic=summary.aic,
        )
        blocks.append(Text(text))
    tested = summary.coefficients["std_error"].notna()
    if refitted and not tested.any():
        return blocks

    table = summary.coefficients.drop(columns=["low", "high"]).rename(columns={"statistic": "z"})
    if refitted:  # The estimate of a separated term is wherever the solver stopped.
        table["estimate"] = table["estimate"].where(tested)
    odds = summary.odds_ratios.rename(columns={"estimate": say("Odds ratio")}).where(tested, axis=0)
    table = _flat(pd.concat([table, odds], axis=1))
    note = say("A category is compared with its column's first category. The interval is for the odds ratio.")
    note = f"{_reading(model)} {note}"
    blocks.append(long_table(say("Wald tests"), table, note, table["z"].abs().to_numpy()))
    if (summary.terms["df"] > 1).any():
        terms = summary.terms.rename(columns={"statistic": "χ²"})
        note = say("Each row tests all the coefficients of one column together.")
        blocks.append(long_table(say("Tests of each column"), terms, note, terms["χ²"].to_numpy()))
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
