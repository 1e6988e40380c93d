"""Which way each column moves the prediction, and which two columns act together."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from assay.analyses.explaining.columns import arrays_of, mixed, written
from assay.analyses.fitted import Blend, Model
from assay.blocks import Line
from assay.data.steps.base import text_names

_QUANTILES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
_PAIR_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_LEAST_PROBABILITY = 0.001


class Effect(NamedTuple):
    curve: Line
    output: int
    """The place of the class whose probability it shows; 0 for a regression."""


class Interaction(NamedTuple):
    names: tuple[str, str]
    share: float
    """Of the variance of the predictions, which for classes are taken as log odds."""
    output: int


class Prober:
    """Predicts rows of a `pool` with a cell or two replaced. `output` None is the class that moves most."""

    def __init__(self, model: Model | Blend, pool: pd.DataFrame, output: int | None) -> None:
        self.model, self.output = model, output
        self.pool = pool[model.features].reset_index(drop=True)
        self.arrays = arrays_of(self.pool)

    def has_grid(self, name: str) -> bool:
        return name in self.pool and name not in text_names(self.pool) and self.pool[name].nunique() > 1

    def effects(self, names: list[str], rows: np.ndarray) -> list[Effect]:
        """Partial dependence: the rows' mean prediction, with the column set to each of a few values."""
        grids = {name: self._grid(name, _QUANTILES) for name in names}
        means = self._estimates([{name: row} for name in names for row in grids[name]], rows).mean(axis=1)
        effects = []
        for name, grid in grids.items():
            own, means = means[: len(grid)], means[len(grid) :]
            output = int(np.ptp(own, axis=0).argmax()) if self.output is None else self.output
            cells = self.pool[name].take(grid)
            if cells.dtype.kind == "M":
                x = cells.dt.tz_localize(None).to_numpy()
            else:
                x = (
                    cells.to_numpy()
                    if cells.dtype.kind in "fiu"
                    else np.array(list(map(written, cells)), object)
                )
            order = np.argsort(-own[:, output], kind="stable") if x.dtype == object else slice(None)
            effects.append(Effect(Line(name, x[order], own[order, output]), output))
        return effects

    def strongest_interaction(self, names: list[str], rows: np.ndarray, donors: np.ndarray) -> Interaction:
        """Changing two columns at once differs from the sum of changing each only where they interact.

        That difference has four times the variance of the interaction.
        """
        pairs = list(combinations(names, 2))
        changes = [(), *((name,) for name in names), *pairs]
        values = self._estimates([dict.fromkeys(change, donors) for change in changes], rows)
        if values.shape[2] > 1:
            values = logit(values.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        by_change = dict(zip(changes, values, strict=True))
        gaps = np.array([by_change[a, b] - by_change[a,] - by_change[b,] + by_change[()] for a, b in pairs])
        variances = np.square(gaps).mean(axis=1) / 4
        outputs = slice(None) if self.output is None else [self.output]
        shares = variances[:, outputs].sum(axis=1) / (values[0].var(axis=0)[outputs].sum() or 1)
        best = int(shares.argmax())
        output = int(variances[best].argmax()) if self.output is None else self.output
        return Interaction(pairs[best], float(shares[best]), output)

    def joint_effect(self, interaction: Interaction, rows: np.ndarray) -> pd.DataFrame:
        down, across = interaction.names
        grids = [self._grid(name, _PAIR_QUANTILES) for name in interaction.names]
        changes = [{down: first, across: second} for first in grids[0] for second in grids[1]]
        means = self._estimates(changes, rows)[:, :, interaction.output].mean(axis=1)
        labels = [
            pd.Index(list(map(written, self.pool[name].take(grid))), name=name)
            for name, grid in zip(interaction.names, grids, strict=True)
        ]
        return pd.DataFrame(means.reshape(len(grids[0]), -1), *labels)

    def _grid(self, name: str, quantiles: tuple[float, ...]) -> np.ndarray:
        """Rows of the pool that hold the commonest categories, or these quantiles."""
        cells = self.pool[name].dropna()
        if cells.dtype.kind not in "fiuM":
            common = cells.value_counts().index[: len(quantiles)]
            return cells[cells.isin(common)].drop_duplicates().index.to_numpy()
        ordered = cells.sort_values(kind="stable")
        if ordered.nunique() > len(quantiles):
            places = (np.array(quantiles) * len(ordered)).astype(np.intp)
            if ordered.iloc[places[0]] == ordered.iloc[places[-1]]:
                places = np.array([0, places[0], -1])
            ordered = ordered.iloc[places]
        return ordered.drop_duplicates().index.to_numpy()

    def _estimates(self, changes: list[dict[str, Any]], rows: np.ndarray) -> np.ndarray:
        """(changes, rows, outputs). A change gives, for some columns, the rows that their cells come from."""
        names = {name for change in changes for name in change}
        picks = {
            name: np.concatenate([np.broadcast_to(change.get(name, rows), rows.shape) for change in changes])
            for name in names
        }
        frame = mixed(self.arrays, np.tile(rows, len(changes)), picks)
        return self.model.estimate(frame).reshape(len(changes), len(rows), -1)
