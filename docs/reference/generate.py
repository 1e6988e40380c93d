"""Write the pages of this folder from the docstrings: `make reference`."""

import ast
import inspect
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import assay
from assay import errors, models, tasks
from assay.data import steps
from assay.predictor import Predictor
from assay.tasks.assessment import Assessment
from assay.tasks.comparison import RunComparison
from assay.tasks.graph import STAGES
from assay.workspace.runs import Result

FOLDER = Path(__file__).parent
FAMILIES = {
    "trees": "Trees",
    "ensembles": "Ensembles",
    "linear": "Linear models",
    "bayes": "Naive Bayes",
    "svm": "Support vector machines",
    "neural": "Neural networks",
    "text": "Text",
    "smoothing": "Forecasts",
    "cluster": "Clustering",
    "reduction": "Reduction",
    "rules": "Association rules",
    "network": "Bayesian networks",
    "baseline": "Baselines",
    "files": "Saving",
}
"""A title for each package or module of `assay.models`."""
INTERNAL = {"complete", "fit_each", "scored_batches", "unmet_checks"}
"""Methods that only studies call."""
HEADING = re.compile(r"^(\w+)\n-{4,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*)((?:\n +.*)*)", re.MULTILINE)
CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|([*<])")

Row = tuple[str, str]
"""A name, and what it means."""


def escaped(text: str) -> str:
    """A docstring's `*` and `<` are mathematics, not Markdown."""
    return CODE_OR_MARKUP.sub(lambda match: match[1] or rf"\{match[2]}", text)


def prose(text: str) -> str:
    """A docstring's paragraphs. Examples are marked `pycon`, since they already run as doctests."""
    text, prompt, example = text.strip().partition(">>> ")
    paragraphs = [escaped(text.strip())] if text else []
    if example:
        paragraphs.append(f"```pycon\n{prompt}{example}\n```")
    return "\n\n".join(paragraphs)


