"""A figure as Vega-Lite specifications, or as an Altair chart."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from assay import blocks
from assay.reports import diagrams, graphs, panels, plots
from assay.reports.text import fitted
from assay.reports.vega import THEME, WIDTH, Spec

if TYPE_CHECKING:
    import altair

_BUILDERS: dict[type[blocks.Figure], Callable[[Any], Spec | list[Spec]]] = {
    blocks.Lines: plots.lines,
    blocks.Scatter: plots.scatter,
    blocks.Bars: plots.bars,
    blocks.Strips: plots.strips,
    blocks.Heatmap: plots.heatmap,
    blocks.Boxes: panels.boxes,
    blocks.Distributions: panels.distributions,
    blocks.EffectCurves: panels.effect_curves,
    blocks.ScatterMatrix: panels.scatter_matrix,
    blocks.ParallelCoordinates: panels.parallel_coordinates,
    blocks.TreeDiagram: diagrams.tree,
    blocks.Dendrogram: diagrams.dendrogram,
    blocks.Graph: graphs.graph,
}
_TOP_LEVEL = ("autosize", "config", "params")


def specifications(figure: blocks.Figure) -> list[Spec]:
    """A complete specification for each of the figure's panels."""
    built = _BUILDERS[type(figure)](figure)
    return [_themed(spec) for spec in (built if isinstance(built, list) else [built])]


def chart(title: str, panels: list[Spec]) -> "altair.LayerChart | altair.ConcatChart":
    """The panels as an Altair chart, which a notebook shows and whose `save` writes SVG, PNG or PDF."""
    import altair

    if len(panels) == 1 and "title" not in panels[0]:
        spec = panels[0]
    else:
        cells = [{key: value for key, value in panel.items() if key not in _TOP_LEVEL} for panel in panels]
        spec = _themed({"concat": cells, "columns": 2, "resolve": {"scale": {"color": "independent"}}})
    kind = altair.ConcatChart if "concat" in spec else altair.LayerChart
    return kind.from_dict(spec | {"title": fitted(title)}, validate=False)


def figures_in(parts: Iterable[blocks.Block], folded: bool = True) -> Iterator[blocks.Figure]:
    """The figures among the blocks, at any depth. `folded` includes those in collapsed sections."""
    for part in parts:
        if isinstance(part, blocks.Figure):
            yield part
        elif isinstance(part, blocks.SideBySide) or (
            isinstance(part, blocks.Section) and (folded or not part.collapsed)
        ):
            yield from figures_in(part.blocks, folded)


def _themed(spec: Spec) -> Spec:
    """`room` is the width on offer, which the page sets from the reader's screen."""
    return spec | {"config": THEME | spec.get("config", {}), "params": [{"name": "room", "value": WIDTH}]}
