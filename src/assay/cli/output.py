"""What the terminal shows. Users' text is printed as text: never as markup, nor as control codes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from assay.cli.options import shared
from assay.errors import AssayError

if TYPE_CHECKING:
    from rich.console import Console

    from assay.workspace.runs import Result

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_STANDARD_FIELDS = ("model", "status", "cv_mean", "cv_std", "seconds", "reason")
"""Those of a line of the leaderboard. Any other is the mean of another metric."""
_STYLES = {"critical": "bold red", "warning": "yellow", "note": "dim"}


def print_json(document: object) -> None:
    sys.stdout.buffer.write(
        json.dumps(document, ensure_ascii=False, indent=2, allow_nan=False).encode() + b"\n"
    )
    sys.stdout.flush()


def print_line(text: str = "", style: str = "", error: bool = False) -> None:
    _console(error).print(_plain(text), style=style, soft_wrap=True)


def print_table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Table

    rows = list(lines)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, title in enumerate(header):
        numeric = any(isinstance(row[place], int | float) for row in rows)
        table.add_column(_plain(title), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_cell(value) for value in row))
    _console().print(table)


def print_findings(findings: Iterable[Mapping[str, str]], error: bool = False) -> None:
    for finding in findings:
        remedy = "" if finding["code"] == "reading" else f" {finding['remedy']}"
        print_line(
            f"{finding['severity']} ({finding['code']}): {finding['message']}{remedy}",
            _STYLES[finding["severity"]],
            error,
        )


def print_result(result: "Result") -> None:
    if shared.as_json:
        print_json(result.to_dict())
        return
    target = f" {result.target!r}" if result.target else ""
    print_line(
        f"\nRun {result.run}: {result.kind}{target} on {result.rows:,} rows ({result.status})\n", "bold"
    )
    _print_leaderboard(result)
    if result.verdict:
        print_line(f"\n{result.verdict}")
    if result.findings:
        print_line()
        print_findings(result.findings)
    where = f' --workspace "{shared.workspace}"' if shared.workspace else ""
    print_line()
    is_forecast = any(str(path).endswith("forecast.csv") for path in result.files)
    new_rows = "" if is_forecast else " NEW_ROWS.csv"
    pointers = [("Report", result.report), *(("File", path) for path in result.files)]
    pointers += [
        ("Predict", result.winner and f"assay predict {result.run}{new_rows}{where}"),
        ("Browse", f"assay ui{where}"),
    ]
    for title, pointer in pointers:
        if pointer:
            print_line(f"{title:<9}{pointer}")


def _print_leaderboard(result: "Result") -> None:
    scored = [line for line in result.leaderboard if line["status"] == "ok"]
    if scored:
        others = [name for name in scored[0] if name not in (*_STANDARD_FIELDS, result.metric)]
        print_table(
            ["model", f"cv {result.metric}", "sd", *others, "seconds"],
            [
                [*(line[name] for name in ("model", "cv_mean", "cv_std", *others)), round(line["seconds"], 1)]
                for line in scored
            ],
        )
    for status in ("failed", "skipped", "stale"):
        if names := [line["model"] for line in result.leaderboard if line["status"] == status]:
            where = " The report says why." if status == "skipped" and result.report else ""
            print_line(f"{status.capitalize()}: {', '.join(names)}.{where}", "dim")


def fail(error: AssayError) -> NoReturn:
    result: Any = error.result
    if shared.as_json:
        print_json((result.to_dict() if result else {}) | {"error": str(error)})
    print_line(f"Error: {error}", "red", error=True)
    if result:
        outcome = "was stopped before training" if result.status == "stopped" else "is recorded"
        print_line(f"Run {result.run} {outcome}. Report: {result.report}", error=True)
    sys.exit(error.exit_status)


def _console(error: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if error else sys.stdout
    return Console(
        file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 160
    )


def _plain(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else _plain(str(value))