def table(title: str, rows: list[Row]) -> str:
    lines = [f"| {title} | Description |", "|---|---|"]
    for row in rows:
        cells = [escaped(" ".join(cell.split())).replace("|", r"\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) if rows else ""


def members(title: str, rows: list[Row]) -> list[str]:
    """A table of those that have a description, and a line for the others."""
    described = [row for row in rows if row[1]]
    others = ", ".join(name for name, meaning in rows if not meaning)
    label = f"Other {title.lower()}s" if described else f"{title}s"
    return [table(title, described), others and f"{label}: {others}."]


def call(name: str, function: Any) -> str:
    """The signature, without annotations."""
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def first_paragraph(member: Any) -> str:
    return re.split(r"\n\n|>>>", inspect.cleandoc(member.__doc__ or ""))[0]


def entries(section: str) -> list[Row]:
    """Those of a NumPy-style section, such as Parameters."""
    rows = []
    for heading, meaning in ENTRY.findall(section):
        names, _, kind = heading.partition(" : ")
        names = ", ".join(f"`{name}`" for name in names.split(", "))
        choices = kind.partition(", default=")[0]  # The signature shows the default.
        rows.append((names, f"{choices}. {meaning}" if '"' in choices else meaning))
    return rows


def methods(cls: type) -> dict[str, Any]:
    """The public ones that we wrote, by their signatures."""
    ours = {name for base in cls.__mro__ if base.__module__.startswith("assay.") for name in vars(base)}
    public = {name: getattr(cls, name) for name in sorted(ours - INTERNAL) if not name.startswith("_")}
    return {
        call(name, member): member
        for name, member in public.items()
        if inspect.isroutine(member) and callable(member) and not name.endswith("_request")
    }


def fields(cls: type) -> list[Row]:
    """A dataclass's fields, each with the string that follows it in the source."""
    body = ast.parse(inspect.getsource(cls)).body[0].body
    rows = []
    for line, following in pairwise([*body, None]):
        if isinstance(line, ast.AnnAssign):
            meaning = following.value.value if isinstance(following, ast.Expr) else ""
            rows.append((f"`{line.target.id}: {ast.unparse(line.annotation)}`", meaning))
    return rows


def describe_function(name: str, function: Any) -> list[str]:
    return [f"### {name}", call(name, function), prose(inspect.getdoc(function))]


def describe_record(cls: type) -> list[str]:
    """A class that users are given, and do not build."""
    docstring = ast.get_docstring(ast.parse(inspect.getsource(cls)).body[0]) or ""
    calls = [(signature, method.__doc__ or "") for signature, method in methods(cls).items()]
    return [
        f"### {cls.__name__}",
        prose(docstring),
        *members("Field", fields(cls)),
        *members("Method", calls),
    ]


def describe_estimator(cls: type, described_by: dict[Row, str]) -> list[str]:
    """`described_by` has the class that first showed each row. Later classes link to it."""
    summary, *parts = HEADING.split(inspect.cleandoc(cls.__doc__))
    sections = defaultdict(str, zip(parts[::2], parts[1::2], strict=True))
    calls = [(signature, first_paragraph(method)) for signature, method in methods(cls).items()]
    if cls is not steps.Step and issubclass(cls, steps.Step):
        calls = []  # Every step has the same.
    tables = {
        "Parameter": entries(sections["Parameters"]),
        "Attribute": entries(sections["Attributes"]),
        "Method": calls,
    }
    blocks = [f"### {cls.__name__}", call(cls.__name__, cls), prose(summary)]
    for title, rows in tables.items():
        own, names_by_class = [], defaultdict(list)
        for name, meaning in rows:
            first = described_by.setdefault((name, meaning), cls.__name__)
            if meaning and first != cls.__name__:
                names_by_class[first].append(name)
            else:
                own.append((name, meaning))
        shared = [(", ".join(names), f"As in {link(first)}.") for first, names in names_by_class.items()]
        blocks += members(title, own + shared)
    return [*blocks, prose(sections["Examples"])]


def describe_family(family: list[Any]) -> list[str]:
    blocks, described_by = [], {}
    for member in family:
        if inspect.isclass(member):
            blocks += describe_estimator(member, described_by)
        else:
            blocks += describe_function(member.__name__, member)
    return blocks


def link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def studies_page() -> list[str]:
    blocks = ["[Commands and Python](../commands.md) has examples, and explains each field of a result."]
    blocks.append("## Functions")
    for name in ("run", "rerun", "load", "evaluate", "compare"):
        blocks += describe_function(f"assay.{name}", getattr(assay, name))
    blocks.append("## What they return")
    for cls in (Result, Predictor, Assessment, RunComparison):
        blocks += describe_record(cls)
    raised = [cls for cls in vars(errors).values() if inspect.isclass(cls) and issubclass(cls, Exception)]
    blocks += ["## Errors", table("`assay.errors`", [(f"`{cls.__name__}`", cls.__doc__) for cls in raised])]

    blocks += [
        "## Stages",
        "`assay.tasks` has the stages, for [a flow of your own](../own-code.md#your-own-flow).",
    ]
    blocks += describe_function("tasks.start", tasks.start) + describe_record(tasks.StudyRun)
    blocks += ["### The stages and their outputs", "Each is called as `stage(run, wait_for=())`."]
    rows = []
    for stage in STAGES.values():
        each = ", for each candidate" if stage.for_each_candidate else ""
        returned = f"Returns {link(stage.gives.__name__)}{each}."
        rows.append((f"`tasks.{stage.function.__name__}`", f"{stage.description} {returned}"))
    blocks.append(table("Stage", rows))
    for stage in STAGES.values():
        blocks += [f"#### {stage.gives.__name__}", *members("Field", fields(stage.gives))]
    return blocks


def estimators_page() -> list[str]:
    families = {title: [] for title in FAMILIES.values()}
    for name in models.__all__:
        member = getattr(models, name)
        families[FAMILIES[member.__module__.split(".")[2]]].append(member)
    contents = [
        (title, ", ".join(link(each.__name__) for each in family)) for title, family in families.items()
    ]
    blocks = ["Import these from `assay.models`. [The course](../course.md) links to their methods."]
    blocks.append(table("Family", contents))
    for title, family in families.items():
        blocks += [f"## {title}", *describe_family(family)]
    return blocks


def steps_page() -> list[str]:
    others = [name for name in steps.__all__ if name != "Step"]
    return [
        "Import these from `assay.data`. Each has the methods of `Step`. "
        "[Splits and preparation](../preparation.md) says when a study uses them.",
        ", ".join(map(link, others)),
        "## The base class",
        *describe_estimator(steps.Step, {}),
        "## The steps",
        *describe_family([getattr(steps, name) for name in others]),
    ]


def pages() -> dict[Path, str]:
    contents = {"studies": studies_page(), "estimators": estimators_page(), "steps": steps_page()}
    note = "<!-- Written by `make reference`. Edit the docstrings, not this page. -->"
    return {
        FOLDER / f"{name}.md": "\n\n".join([note, f"# Reference: {name}", *filter(None, blocks)]) + "\n"
        for name, blocks in contents.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
