"""Set two runs' models against each other on the newer run's table."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from assay.analyses.forecast.backtests import ForecastScoring
from assay.analyses.promotion.forecasts import compare_forecasts
from assay.analyses.promotion.learned import (
    EVERY_MODEL,
    NO_MODEL,
    LearnedRows,
    key_hashes,
    key_names,
    shared_by_unit,
    unit_codes,
)
from assay.analyses.promotion.paired import PairedTest, Scorer, paired_test
from assay.analyses.records import SavedModel
from assay.analyses.scoring import Scoring
from assay.analyses.supervised.fitting import estimate_rows
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.data.reading.new_rows import as_written, joined_batches, read_as
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.language import listed, say
from assay.study import Study

LEAST_ROWS, _LEAST_UNITS = 20, 5
_MOST_ROWS = 100_000
_BLOCKS, _BLOCKS_WITHOUT_TARGET = 50, 10
"""Without a target, each block costs a fresh prediction."""
_LEAST_LONE_IDS = 0.1
"""Ids that repeat so often that fewer rows than this are held out whole do not name single cases."""
_MOST_UNREADABLE = 0.1


class IncomparableError(Exception):
    """The older model cannot score the table. The message says why, in the study's language."""


@dataclass(frozen=True)
class Contender:
    saved: SavedModel
    models: list[Any]
    """Fits of the winner, each of which left some rows out."""
    learned: LearnedRows | None
    """None if it is no longer known which."""
    predictions: np.ndarray | None = None
    """For its own table. Those of the hold-out come from a fit on all the training rows."""

    @classmethod
    def of(cls, saved: SavedModel, fold_models: list[Any], tested: Any, rows: Rows, split: Split) -> Self:
        """`rows` are the split's `all_rows`."""
        models = models_to_compare(saved, fold_models, tested)
        left_out_by = np.full(len(rows.data.frame), NO_MODEL)
        if models[0] is not saved.model or not rows.study.refit:
            left_out_by[split.holdout] = EVERY_MODEL
        if models is fold_models:
            left_out_by[split.training] = split.folds.fold_of_row
        elif fold_models and models[0] is fold_models[-1]:
            left_out_by[split.training[split.folds.fold_of_row == len(fold_models) - 1]] = EVERY_MODEL
        return cls(saved, models, LearnedRows.of(rows, left_out_by[rows.positions]))


def models_to_compare(saved: SavedModel, fold_models: list[Any], tested: Any) -> list[Any]:
    """The folds' models, which can judge every row. Otherwise, the fit that left out the hold-out."""
    study = Study.model_validate(saved.settings)
    in_time_order = not study.split.group and bool(study.split.time or study.layout.window)
    if fold_models and not in_time_order:
        return fold_models
    return [tested] if tested else fold_models[-1:] or [saved.model]


class Comparison(NamedTuple):
    fair: PairedTest | None
    """On the rows that neither learned from. None if they are too few."""
    unseen_rows: int
    handicapped: PairedTest | None
    """Where those are a minority: on all rows that the new model left out, which can only flatter the old."""


def compare(scoring: Scoring, old: Contender, new: Contender, rows: Rows) -> Comparison:
    """`rows` are those of `new.learned`. Raises `IncomparableError`."""
    assert new.learned
    as_old, readable = _as_read_by(old.saved, rows, scoring)
    if old.saved.past or new.saved.past:
        return _of_forecasts(scoring, old, new, as_old)
    groups = {rows.study.split.group, old.learned and old.learned.group}
    names = dict.fromkeys([*key_names(rows), *(old.learned.keys if old.learned else ())])
    units = {name: unit_codes(key_hashes(rows.column(name))) for name in names if name in rows.data.frame}

    new_folds = new.learned.left_out_by
    keys: list[str] = []
    for name, codes in units.items():
        shared = shared_by_unit(new_folds, codes)
        if name in groups or (shared != NO_MODEL).sum() >= _LEAST_LONE_IDS * (new_folds != NO_MODEL).sum():
            new_folds, keys = shared, [*keys, name]
    old_folds = old.learned.recognise(as_old, keys) if old.learned else np.full(len(rows), NO_MODEL)
    for name in keys:
        old_folds = shared_by_unit(old_folds, units[name])

    # A lone older model learned from more rows than a fold does, so it meets the fit that did too.
    own_predictions = new.predictions if len(old.models) == 1 < len(new.models) else None

    def test_on(chosen: np.ndarray) -> PairedTest | None:
        rng, places = np.random.default_rng(rows.study.seed), np.flatnonzero(chosen)
        if len(places) > _MOST_ROWS:
            places = np.sort(rng.choice(places, _MOST_ROWS, replace=False))
        if len(places) < LEAST_ROWS:
            return None
        some = rows.take(places)
        blocks = _blocks(scoring, some, next(iter(units.values()), rows.positions)[places], rng)
        if len(np.unique(blocks)) < _LEAST_UNITS:
            return None
        return paired_test(
            _scorer(scoring, old.models, old_folds[places], as_old.take(places), some),
            _scorer(scoring, new.models, new_folds[places], some, some, own_predictions),
            scoring.merit,
            blocks,
        )

    usable = readable & (new_folds != NO_MODEL)
    unseen = usable & (old_folds != NO_MODEL)
    handicapped = test_on(usable) if unseen.sum() < max(usable.sum() / 2, LEAST_ROWS) else None
    return Comparison(test_on(unseen), int(unseen.sum()), handicapped)


