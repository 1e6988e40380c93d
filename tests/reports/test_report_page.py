"""The page and its tables."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from browser import opened
from report_figures import every_figure

from assay.blocks import Bars, Finding, KeyFigure, KeyFigures, Listing, Section, SideBySide, Table, Text
from assay.language import speaking
from assay.reports import render_report, render_summary, script
from assay.reports.tables import table_columns

MARKUP = '<b>"$x$"</b><img src=x>'


@pytest.mark.parametrize(
    ("name", "values", "cells"),
    [
        ("count", [3, 12000], ["3", "12,000"]),
        ("score", [0.97368, 0.5, np.nan], ["0.9737", "0.5000", "–"]),
        ("exact", [0.5, 12.25], ["0.50", "12.25"]),
        ("mixed", [123456.789, 0.00123456, 1e300, -np.inf], ["123,457", "0.001235", "1e300", "-∞"]),
        ("p_value", [1e-30, 0.04999, np.nan], ["< 0.0001", "0.0500", "–"]),
        ("flag", [True, False, None], ["yes", "no", "–"]),
        ("items", [["a", "b"], "007", 2.5], ["a, b", "007", "2.5"]),
    ],
)
def test_cells_are_formatted_by_what_the_column_holds(name, values, cells):
    assert table_columns(pd.DataFrame({name: values}))[0].cells == cells


def test_only_a_named_index_is_shown():
    frame = pd.DataFrame({"n": [1]}, index=["a"])
    assert [column.header for column in table_columns(frame)] == ["n"]
    assert [column.cells for column in table_columns(frame.rename_axis("term"))] == [["a"], ["1"]]


def test_a_long_table_is_cut_and_says_so():
    html = render_report("", [], [Section("", [Table("", pd.DataFrame({"n": range(5000)}))])])["report.html"]
    assert html.count('<td class="n"') == 2000
    assert "first 2,000 rows" in html


def test_figure_files_have_distinct_safe_names_made_from_their_titles():
    titles = ["../../A b", "密度：分布", "密度：分布", "x" * 999, "?"]
    figures = [Bars(title, "x", ["a"], np.ones(1)) for title in titles]
    files = render_report("", [], [Section("", figures), Section("", figures, collapsed=True)])
    stems = ["01-a-b", "02-密度-分布", "03-密度-分布", "04-" + "x" * 60, "05-bars"]
    assert list(files) == ["report.html", *(f"figures/{stem}.html" for stem in stems)]


def test_the_page_declares_its_language():
    with speaking("zh"):
        assert '<html lang="zh">' in render_report("", [], [])["report.html"]


def test_a_browser_shows_markup_as_text_offline_and_sorts_and_filters_tables(tmp_path):
    frame = pd.DataFrame({MARKUP: [MARKUP, "密度", "c", "d"], "n": [9, 1000, np.nan, -20]})
    figures = [Bars(MARKUP, MARKUP, [MARKUP, "密度"], np.ones(2))]
    sections = [
        Section(MARKUP, [Text(MARKUP), Finding("code", MARKUP, MARKUP), Table(MARKUP, frame, MARKUP, True)]),
        Section("Models", [*figures, Section("Closed", [Listing(MARKUP, [MARKUP])], collapsed=True)]),
    ]
    path = tmp_path / "report.html"
    path.write_text(render_report(MARKUP, [(MARKUP, MARKUP)], sections)["report.html"], encoding="utf-8")

    with opened(path) as (page, errors, requests):
        assert page.locator("b, img").count() == 0
        assert page.inner_text("h1") == page.inner_text("#s1 > p") == page.inner_text("td") == MARKUP
        assert page.locator(".charts:has(svg)").count() == len(figures)
        assert page.locator("svg text", has_text="密度").first.is_visible()

        assert not page.is_visible("pre")
        page.click("nav >> text=Closed")
        assert page.inner_text("pre") == MARKUP

        page.click("th.n button")
        assert page.locator("td.n").all_inner_texts() == ["1,000", "9", "-20", "–"]
        page.click("th.n button")
        assert page.locator("td.n").all_inner_texts() == ["-20", "9", "1,000", "–"]
        page.fill("input", "密")
        assert page.locator("td.n:visible").all_inner_texts() == ["1,000"]
        assert (errors, requests) == ([], [])


def test_the_page_fits_a_desk_a_phone_and_paper(tmp_path):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(3, 30))).add_prefix("measurement_")
    bars = Bars("Drivers", "Gain", ["a rather long name of a column"], np.ones(1))
    lead = [KeyFigures([KeyFigure("Caught", "48%", "of leavers")]), SideBySide([bars, bars])]
    folded = [
        *every_figure(["a", "b"], rng.normal(size=(5, 2))),
        Table("", wide),
        Table("", wide.iloc[:, :7]),
    ]
    sections = [Section("Verdict", [*lead, Table("", wide)]), Section("More", folded, collapsed=True)]
    path = tmp_path / "report.html"
    path.write_text(render_report("", [], sections)["report.html"], encoding="utf-8")
    cut_off = """[...document.querySelectorAll("svg, td, .key-figures")]
        .filter((part) => part.checkVisibility() && part.getBoundingClientRect().right > innerWidth).length"""

    with opened(path) as (page, errors, _):
        assert page.inner_text(".key-figures").split() == ["Caught", "48%", "of", "leavers"]
        left, right = (chart.bounding_box() for chart in page.locator("svg").all())
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]

        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("() => document.querySelector('svg').getAttribute('width') == 362")
        upper, lower = (chart.bounding_box() for chart in page.locator("svg").all())
        assert upper["y"] + upper["height"] <= lower["y"]
        assert page.evaluate(cut_off) == 0

        page.set_viewport_size({"width": 688, "height": 1000})  # A4 inside its margins.
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator(".chart:not(:has(svg))").count() == 0
        assert page.locator("#s2 td:visible").count() == 3 * 37
        assert page.evaluate(cut_off) == 0
        assert errors == []


def test_the_report_and_a_figures_own_page_work_in_a_sandboxed_frame_as_in_mlflow(tmp_path):
    files = render_report("", [], [Section("", [Bars("Gains", "gain", [MARKUP], np.array([0.25]))])])
    (tmp_path / "host.html").write_text('<iframe sandbox="allow-scripts" width="900" height="600"></iframe>')
    show = "(frame, html) => frame.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
    with opened(tmp_path / "host.html") as (page, errors, _):
        for name, landmark in ("report.html", "nav"), ("figures/01-gains.html", "body > figure"):
            page.eval_on_selector("iframe", show, files[name])
            frame = page.frame_locator("iframe")
            frame.locator(landmark).wait_for(state="attached")
            frame.locator(".mark-rect path").hover(timeout=9000)
            tooltip = frame.locator("#vg-tooltip-element").inner_text()
            assert tooltip.replace("\N{ZERO WIDTH SPACE}", "") == f"{MARKUP} · gain: 0.25"
        assert errors == []


def test_a_notebooks_summary_is_a_small_fragment_whose_text_stays_text():
    board = pd.DataFrame({"accuracy": [0.97368]}, pd.Index([MARKUP], name="model"))
    html = render_summary(MARKUP, "1 < 2", board, [Finding("leak", MARKUP, "Drop it.")])
    assert all(text in html for text in ["1 &lt; 2", "0.9737", "Drop it."])
    assert html.count("&lt;b&gt;") == 3
    assert not any(tag in html for tag in ["<b>", "<img", "<script", "<html"])


def test_a_damaged_copy_of_vega_is_made_again_and_then_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(script, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(script.vl_convert, "javascript_bundle", iter(["first", "second", "third"]).__next__)
    packed_vega = script.packed_vega.__wrapped__
    packed_vega()
    (copy,) = tmp_path.iterdir()
    copy.write_bytes(copy.read_bytes()[:-9])
    assert b"second" in gzip.decompress(packed_vega())
    assert b"second" in gzip.decompress(packed_vega())


def test_writing_a_report_imports_no_plotting_library():
    program = "import sys, assay.reports.page as page; page.warm_up(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"altair", "matplotlib"} & set(imported.stdout.split())
