"""What drives the winner, as blocks of the report. The work is counted in predictions, and bounded."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from assay.analyses.explaining.columns import families_of
from assay.analyses.explaining.effects import Effect, Prober
from assay.analyses.explaining.importance import Importance, Unseen, importance
from assay.analyses.explaining.slices import worst_slices
from assay.analyses.metrics import at_true_shares
from assay.analyses.records import Evidence
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.blocks import Bars, Block, EffectCurves, Heatmap, Table, Text
from assay.data.rows import Rows
from assay.language import counted, paragraph, say

_EFFORT = {"quick": 0.4, "standard": 1.0, "thorough": 4.0}
_LEAST_PREDICTIONS, _PREDICTIONS_PER_ROW, _MOST_PREDICTIONS = 22_000, 4, 400_000
_CELLS_PER_PREDICTION = 100
"""A prediction for a wider row counts as several."""
_NAMED, _LEADING_BARS, _CURVES, _PAIRED = 3, 8, 6, 5
_POOL_ROWS = 2_000
_LEAST_INTERACTION = 0.01
_SLICED_ROWS, _SLICED_COLUMNS = 100_000, 100
_LARGE_ERRORS = 0.2
_MONOTONE = 0.75
"""A curve rises or falls if its net change is this share of all its ups and downs."""


class Drivers(NamedTuple):
    sentence: Text
    chart: Bars
    """Of the leading few columns."""
    blocks: list[Block]
    weak_spots: list[Block]
    ranked: list[str]
    """The model's features, the most important first."""


