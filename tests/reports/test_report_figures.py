"""Figures put the data where their axes say, whatever the names and numbers."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from report_figures import every_figure
from scipy.cluster.hierarchy import leaves_list, linkage

from assay import blocks
from assay.reports.figures import draw

pytestmark = pytest.mark.filterwarnings("error")

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ["<b>&amp;", "$x^2$ \\frac", "密度", "a\x00b\x1b\nc\uffff", "very long " * 500, ""]
NORMAL = np.random.default_rng(0).normal(size=(30, len(AWKWARD)))


def parsed(figure):
    return ElementTree.fromstring(draw(figure)[0])


def places(root):
    return {text.text: (float(text.get("x")), float(text.get("y"))) for text in root.iter(f"{SVG}text")}


def points(root, style):
    paths = " ".join(path.get("d") for path in root.iter(f"{SVG}path") if style in path.get("style"))
    return np.array(re.findall(r"-?[\d.]+", paths), float).reshape(-1, 2)


def test_the_examples_cover_every_type_of_figure():
    assert {type(figure) for figure in every_figure(AWKWARD, NORMAL)} == set(blocks.Figure.__subclasses__())


@pytest.mark.parametrize(
    "values",
    [
        NORMAL,
        0 * NORMAL,
        0 * NORMAL + 1e300,
        NORMAL * np.nan,
        np.where(NORMAL > 1, np.inf, np.where(NORMAL < -1, np.nan, NORMAL)),
        np.tanh(NORMAL) * 1.7e308,
        NORMAL * 1e-310,
        1e9 + NORMAL * 1e-3,
        NORMAL[:1, :1],
    ],
    ids=["normal", "zero", "constant", "missing", "infinite", "huge", "tiny", "offset", "single"],
)
def test_any_names_and_numbers_give_valid_svg_with_its_text_on_the_page(values):
    for figure in every_figure(AWKWARD[: values.shape[1]], values):
        root = parsed(figure)
        assert {element.tag.removeprefix(SVG) for element in root.iter()} <= {"svg", "g", "path", "text"}
        for x, y in places(root).values():
            assert 0 <= x <= float(root.get("width")), type(figure)
            assert 0 < y <= float(root.get("height")), type(figure)


def test_figures_with_no_data_are_drawn_without_marks():
    nothing = np.empty(0)
    for figure in [
        blocks.Lines("", "x", "y", []),
        blocks.Lines("", "x", "y", [blocks.Line("y", nothing, nothing, nothing)]),
        blocks.Scatter("", "x", "y", nothing, nothing, nothing.astype(str)),
        blocks.Bars("", "x", [], nothing),
        blocks.Strips("", "x", {"a": nothing}),
        blocks.Heatmap("", pd.DataFrame()),
        blocks.Boxes("", {"a": []}),
        blocks.Distributions("", {"a": pd.Series(nothing)}),
        blocks.ScatterMatrix("", pd.DataFrame({"a": nothing, "b": nothing})),
        blocks.ParallelCoordinates("", pd.DataFrame({"a": nothing})),
        blocks.TreeDiagram("", []),
        blocks.Graph("", [], []),
    ]:
        assert not len(points(parsed(figure), "linecap: round"))


def test_names_stay_text():
    shown = places(parsed(blocks.Bars("", "x", AWKWARD, np.arange(6.0))))
    assert {"<b>&amp;", "$x^2$ \\frac", "密度", "a\\x00b\\x1b c\\uffff"} <= set(shown)
    assert max(len(text or "") for text in shown) < 60


def test_every_point_is_drawn_where_the_ticks_say():
    x = np.linspace(0, 100, 1001)
    root = parsed(blocks.Scatter("", "x", "y", x, -1 - x / 100))
    ticks, dots = places(root), np.unique(points(root, "linecap: round"), axis=0)
    across = np.interp(x, [0, 100], [ticks["0"][0], ticks["100"][0]])
    down = np.interp(x, [0, 100], [ticks["-1"][1], ticks["-2"][1]]) - 3.7  # A label's y is its baseline.
    np.testing.assert_allclose(dots, np.c_[across, down], atol=0.25)


def test_ticks_tell_apart_large_values_that_vary_little():
    shown = places(parsed(blocks.Strips("", "x", {"a": 1e9 + np.array([0, 0.004])})))
    assert {"1,000,000,000", "+0.001"} <= set(shown)


def test_a_heatmap_puts_each_count_in_its_row_and_column():
    shown = places(parsed(blocks.Heatmap("", pd.DataFrame([[11, 17], [23, 29]], ["r", "s"], ["c", "d"]))))
    assert shown["17"] == pytest.approx((shown["d"][0], shown["r"][1]), abs=1)


def test_a_dendrogram_orders_its_leaves_as_scipy_does():
    merges, names = linkage(NORMAL, "average"), [f"row {row}" for row in range(30)]
    shown = places(parsed(blocks.Dendrogram("", merges, names)))
    assert sorted(names, key=lambda name: shown[name][1]) == [names[leaf] for leaf in leaves_list(merges)]


@pytest.mark.parametrize("size", [12, 60])
def test_the_nodes_of_trees_and_of_graphs_with_cycles_never_overlap(size):
    rng, names = np.random.default_rng(size), [f"node {place}" for place in range(size)]
    nodes = [blocks.DiagramNode(int(rng.integers(at)) if at else -1, "", [names[at]]) for at in range(size)]
    arcs = [(names[tail], names[head], 1.0) for tail, head in rng.integers(size, size=(2 * size, 2))]
    for figure in blocks.TreeDiagram("", nodes), blocks.Graph("", names, arcs):
        shown = places(parsed(figure))
        for (x0, y0), (x1, y1) in combinations([shown[name] for name in names], 2):
            assert abs(x0 - x1) > 45 or abs(y0 - y1) > 22


def test_threads_draw_the_same_figures():
    figures = every_figure(AWKWARD, NORMAL)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, figures)) == [draw(figure) for figure in figures]