def _of_forecasts(scoring: Scoring, old: Contender, new: Contender, as_old: Rows) -> Comparison:
    before, now = old.saved.past, new.saved.past
    if (
        not (before and now and isinstance(scoring, ForecastScoring))
        or before.timeline.question != now.timeline.question
    ):
        raise IncomparableError(say("It forecasts other steps or series, or does not forecast."))
    test = compare_forecasts(scoring, (before, old.models[0]), (now, new.models[0]), as_old)
    return Comparison(test, test.rows if test else 0, None)


def _blocks(scoring: Scoring, rows: Rows, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows whose errors go together share a block: those of a unit, or of a stretch of time."""
    study = rows.study
    count = _BLOCKS if isinstance(scoring, SupervisedScoring) else _BLOCKS_WITHOUT_TARGET
    if not study.split.group and (study.split.time or study.layout.window):
        times = rows.column(study.split.time) if study.split.time else rows.positions
        order = pd.factorize(times, sort=True)[0]
        return order * min(count, math.ceil(math.sqrt(len(rows)))) // (order.max() + 1)
    codes = pd.factorize(units)[0]
    return rng.permutation(codes.max() + 1)[codes] % count


def _scorer(
    scoring: Scoring,
    models: list[Any],
    left_out_by: np.ndarray,
    inputs: Rows,
    rows: Rows,
    predictions: np.ndarray | None = None,
) -> Scorer:
    """`inputs` are the `rows` as these models read them."""
    if not isinstance(scoring, SupervisedScoring):
        return lambda places: scoring.score(models[0], inputs.take(places)).get(scoring.metric, math.nan)
    estimates = (
        _estimates(models, left_out_by, inputs) if predictions is None else predictions[rows.positions]
    )
    outcomes = scoring.outcomes(models[0], estimates, rows.labels, rows.weights)
    return lambda places: scoring.scores(outcomes.take(places))[scoring.metric]


def _estimates(models: list[Any], left_out_by: np.ndarray, rows: Rows) -> np.ndarray:
    # One model for a new row too: their mean would be better than any that predicts an old row.
    chosen = np.where(left_out_by < 0, rows.positions % len(models), left_out_by)
    by_model = {number: np.flatnonzero(chosen == number) for number in np.unique(chosen)}
    estimates = [estimate_rows(models[number], rows.take(places)) for number, places in by_model.items()]
    return np.concatenate(estimates)[np.argsort(np.concatenate(list(by_model.values())))]


def _as_read_by(saved: SavedModel, rows: Rows, scoring: Scoring) -> tuple[Rows, np.ndarray]:
    """The rows in an older model's columns, types and units; and which of them it can read."""
    before, now, frame = Study.model_validate(saved.settings), rows.study, rows.data.frame
    is_supervised = isinstance(scoring, SupervisedScoring)
    if before.kind != now.kind or (is_supervised and before.target != now.target):
        raise IncomparableError(say("It has another target, or is of another kind."))
    before = before.model_copy(update={"seed": now.seed})
    needed = Rows(Dataset(frame, saved.columns, []), before, rows.positions).features
    if absent := [column.name for column in needed if (column.flag_of or column.name) not in frame]:
        raise IncomparableError(say("It needs the columns {columns}.", columns=listed(absent)))
    if not is_supervised and {each.name for each in needed} != {each.name for each in rows.features}:
        raise IncomparableError(say("It describes other columns."))

    today = {column.name: column for column in rows.data.columns}
    changed = {each.flag_of or each.name for each in needed if not _read_alike(each, today.get(each.name))}
    readable = np.ones(len(frame), bool)
    if changed:
        own = [column for column in today.values() if (column.flag_of or column.name) in changed]
        written = as_written(Dataset(frame[[column.name for column in own]], own, []))
        wanted = [column for column in saved.columns if (column.flag_of or column.name) in changed]
        again = joined_batches(read_as(written, wanted))
        readable[list(again.problems)] = False
        if readable[rows.positions].mean() < 1 - _MOST_UNREADABLE:
            raise IncomparableError(next(iter(again.problems.values())))
        frame = pd.concat([frame.drop(columns=again.frame.columns, errors="ignore"), again.frame], axis=1)
    columns = [column for column in saved.columns if column.name in frame]
    return replace(rows, data=Dataset(frame, columns, []), study=before), readable[rows.positions]


def _read_alike(before: Column, now: Column | None) -> bool:
    """A column of format 1 does not say what its unit or its zone was."""
    return (
        now is not None
        and (before.type, before.limits, before.role == "id") == (now.type, now.limits, now.role == "id")
        and before.unit in (None, now.unit)
        and before.zone in (None, now.zone)
        and set(now.levels) <= set(before.levels)
    )