def find_drivers(scoring: SupervisedScoring, evidence: Evidence, predictions: np.ndarray) -> Drivers:
    """`predictions` are the out-of-sample ones, for each row of the table."""
    model, study, rng = evidence.final, scoring.study, evidence.rng
    unseen = Unseen.of(evidence)
    families = families_of(model.features, unseen.rows.data.columns, study)
    budget = _budget(unseen.rows)
    measured = importance(unseen, families, budget, rng)
    clear = measured.table.index[measured.table["low"] > 0].tolist()

    labels = [str(label) for label in model.classes.tolist()] if scoring.has_classes else []
    output = scoring.positive(model.classes.tolist()) if labels else 0
    pool = unseen.rows.sample(_POOL_ROWS, rng)
    prober = Prober(model, pool.X, output)
    names = [name for name in clear if prober.has_grid(name)]
    rows, donors = (rng.permutation(len(pool))[: int(np.clip(budget // 100, 40, 400))] for _ in range(2))
    effects = prober.effects(names[:_CURVES], rows[: len(rows) // 2 + 20]) if names else []

    blocks: list[Block] = []
    if len(measured.table) > _LEADING_BARS:
        blocks.append(
            _bars(say("Importance of the columns"), measured.table, _method(measured, unseen, len(families)))
        )
    if effects:
        blocks.append(_curves(effects, labels, output, str(study.target)))
    if len(names) > 1:
        blocks.append(_interaction(prober, names[:_PAIRED], rows, donors, labels))
    note = say("How much the error grows when a column is shuffled, with 95% intervals.")
    chart = _bars(say("What drives it"), measured.table.head(_LEADING_BARS), note)
    if len(measured.table) <= _LEADING_BARS:
        blocks.insert(0, Text(_method(measured, unseen, len(families))))
    ranked = [name for parent in measured.ranked for name in families[parent]]
    return Drivers(
        _sentence(clear[:_NAMED], effects if output is not None else []),
        chart,
        blocks,
        _weak_spots(scoring, evidence, unseen, predictions, ranked),
        ranked,
    )


def _budget(rows: Rows) -> int:
    predictions = np.clip(_PREDICTIONS_PER_ROW * len(rows), _LEAST_PREDICTIONS, _MOST_PREDICTIONS)
    return int(_EFFORT[rows.study.effort] * predictions / max(len(rows.features) / _CELLS_PER_PREDICTION, 1))


def _bars(title: str, table: pd.DataFrame, note: str) -> Bars:
    rise, low, high = (100 * table[name].to_numpy().round(4) for name in ("rise", "low", "high"))
    label = say("Added error, % of the baseline's")
    return Bars(title, label, table.index.tolist(), rise.round(1) + 0.0, low=low, high=high, note=note)


def _method(measured: Importance, unseen: Unseen, columns: int) -> str:
    sentences = [
        say(
            "Importance is the rise in squared error (for classes, the Brier score) when a column is "
            "shuffled among {rows} that the model had not seen.",
            rows=counted(len(unseen.rows), "row"),
        )
    ]
    if measured.rows < len(unseen.rows):
        sentences.append(say("It is estimated from a sample of {count:,}.", count=measured.rows))
    if columns > len(measured.table):
        sentences.append(
            say(
                "These are the leading {count} of {total:,} columns.",
                count=len(measured.table),
                total=columns,
            )
        )
    return paragraph(
        *sentences, say("Correlated columns cover for one another, and none of this shows cause.")
    )


def _sentence(names: list[str], effects: list[Effect]) -> Text:
    if not names:
        return Text(say("No single column clearly matters to the prediction."))
    by_name = {effect.curve.name: effect for effect in effects}
    phrases = [_direction(by_name[name]) if name in by_name else repr(name) for name in names]
    return Text(say("The prediction depends most on {columns}.", columns=say(", ").join(phrases)))


def _direction(effect: Effect) -> str:
    name, x, y, *_ = effect.curve
    if x.dtype == object:
        return say("{column!r} (highest for {value!r})", column=name, value=x[0])
    if abs(y[-1] - y[0]) <= _MONOTONE * np.abs(np.diff(y)).sum():
        return repr(name)
    if y[-1] > y[0]:
        return say("{column!r} (higher raises it)", column=name)
    return say("{column!r} (higher lowers it)", column=name)


def _curves(effects: list[Effect], labels: list[str], output: int | None, target: str) -> EffectCurves:
    curves = [effect.curve for effect in effects]
    if not labels:
        label = say("Predicted {target}", target=target)
    elif output is not None:
        label = say("Probability of {label!r}", label=labels[output])
    else:
        label = say("Probability")
        curves = [curve._replace(name=f"{curve.name} → {labels[place]}") for curve, place in effects]
    note = say("The mean prediction when one column is set to each value, and the others stay as they are.")
    return EffectCurves(say("Effect of the leading columns"), label, curves, note=note)


def _interaction(
    prober: Prober, names: list[str], rows: np.ndarray, donors: np.ndarray, labels: list[str]
) -> Block:
    found = prober.strongest_interaction(names, rows, donors)
    if found.share < _LEAST_INTERACTION:
        return Text(
            say("The leading columns hardly interact: each has much the same effect whatever the others are.")
        )
    first, second = found.names
    note = say(
        "The effect of {first!r} depends on {second!r}. That accounts for about {share:.0%} of the variation "
        "in the predictions.",
        first=first,
        second=second,
        share=min(found.share, 1),
    )
    if labels:
        shown = say("Each cell is the mean probability of {label!r}.", label=labels[found.output])
    else:
        shown = say("Each cell is the mean prediction.")
    frame = prober.joint_effect(found, rows[: len(rows) // 4 + 20])
    return Heatmap(say("Strongest interaction"), frame, note=paragraph(note, shown))


def _weak_spots(
    scoring: SupervisedScoring, evidence: Evidence, unseen: Unseen, predictions: np.ndarray, ranked: list[str]
) -> list[Block]:
    places = np.sort(evidence.rng.permutation(len(unseen.rows))[:_SLICED_ROWS])
    if (weights := unseen.rows.weights) is not None:
        places = places[at_true_shares(weights[places])]
    rows = unseen.rows.take(places)
    outcomes = scoring.outcomes(evidence.tested, predictions[rows.positions], rows.labels)
    if scoring.has_classes:
        missed, miss = outcomes.truth != outcomes.predicted, say("A miss is a wrong class.")
    else:
        errors = np.abs(outcomes.truth - outcomes.predicted)
        missed = errors > np.quantile(errors, 1 - _LARGE_ERRORS)
        miss = say("A miss is an error among the largest fifth.")
    X = pd.DataFrame({name: rows.column(name) for name in ranked[:_SLICED_COLUMNS]})
    table, searched = worst_slices(X, missed, unseen.units[places])
    if not searched:
        return []
    if table.empty:
        text = say(
            "Of {count:,} slices of the rows, none is clearly predicted worse than the rest.", count=searched
        )
        return [Text(text)]
    for name in ("inside", "outside"):
        table[name] = table[name].map("{:.0%}".format if table["outside"].min() >= 0.05 else "{:.1%}".format)
    table.columns = [
        say("Column"),
        say("Values"),
        say("Rows"),
        say("Missed"),
        say("Missed elsewhere"),
        "p_value",
    ]
    note = say(
        "The p-values allow for having searched {count:,} slices of the out-of-sample rows.", count=searched
    )
    return [Table(say("Where it does worst"), table.reset_index(drop=True), paragraph(miss, note))]
