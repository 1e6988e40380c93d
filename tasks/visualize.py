"""Look at the training rows: figures, and findings about the data."""

from dataclasses import dataclass

from assay.analyses import analysis_for
from assay.blocks import Block, Figure
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.split import Divided
from assay.tasks.stage import ROW_SETTINGS, generator, stage
from assay.workspace.outputs import Stored


@dataclass
class Visualized(Stored):
    blocks: list[Block]

    def summary(self) -> str:
        titles = [block.title for block in self.blocks if isinstance(block, Figure)]
        return f"Figures: {', '.join(titles) or 'none'}."


@stage([*ROW_SETTINGS, "prepare.discretize", "prepare.bins", "cluster.matrix", "cluster.variables"])
def visualize(study: Study, table: Acquired, division: Divided) -> Visualized:
    rows = table.take(study, division.split.training)
    return Visualized(analysis_for(study).explore(rows, generator(study, "visualize")))
