"""Finish a winner that was chosen on a sample: give it the table's other rows, where its method allows.

Each model keeps the preparation, the settings and the calibration that the sample gave it.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from operator import add, is_
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from assay import codec
from assay.analyses.fitted import Blend, Model
from assay.analyses.supervised.row_rules import RowRules
from assay.blocks import Block, Table, Text
from assay.data import steps
from assay.data.all_rows import AllRows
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
_BOOSTED_CELLS = 20_000_000
"""A booster holds about five copies of its batch, so this many cells take 0.8 GB."""


def finish_on_all_rows(
    model: Model | Blend, sample: Rows, table: AllRows
) -> tuple[Model | Blend, list[Block]]:
    """`sample` is the labelled rows of the sample. The blocks say what each member learned from."""
    rules = RowRules.of(sample)
    weights, members = zip(*(model.members if isinstance(model, Blend) else [(1.0, model)]), strict=True)
    methods = [_method(member, sample, rules) for member in members]

    def taking(method: str) -> list[Model]:
        return [member for member, own in zip(members, methods, strict=True) if own == method]

    # A booster takes as much memory as the sample, so boosters go one at a time. A network takes little.
    by_method = {
        "sample": taking("sample"),
        "sums": _from_sums(taking("sums"), table, rules),
        "rounds": [_with_more_rounds(member, sample, table, rules) for member in taking("rounds")],
        "batches": parallel_map(partial(_by_mini_batches, sample, table, rules), taking("batches")),
    }
    finished = [by_method[method].pop(0) for method in methods]
    blocks = _describe(members, finished, methods, rules.target is not None)
    if set(methods) != {"sample"}:
        blocks += rules.far_rows(table)
    if isinstance(model, Model):
        return finished[0], blocks
    rows = max(model.rows, *(member.rows for member in finished))
    parts = Blend.of(list(zip(weights, finished, strict=True)), rows).parts
    return replace(model, parts=parts, rows=rows), blocks


def _method(model: Model, sample: Rows, rules: RowRules) -> str:
    """How it can learn from more rows: by "sums", "rounds" or "batches". Otherwise "sample"."""
    study, estimator, took_less = sample.study, model.estimator, model.rows < len(sample)
    changes_rows = any(
        isinstance(step, steps.Balance | steps.StableWeights | steps.HandleOutliers)
        for step in model.preparation.steps
    )
    if not study.refit or changes_rows or (took_less and model.name in study.sample):
        return "sample"
    if isinstance(estimator, LearnsFromSums):
        lacks_classes = is_classifier(estimator) and rules.target is None
        is_affordable = model.estimator.n_features_in_ <= _MOST_SUMMED_COLUMNS
        return "sums" if estimator.takes_sums and is_affordable and not lacks_classes else "sample"
    # Most of a rare class's rows are in the sample, so a network would forget the class in further batches.
    if isinstance(estimator, KMeans | MultilayerPerceptron) and rules.inflation is None:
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
    lines = {}
    for before, after, method in zip(members, finished, methods, strict=True):
        lines[after.name] = after.rows, say("The sample alone") if after is before else words[method]
    if all(map(is_, members, finished)):
        text = say("The saved model has learned from the sample alone.")
    else:
        text = say(
            "The saved model then went on through the rest of the table: {rows:,} rows in all. The scores "
            "and the figures are from before that.",
            rows=max(member.rows for member in finished),
        )
    if not is_supervised:
        text = paragraph(text, say("The files list the sample's rows. `assay predict` covers every row."))
    used = pd.DataFrame.from_dict(lines, "index", columns=[say("Rows"), say("How")])
    return [Text(text), Table(say("Rows that the saved model learned from"), used.rename_axis(say("Model")))]


def _from_sums(models: list[Model], table: AllRows, rules: RowRules) -> list[Model]:
    """All share each pass over the table. Only logistic regression needs more than one."""
    finished = [replace(model, estimator=deepcopy(model.estimator)) for model in models]
    waiting = dict(enumerate(finished))
    while waiting:
        groups: dict[str, dict[int, Model]] = {}
        for place, model in waiting.items():
            groups.setdefault(codec.checksum(model.preparation), {})[place] = model
        names = {name for model in waiting.values() for name in model.features} | {
            rules.target,
            *rules.bounds,
        }
        of_batch = partial(_batch_sums, list(groups.values()), rules)
        totals = reduce(_added, table.map(of_batch, [name for name in table.columns if name in names]))
        for place, (rows, sums) in totals.items():
            finished[place].rows = rows
            if finished[place].estimator.fit_sums(sums):
                del waiting[place]
    return finished


_Totals = dict[int, tuple[Any, ...]]
"""By a model's place: a number of rows, and their sums."""


