"""A run's result as a notebook shows it."""

import json
from html.parser import HTMLParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from assay.blocks import Finding
from assay.errors import InputError
from assay.reports.figures import chart
from assay.reports.page import render_summary
from assay.reports.vega import Spec

if TYPE_CHECKING:
    from assay.workspace.runs import Result


def leaderboard_frame(result: "Result") -> pd.DataFrame:
    lines = pd.DataFrame(result.leaderboard or {"model": [], "status": []})
    return lines.set_index("model")


def summary(result: "Result") -> str:
    leaderboard = leaderboard_frame(result)
    leaderboard = leaderboard[leaderboard["status"] != "skipped"].dropna(axis="columns", how="all")
    if "status" in leaderboard and (leaderboard["status"] == "ok").all():
        leaderboard = leaderboard.drop(columns="status")
    leaderboard = leaderboard.drop(columns=result.metric, errors="ignore").rename(
        columns={"cv_mean": result.metric}
    )
    fields: list[Any] = result.findings
    findings = [Finding(**each) for each in fields if each["severity"] != "note"]
    return render_summary(
        f"{result.name or result.target or result.kind} · {result.run}", result.verdict, leaderboard, findings
    )


def charts(result: "Result") -> dict[str, Any]:
    """From the report, which outlives the outputs that it was made of."""
    page = _ChartsOfPage()
    if result.report and Path(result.report).exists():
        page.feed(Path(result.report).read_text(encoding="utf-8"))
    if not page.panels:
        raise InputError(
            f"Run {result.run} has no report with charts. `assay rerun {result.run} report` makes one."
        )
    return {title: chart(title, panels) for title, panels in page.panels.items() if panels}


class _ChartsOfPage(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.panels: dict[str, list[Spec]] = {}
        self.title = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if attributes.get("role") == "img":
            self.title = title = attributes["aria-label"] or ""
            copies = 1
            while self.title in self.panels:
                copies += 1
                self.title = f"{title} ({copies})"
            self.panels[self.title] = []
        elif spec := attributes.get("data-spec"):
            self.panels[self.title].append(json.loads(spec))
