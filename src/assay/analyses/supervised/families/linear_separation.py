"""Why a logistic fit without a penalty has terms that cannot be tested, in an analyst's words.

Only one cause deserves a warning: a class that the columns pick out without a mistake, on too many rows for
that to be chance. The others cost a few tests and nothing else.
"""

import numpy as np

from assay.blocks import Finding
from assay.data.prepared import TrainingRows
from assay.language import counted, listed, say
from assay.models.inputs import feature_names
from assay.models.linear.inference import INTERCEPT, group_by_source
from assay.models.linear.logistic import LogisticRegression

_CERTAIN = 0.999
# A plane can cut off almost any few rows, whatever their class, when it has about as many terms.
_ROWS_PER_TERM = 2


def separation_findings(
    model: LogisticRegression, separated: list[str], rows: TrainingRows, refitted: bool
) -> list[Finding]:
    """`model` has no penalty. If it is `refitted` for its tests, the model that predicts has one."""
    if model.converged_ and not separated:
        return []
    members = np.asarray(rows.y)[:, None] == model.classes_
    apart = (np.abs(model.predict_proba(rows.X) - members) < 1 - _CERTAIN).all(axis=0)
    sizes, terms = members.sum(axis=0), int(model.evidence_.estimated.sum())
    real = apart & (np.minimum(sizes, len(members) - sizes) > _ROWS_PER_TERM * terms)
    if real.any():
        return [_perfect(model.classes_[real].tolist(), len(members), real.all(), refitted)]

    names = [name for name in separated if name != INTERCEPT] or separated
    if (few := apart & (sizes <= _ROWS_PER_TERM * terms)).any():
        message = say(
            "Logistic regression has too few rows of {classes} to estimate {terms}: it can fit those rows "
            "exactly, whatever the true pattern. The Wald tests that depend on them are withheld.",
            classes=listed(model.classes_[few]),
            terms=counted(terms, "term"),
        )
        remedy = say("To get those tests, use fewer columns or more rows.")
    elif not names:
        return []
    elif columns := _columns_lacking_an_outcome(names, feature_names(model), rows, members):
        message = say(
            "A category of {columns} never occurs with one of the outcomes, so logistic "
            "regression cannot put a size on its effect. Wald tests are withheld for {names}.",
            columns=listed(columns),
            names=listed(names),
        )
        remedy = say("The other tests hold. If the category is rare, merge it with a similar one.")
    else:
        message = say(
            "Some classes barely overlap along {names}, so logistic regression cannot tell how large these "
            "effects are. Their Wald tests are withheld.",
            names=listed(names),
        )
        remedy = say("A withheld test does not mean that the term is unimportant.")
    return [Finding("separation", message, remedy, "note")]


def _perfect(classes: list[object], rows: int, every_class: bool, refitted: bool) -> Finding:
    if every_class:
        message = say(
            "The columns separate the classes perfectly: logistic regression can get all {rows:,} "
            "rows right. It then cannot tell how large each effect is, so its Wald tests are withheld.",
            rows=rows,
        )
    else:
        message = say(
            "The columns separate {classes} perfectly from the other classes. Logistic "
            "regression then cannot tell how large the effects are, so those Wald tests are withheld.",
            classes=listed(classes),
        )
    if refitted:
        remedy = say(
            "Predictions are unaffected. If the task should not be this easy, look for a column that gives "
            "the target away."
        )
    else:
        remedy = say(
            "The coefficients are arbitrary and the probabilities overconfident: use a penalty (a finite C). "
            "If the task should not be this easy, look for a column that gives the target away."
        )
    return Finding("separation", message, remedy)


def _columns_lacking_an_outcome(
    separated: list[str], names: list[str], rows: TrainingRows, members: np.ndarray
) -> list[str]:
    """The user's columns behind the terms, if each is a category with a level that some class lacks."""
    columns = []
    for column, places in group_by_source(names, rows.sources).items():
        if not any(names[place] in separated for place in places):
            continue
        dummies = rows.X.iloc[:, places].to_numpy(float)
        if not np.isin(dummies, (0, 1)).all():
            return []
        counts = np.column_stack([~dummies.any(axis=1), dummies]).T @ members
        if counts[counts.any(axis=1)].all():
            return []
        columns.append(column)
    return columns
