"""Set the probability from which a row is flagged, and show what that delivers."""

import numpy as np

from assay.analyses.adjustments import Decision
from assay.analyses.metrics import Outcomes, class_curve, flagging_curve, roc_curves
from assay.blocks import Block, Finding, Line, Lines, Text
from assay.language import paragraph, say
from assay.study.deciding import Deciding

_CURVES, _CURVE_POINTS = 6, 200
_LEAST_BIN_ROWS, _MOST_BINS = 25, 10


def threshold_for(
    scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None, wish: Deciding
) -> tuple[float, bool]:
    """The threshold that meets the wish, or else that of the best F1; and whether the wish can be met.

    >>> scores, truth = np.array([0.9, 0.8, 0.6, 0.4, 0.1]), np.array([True, False, True, False, False])
    >>> threshold_for(scores, truth, None, Deciding(recall=1.0))
    (0.5, True)
    """
    values, flagged, caught = flagging_curve(scores, is_positive, weights)
    precision, total, possible = caught / flagged, max(caught[-1], 1), True
    if wish.share is not None:
        place = int(np.abs(flagged - wish.share * flagged[-1]).argmin())
    elif wish.recall is not None:
        place = int(np.argmax(caught >= wish.recall * total * (1 - 1e-12)))
    elif wish.precision is not None:
        precise = np.flatnonzero(precision >= wish.precision)
        possible = len(precise) > 0
        # The discount keeps a few lucky rows at the top from being the most precise.
        place = int(precise[-1]) if possible else int(np.argmax(caught / (flagged + 10)))
    else:
        place = int(np.argmax(caught / (flagged + total)))
    below = values[place + 1] if place + 1 < len(values) else 0.0
    return float((values[place] + below) / 2), possible


def describe_decision(decision: Decision, label: str, wish: Deciding, outcomes: Outcomes | None) -> Text:
    if wish.share is not None:
        reason = say("comes nearest to flagging {share:.3g}% of the rows", share=100 * wish.share)
    elif wish.recall is not None:
        reason = say("catches {share:.0%} of them", share=wish.recall)
    elif wish.precision is not None:
        reason = say("comes nearest to being right about {share:.0%} of those flagged", share=wish.precision)
    else:
        reason = say("gives the best F1")
    rule = say(
        "A row is flagged as {label!r} when its probability reaches {threshold:.3g}, the threshold that "
        "{reason} in cross-validation.",
        label=label,
        threshold=decision.threshold,
        reason=reason,
    )
    if outcomes is None:
        return Text(rule)
    share = outcomes.mean(outcomes.predicted == decision.positive)
    return Text(paragraph(rule, say("It flags {share:.1%} of the held-out rows.", share=share)))


def unreachable_precision(wish: Deciding) -> Finding:
    message = say("No threshold reaches a precision of {precision:.0%}.", precision=wish.precision)
    return Finding(
        "precision_unreachable", message, say("Lower decide.precision, or add more telling columns.")
    )


def flagging_figures(outcomes: Outcomes, label: str) -> list[Block]:
    """Gains, lift and precision against recall, for the positive class."""
    assert outcomes.positive is not None
    is_positive = outcomes.truth == outcomes.positive
    if not is_positive.any() or is_positive.all():
        return []
    flagged, caught = class_curve(outcomes, outcomes.positive)
    kept = _evenly(len(flagged))
    share, recall, precision = (
        flagged[kept] / flagged[-1],
        caught[kept] / caught[-1],
        caught[kept] / flagged[kept],
    )
    chosen, rate = outcomes.predicted == outcomes.positive, outcomes.mean(is_positive)
    share_label, recall_label = say("Share of rows flagged"), say("Share of {label!r} caught", label=label)
    note = say("Rows are flagged in order of probability. The upright line marks the model's threshold.")
    steady = share >= min(0.02, share[-1])  # The lift of the first few rows is mostly luck.
    return [
        Lines(
            say("Gains"),
            share_label,
            recall_label,
            [Line(label, np.append(0, share), np.append(0, recall))],
            mark_x=outcomes.mean(chosen),
            diagonal=True,
            note=note,
        ),
        Lines(
            say("Lift"),
            share_label,
            say("Times the rate among all rows"),
            [Line(label, share[steady], precision[steady] / rate)],
            mark_x=outcomes.mean(chosen),
            mark_y=1.0,
        ),
        Lines(
            say("Precision against recall"),
            say("Recall"),
            say("Precision"),
            [Line(label, recall, precision)],
            mark_x=float(chosen[is_positive].mean()),
            mark_y=rate,
        ),
    ]


def reliability_figure(outcomes: Outcomes, label: str | None) -> list[Block]:
    """Of the positive class, or else of each row's most probable one."""
    assert outcomes.probabilities is not None
    rows, bins = np.arange(len(outcomes.truth)), min(_MOST_BINS, len(outcomes.truth) // _LEAST_BIN_ROWS)
    if bins < 2:
        return []
    places = outcomes.probabilities.argmax(axis=1) if label is None else outcomes.positive
    given, happened = outcomes.probabilities[rows, places], outcomes.truth == places
    groups = np.array_split(np.argsort(given, kind="stable"), bins)
    line = Line(
        label or say("The most probable class"),
        np.array([outcomes.take(group).mean(given[group]) for group in groups]),
        np.array([outcomes.take(group).mean(happened[group]) for group in groups]),
    )
    note = say(
        "Rows in equal groups by probability. On the diagonal, the probabilities can be taken at their word."
    )
    axes = say("Predicted probability"), say("Observed share")
    return [Lines(say("Reliability"), *axes, [line], diagonal=True, note=note)]


def roc_figure(outcomes: Outcomes, labels: list[str]) -> list[Block]:
    curves = []
    for place, false, true in roc_curves(outcomes):
        kept, area = _evenly(len(false)), float(np.trapezoid(true, false))
        curves.append((area, Line(f"{labels[place]} (AUC {area:.3f})", false[kept], true[kept])))
    if not curves:
        return []
    lines = [line for _, line in sorted(curves, key=lambda curve: curve[0])[:_CURVES]]
    note = ""
    if len(curves) > _CURVES:
        note = say("Each class against the rest; the {count} weakest are drawn.", count=_CURVES)
    axes = say("False positive rate"), say("True positive rate")
    return [Lines(say("ROC curve"), *axes, lines, diagonal=True, note=note)]


def _evenly(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, _CURVE_POINTS).astype(np.intp))
