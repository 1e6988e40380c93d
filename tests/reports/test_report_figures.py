"""Figures put the data where their axes say, whatever the names and numbers."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from browser import opened
from report_figures import every_figure
from scipy.cluster.hierarchy import leaves_list, linkage

from assay import blocks, codec
from assay.reports import render_report
from assay.reports.figures import chart, figures_in, specifications

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = [
    "a.b[0]\\\"'+x",
    "</script><b>&amp;",
    "密度",
    "a\x00b\x1b\nc\uffff",
    "very long " * 500,
    "",
    "__proto__",
    "constructor",
]
NORMAL = np.random.default_rng(0).normal(size=(12, len(AWKWARD)))
NUMBERS = {
    "zero": 0 * NORMAL,
    "constant": 0 * NORMAL + 1e300,
    "missing": NORMAL * np.nan,
    "infinite": np.where(NORMAL > 1, np.inf, np.where(NORMAL < -1, np.nan, NORMAL)),
    "huge": np.tanh(NORMAL) * 1.7e308,
    "tiny": NORMAL * 1e-310,
    "offset": 1e9 + NORMAL * 1e-3,
    "single": NORMAL[:1, :1],
}
CENTRES = """(parts) => parts.map((part) => {
    const box = part.getBoundingClientRect();
    return [part.textContent, box.x + box.width / 2, box.y + box.height / 2, box.left, box.right];
})"""


class Canvas:
    """Draws figures in one browser, with the report's own script."""

    def __init__(self, visit):
        self.page, self.errors = visit.page, visit.errors

    def draw(self, figure, room=1200):
        self.errors.clear()
        self.page.evaluate(
            """async ([specs, room]) => {
                document.body.replaceChildren();
                for (const spec of specs) {
                    const chart = document.body.appendChild(document.createElement("div"));
                    chart.dataset.spec = spec;
                    draw(chart, room);
                    await chart.drawn;
                }
            }""",
            [[json.dumps(spec, allow_nan=False) for spec in specifications(figure)], room],
        )
        assert self.errors == [], type(figure)
        return self

    def texts(self, within="svg"):
        """The centre of each piece of text."""
        return {text: (x, y) for text, x, y, *_ in self.page.eval_on_selector_all(f"{within} text", CENTRES)}

    def marks(self, kind):
        """The centre, and the left and right edges, of each mark."""
        found = self.page.eval_on_selector_all(f".mark-{kind}.role-mark > *", CENTRES)
        return np.array([place[1:] for place in found]).reshape(-1, 4)


@pytest.fixture(scope="module")
def canvas(tmp_path_factory):
    path = tmp_path_factory.mktemp("canvas") / "report.html"
    path.write_text(render_report("", [], [])["report.html"], encoding="utf-8")
    with opened(path) as visit:
        yield Canvas(visit)


def test_the_examples_cover_every_type_of_figure():
    assert {type(figure) for figure in every_figure(AWKWARD, NORMAL)} == set(blocks.Figure.__subclasses__())


def test_every_figure_is_an_altair_chart_that_keeps_to_the_schema_and_to_its_script_element():
    for figure in every_figure(AWKWARD[1:3], NORMAL[:3, :2]):
        assert "</" not in chart(figure.title, specifications(figure)).to_json(validate=True)


def test_any_names_are_drawn_as_text_in_every_figure(canvas):
    for figure in every_figure(AWKWARD, NORMAL):
        assert AWKWARD[0] in canvas.draw(figure).texts(), type(figure)
    shown = canvas.draw(blocks.Bars("", "x", AWKWARD, np.arange(8.0))).texts()
    assert {"<\u200b/script><b>&amp;", "密度", "a\\x00b\\x1b c\\uffff", "constructor\u200b"} <= set(shown)
    assert max(map(len, shown)) < 60


@pytest.mark.parametrize("kind", NUMBERS)
def test_any_numbers_give_strict_json(kind):
    for figure in every_figure(AWKWARD[: NUMBERS[kind].shape[1]], NUMBERS[kind]):
        assert json.dumps(specifications(figure), allow_nan=False)


@pytest.mark.parametrize("kind", ["missing", "huge", "tiny", "single"])
def test_odd_numbers_are_drawn_on_the_page(canvas, kind):
    values = NUMBERS[kind][:, :2]
    for figure in every_figure(["a", "b"][: values.shape[1]], values):
        assert all(0 <= x <= 1280 for x, _ in canvas.draw(figure).texts().values()), type(figure)


def test_figures_with_no_data_are_drawn_without_marks(canvas):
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
        blocks.EffectCurves("", "y", []),
        blocks.ScatterMatrix("", pd.DataFrame({"a": nothing, "b": nothing})),
        blocks.ParallelCoordinates("", pd.DataFrame({"a": nothing})),
        blocks.TreeDiagram("", []),
        blocks.Graph("", [], []),
    ]:
        assert not len(canvas.draw(figure).marks("symbol"))


@pytest.mark.parametrize("room", [360, 1200])
def test_long_names_and_legends_stay_inside_the_chart_and_can_be_told_apart(canvas, room):
    names, values = [f"a rather long measurement {place:02}" for place in range(12)], NORMAL[:, 0]
    for figure in [
        blocks.Scatter("", "x", "y", values, values, np.array(names)),
        blocks.Heatmap("", pd.DataFrame(NORMAL * 1e6, names)),
        blocks.Bars("", "x", names, values),
    ]:
        texts = canvas.draw(figure, room).page.eval_on_selector_all("svg text", CENTRES)
        box = canvas.page.locator("svg").bounding_box()
        assert box["width"] <= room
        assert all(box["x"] <= left and right <= box["x"] + box["width"] for *_, left, right in texts)
        assert len({text for text, *_ in texts if text.startswith("a rather")}) == len(names)


