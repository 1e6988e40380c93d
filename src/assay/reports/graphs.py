"""Directed graphs, in layers: Sugiyama's method, with barycentres to reduce crossings."""

from itertools import pairwise

import numpy as np

from assay.blocks import Graph
from assay.reports.diagrams import WIDEST_UPRIGHT, drawing, node_boxes, placed
from assay.reports.text import fitted, number, text_width
from assay.reports.vega import BLUE, MUTED, SMALL, WIDTH, Spec, as_is, data, floats

NODE_HEIGHT = 22
TEXT_ROOM = 340
ARC_COLOUR = "#7c8591"
SWEEPS = 8

Arc = tuple[int, int]


def graph(figure: Graph) -> Spec:
    """Nodes without an arc are listed underneath."""
    arcs = [arc for arc in figure.arcs if arc[0] != arc[1]]
    joined = list(dict.fromkeys(end for arc in arcs for end in arc[:2]))
    names = joined + [name for name in figure.nodes if name not in joined]
    labels = [fitted(name, TEXT_ROOM) for name in names]
    widths = np.array([text_width(label, SMALL) + 16 for label in labels])
    centres, layers = np.zeros((len(names), 2)), []
    if arcs:
        numbered = [(joined.index(tail), joined.index(head)) for tail, head, _ in arcs]
        centres[: len(joined)], routes = _layout(widths[: len(joined)], numbered)
        layers = _arrows(arcs, routes)
    left, middle = 0.0, centres[:, 1].max() + 40 if arcs else 12
    for node in range(len(joined), len(names)):
        if left + widths[node] > WIDTH:
            left, middle = 0, middle + NODE_HEIGHT + 8
        centres[node] = left + widths[node] / 2, middle
        left += widths[node] + 8
    x, y = centres.T
    shades = [BLUE if name in joined else MUTED for name in names]
    layers.append(node_boxes(x, y, widths, NODE_HEIGHT, shades, [fitted(name) for name in names]))
    layers.append(placed("text", {}, data(x=x, y=y, text=labels), text="text"))
    return drawing(layers, (x + widths / 2).max(initial=1), y.max(initial=0) + NODE_HEIGHT / 2)


def _arrows(arcs: list[tuple[str, str, float]], routes: list[np.ndarray]) -> list[Spec]:
    strengths = np.nan_to_num(abs(floats([strength for _, _, strength in arcs])))
    thickness = 0.8 + 3 * (strengths / (strengths.max() or 1))
    tip = np.array([fitted(f"{tail} → {head}: {number(strength)}") for tail, head, strength in arcs])
    headings = np.array([route[-1] - route[-2] for route in routes])
    headings /= np.hypot(*headings.T)[:, None]
    sides = 6 + 1.5 * thickness
    for route, heading, side in zip(routes, headings, sides, strict=True):
        route[-1] -= heading * side / 2  # The line ends at the centre of its arrowhead.
    arc = np.repeat(np.arange(len(arcs)), [len(route) for route in routes])
    x, y = np.vstack(routes).T
    lines = data(x=x, y=y, arc=arc, thickness=thickness[arc], tip=tip[arc])
    x, y = np.array([route[-1] for route in routes]).T
    heads = data(x=x, y=y, area=sides**2, angle=np.degrees(np.arctan2(headings[:, 0], -headings[:, 1])) % 360)
    curve = {"color": ARC_COLOUR, "interpolate": "catmull-rom", "order": False}
    head = {"color": ARC_COLOUR, "shape": "triangle", "filled": True, "opacity": 1}
    return [
        placed("line", curve, lines, detail="arc", strokeWidth=as_is("thickness"), tooltip="tip"),
        placed("point", head, heads, size=as_is("area"), angle=as_is("angle")),
    ]


