"""Tune one candidate by inner validation, and fit it on the training rows."""

from dataclasses import dataclass
from typing import Any

from assay.analyses import analysis_for
from assay.analyses.fitted import Model
from assay.analyses.records import Trained
from assay.analyses.registry import Settings
from assay.analyses.supervised import racing
from assay.analyses.supervised.targets import labelled_rows
from assay.analyses.tuning import describe_settings
from assay.blocks import Block
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.preprocess import Preprocessed
from assay.tasks.split import Divided
from assay.tasks.stage import FITTING_SETTINGS, candidate_stage
from assay.workspace.outputs import Stored


@dataclass
class Fitted(Stored):
    model: Model
    settings: Settings
    """What tuning chose."""
    parameters: dict[str, str]
    """All of the estimator's, as text."""
    blocks: list[Block]
    files: dict[str, Any]
    """The tests of its coefficients. They alone, with their blocks, have seen the held-out rows."""

    @property
    def trained(self) -> Trained:
        return Trained(self.model, self.settings, [])

    def summary(self) -> str:
        return f"Fitted with {describe_settings(self.settings)}."


def _skip_reason(
    study: Study, table: Acquired, division: Divided, preparation: Preprocessed, candidate: str
) -> str | None:
    rows = table.take(study, division.split.training)
    return analysis_for(study).fitting.skip_reason(preparation.candidate(study, candidate), rows)


def _also_reads(study: Study, candidate: str) -> list[str]:
    if racing.runs_heats(study, candidate):  # A candidate that the user names runs none.
        return ["candidates"]
    return ["refit"] if analysis_for(study).fitting.explains_all_rows else []


@candidate_stage([*FITTING_SETTINGS, "prepare.max_levels"], also_reads=_also_reads, skip=_skip_reason)
def train(
    study: Study, table: Acquired, division: Divided, preparation: Preprocessed, candidate: str
) -> Fitted:
    rows = table.take(study, division.split.training)
    entrant = preparation.candidate(study, candidate)
    trained = analysis_for(study).fitting.train(entrant, rows)
    parameters = trained.model.estimator.get_params(deep=False)
    blocks, files = trained.blocks, {}
    # A forecast's terms are lags that the study made, not the user's columns.
    if entrant.algorithm.test and not study.layout.horizon:
        labelled, _ = labelled_rows(table.data, study)
        tested = entrant.algorithm.test(labelled, parameters)
        blocks, files = [*tested.blocks, *blocks], {f"coefficients-{candidate}.csv": tested.table}
    written = {name: str(value) for name, value in parameters.items()}
    return Fitted(trained.model, trained.settings, written, blocks, files)
