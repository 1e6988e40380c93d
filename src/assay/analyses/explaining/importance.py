"""How much worse the winner predicts rows that it never saw, when a column is shuffled.

The loss is the squared error, which for classes is the Brier score. It is a proper score, so a column
counts when it improves the probabilities, even if it changes no predicted class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from assay.analyses.explaining.columns import Families, arrays_of, mixed
from assay.analyses.fitted import Blend, Model
from assay.analyses.metrics import resampling_units
from assay.analyses.records import Evidence
from assay.data.information import by_information
from assay.data.rows import Rows
from assay.models.threads import parallel_map, row_blocks

MOST_COLUMNS = 20
_SCREENING_ROWS = 150
_LEAST_ROWS = 100
_WANTED_SHUFFLES, _MOST_REPEATS = 600, 5
_BATCH_CELLS = 2_000_000


class Unseen(NamedTuple):
    """Rows that the winner did not learn from, and the fit of it that predicts each."""

    rows: Rows
    models: list[Model | Blend]
    model_of_row: np.ndarray
    units: np.ndarray
    """Rows of one group, or near in time, share a number. Their errors go together."""

    @classmethod
    def of(cls, evidence: Evidence) -> "Unseen":
        """The folds' fits share the hold-out among them, unless they are out of date."""
        folds, training, holdout = evidence.folds, evidence.training, evidence.holdout
        models, owners = list(evidence.fold_models), np.full(len(training.data.frame), -1)
        owners[training.positions[folds.validated]] = folds.fold_of_row[folds.validated]
        if folds.in_time_order:
            owners[holdout.positions] = len(models)
            models.append(evidence.tested)
        else:
            owners[holdout.positions] = np.arange(len(holdout)) % len(models)
        rows = Rows(training.data, training.study, np.flatnonzero(owners >= 0))
        return cls(rows, models, owners[rows.positions], _units(rows))


def _units(rows: Rows) -> np.ndarray:
    units = np.arange(len(rows))
    for number, places in enumerate(resampling_units(rows) or []):
        units[places] = number
    return units


class Importance(NamedTuple):
    table: pd.DataFrame
    """`rise`, `low` and `high` for the leading columns, best first, as shares of the baseline's loss."""
    rows: int
    ranked: list[str]
    """All the columns, best first."""


def importance(unseen: Unseen, families: Families, budget: int, rng: np.random.Generator) -> Importance:
    """From about `budget` predictions, and half as many again if there are columns to screen."""
    names, rest = list(families), list[str]()
    if len(names) > MOST_COLUMNS:
        names = _by_information(unseen.rows, families, rng)
        screened = max(budget // 2 // _SCREENING_ROWS, MOST_COLUMNS)
        if screened > MOST_COLUMNS:
            first = _rises(unseen, {name: families[name] for name in names[:screened]}, budget // 2, rng)[0]
            names[:screened] = first.index
        names, rest = names[:MOST_COLUMNS], names[MOST_COLUMNS:]
    table, rows = _rises(unseen, {name: families[name] for name in names}, budget, rng)
    return Importance(table, rows, [*table.index, *rest])


def _by_information(rows: Rows, families: Families, rng: np.random.Generator) -> list[str]:
    some = rows.sample(2_000, rng)
    parents = {name: parent for parent, family in families.items() for name in family}
    features = by_information(some.X[list(parents)], some.column(str(rows.study.target)), rng)
    return list(dict.fromkeys(parents[name] for name in features))


def _rises(
    unseen: Unseen, families: Families, budget: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, int]:
    spread = _baseline_losses(unseen.rows)
    chances = _chances(spread, max(budget // (len(families) + 1), _LEAST_ROWS))
    chosen = np.flatnonzero(rng.random(len(chances)) < chances)
    repeats = int(np.clip(min(_WANTED_SHUFFLES, budget // len(families)) // len(chosen), 1, _MOST_REPEATS))
    jobs = []
    for place, model in enumerate(unseen.models):
        if len(own := chosen[unseen.model_of_row[chosen] == place]):
            # Rows in time order exchange cells with those of their own period.
            in_time = unseen.rows.study.split.time or unseen.rows.study.layout.window
            donors = np.flatnonzero(unseen.model_of_row == place) if in_time else len(chances)
            jobs.append((model, own, rng.choice(donors, len(own) * repeats)))

    def rises_of(job: tuple[Model | Blend, np.ndarray, np.ndarray]) -> np.ndarray:
        model, own, donors = job
        return _row_rises(model, unseen.rows.take(np.append(own, donors)), len(own), list(families.values()))

    places = np.concatenate([own for _, own, _ in jobs])
    weights = 1 / chances[places]
    rises = np.vstack(parallel_map(rises_of, jobs))
    means = np.average(rises, axis=0, weights=weights)
    by_unit = (
        pd.DataFrame((rises - means) * (weights / weights.sum())[:, None]).groupby(unseen.units[places]).sum()
    )
    freedom = max(len(by_unit) - 1, 1)
    reach = stdtrit(freedom, 0.975) * np.sqrt(
        np.square(by_unit.to_numpy()).sum(axis=0) * len(by_unit) / freedom
    )
    table = pd.DataFrame({"rise": means, "low": means - reach, "high": means + reach}, list(families))
    return (table / (spread.mean() or 1)).sort_values("rise", ascending=False, kind="stable"), len(chosen)


def _baseline_losses(rows: Rows) -> np.ndarray:
    if rows.study.kind == "regress":
        return np.square(rows.labels - rows.labels.mean())
    codes = pd.factorize(rows.labels)[0]
    shares = np.bincount(codes) / len(codes)
    return 1 - 2 * shares[codes] + shares @ shares


def _chances(losses: np.ndarray, wanted: int) -> np.ndarray:
    """Of each row being among those scored. A rare class or an extreme value says most, so it is favoured."""
    if wanted >= len(losses):
        return np.ones(len(losses))
    sizes = np.sqrt(losses) + (np.sqrt(losses).mean() or 1) / 2
    return np.minimum(wanted * sizes / sizes.sum(), 1)


def _row_rises(model: Model | Blend, rows: Rows, count: int, families: Sequence[Sequence[str]]) -> np.ndarray:
    """(count, families): the rise in each of the first rows' loss. The rest of the rows lend their cells."""
    arrays, donors = arrays_of(rows.X[model.features]), np.arange(count, len(rows))
    own, y = np.resize(np.arange(count), len(donors)), rows.labels[:count, None]
    truth = (y if rows.study.kind == "regress" else y == model.classes)[own]
    shuffled, losses = [(), *families], []
    for batch in row_blocks(len(shuffled), 1 + _BATCH_CELLS // (len(own) * len(arrays))):
        copies = np.tile(own, len(shuffled[batch]))
        picks: dict[str, np.ndarray] = {}
        for place, family in enumerate(shuffled[batch]):
            sources = copies.copy()
            sources[place * len(own) : (place + 1) * len(own)] = donors
            picks |= dict.fromkeys(family, sources)
        estimates = model.estimate(mixed(arrays, copies, picks)).reshape(-1, *truth.shape)
        losses.append(np.square(estimates - truth).sum(axis=2))
    by_row = np.vstack(losses).reshape(len(shuffled), -1, count).mean(axis=1)
    return (by_row[1:] - by_row[0]).T