def test_every_point_is_drawn_where_the_ticks_say(canvas):
    x = np.linspace(0, 100, 101)
    ticks = canvas.draw(blocks.Scatter("", "x", "y", x, 1000 + 10 * x)).texts()
    across = np.interp(x, [0, 100], [ticks["0"][0], ticks["100"][0]])
    down = np.interp(x, [0, 100], [ticks["1000"][1], ticks["2000"][1]])
    np.testing.assert_allclose(canvas.marks("symbol")[:, :2], np.c_[across, down], atol=1.5)


def test_ticks_tell_apart_large_values_that_vary_little(canvas):
    shown = canvas.draw(blocks.Strips("", "x", {"a": 1e9 + np.array([0, 0.004])})).texts(".role-axis-label")
    assert len(shown) > 3


def test_bars_of_one_name_keep_their_own_rows_and_uneven_intervals(canvas):
    bars = blocks.Bars("", "x", ["a", "a"], np.array([3.0, 5.0]), low=np.array([2, 1]), high=np.array([7, 6]))
    ticks = canvas.draw(bars).texts(".role-axis-label")
    intervals = canvas.marks("rule")
    expected = [[ticks["2"][0], ticks["7"][0]], [ticks["1"][0], ticks["6"][0]]]
    np.testing.assert_allclose(intervals[:, 2:], expected, atol=1.5)
    assert intervals[1, 1] - intervals[0, 1] > 20


def test_a_forecast_has_dates_on_its_axis_and_an_uneven_band(canvas):
    days = np.arange("2024-01-01", "2025-01-02", dtype="datetime64[D]")
    level = np.full(len(days), 20.0)
    line = blocks.Line("", days, level, low=level - 10, high=level + 30)
    ticks = canvas.draw(blocks.Lines("", "day", "sales", [line], mark_x="2024-07-01")).texts()
    assert canvas.marks("rule")[0, 0] == pytest.approx(ticks["2024-07"][0], abs=1.5)
    assert canvas.marks("area")[0, 1] == pytest.approx(ticks["30"][1], abs=1.5)
    assert canvas.marks("line")[0, 1] == pytest.approx(ticks["20"][1], abs=1.5)


def test_effect_curves_share_one_scale(canvas):
    x = np.array([0.0, 1.0])
    curves = [blocks.Line("weak", x, 1 + x), blocks.Line("strong", x, 1 + 10 * x)]
    weak, strong = canvas.draw(blocks.EffectCurves("", "price", curves)).marks("symbol")[:, 1].reshape(2, 2)
    assert np.ptp(strong) == pytest.approx(10 * np.ptp(weak), rel=0.02)


def test_a_heatmap_puts_each_count_in_its_row_and_column(canvas):
    frame = pd.DataFrame([[11, 17], [23, 29]], ["r", "s"], ["c", "d"])
    shown = canvas.draw(blocks.Heatmap("", frame)).texts()
    assert shown["17"] == pytest.approx((shown["d"][0], shown["r"][1]), abs=1.5)


def test_a_scatter_matrix_gives_each_pair_its_own_square(canvas):
    frame = pd.DataFrame(0.0, [0], list("abcd"))
    centres = canvas.draw(blocks.ScatterMatrix("", frame)).marks("symbol")[:, :2]
    assert len(centres) == 6
    assert all(abs(one - other).max() > 150 for one, other in combinations(centres, 2))


def test_a_dendrogram_orders_its_leaves_as_scipy_does(canvas):
    merges, names = linkage(NORMAL, "average"), [f"row {row}" for row in range(len(NORMAL))]
    shown = canvas.draw(blocks.Dendrogram("", merges, names)).texts()
    assert sorted(names, key=lambda name: shown[name][1]) == [names[leaf] for leaf in leaves_list(merges)]


@pytest.mark.parametrize("size", [12, 60])
def test_the_nodes_of_trees_and_of_graphs_with_cycles_never_overlap(canvas, size):
    rng, names = np.random.default_rng(size), [f"node {place}" for place in range(size)]
    nodes = [blocks.DiagramNode(int(rng.integers(at)) if at else -1, "", [names[at]]) for at in range(size)]
    arcs = [(names[tail], names[head], 1.0) for tail, head in rng.integers(size, size=(2 * size, 2))]
    for figure in blocks.TreeDiagram("", nodes), blocks.Graph("", names, arcs):
        shown = canvas.draw(figure).texts()
        for (x0, y0), (x1, y1) in combinations([shown[name] for name in names], 2):
            assert abs(x0 - x1) > 45 or abs(y0 - y1) > 22


def test_stored_figures_draw_as_fresh_ones(tmp_path):
    figures = every_figure(AWKWARD, NORMAL)
    codec.save([blocks.Section("", [blocks.SideBySide(figures)])], tmp_path / "blocks.json")
    stored = figures_in(codec.load(tmp_path / "blocks.json"))
    assert list(map(specifications, stored)) == list(map(specifications, figures))
