"""Trees and dendrograms. Vega-Lite has no layout for them, so their places are computed here."""

from typing import Any

import numpy as np

from assay.blocks import Dendrogram, DiagramNode, TreeDiagram
from assay.reports import vega
from assay.reports.text import fitted, text_width, widest
from assay.reports.vega import GREY, MUTED, ORANGE, SMALL, Spec, as_is, data, mark

TEXT_ROOM = 190
LINE = 14
WIDEST_UPRIGHT = 1000


def tree(figure: TreeDiagram) -> Spec:
    """Root at the top if that fits the page, otherwise at the left."""
    nodes = figure.nodes
    if not nodes:
        return drawing([], 1, 1)
    texts = [[fitted(text, TEXT_ROOM) for text in node.lines] for node in nodes]
    branches = [fitted(node.branch, TEXT_ROOM) for node in nodes]
    widths = np.array([1.06 * widest(lines, SMALL) + 14 for lines in texts])
    heights = np.array([LINE * len(lines) + 8.0 for lines in texts])
    spans = np.maximum(widths, [text_width(branch, SMALL) + 4 for branch in branches])
    child = np.flatnonzero([node.parent >= 0 for node in nodes])
    parent = np.array([nodes[place].parent for place in child], int)

    x, tops = _tree_places(nodes, spans + 10, heights + 44)
    if (x + spans / 2).max() <= WIDEST_UPRIGHT:
        turn = tops[child] - 30
        link_x = x[np.c_[parent, parent, child, child]]
        link_y = np.c_[(tops + heights)[parent], turn, turn, tops[child]]
        labels, align = data(x=x, y=np.maximum(tops - 14, 6), text=branches), "center"
    else:
        y, lefts = _tree_places(nodes, heights + 22, spans + 26)
        x, tops, turn = lefts + widths / 2, y + 6 - heights / 2, lefts[child] - 13
        link_x = np.c_[(lefts + widths)[parent], turn, turn, lefts[child]]
        link_y = y[np.c_[parent, parent, child, child]] + 6
        labels, align = data(x=lefts, y=tops - 8, text=branches), "left"

    groups = sorted({node.group for node in nodes} - {""})
    colour_of = dict(zip(groups, vega.colours(len(groups)), strict=True))
    shades = [colour_of.get(node.group, GREY) for node in nodes]
    tip = [fitted(" · ".join(filter(None, [node.branch, *node.lines]))) for node in nodes]
    links = data(x=link_x.ravel(), y=link_y.ravel(), link=np.repeat(child, 4))
    first_lines = data(x=x, y=tops + 11, text=["".join(lines[:1]) for lines in texts], tip=tip)
    other_lines = data(x=x, y=tops + 11 + LINE, text=["\n".join(lines[1:]) for lines in texts], tip=tip)
    layers = [
        placed("line", {"color": GREY, "strokeWidth": 1, "order": False}, links, detail="link"),
        node_boxes(x, tops + heights / 2, widths, heights, shades, tip),
        # A white outline clears the link from behind each branch's name.
        placed("text", {"align": align, "stroke": "white", "strokeWidth": 5}, labels, text="text"),
        placed("text", {"align": align}, labels, text="text"),
        placed("text", {"fontWeight": "bold"}, first_lines, text="text", tooltip="tip"),
        placed("text", {"color": MUTED, "lineBreak": "\n", "lineHeight": LINE}, other_lines, text="text"),
    ]
    return drawing(layers, (x + widths / 2).max(), (tops + heights).max())


def placed(kind: str, style: Spec, rows: Spec, **channels: Any) -> Spec:
    """A layer whose `x` and `y` are pixels."""
    return mark(kind, style, rows, x=as_is("x"), y=as_is("y"), **channels)


def node_boxes(x: Any, y: Any, widths: Any, heights: Any, shades: list[str], tip: list[str]) -> Spec:
    left, top = x - widths / 2, y - heights / 2
    rows = data(x=left, y=top, right=left + widths, bottom=top + heights, colour=shades, tip=tip)
    style, colour = {"fillOpacity": 0.14, "cornerRadius": 3, "strokeWidth": 1}, as_is("colour")
    return placed("rect", style, rows, x2="right", y2="bottom", fill=colour, stroke=colour, tooltip="tip")


