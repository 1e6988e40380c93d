"""Finish a winner that was chosen on a sample: give it the other rows, and the true shares of the classes."""

import math
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from assay.analyses.adjustments import PlattScaling
from assay.analyses.fitted import Blend, Model
from assay.blocks import Block, Finding, Table, Text
from assay.data import steps
from assay.data.all_rows import AllRows
from assay.data.reading.parts import spelled
from assay.data.reading.sampling import LEAST_CLASS_ROWS
from assay.data.rows import Rows
from assay.language import listed, say

_LEAST_ROUNDS = 20


def finish_on_all_rows(
    model: Model | Blend, sample: Rows, table: AllRows
) -> tuple[Model | Blend, list[Block]]:
    """`sample` is the labelled rows of the sample. The blocks say what each member learned from."""
    sizes = _class_sizes(model, sample, table) if sample.study.kind == "classify" else None
    is_rare = np.zeros(0, bool) if sizes is None else sizes * table.share < LEAST_CLASS_ROWS
    members = model.members if isinstance(model, Blend) else [(1.0, model)]
    members = [
        (weight, _continued(member, sample, table, is_rare) if _can_continue(member, sample) else member)
        for weight, member in members
    ]
    rows = max(member.rows for _, member in members)
    if isinstance(model, Blend):
        model = replace(model, parts=Blend.of(members, rows).parts, rows=max(rows, model.rows))
    else:
        model = members[0][1]
    used = pd.Series({member.name: member.rows for _, member in members}, name=say("Rows"))
    if rows > len(sample):
        text = say(
            "Its boosted trees then went on through the rest of the table: {rows:,} rows in all. The scores "
            "are from before that.",
            rows=rows,
        )
    else:
        text = say("The saved model has learned from the sample alone.")
    blocks: list[Block] = [
        Text(text),
        Table(say("Rows that the saved model learned from"), used.rename_axis(say("Model")).to_frame()),
    ]
    if sizes is None or not is_rare.any():
        return model, blocks
    message = say(
        "The sample holds more than their share of these rare classes: {classes}. The saved model's "
        "probabilities allow for that, and the scores do not.",
        classes=listed(map(str, model.classes[is_rare])),
    )
    remedy = say("Expect a lower precision for them than is shown, or raise read.max_cells.")
    sampled = pd.Series(sample.labels).value_counts().reindex(model.classes).to_numpy()
    inflation = (sampled / sampled.sum()) / (sizes / sizes.sum())
    return _with_true_priors(model, inflation), [*blocks, Finding("rare_classes_kept", message, remedy)]


def _class_places(model: Model | Blend, labels: pd.Series) -> np.ndarray:
    """Each row's place among the model's classes, or -1. The class 1 is 1.0 in the file."""
    codes, distinct = pd.factorize(labels)
    known = (
        model.classes.astype(np.float64) if labels.dtype.kind == "f" else list(map(spelled, model.classes))
    )
    return np.append(pd.Index(known).get_indexer(np.asarray(distinct)), -1)[codes]


def _class_sizes(model: Model | Blend, sample: Rows, table: AllRows) -> np.ndarray:
    counts = table[str(sample.study.target)].value_counts()
    places = _class_places(model, counts.index.to_series())
    return np.bincount(places + 1, counts, len(model.classes) + 1)[1:]


def _can_continue(model: Model, sample: Rows) -> bool:
    """Not if it took less than the sample, or if its training rows were reweighted or weeded."""
    changes_rows = any(
        isinstance(step, steps.Balance | steps.StableWeights | steps.HandleOutliers)
        for step in model.preparation.steps
    )
    takes_more = hasattr(model.estimator, "fit_more") and model.rows == len(sample)
    return sample.study.refit and takes_more and not changes_rows


def _continued(model: Model, sample: Rows, table: AllRows, is_rare: np.ndarray) -> Model:
    """The sample's own rows stay out, because the preparation has seen their targets.

    So do the rare classes, most of whose rows are in the sample.
    """
    if len(is_rare) and (~is_rare).sum() < 2:
        return model
    study, estimator, rows = sample.study, deepcopy(model.estimator), model.rows
    count = max(round(1 / table.share) - 1, 1)
    rounds = max(math.ceil(estimator.max_iter / count), _LEAST_ROUNDS)
    for frame in table.outside_sample(count):
        labels = frame[str(study.target)]
        if len(is_rare):
            places = _class_places(model, labels)
            y, usable = model.classes[places], ~np.append(is_rare, True)[places]
        else:
            with np.errstate(divide="ignore", invalid="ignore"):  # The sample may have lacked a zero.
                y = model.target_scale.forward(labels.to_numpy()) if model.target_scale else labels.to_numpy()
            y = y - model.trend.at(frame) if model.trend else y
            usable = np.isfinite(y)
        if usable.sum() < LEAST_CLASS_ROWS:
            continue
        frame = frame if usable.all() else frame[usable]
        groups = frame[study.split.group] if study.split.group else None
        estimator.fit_more(model.preparation.apply(frame), y[usable], rounds, groups)
        rows += len(frame)
    return replace(model, estimator=estimator, rows=rows)


def _with_true_priors(model: Model | Blend, inflation: np.ndarray) -> Model | Blend:
    """Divide each class's odds by its inflation. The same rows are flagged as before."""
    calibration, decision = model.calibration, model.decision
    if not isinstance(calibration, PlattScaling):
        calibration = PlattScaling(1.0, np.zeros(len(inflation)), np.finfo(float).tiny)
    calibration = replace(calibration, offsets=calibration.offsets - np.log(inflation))
    if decision and decision.weights is not None:
        decision = replace(decision, weights=decision.weights * inflation)
    if decision and decision.positive is not None:
        flagged = decision.threshold / inflation[decision.positive]
        others = (1 - decision.threshold) / np.delete(inflation, decision.positive).min()
        decision = replace(decision, threshold=float(flagged / (flagged + others)))
    return replace(model, calibration=calibration, decision=decision)
