"""A study's stages in the flow's order, through the Analysis's pure methods: no Prefect, MLflow or files."""

from functools import cached_property

import numpy as np

from assay.analyses import analysis_for
from assay.analyses.records import Candidate, Evidence, SavedModel, Standing
from assay.analyses.registry import find_algorithm
from assay.blocks import Finding, Section
from assay.data.rows import Rows
from assay.models.inputs import seen_levels
from assay.models.threads import one_blas_thread
from assay.study import build_study


def stage(method):
    """Run once, with BLAS on one thread as in the flow."""
    return cached_property(one_blas_thread()(method))


class Stages:
    """Reads and splits at once. Each later stage runs when its result is first asked for."""

    def __init__(self, source, **settings):
        study = build_study(None, settings)
        self.data = analysis_for(study).read(source)
        kind, self.kind_blocks = analysis_for(study).kind(self.data)
        self.study = study.model_copy(update={"kind": kind})
        self.analysis = analysis_for(self.study)
        self.split, self.split_blocks = self.analysis.split(self.data, self.rng(1))
        self.training = Rows(self.data, self.study, self.split.training)
        self.holdout = Rows(self.data, self.study, self.split.holdout)
        self.folds = self.split.folds.pairs(self.training)

    def rng(self, stage):
        return np.random.default_rng([self.study.seed, stage])

    @stage
    def explored(self):
        return self.analysis.explore(self.training, self.rng(2))

    @stage
    def preprocessed(self):
        return self.analysis.recipe(self.training, self.rng(3))

    @stage
    def candidates(self):
        named = {
            name: Candidate(find_algorithm(self.study.kind, name), self.preprocessed[0], self.study.seed)
            for name in self.analysis.candidates()
        }
        return {name: one for name, one in named.items() if not self.analysis.plan(one, self.training).skip}

    @stage
    def trained(self):
        return {name: self.analysis.train(one, self.training) for name, one in self.candidates.items()}

    @stage
    def standings(self):
        return self.analysis.rank(
            [
                Standing(name, "ok", folds=self.analysis.cross_validate(one, self.trained[name], self.folds))
                for name, one in self.candidates.items()
            ]
        )

    @property
    def winner(self):
        return self.trained[self.standings[0].model].model

    @stage
    def evaluation(self):
        rows, winner = (self.training, self.holdout, self.split.folds), self.candidates[self.winner.name]
        evidence = Evidence(*rows, self.standings, winner, self.trained.get, self.winner, self.rng(4))
        return self.analysis.evaluate(evidence)

    @property
    def saved(self):
        settings = self.study.model_dump(mode="json", include={"kind", "target", "split", "layout", "loss"})
        categories = [column.name for column in self.training.features if column.type == "category"]
        levels = {name: seen_levels(self.training.column(name)) for name in categories}
        return SavedModel(self.winner, self.data.columns, settings, levels)

    @property
    def data_findings(self):
        """By code: what is found before any model is trained."""
        return findings([*self.kind_blocks, *self.split_blocks, *self.explored])

    @property
    def verdict_findings(self):
        return findings(self.evaluation.verdict)

    @property
    def sections(self):
        """Everything that the stages said, ready to be rendered."""
        return [
            Section("Verdict", self.evaluation.verdict),
            Section("Data", [*self.split_blocks, *self.explored, *self.preprocessed[1]]),
            *self.evaluation.sections,
            *(Section(name, trained.blocks) for name, trained in self.trained.items()),
        ]

    def block(self, title):
        """The evaluation's table or figure of this title."""
        blocks = (block for section in self.evaluation.sections for block in section.blocks)
        return next(block for block in blocks if getattr(block, "title", None) == title)


def findings(blocks):
    return {block.code: block for block in blocks if isinstance(block, Finding)}
