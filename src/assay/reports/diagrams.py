"""Trees and dendrograms."""

import numpy as np

from assay.blocks import Dendrogram, DiagramNode, TreeDiagram
from assay.reports.colours import GREY, ORANGE, nth_colour, tint
from assay.reports.plots import DASHED
from assay.reports.scales import Scale, bottom_axis, floats
from assay.reports.sheet import INK, MUTED, SMALL, WASH, WIDTH, Sheet
from assay.reports.text import fitted, text_width, widest

TEXT_ROOM = 190
LINE = 14
WIDEST_UPRIGHT = 1000


def draw_tree(sheet: Sheet, figure: TreeDiagram) -> None:
    """Root at the top if that fits the page, otherwise at the left."""
    nodes = figure.nodes
    if not nodes:
        return
    texts = [[fitted(text, TEXT_ROOM, SMALL) for text in (node.branch, *node.lines)] for node in nodes]
    widths = np.array([1.06 * widest(lines[1:], SMALL) + 14 for lines in texts])
    heights = np.array([LINE * len(node.lines) + 8.0 for node in nodes])
    labels = np.array([text_width(lines[0], SMALL) + 4 for lines in texts])
    spans = np.maximum(widths, labels)
    x, tops = _tree_places(nodes, spans + 10, heights + 44)
    upright = (x + spans / 2).max() <= WIDEST_UPRIGHT
    if upright:
        lefts = x - widths / 2
    else:
        y, lefts = _tree_places(nodes, heights + 22, spans + 26)
        tops = y + 6 - heights / 2
    lefts, tops = lefts + 1, tops + 1
    rights, bottoms = lefts + widths, tops + heights

    child = np.flatnonzero([node.parent >= 0 for node in nodes])
    parent = np.array([nodes[place].parent for place in child], int)
    if upright:
        x, turn = (lefts + rights) / 2, tops[child] - 30
        sheet.lines(
            x[np.c_[parent, parent, child, child]], np.c_[bottoms[parent], turn, turn, tops[child]], GREY
        )
        half = np.where(labels > 4, labels / 2, np.nan)[child]
        sheet.boxes(x[child] - half, tops[child] - 21, x[child] + half, tops[child] - 7, "white")
    else:
        y, turn = (tops + bottoms) / 2, lefts[child] - 13
        sheet.lines(
            np.c_[rights[parent], turn, turn, lefts[child]], y[np.c_[parent, parent, child, child]], GREY
        )

    groups = np.array([node.group for node in nodes], object)
    for place, group in enumerate([*sorted(set(groups) - {""}), ""]):
        own = groups == group
        fill, edge = (tint(nth_colour(place)), nth_colour(place)) if group else (WASH, GREY)
        sheet.boxes(lefts[own], tops[own], rights[own], bottoms[own], fill, edge)
    for (branch, *lines), left, right, top in zip(texts, lefts, rights, tops, strict=True):
        if branch and upright:
            sheet.text((left + right) / 2, top - 14, branch, "center", size=SMALL)
        elif branch:
            sheet.text(left, top - 8, branch, size=SMALL)
        for row, line in enumerate(lines):
            colour, middle = MUTED if row else INK, top + 4 + LINE * (row + 0.5)
            sheet.text((left + right) / 2, middle, line, "center", size=SMALL, colour=colour, bold=not row)
    sheet.width, sheet.height = (lefts + spans).max() + 4, bottoms.max()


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


def draw_dendrogram(sheet: Sheet, figure: Dendrogram) -> None:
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
    names = figure.labels if row >= 11 else []
    left = widest((fitted(name, 180, SMALL) for name in names), SMALL) + 10
    heights = floats(np.zeros(leaves), merges[:, 2])
    scale = Scale(floats(heights, [figure.cut]), left, WIDTH - 20, margin=0)
    x, y, bottom = scale(heights), 4 + row * (firsts + 0.5), 8 + row * leaves
    for merge, pair in enumerate(pairs):
        y[leaves + merge] = y[pair].mean()
    bottom_axis(sheet, scale, 0, bottom)
    for cluster in np.unique(clusters[leaves:]):
        own = np.flatnonzero(clusters[leaves:] == cluster)
        one, other = pairs[own].T
        across, down = x[np.c_[one, own + leaves, own + leaves, other]], y[np.c_[one, one, other, other]]
        sheet.lines(across, down, nth_colour(cluster) if cluster >= 0 else MUTED, 1.3)
    if figure.cut is not None:
        sheet.segments(scale(figure.cut), 0, scale(figure.cut), bottom, ORANGE, linestyle=DASHED)
    for name, middle in zip(names, y[:leaves], strict=False):
        sheet.text(left - 5, middle, name, "right", room=180, size=SMALL)
    sheet.height = bottom + 20
