"""Which function draws which figure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from assay import blocks
from assay.reports import diagrams, graphs, panels, plots
from assay.reports.sheet import Sheet

DRAWERS: dict[type[blocks.Figure], Callable[[Sheet, Any], None]] = {
    blocks.Lines: plots.draw_lines,
    blocks.Scatter: plots.draw_scatter,
    blocks.Bars: plots.draw_bars,
    blocks.Strips: plots.draw_strips,
    blocks.Heatmap: plots.draw_heatmap,
    blocks.Boxes: panels.draw_boxes,
    blocks.Distributions: panels.draw_distributions,
    blocks.ScatterMatrix: panels.draw_scatter_matrix,
    blocks.ParallelCoordinates: panels.draw_parallel_coordinates,
    blocks.TreeDiagram: diagrams.draw_tree,
    blocks.Dendrogram: diagrams.draw_dendrogram,
    blocks.Graph: graphs.draw_graph,
}


def draw(figure: blocks.Figure) -> tuple[str, float]:
    """The figure as SVG, and its width in pixels."""
    sheet = Sheet()
    with np.errstate(over="ignore"):  # A value plus its spread may overflow, and is then left out.
        DRAWERS[type(figure)](sheet, figure)
    return sheet.svg(figure.title), sheet.width
