"""The HTML page."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from itertools import count
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from assay.blocks import Figure, Section, Strips
from assay.language import current_language, say
from assay.reports.figures import draw
from assay.reports.tables import table_columns
from assay.reports.text import printable

MOST_TABLE_ROWS = 2000
SMALLEST_ZOOM = 0.75


class _Drawing(NamedTuple):
    svg: Markup
    least_width: int
    """In a narrower window the figure scrolls, so that its text stays legible."""


def warm_up() -> None:
    """Compile the template and load the fonts before a run needs them."""
    render_report("", [], [Section("", [Strips("", "", {"": np.zeros(1)})])])


def render_report(title: str, facts: list[tuple[str, str]], sections: list[Section]) -> dict[str, str]:
    """The text of report.html and of each figure's own SVG, by file names that are safe anywhere.

    The first section is the verdict; `facts` are the names and values under the title.

    >>> from assay.blocks import Text
    >>> "1 &lt; 2" in render_report("Iris", [], [Section("Verdict", [Text("1 < 2")])])["report.html"]
    True
    """
    figures: dict[str, str] = {}
    numbers = count(1)

    def drawn(figure: Figure) -> _Drawing:
        svg, width = draw(figure)
        words = re.findall("[a-z0-9]+", figure.title.lower()) or [type(figure).__name__.lower()]
        figures[f"figures/{next(numbers):02}-{'-'.join(words)[:60]}.svg"] = svg
        return _Drawing(Markup(svg), round(SMALLEST_ZOOM * width))

    script = _resource("report.js")
    html = _template().render(
        title=title,
        facts=facts,
        sections=sections,
        language=current_language(),
        style=Markup(_resource("report.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        words=_words(),
        most_rows=MOST_TABLE_ROWS,
        drawn=drawn,
    )
    return {"report.html": printable(html)} | figures


def _words() -> dict[str, str]:
    return {
        "contents": say("Contents"),
        "filter": say("Filter the rows"),
        "empty": say("There are no rows."),
        "shortened": say("Only the first {rows:,} rows are shown.", rows=MOST_TABLE_ROWS),
        "critical": say("Critical"),
        "warning": say("Warning"),
        "note": say("Note"),
    }


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "columns": table_columns}
    return environment.from_string(_resource("report.html"))


def _resource(name: str) -> str:
    return (files("assay.reports") / "templates" / name).read_text(encoding="utf-8")