def _layout(node_widths: np.ndarray, arcs: list[Arc]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The centre of each node, and the points of each arc.

    Arcs point down the page if that fits; otherwise to the right, if that is narrower.
    """
    ranks = _ranks(len(node_widths), arcs)
    routes = []
    for tail, head in arcs:  # An arc gets a waypoint in each layer that it crosses.
        between = range(ranks[tail], ranks[head], 1 if ranks[head] > ranks[tail] else -1)[1:]
        routes.append([tail, *range(len(ranks), len(ranks) + len(between)), head])
        ranks.extend(between)
    rank, is_node = np.array(ranks), np.arange(len(ranks)) < len(node_widths)
    widths = np.pad(node_widths, (0, len(ranks) - len(node_widths)))
    links = np.array([link for route in routes for link in pairwise(route)])

    across = _spread(rank, links, widths + 12)
    columns = np.array([widths[rank == layer].max() for layer in range(rank.max() + 1)])
    upright = (across + widths / 2).max() <= max(WIDEST_UPRIGHT, (columns + 60).sum())
    if upright:
        gap = np.clip(420 / rank.max(), 68, 130)  # Few layers get room, so that their arcs fan out.
        along, halves, breadths = 12 + gap * rank, is_node * NODE_HEIGHT / 2, widths
    else:
        breadths = is_node * float(NODE_HEIGHT)
        across = _spread(rank, links, breadths + 9)
        along, halves = ((columns + 60).cumsum() - 59 - columns / 2)[rank], widths / 2
    paths = []
    for route in routes:
        sign, ports, steps = np.sign(rank[route[-1]] - rank[route[0]]), across[route], along[route]
        for end, neighbour in (0, 1), (-1, -2):  # Arcs meet a node on the side that they come from.
            lean = np.tanh((across[route[neighbour]] - ports[end]) / 160) * 0.4 * breadths[route[end]]
            ports[end] += lean + (5 if sign < 0 else 0)
        steps[[0, -1]] += sign * halves[[route[0], route[-1]]] * [1, -1]
        paths.append(np.c_[ports, steps] if upright else np.c_[steps, ports])
    centres = np.c_[across, along] if upright else np.c_[along, across]
    return centres[is_node], paths


def _ranks(count: int, arcs: list[Arc]) -> list[int]:
    """A layer for each node, so that arcs go forwards except where they close a cycle."""
    parents = [{tail for tail, head in arcs if head == node} for node in range(count)]
    ranks: dict[int, int] = {}
    waiting = set(range(count))
    while waiting:
        node = min(waiting, key=lambda node: (len(parents[node] & waiting), node))
        waiting.remove(node)
        neighbours = parents[node] | {head for tail, head in arcs if tail == node}
        ranks[node] = max((ranks[other] + 1 for other in neighbours if other in ranks), default=0)
    for node in reversed(ranks):  # A node with more children than parents moves down to them.
        children = [ranks[head] for tail, head in arcs if tail == node and ranks[head] > ranks[node]]
        if len(children) > len(parents[node]) and all(ranks[other] < ranks[node] for other in parents[node]):
            ranks[node] = min(children) - 1
    return [ranks[node] for node in range(count)]


def _spread(rank: np.ndarray, links: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The centre of each node across its layer: near its neighbours, without overlap."""
    layers = [np.flatnonzero(rank == layer) for layer in np.unique(rank)]
    ends, others = np.r_[links[:, 0], links[:, 1]], np.r_[links[:, 1], links[:, 0]]
    room = max(sizes[layer].sum() for layer in layers)
    centres = np.zeros(len(rank))
    for layer in layers:
        centres[layer] = sizes[layer].cumsum() - sizes[layer] / 2
    for sweep in range(SWEEPS):
        behind = (rank[others] < rank[ends]) == (sweep % 2 == 0)
        pulls = np.where(behind | (sweep >= SWEEPS - 2), 1, 0.01)
        for layer in layers[:: -1 if sweep % 2 else 1]:
            wanted = (np.bincount(ends, pulls * centres[others]) / np.bincount(ends, pulls))[layer]
            order = np.argsort(wanted, kind="stable")
            nodes = layer[order]
            packed = sizes[nodes].cumsum() - sizes[nodes] / 2
            slack = wanted[order] - packed
            rising = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
            centres[nodes] = packed + np.clip(rising, 0, 1.1 * room - sizes[nodes].sum())
    return centres - (centres - sizes / 2).min()
