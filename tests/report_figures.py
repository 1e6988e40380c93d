"""One figure of every type, made from any names and numbers."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage

from assay import blocks


def every_figure(names, values):
    """`values` has a column for each name."""
    rng = np.random.default_rng(0)
    rows, count = values.shape
    frame, first, last = pd.DataFrame(values, columns=names), names[0], names[-1]
    labels = np.array(names, object)[np.arange(rows) % count]
    columns = dict(zip(names, values.T, strict=True))
    ordered = np.sort(values, axis=0)
    lines = [
        blocks.Line(name, np.arange(rows), ordered[:, at], abs(ordered[:, 0]) / 9)
        for at, name in enumerate(names)
    ]
    quantiles = ordered[np.linspace(0, rows - 1, 7).astype(int)].T
    boxes = [blocks.Box(name, *at[1:6], at[[0, 6]]) for name, at in zip(names, quantiles, strict=True)]
    counts = rng.integers(50, size=count)
    centres = np.linspace(0.5, 1, count) * np.nan_to_num(values[0, 0])
    nodes = [
        blocks.DiagramNode((at - 1) // 2, name, [name, "n = 12"], name * (2 * at + 1 >= count))
        for at, name in enumerate(names)
    ]
    arcs = [
        (names[rng.integers(at)], names[at], values[0, at])
        for at in [*range(1, count - 1), *range(2, count - 1, 3)]
    ]
    merges = linkage(rng.normal(size=(count, 2)), "average") if count > 1 else np.empty((0, 4))
    square = pd.DataFrame(
        np.resize(values, (count, count)), pd.Index(names, name=first), pd.Index(names, name=last)
    )
    days = np.datetime64("2024-02-20") + np.arange(rows)
    forecast = blocks.Line(last, days, ordered[:, 0], low=ordered[:, 0] / 2, high=ordered[:, -1])
    by_name = blocks.Line(last, np.array(names, object), values[0], low=ordered[0], high=ordered[-1])
    return [
        blocks.Lines(first, first, last, [forecast], mark_x="2024-02-20"),
        blocks.EffectCurves(first, last, [lines[0], by_name]),
        blocks.Lines(first, first, last, lines, mark_x=1, note=first),
        blocks.Lines(
            first, first, last, [blocks.Line(first, abs(ordered[:, 0]), ordered[:, -1])], log_x=True
        ),
        blocks.Scatter(
            first,
            first,
            last,
            values[:, 0],
            values[:, -1],
            labels,
            last,
            arrows={first: tuple(values[0, [0, -1]])},
        ),
        blocks.Scatter(first, first, last, values[:, 0], values[:, -1], values[:, 0], last, diagonal=True),
        blocks.Bars(first, last, names, values[0], abs(values[-1]) / 5),
        blocks.Strips(first, last, {name: column[:5] for name, column in columns.items()}),
        blocks.Heatmap(first, square),
        blocks.Heatmap(first, square.iloc[:6, :6], diverging=True),
        blocks.Boxes(first, dict.fromkeys(names[:3], boxes)),
        blocks.Distributions(first, {first: pd.Series(counts, names), "bins": pd.Series(counts, centres)}),
        blocks.ScatterMatrix(first, frame.iloc[:, :5], labels, last),
        blocks.ParallelCoordinates(first, frame.iloc[:, :12], labels, last),
        blocks.TreeDiagram(first, nodes),
        blocks.Dendrogram(first, merges, names, cut=1.0),
        blocks.Graph(first, names, arcs),
    ]