def drawing(layers: list[Spec], width: float, height: float) -> Spec:
    """Layers of a fixed size, which the page scales as a whole."""
    return {"layer": layers, "width": float(width), "height": float(height)}


def _tree_places(
    nodes: list[DiagramNode], breadths: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The centre of each node across the tree, and the start of its level along it.

    Each subtree moves up to its elder siblings until they touch on some level.
    """
    children: dict[int, list[int]] = {place: [] for place in range(-1, len(nodes))}
    depths = np.zeros(len(nodes), int)
    for place, node in enumerate(nodes):
        children[node.parent].append(place)
        depths[place] = depths[node.parent] + 1 if node.parent >= 0 else 0
    centres = np.zeros(len(nodes))
    outlines: dict[int, list[tuple[float, float]]] = {}
    for place in range(len(nodes) - 1, -2, -1):
        below: list[tuple[float, float]] = []
        for child in children[place]:
            outline = outlines.pop(child)
            shift = max(
                (end - start for (_, end), (start, _) in zip(below, outline, strict=False)), default=0
            )
            moved = [(start + shift, end + shift) for start, end in outline]
            shared = [(start, end) for (start, _), (_, end) in zip(below, moved, strict=False)]
            below = shared + below[len(shared) :] + moved[len(shared) :]
            centres[child] = shift
        middle = centres[children[place][-1]] / 2 if below else 0
        centres[children[place]] -= middle
        half = breadths[place] / 2
        outlines[place] = [(-half, half), *((start - middle, end - middle) for start, end in below)]
    for place, node in enumerate(nodes):
        centres[place] += centres[node.parent] if node.parent >= 0 else 0
    levels = np.zeros(depths.max() + 2)
    np.maximum.at(levels, depths + 1, lengths)
    return centres - (centres - breadths / 2).min(), levels.cumsum()[depths]


def dendrogram(figure: Dendrogram) -> Spec:
    """Leaves down the left, named when there is room. Each cluster under the cut has a colour."""
    merges = np.asarray(figure.merges, float).reshape(-1, 4)
    pairs, leaves = merges[:, :2].astype(int), len(merges) + 1
    sizes = np.ones(2 * leaves - 1, int)
    for merge, pair in enumerate(pairs):
        sizes[leaves + merge] = sizes[pair].sum()
    firsts, clusters = np.zeros_like(sizes), np.full_like(sizes, -1)
    for merge in reversed(range(len(pairs))):
        node, (one, other) = leaves + merge, pairs[merge]
        if clusters[node] < 0 and figure.cut is not None and merges[merge, 2] <= figure.cut:
            clusters[node] = clusters.max() + 1
        firsts[one], firsts[other] = firsts[node], firsts[node] + sizes[one]
        clusters[pairs[merge]] = clusters[node]

    row = min(16, 900 / leaves)
    heights, places = vega.floats(np.zeros(leaves), merges[:, 2]), row * (firsts + 0.5)
    for merge, pair in enumerate(pairs):
        places[leaves + merge] = places[pair].mean()
    (one, other), joint = pairs.T, np.arange(leaves, len(sizes))
    shades = np.array([*vega.colours(clusters.max() + 1), MUTED])[clusters[joint]]
    links = data(
        x=heights[np.c_[one, joint, joint, other]].ravel(),
        y=places[np.c_[one, one, other, other]].ravel(),
        link=joint.repeat(4),
        colour=shades.repeat(4),
        tip=np.repeat(vega.tips(("", heights[joint])), 4),
    )
    x, y = vega.number_axis("x", "", vega.floats(heights, [figure.cut]), padding=0), as_is("y")
    style = {"strokeWidth": 1.3, "order": False}
    layers = [
        mark("line", style, links, x=x, y=y, detail="link", color=as_is("colour"), tooltip="tip"),
        mark("rule", vega.DASHED | {"color": ORANGE}, data(x=vega.floats([figure.cut])), x=x),
    ]
    if row >= 11 and figure.labels:
        names = data(y=places[:leaves], name=[fitted(name, 150) for name in figure.labels])
        layers.append(mark("text", {"align": "right", "x": -5}, names, y=y, text="name"))
    return vega.panel(layers, row * leaves)
