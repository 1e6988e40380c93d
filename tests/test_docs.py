"""The manual's examples run, its links lead somewhere, and it leaves out no setting or algorithm."""

import doctest
import re
import runpy
import shlex
from pathlib import Path

import pytest
from product import PROJECT
from pydantic import BaseModel

from assay.analyses.registry import BASELINE, all_algorithms
from assay.study import Study, build_study

PAGES = sorted((PROJECT / "docs").rglob("*.md"))
REFERENCE = PROJECT / "docs" / "reference"


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """A block that needs the reader's own files or servers has no language."""
    return re.findall(r"^```(python|sh|yaml)\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, workspace, command):
    names = {}
    for language, example in examples(page):
        if language == "sh":
            for line in example.splitlines():
                outcome = command(*shlex.split(line, comments=True)[1:])
                assert outcome.status == 0, f"{line}\n{outcome.err}"
        elif language == "yaml":
            Path("example.yaml").write_text(
                example if re.search("^source:", example, re.M) else f"source: a.csv\n{example}"
            )
            build_study("example.yaml")
        elif example.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(example, names, page.name, None, 0)
            doctest.DebugRunner().run(session, clear_globs=False)
            names = session.globs
        else:
            exec(example, names)


def test_links_and_named_tests_exist():
    for page in [*PAGES, *PROJECT.glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", text(page)):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
        for name in re.findall(r"test_\w+\.py", text(page)):
            assert list((PROJECT / "tests").rglob(name)), f"{page.name}: {name}"


def test_the_reference_is_current():
    pages = runpy.run_path(str(REFERENCE / "generate.py"))["pages"]()
    stale = [page.name for page, expected in pages.items() if text(page) != expected]
    assert stale == [], "A docstring or a signature has changed. Run `make reference`."
    assert sorted(pages) == sorted(REFERENCE.glob("*.md"))


def test_every_setting_and_algorithm_is_described():
    manual = " ".join(text(page) for page in PAGES if page.parent != REFERENCE)
    course = text(PROJECT / "docs" / "course.md")
    keys = list(Study.model_fields)
    for field in Study.model_fields.values():
        keys += type(field.default).model_fields if isinstance(field.default, BaseModel) else []
    assert [key for key in keys if not re.search(rf"[`.]{key}\b", manual)] == []
    assert [each.name for each in all_algorithms() if each.name != BASELINE and each.name not in course] == []
