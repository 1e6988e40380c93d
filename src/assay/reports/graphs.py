"""Directed graphs, in layers: Sugiyama's method, with barycentres to reduce crossings."""

from itertools import pairwise

import numpy as np

from assay.blocks import Graph
from assay.reports.colours import BLUE, tint
from assay.reports.scales import floats
from assay.reports.sheet import MUTED, SMALL, WIDTH, Sheet
from assay.reports.text import fitted, text_width

NODE_HEIGHT = 22
TEXT_ROOM = 340
WIDEST_UPRIGHT = 1000
SWEEPS = 8

Arc = tuple[int, int]


def draw_graph(sheet: Sheet, figure: Graph) -> None:
    arcs = [arc for arc in figure.arcs if arc[0] != arc[1]]
    joined = {name: place for place, name in enumerate(dict.fromkeys(end for arc in arcs for end in arc[:2]))}
    if arcs:
        strengths = np.nan_to_num(abs(floats([strength for _, _, strength in arcs])))
        thickness = 0.8 + 3 * (strengths / (strengths.max() or 1))
        _draw_layers(sheet, list(joined), [(joined[tail], joined[head]) for tail, head, _ in arcs], thickness)
    left, middle = 1.0, sheet.height + (28 if arcs else 12)
    for name in figure.nodes:
        if name not in joined:
            width = _node_width(name)
            sheet.width = max(sheet.width, WIDTH)
            if left + width > sheet.width:
                left, middle = 1, middle + NODE_HEIGHT + 8
            _draw_node(sheet, name, left + width / 2, middle, MUTED)
            left, sheet.height = left + width + 8, middle + NODE_HEIGHT / 2


def _draw_layers(sheet: Sheet, names: list[str], arcs: list[Arc], thickness: np.ndarray) -> None:
    """Arcs point down the page if that fits; otherwise to the right, if that is narrower."""
    ranks = _ranks(len(names), arcs)
    routes = []
    for tail, head in arcs:  # An arc gets a waypoint in each layer that it crosses.
        between = range(ranks[tail], ranks[head], 1 if ranks[head] > ranks[tail] else -1)[1:]
        routes.append([tail, *range(len(ranks), len(ranks) + len(between)), head])
        ranks.extend(between)
    rank, real = np.array(ranks), np.arange(len(ranks)) < len(names)
    widths = np.array([_node_width(name) for name in names] + [0] * (len(ranks) - len(names)))
    links = np.array([link for route in routes for link in pairwise(route)])

    across = _spread(rank, links, widths + 12)
    columns = np.array([widths[rank == layer].max() for layer in range(rank.max() + 1)])
    upright = (across + widths / 2).max() <= max(WIDEST_UPRIGHT, (columns + 60).sum())
    if upright:
        gap = np.clip(420 / rank.max(), 68, 130)  # Few layers get room, so that their arcs fan out.
        along, halves, breadths = 12 + gap * rank, real * NODE_HEIGHT / 2, widths
    else:
        breadths = real * float(NODE_HEIGHT)
        across = _spread(rank, links, breadths + 9)
        along, halves = ((columns + 60).cumsum() - 59 - columns / 2)[rank], widths / 2
    bend = np.linspace(0, 1, 9)
    for route, width in zip(routes, thickness, strict=True):
        sign, ports = np.sign(rank[route[-1]] - rank[route[0]]), across[route]
        for end, neighbour in (0, 1), (-1, -2):  # Arcs meet a node on the side that they come from.
            lean = np.tanh((across[route[neighbour]] - ports[end]) / 160) * 0.4 * breadths[route[end]]
            ports[end] += lean + (5 if sign < 0 else 0)
        steps = along[route]
        steps[[0, -1]] += sign * halves[[route[0], route[-1]]] * [1, -1]
        eased = 0.5 * bend + 0.5 * bend**2 * (3 - 2 * bend) if len(route) > 2 else bend
        sideways = np.concatenate([start + (end - start) * eased for start, end in pairwise(ports)])
        forwards = np.concatenate([start + (end - start) * bend for start, end in pairwise(steps)])
        sheet.arrow(*((sideways, forwards) if upright else (forwards, sideways)), tint(MUTED, 0.8), width)
    x, y = (across, along) if upright else (along, across)
    for place, name in enumerate(names):
        _draw_node(sheet, name, x[place], y[place], BLUE)
    sheet.width, sheet.height = (x + widths / 2).max() + 8, y.max() + NODE_HEIGHT / 2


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


def _node_width(name: str) -> float:
    return text_width(fitted(name, TEXT_ROOM, SMALL), SMALL) + 16


def _draw_node(sheet: Sheet, name: str, x: float, y: float, colour: str) -> None:
    half = _node_width(name) / 2
    sheet.boxes(x - half, y - NODE_HEIGHT / 2, x + half, y + NODE_HEIGHT / 2, tint(colour, 0.1), colour)
    sheet.text(x, y, name, "center", room=TEXT_ROOM, size=SMALL)
