"""What a ridge or lasso fit says: its coefficients, and how the penalty moves them."""

import numpy as np
import pandas as pd

from assay.analyses.supervised.families.linear_tables import long_table
from assay.blocks import Block, Line, Lines, Text
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.inputs import feature_names
from assay.models.linear.inference import INTERCEPT
from assay.models.linear.lasso import Lasso
from assay.models.linear.moments import moments, weighted_columns
from assay.models.linear.ridge import Ridge

_MOST_LINES = 10


def explain_ridge(model: Ridge, rows: TrainingRows) -> list[Block]:
    overview = say(
        "Ridge regression shrinks every coefficient towards zero (alpha = {alpha:.4g}). It accepts a "
        "little bias for less variance, which pays most when terms are correlated.",
        alpha=model.alpha,
    )
    return [Text(overview), *_coefficients(model, rows)]


def explain_lasso(model: Lasso, rows: TrainingRows) -> list[Block]:
    overview = say(
        "The lasso (alpha = {alpha:.4g}) keeps {kept:,} of {terms:,} terms and sets the rest to zero. "
        "Among correlated terms it tends to keep just one, so a dropped term may still be related to the "
        "target.",
        alpha=model.alpha,
        kept=np.count_nonzero(model.coef_),
        terms=len(model.coef_),
    )
    return [Text(overview), *_coefficients(model, rows)]


def _coefficients(model: Ridge | Lasso, rows: TrainingRows) -> list[Block]:
    weights = None if rows.sample_weight is None else np.asarray(rows.sample_weight, float)
    columns = weighted_columns(rows.X.to_numpy(float), np.asarray(rows.y, float), weights)
    stats = moments(columns, model.fit_intercept, correlate=False)
    names, to_standard = feature_names(model), stats.spreads[:-1] / stats.scales[-1]
    standard = model.coef_ * to_standard
    table = pd.DataFrame(
        {"estimate": [model.intercept_, *model.coef_], say("Standardised"): [np.nan, *standard]},
        [INTERCEPT, *names],
    )
    note = say(
        "An estimate is the change in {target!r} for one more unit of the term; standardised, both are "
        "in standard deviations. Penalised estimates have no valid t tests: see least squares for those.",
        target=rows.target,
    )
    table = table[[model.fit_intercept, *(model.coef_ != 0)]]
    importance = table.iloc[:, 1].abs().fillna(np.inf).to_numpy()

    path = model.path(rows.X, rows.y, sample_weight=weights) * to_standard
    strongest = np.lexsort([-path.abs().max().to_numpy(), -np.abs(standard)])[:_MOST_LINES]
    figure = Lines(
        say("Coefficients as the penalty grows"),
        "alpha",
        say("Standardised coefficient"),
        [Line(names[at], path.index.to_numpy(), path.iloc[:, at].to_numpy()) for at in strongest],
        log_x=True,
        mark_x=model.alpha or None,
        note=say("The strongest terms. The mark is at the alpha that was used."),
    )
    return [long_table(say("Coefficients"), table, note, importance), figure]
