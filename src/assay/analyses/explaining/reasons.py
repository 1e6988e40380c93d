"""Each column's Shapley contribution to one row's prediction, against the model's background rows.

Shapley values add over the members of a blend. So its linear models and trees are explained exactly, and
only the others are sampled, together.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay.analyses.explaining.columns import Families
from assay.analyses.explaining.exact import ExactPart, Scored, is_exact
from assay.analyses.explaining.links import calibration_links, slopes_through, through
from assay.analyses.explaining.sampled import SampledPart
from assay.analyses.fitted import Blend, Model
from assay.data.recipe import Preparation
from assay.models.threads import map_blocks, row_blocks

_BLEND_PREDICTIONS, _SINGLE_PREDICTIONS = 250, 600
"""How many predictions sampling may spend on a row."""
_BLOCK_ROWS, _BLOCK_CELLS = 256, 2_000_000


class Explainer:
    def __init__(self, model: Model | Blend, background: pd.DataFrame, families: Families) -> None:
        self.columns = list(families)
        self.features = model.features
        self.links = calibration_links(model.calibration) if isinstance(model, Blend) else []
        self.exact: list[tuple[Preparation, list[tuple[float, ExactPart]]]] = []
        others = []
        for group in model.parts if isinstance(model, Blend) else [[(1.0, model)]]:
            preparation = group[0][1].preparation
            members = [(weight, replace(member, preparation=preparation)) for weight, member in group]
            if exact := [(weight, member) for weight, member in members if is_exact(member)]:
                self.exact.append((preparation, _exact_parts(exact, background, families)))
            if rest := [(weight, member) for weight, member in members if not is_exact(member)]:
                others.append(rest)
        self.sampled = None
        if others:
            predictions = _BLEND_PREDICTIONS if isinstance(model, Blend) else _SINGLE_PREDICTIONS
            self.sampled = SampledPart(
                Blend(others, model.rows), background, list(families.values()), predictions
            )
        self.background_mix = sum(
            weight * through(part.links, part.background_scores) for weight, part in self._parts()
        )
        self.bases = through(self.links, self.background_mix).mean(axis=0)
        """The mean prediction for the background: one value, or a probability for each class."""

    def contributions(self, rows: pd.DataFrame, outputs: np.ndarray) -> np.ndarray:
        """(rows, columns). Each row adds up to its estimate less the base, for its place in `outputs`."""
        cells = (len(self.background_mix) + len(self.columns)) * len(self.bases) * 16
        blocks = row_blocks(len(rows), int(np.clip(_BLOCK_CELLS // cells, 1, _BLOCK_ROWS)))
        rows = rows[self.features]
        results = map_blocks(lambda block: self._explain(rows.iloc[block], outputs[block]), blocks)
        return np.vstack([np.empty((0, len(self.columns))), *results])

    def _parts(self) -> list[tuple[float, ExactPart | SampledPart]]:
        exact = [pair for _, parts in self.exact for pair in parts]
        return [*exact, *([(1.0, self.sampled)] if self.sampled else [])]

    def _explain(self, rows: pd.DataFrame, outputs: np.ndarray) -> np.ndarray:
        results: list[Scored] = []
        for preparation, parts in self.exact:
            prepared = preparation.apply(rows)
            results += [part.score(prepared, rows) for _, part in parts]
        if self.sampled:
            results.append(self.sampled.score(rows))
        scored = list(zip(self._parts(), results, strict=True))
        mix = sum(weight * through(part.links, result.scores) for (weight, part), result in scored)
        count = len(self.background_mix)
        slopes = np.repeat(np.eye(len(self.bases))[outputs][:, None] / count, count, axis=1)
        slopes = slopes_through(self.links, slopes, mix[:, None], self.background_mix[None])
        total = np.zeros((len(rows), len(self.columns)))
        for (weight, part), result in scored:
            own = slopes_through(
                part.links, weight * slopes, result.scores[:, None], part.background_scores[None]
            )
            total += result.contributions(own)
        return total


def _exact_parts(
    members: list[tuple[float, Model]], background: pd.DataFrame, families: Families
) -> list[tuple[float, ExactPart]]:
    """For models that share one preparation."""
    prepared = members[0][1].preparation.apply(background)
    return [(weight, ExactPart(member, prepared, background, families)) for weight, member in members]
