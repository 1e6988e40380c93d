"""The HTML page, a page for each figure, and the summary that a notebook shows."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from assay.blocks import Figure, Finding, Section, Table
from assay.language import current_language, say
from assay.reports.figures import figures_in, specifications
from assay.reports.script import packed_vega, script
from assay.reports.tables import table_columns
from assay.reports.text import printable

MOST_TABLE_ROWS = 2000


def warm_up() -> None:
    """Compile the templates and load the scripts before a run needs them."""
    render_report("", [], [])


def render_report(title: str, facts: list[tuple[str, str]], sections: list[Section]) -> dict[str, str]:
    """The text of report.html and of the figures' own pages, by file names that are safe anywhere.

    The first section is the verdict; `facts` are the names and values under the title.
    A figure's own page must carry Vega too, because MLflow shows each file alone. To spare the disk,
    Vega is compressed there, and figures in collapsed sections get no such page.

    >>> from assay.blocks import Text
    >>> "1 &lt; 2" in render_report("Iris", [], [Section("Verdict", [Text("1 < 2")])])["report.html"]
    True
    """
    charts = {id(figure): specifications(figure) for figure in figures_in(sections)}
    shared = {"panels": lambda figure: charts[id(figure)], "script": script}
    files = {"report.html": _render("report.html", title=title, facts=facts, sections=sections, **shared)}
    packed = b64encode(packed_vega()).decode()
    for number, figure in enumerate(figures_in(sections, folded=False), 1):
        page = _render("figure.html", title=figure.title, figure=figure, packed_vega=packed, **shared)
        files[f"figures/{number:02}-{_file_name(figure)}.html"] = page
    return files


def render_summary(
    title: str, verdict: str, leaderboard: pd.DataFrame, findings: Sequence[Finding] = ()
) -> str:
    """An HTML fragment for `_repr_html_`. It has no script, and takes its colours from the notebook."""
    table = Table("", leaderboard)
    return _render("summary.html", title=title, verdict=verdict, leaderboard=table, findings=findings)


def _file_name(figure: Figure) -> str:
    words = re.findall(r"[^\W_]+", figure.title.lower()) or [type(figure).__name__.lower()]
    return "-".join(words)[:60]


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(language=current_language(), words=_words(), **values)


def _words() -> dict[str, str]:
    return {
        "contents": say("Contents"),
        "filter": say("Filter the rows"),
        "empty": say("There are no rows."),
        "shortened": say("Only the first {rows:,} rows are shown.", rows=MOST_TABLE_ROWS),
        "no_script": say("The charts need JavaScript. Open this file in a web browser to see them."),
        "critical": say("Critical"),
        "warning": say("Warning"),
        "note": say("Note"),
    }


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("assay.reports"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "columns": table_columns}
    environment.globals["most_rows"] = MOST_TABLE_ROWS
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "allow_nan": False}
    return environment


def _printable(value: object) -> object:
    """Markup is our own: scripts, and blocks whose text has been through here already."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
