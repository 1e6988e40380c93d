"""Each column's Shapley contribution to one row's prediction, against the model's background rows.

Shapley values add over the members of a blend, on the scale on which they are mixed. So its members are
explained exactly where that is quick, and only the others are sampled, together.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.adjustments import to_mixing_scale
from assay.analyses.explaining.columns import Families
from assay.analyses.explaining.exact import ExactPart, Scored, is_exact
from assay.analyses.explaining.links import (
    Elementwise,
    Link,
    Softmax,
    calibration_links,
    slopes_through,
    through,
)
from assay.analyses.explaining.sampled import SampledPart
from assay.analyses.fitted import Blend, Model
from assay.data.recipe import Preparation
from assay.models.threads import map_blocks, row_blocks

_BLEND_PREDICTIONS, _SINGLE_PREDICTIONS = 220, 600
"""How many predictions sampling may spend on a row."""
_MOST_NODES, _FEW_COLUMNS = 128, 10
_BLOCK_ROWS, _BLOCK_CELLS = 256, 2_000_000


class Explainer:
    def __init__(self, model: Model | Blend, background: pd.DataFrame, families: Families) -> None:
        self.columns, self.features = list(families), model.features
        self.links: list[Link] = []
        self.exact: list[tuple[Preparation, list[tuple[float, ExactPart]]]] = []
        self.sampled: list[tuple[float, SampledPart]] = []
        if isinstance(model, Blend):
            self._add_members(model, background, families)
        elif is_exact(model):
            self.exact.append((model.preparation, _exact_parts([(1.0, model)], background, families)))
        else:
            part = SampledPart(model.estimate, background, list(families.values()), _SINGLE_PREDICTIONS)
            self.sampled = [(1.0, part)]
        self.background_mix = np.sum(
            [weight * through(part.links, part.background_scores) for weight, part in self._parts()], axis=0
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

    def _add_members(self, blend: Blend, background: pd.DataFrame, families: Families) -> None:
        has_classes, others = hasattr(blend.parts[0][0][1].estimator, "classes_"), []
        for group in blend.parts:
            preparation = group[0][1].preparation
            members = [(weight, replace(member, preparation=preparation)) for weight, member in group]
            if exact := [(weight, member) for weight, member in members if _is_quick(member, len(families))]:
                parts = _exact_parts(exact, background, families)
                for _, part in parts if has_classes else []:
                    part.links.append(Elementwise(to_mixing_scale))
                self.exact.append((preparation, parts))
            if rest := [
                (weight, member) for weight, member in members if not _is_quick(member, len(families))
            ]:
                others.append(rest)
        if others:
            mix = partial(_mixed_estimates, others)
            self.sampled = [(1.0, SampledPart(mix, background, list(families.values()), _BLEND_PREDICTIONS))]
        self.links = [*([Softmax()] if has_classes else []), *calibration_links(blend.calibration)]

    def _parts(self) -> list[tuple[float, ExactPart | SampledPart]]:
        return [*(pair for _, parts in self.exact for pair in parts), *self.sampled]

    def _explain(self, rows: pd.DataFrame, outputs: np.ndarray) -> np.ndarray:
        results: list[Scored] = []
        for preparation, parts in self.exact:
            prepared = preparation.apply(rows)
            results += [part.score(prepared, rows) for _, part in parts]
        results += [part.score(rows) for _, part in self.sampled]
        scored = list(zip(self._parts(), results, strict=True))
        mix: Any = sum(weight * through(part.links, result.scores) for (weight, part), result in scored)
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


def _is_quick(member: Model, columns: int) -> bool:
    """Whether exact values cost under about 300 predictions.

    A forest's deep trees cost thousands. Boosting on a few columns costs 400, and samples well.
    """
    if not is_exact(member):
        return False
    trees = getattr(member.estimator, "members_", None)
    return trees is None or (len(trees.nodes) <= _MOST_NODES * len(trees.roots) and columns > _FEW_COLUMNS)


def _exact_parts(
    members: list[tuple[float, Model]], background: pd.DataFrame, families: Families
) -> list[tuple[float, ExactPart]]:
    """For models that share one preparation."""
    prepared = members[0][1].preparation.apply(background)
    return [(weight, ExactPart(member, prepared, background, families)) for weight, member in members]


def _mixed_estimates(groups: list[list[tuple[float, Model]]], frame: pd.DataFrame) -> np.ndarray:
    """These members' part of a blend's sum. Those of a group share one preparation."""
    terms = []
    for group in groups:
        prepared = group[0][1].preparation.apply(frame)
        terms += [
            weight * to_mixing_scale(model.estimate_prepared(prepared, frame)) for weight, model in group
        ]
    return np.sum(terms, axis=0)
