"""How well the winner predicts, in words and figures that need no statistics."""

import math

import numpy as np

from assay.analyses.comparing import rounded
from assay.analyses.metrics import METRICS, Outcomes, interval
from assay.blocks import KeyFigure
from assay.data.rows import Rows
from assay.language import counted, say


def in_everyday_terms(
    outcomes: Outcomes, rows: Rows, training: Rows, rng: np.random.Generator
) -> tuple[str, list[KeyFigure]]:
    """The outcomes are those of `rows`, which the winner had not seen."""
    if outcomes.classes is None:
        return _of_numbers(outcomes, rows, training, rng)
    if outcomes.positive is not None and (outcomes.truth == outcomes.positive).any():
        return _of_flags(outcomes, rows, rng)
    return _of_classes(outcomes, rows, training, rng)


def _of_flags(outcomes: Outcomes, rows: Rows, rng: np.random.Generator) -> tuple[str, list[KeyFigure]]:
    assert outcomes.classes is not None and outcomes.positive is not None
    label, target = str(outcomes.classes[outcomes.positive]), str(rows.study.target)
    flagged, actual = (
        outcomes.mean(classes == outcomes.positive) for classes in (outcomes.predicted, outcomes.truth)
    )
    recall = _share(say("Caught, of all {label!r}", label=label), "recall", outcomes, rows, rng)
    share = KeyFigure(
        say("Rows flagged"),
        percent(flagged),
        say("{share} of all rows are {label!r}", share=percent(actual), label=label),
    )
    if not flagged:
        sentence = say(
            "The model predicts {target!r}, but flags no row as {label!r}, although {share} are.",
            target=target,
            label=label,
            share=percent(actual),
        )
        return sentence, [recall, share]
    precision = _share(say("Right, of those flagged"), "precision", outcomes, rows, rng)
    sentence = say(
        "The model predicts {target!r}. It catches {recall} of the rows that are {label!r}, and {precision} "
        "of those that it flags are {label!r}.",
        target=target,
        label=label,
        recall=recall.value,
        precision=precision.value,
    )
    return sentence, [recall, precision, share]


def _of_classes(
    outcomes: Outcomes, rows: Rows, training: Rows, rng: np.random.Generator
) -> tuple[str, list[KeyFigure]]:
    accuracy = _share(say("Predicted rightly"), "accuracy", outcomes, rows, rng)
    target = str(rows.study.target)
    commonest = training.column(target).mode().iloc[0]
    guess = percent(outcomes.mean((rows.column(target) == commonest).to_numpy()))
    sentence = say(
        "The model predicts {target!r} rightly for {share} of the rows. Always naming the commonest class "
        "gets {guess}.",
        target=target,
        share=accuracy.value,
        guess=guess,
    )
    classes = counted(training.column(target).nunique(), "class", "classes")
    return sentence, [accuracy, KeyFigure(say("By naming the commonest class"), guess, classes)]


def _of_numbers(
    outcomes: Outcomes, rows: Rows, training: Rows, rng: np.random.Generator
) -> tuple[str, list[KeyFigure]]:
    ends = interval("mae", outcomes, rows, rng)
    guess = float(np.abs(outcomes.truth - np.median(training.labels)).mean())
    error, low, high, guessed = rounded([METRICS["mae"](outcomes), *ends, guess], ends)
    sentence = say(
        "The model predicts {target!r}, and is off by {error} on average. Always guessing the middle value "
        "is off by {guess}.",
        target=str(rows.study.target),
        error=error,
        guess=guessed,
    )
    figures = [KeyFigure(say("Average error"), error, "" if math.isnan(ends[0]) else _between(low, high))]
    if (outcomes.truth > 0).all():
        relative = float(np.median(np.abs(outcomes.predicted / outcomes.truth - 1)))
        figures.append(
            KeyFigure(say("Half the rows are within"), percent(relative), say("of the true value"))
        )
    if METRICS["r2"](outcomes) > 0:
        figures.append(_share(say("Variation explained"), "r2", outcomes, rows, rng))
    return sentence, figures


def _share(label: str, metric: str, outcomes: Outcomes, rows: Rows, rng: np.random.Generator) -> KeyFigure:
    low, high = interval(metric, outcomes, rows, rng)
    caption = "" if math.isnan(low) else _between(percent(max(low, 0)), percent(min(high, 1)))
    return KeyFigure(label, percent(METRICS[metric](outcomes)), caption)


def _between(low: str, high: str) -> str:
    return say("95% interval {low} to {high}", low=low, high=high)


def percent(share: float) -> str:
    """Whole per cents, with decimals near the ends, so that only all is 100% and only none is 0%.

    >>> [percent(share) for share in (0.483, 0.0226, 0.9996, 1.0)]
    ['48%', '2.3%', '99.96%', '100%']
    """
    margin = min(share, abs(1 - share))
    if margin == 0 or 0.05 <= share <= 0.99:
        return f"{share:.0%}"
    return f"{share:.{min(max(1, -2 - math.floor(math.log10(margin))), 6)}%}"
