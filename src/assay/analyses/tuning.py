"""Compare settings by inner validation, dropping the poor ones early."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from assay.analyses.registry import Settings
from assay.blocks import Table
from assay.data.rows import Rows
from assay.data.splitting import hold_out, make_folds
from assay.language import say
from assay.study import Study

# Up to here every fold tunes for itself. Beyond, choosing among a few settings hardly biases a score.
NESTED_ROWS = 2_000
_INNER_FOLDS = 3
# From here on, one quarter of the rows scores a setting precisely enough.
_ONE_SPLIT_ROWS = 4_000
# With fewer scored rows than this, a round is too noisy to drop anything on.
_DROPPING_ROWS = 150


def search_space(built_in: Sequence[Settings], study: Study, name: str) -> list[Settings]:
    """The user's grid if there is one, or the estimator's. A fixed parameter is not searched."""
    if not study.tune:
        return []
    grid, fixed = study.search.get(name), study.models.get(name, {})
    space = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())] if grid else built_in
    free = [{key: value for key, value in settings.items() if key not in fixed} for settings in space]
    return [settings for place, settings in enumerate(free) if settings not in free[:place]]


def inner_splits(rows: Rows, stratify: bool, rng: np.random.Generator) -> list[tuple[Rows, Rows]]:
    if len(rows) >= _ONE_SPLIT_ROWS:
        return [hold_out(rows, 0.25, stratify, rng)]
    return make_folds(rows, _INNER_FOLDS, stratify, rng).pairs(rows)


def race(
    space: list[Settings],
    splits: list[tuple[Rows, Rows]],
    score_each: Callable[[list[Settings], Rows, Rows], list[float]],
    merit: Callable[[float], float],
) -> tuple[int, pd.DataFrame]:
    """The place of the best setting, and every setting's score in the rounds that it took part in."""
    scores = pd.DataFrame(np.nan, range(len(space)), range(len(splits)))
    alive, validation_rows = list(range(len(space))), 0
    for turn, (train, validation) in enumerate(splits):
        scores.iloc[alive, turn] = score_each([space[place] for place in alive], train, validation)
        means = scores.mean(axis=1).round(12)
        ranked = sorted(alive, key=lambda place: -merit(means[place]))
        validation_rows += len(validation)
        alive = (
            sorted(ranked[: max(2, (len(ranked) + 1) // 2)]) if validation_rows >= _DROPPING_ROWS else alive
        )
    return ranked[0], scores


def race_table(space: list[Settings], best: int, scores: pd.DataFrame, metric: str) -> Table:
    """Rounds differ in difficulty, so only settings that stayed to the end have a mean to compare."""
    rounds = scores.count(axis=1)
    frame = pd.DataFrame({say("Settings"): [describe_settings(settings) for settings in space]})
    if scores.shape[1] > 1:
        for turn in scores:
            frame[say("Round {number}", number=turn + 1)] = scores[turn]
    frame[metric] = scores.mean(axis=1).where(rounds >= rounds[best])
    frame[say("Chosen")] = ["✓" if place == best else "" for place in range(len(space))]
    note = say("By inner validation on training rows. Poor settings leave after a round, and have no mean.")
    return Table(say("Tuning"), frame, note)


def notes(study: Study, nested: bool) -> list[str]:
    if not study.tune:
        return []
    if nested:
        return [say("Each fold tuned its own parameters, on its own training rows.")]
    return [say("Parameters were tuned once, on the training rows, which flatters these scores slightly.")]


def describe_settings(settings: Settings) -> str:
    shown = [
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in settings.items()
    ]
    return ", ".join(shown) or say("defaults")
