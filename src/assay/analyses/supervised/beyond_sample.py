"""Finish a winner that was chosen on a sample: give it the table's other rows, where its method allows.

Each model keeps the preparation, the settings and the calibration that the sample gave it.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from assay.analyses.fitted import Blend, Model
from assay.blocks import Block, Table, Text
from assay.data import steps
from assay.data.all_rows import AllRows
from assay.data.reading.parts import spelled
from assay.data.rows import Rows
from assay.language import paragraph, say
from assay.models.cluster.kmeans import KMeans
from assay.models.neural.mlp import MultilayerPerceptron
from assay.models.sums import LearnsFromSums
from assay.models.threads import parallel_map, row_blocks

_LEAST_ROUNDS, _LEAST_BATCH_ROWS = 20, 100
_MOST_SUMMED_COLUMNS = 1_000
"""The sums cost the square of this for each row."""
_SUMMED_CELLS, _MINI_BATCH_CELLS = 3_000_000, 12_000_000
"""How many prepared cells are held at a time."""


class _Target(NamedTuple):
    name: str | None
    """None in a kind that predicts nothing."""
    inflation: np.ndarray | None
    """Each class's share of the sample over its true share, with 1 for the common ones. None if all are."""


def finish_on_all_rows(
    model: Model | Blend, sample: Rows, table: AllRows
) -> tuple[Model | Blend, list[Block]]:
    """`sample` is the labelled rows of the sample. The blocks say what each member learned from."""
    is_supervised = sample.study.kind in ("classify", "regress")
    target = _Target(sample.study.target if is_supervised else None, _inflation(model, sample))
    weights, members = zip(*(model.members if isinstance(model, Blend) else [(1.0, model)]), strict=True)
    methods = [_method(member, sample, target) for member in members]

    def taking(method: str) -> list[Model]:
        return [member for member, own in zip(members, methods, strict=True) if own == method]

    # A booster uses every core and as much memory as the sample. A network uses one core and little memory.
    by_method = {
        "sample": taking("sample"),
        "sums": _from_sums(taking("sums"), table, target),
        "rounds": [_with_more_rounds(member, sample, table, target) for member in taking("rounds")],
        "batches": parallel_map(partial(_by_mini_batches, sample, table, target), taking("batches")),
    }
    finished = [by_method[method].pop(0) for method in methods]
    blocks = _describe(members, finished, methods, is_supervised)
    if isinstance(model, Model):
        return finished[0], blocks
    rows = max(model.rows, *(member.rows for member in finished))
    parts = Blend.of(list(zip(weights, finished, strict=True)), rows).parts
    return replace(model, parts=parts, rows=rows), blocks


def _method(model: Model, sample: Rows, target: _Target) -> str:
    """How it can learn from more rows: by "sums", "rounds" or "batches". Otherwise "sample"."""
    study, estimator, took_less = sample.study, model.estimator, model.rows < len(sample)
    changes_rows = any(
        isinstance(step, steps.Balance | steps.StableWeights | steps.HandleOutliers)
        for step in model.preparation.steps
    )
    if not study.refit or changes_rows or (took_less and model.name in study.sample):
        return "sample"
    if isinstance(estimator, LearnsFromSums):
        lacks_classes = is_classifier(estimator) and target.name is None
        is_affordable = model.estimator.n_features_in_ <= _MOST_SUMMED_COLUMNS
        return "sums" if estimator.takes_sums and is_affordable and not lacks_classes else "sample"
    # Most of a rare class's rows are in the sample, so a network would forget the class in further batches.
    if isinstance(estimator, KMeans | MultilayerPerceptron) and target.inflation is None:
        return "batches"
    return "rounds" if hasattr(estimator, "fit_more") and not took_less else "sample"


def _describe(
    members: tuple[Model, ...], finished: list[Model], methods: list[str], is_supervised: bool
) -> list[Block]:
    words = {
        "sums": say("Sums over all rows"),
        "rounds": say("Further rounds of boosting"),
        "batches": say("Mini-batches"),
    }
    lines, text = {}, say("The saved model has learned from the sample alone.")
    for before, after, method in zip(members, finished, methods, strict=True):
        lines[after.name] = after.rows, say("The sample alone") if after is before else words[method]
        if after is not before:
            text = say(
                "The saved model then went on through the rest of the table. The scores and the figures are "
                "from before that."
            )
    if not is_supervised:
        text = paragraph(text, say("The files list the sample's rows. `assay predict` covers every row."))
    used = pd.DataFrame.from_dict(lines, "index", columns=[say("Rows"), say("How")])
    return [Text(text), Table(say("Rows that the saved model learned from"), used.rename_axis(say("Model")))]


def _inflation(model: Model | Blend, sample: Rows) -> np.ndarray | None:
    if sample.weights is None:
        return None
    by_class = pd.Series(sample.weights).groupby(sample.labels).mean().reindex(model.classes).to_numpy()
    return np.nan_to_num(np.nanmax(by_class) / by_class, nan=1.0).round(6)


