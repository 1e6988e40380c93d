"""Set the hold-out aside, and fix the folds that every candidate is scored on."""

from dataclasses import dataclass

from assay.analyses import analysis_for
from assay.blocks import Block
from assay.data.splitting import Split
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.stage import ROW_SETTINGS, generator, stage
from assay.tasks.validate import validate
from assay.workspace.outputs import Stored


@dataclass
class Divided(Stored):
    split: Split
    blocks: list[Block]

    def summary(self) -> str:
        training, holdout = len(self.split.training), len(self.split.holdout)
        return f"{training:,} training rows in {self.split.folds.count} folds, and {holdout:,} held out."


@stage([*ROW_SETTINGS, "split", "folds", "loss", "decide.positive"], after=(validate,))
def split(study: Study, table: Acquired) -> Divided:
    return Divided(*analysis_for(study).split(table.data, generator(study, "split")))
