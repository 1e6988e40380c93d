"""The page and its tables."""

import re

import numpy as np
import pandas as pd
import pytest
from browser import opened
from report_figures import every_figure

from assay.blocks import Bars, Finding, Listing, Section, Table, Text
from assay.language import speaking
from assay.reports import render_report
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
    assert html.count("<td") == 2000
    assert "first 2,000 rows" in html


def test_figure_files_have_distinct_safe_names():
    figures = [Bars(title, "x", ["a"], np.ones(1)) for title in ["../../a b", "密度", "密度", "x" * 999]]
    names = render_report("", [], [Section("", figures)]).keys() - {"report.html"}
    assert len(names) == 4
    assert all(re.fullmatch(r"figures/[a-z0-9-]{1,70}\.svg", name) for name in names)


def test_the_page_declares_its_language():
    with speaking("zh"):
        assert '<html lang="zh">' in render_report("", [], [])["report.html"]


def test_a_browser_shows_markup_as_text_offline_and_sorts_and_filters_tables(tmp_path):
    frame = pd.DataFrame({MARKUP: [MARKUP, "密度", "c", "d"], "n": [9, 1000, np.nan, -20]})
    figures = every_figure([MARKUP, "密度", "c"], np.random.default_rng(0).normal(size=(20, 3)))
    sections = [
        Section(MARKUP, [Text(MARKUP), Finding("code", MARKUP, MARKUP), Table(MARKUP, frame, MARKUP, True)]),
        Section("Models", [*figures, Section("Closed", [Listing(MARKUP, [MARKUP])], collapsed=True)]),
    ]
    path = tmp_path / "report.html"
    path.write_text(render_report(MARKUP, [(MARKUP, MARKUP)], sections)["report.html"], encoding="utf-8")

    with opened(path) as (page, errors, requests):
        assert page.locator("b, img").count() == 0
        assert page.inner_text("h1") == page.inner_text("#s1 > p") == page.inner_text("td") == MARKUP
        assert page.locator("svg").count() == len(figures)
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
