"""Decide the recipe that every fit learns from its own rows."""

from dataclasses import dataclass

from assay.analyses import analysis_for
from assay.analyses.own_estimator import algorithm_in
from assay.analyses.records import Candidate
from assay.blocks import Block
from assay.data.prepared import Form
from assay.data.recipe import Recipe
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.split import Divided
from assay.tasks.stage import SCORING_SETTINGS, generator, stage
from assay.workspace.outputs import Stored, seed_for


@dataclass
class Preprocessed(Stored):
    recipe: Recipe
    log_forms: list[Form]
    """The forms whose candidates learn the logarithm of the target."""
    blocks: list[Block]

    def candidate(self, study: Study, name: str) -> Candidate:
        algorithm = algorithm_in(study, name)
        return Candidate(
            algorithm, self.recipe, seed_for(study.seed, name), algorithm.takes in self.log_forms
        )

    def summary(self) -> str:
        names = {type(step).__name__: None for steps in self.recipe.steps.values() for step in steps}
        return f"Steps: {', '.join(names) or 'none'}."


@stage([*SCORING_SETTINGS, "prepare", "tune"])
def preprocess(study: Study, table: Acquired, division: Divided) -> Preprocessed:
    analysis, rows = analysis_for(study), table.take(study, division.split.training)
    recipe, steps = analysis.recipe(rows, generator(study, "preprocess"))
    log_forms, trial = analysis.log_target_forms(recipe, rows)
    return Preprocessed(recipe, log_forms, [*steps, *trial])