def _targets(model: Model, target: _Target, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """What the estimator learns for each row, and the row's weight: 0 if that is unknown.

    The weights give the classes the shares that they have in the sample, for which the calibration is made.
    """
    if target.name is None:
        return np.zeros(len(frame)), np.ones(len(frame))
    labels = frame[target.name]
    if is_classifier(model.estimator):
        places = _class_places(model.classes, labels)
        by_class = np.ones(len(model.classes)) if target.inflation is None else target.inflation
        return model.classes[places], np.append(by_class, 0)[places]
    with np.errstate(divide="ignore", invalid="ignore"):  # The sample may have lacked a zero.
        y = model.target_scale.forward(labels.to_numpy()) if model.target_scale else labels.to_numpy()
    y = y - model.trend.at(frame) if model.trend else y
    return y, np.isfinite(y).astype(np.float64)


def _class_places(classes: np.ndarray, labels: pd.Series) -> np.ndarray:
    """Each row's place among the classes, or -1. The class 1 is 1.0 in the file."""
    codes, distinct = pd.factorize(labels)
    known = classes.astype(np.float64) if labels.dtype.kind == "f" else list(map(spelled, classes))
    return np.append(pd.Index(known).get_indexer(np.asarray(distinct)), -1)[codes]


def _from_sums(models: list[Model], table: AllRows, target: _Target) -> list[Model]:
    """All share each pass over the table. Only logistic regression needs more than one."""
    finished = [replace(model, estimator=deepcopy(model.estimator)) for model in models]
    waiting = {model.name: model for model in finished}
    while waiting:
        groups = Blend.of([(1.0, model) for model in waiting.values()], 0).parts
        names = {name for model in waiting.values() for name in model.features} | {target.name}
        of_batch = partial(_batch_sums, [[model for _, model in group] for group in groups], target)
        totals = reduce(_added, table.map(of_batch, [name for name in table.columns if name in names]))
        for name, (rows, sums) in totals.items():
            waiting[name].rows = rows
            if waiting[name].estimator.fit_sums(sums):
                del waiting[name]
    return finished


_Totals = dict[str, tuple[int, Any]]
"""By a model's name: a number of rows, and their sums."""


def _batch_sums(groups: list[list[Model]], target: _Target, batch: pd.DataFrame) -> _Totals:
    """The models of a group share the preparation of the first."""
    totals: _Totals = {}
    for group in groups:
        for rows in row_blocks(len(batch), _SUMMED_CELLS // group[0].estimator.n_features_in_):
            frame = batch.iloc[rows]
            X = group[0].preparation.apply(frame)
            for model in group:
                y, weights = _targets(model, target, frame)
                if (usable := weights > 0).any():
                    sums = model.estimator.sums(X if usable.all() else X[usable], y[usable], weights[usable])
                    totals = _added(totals, {model.name: (int(usable.sum()), sums)})
    return totals


def _added(first: _Totals, second: _Totals) -> _Totals:
    shared = first.keys() & second.keys()
    return (
        first
        | second
        | {name: (first[name][0] + second[name][0], first[name][1] + second[name][1]) for name in shared}
    )


def _further_batches(
    model: Model, table: AllRows, target: _Target, count: int
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Random batches and their targets, without the rare classes, most of whose rows are in the sample.

    The sample's own rows stay out too, because an encoding of categories has seen their targets.
    """
    for frame in table.outside_sample(count):
        y, weights = _targets(model, target, frame)
        if (usable := weights == 1).sum() >= _LEAST_BATCH_ROWS:
            yield frame if usable.all() else frame[usable], y[usable]


def _with_more_rounds(model: Model, sample: Rows, table: AllRows, target: _Target) -> Model:
    if target.inflation is not None and (target.inflation == 1).sum() < 2:
        return model
    group, estimator, rows = sample.study.split.group, deepcopy(model.estimator), model.rows
    count = max(round(1 / table.share) - 1, 1)
    rounds = max(math.ceil(estimator.max_iter / count), _LEAST_ROUNDS)
    for frame, y in _further_batches(model, table, target, count):
        estimator.fit_more(model.preparation.apply(frame), y, rounds, frame[group] if group else None)
        rows += len(frame)
    return replace(model, estimator=estimator, rows=rows) if rows > model.rows else model


def _by_mini_batches(sample: Rows, table: AllRows, target: _Target, model: Model) -> Model:
    estimator, prepare = deepcopy(model.estimator), model.preparation.apply
    size = _MINI_BATCH_CELLS // (estimator.n_features_in_ + len(table.columns))
    count = math.ceil(len(table) / size)
    if isinstance(estimator, KMeans):
        sampled = (sample.take(rows).X for rows in row_blocks(len(sample), size))
        estimator.fit_batches(map(prepare, filter(len, chain(table.outside_sample(count), sampled))))
        return replace(model, estimator=estimator, rows=len(table))
    batches = ((prepare(frame), y) for frame, y in _further_batches(model, table, target, count))
    rows = estimator.fit_batches(batches, count)
    return replace(model, estimator=estimator, rows=model.rows + rows) if rows else model