def _batch_sums(groups: list[dict[int, Model]], rules: RowRules, batch: pd.DataFrame) -> _Totals:
    """The models of a group have the same preparation."""
    totals: _Totals = {}
    for group in groups:
        first = next(iter(group.values()))
        for rows in row_blocks(len(batch), _SUMMED_CELLS // first.estimator.n_features_in_):
            frame = batch.iloc[rows]
            X = first.preparation.apply(frame)
            for place, model in group.items():
                y, weights = rules.targets(model, frame)
                if (usable := weights > 0).any():
                    sums = model.estimator.sums(X if usable.all() else X[usable], y[usable], weights[usable])
                    totals = _added(totals, {place: (int(usable.sum()), sums)})
    return totals


def _added(first: _Totals, second: _Totals) -> _Totals:
    both = {place: tuple(map(add, first[place], second[place])) for place in first.keys() & second.keys()}
    return first | second | both


def _further_batches(
    model: Model, table: AllRows, rules: RowRules, count: int
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Random batches and their targets, without the rare classes, most of whose rows are in the sample.

    The sample's own rows stay out too, because an encoding of categories has seen their targets.
    """
    for frame in table.outside_sample(count):
        y, weights = rules.targets(model, frame)
        if (usable := weights == 1).sum() >= _LEAST_BATCH_ROWS:
            yield frame if usable.all() else frame[usable], y[usable]


def _with_more_rounds(model: Model, sample: Rows, table: AllRows, rules: RowRules) -> Model:
    if rules.inflation is not None and (rules.inflation == 1).sum() < 2:
        return model
    group, estimator, rows = sample.study.split.group, deepcopy(model.estimator), model.rows
    further_cells = len(table) * (1 - table.share) * len(table.columns)
    count = max(round(1 / table.share) - 1, math.ceil(further_cells / _BOOSTED_CELLS))
    rounds = max(math.ceil(estimator.max_iter / count), _LEAST_ROUNDS)
    for frame, y in _further_batches(model, table, rules, count):
        estimator.fit_more(model.preparation.apply(frame), y, rounds, frame[group] if group else None)
        rows += len(frame)
    return replace(model, estimator=estimator, rows=rows) if rows > model.rows else model


def _by_mini_batches(sample: Rows, table: AllRows, rules: RowRules, model: Model) -> Model:
    estimator, prepare = deepcopy(model.estimator), model.preparation.apply
    size = _MINI_BATCH_CELLS // (estimator.n_features_in_ + len(table.columns))
    count = math.ceil(len(table) / size)
    batches = ((prepare(frame), y) for frame, y in _further_batches(model, table, rules, count))
    if isinstance(estimator, KMeans):  # It may have taken only part of the sample, and no target can leak.
        sampled = (prepare(sample.take(rows).X) for rows in row_blocks(len(sample), size))
        rows = estimator.fit_batches(chain((X for X, _ in batches), sampled))
        return replace(model, estimator=estimator, rows=rows)
    rows = estimator.fit_batches(batches, count)
    return replace(model, estimator=estimator, rows=model.rows + rows) if rows else model
