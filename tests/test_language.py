"""The Chinese catalogue covers every sentence. `python tests/test_language.py` lists what it lacks."""

import ast
import json
from functools import cache
from pathlib import Path
from string import Formatter

import assay
from assay.language import catalogue
from assay.models.registry import ALGORITHMS


@cache
def templates():
    """Each English template, and the calls whose template is not a literal."""
    found, computed = dict.fromkeys(algorithm.title for algorithm in ALGORITHMS), []
    root = Path(assay.__file__).parent
    paths = {path for folder in root.iterdir() for path in [folder, *folder.rglob("*.py")] if path.suffix == ".py"}
    for path in sorted(paths):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = getattr(getattr(node, "func", None), "id", None)
            if name in ("say", "counted"):
                words = node.args[name == "counted"]
                if isinstance(words, ast.Constant):
                    found[words.value if name == "say" else f"{{count:,}} {words.value}"] = None
                elif path.name != "registry.py":
                    computed.append(f"{path.name}:{node.lineno}")
    return list(found), computed


def fields(template):
    return {parts[1:] for parts in Formatter().parse(template) if parts[1] is not None}


def test_every_template_is_a_literal():
    assert templates()[1] == []


def test_the_catalogue_has_each_template_and_no_other():
    assert set(catalogue("zh")) == set(templates()[0])


def test_a_translation_keeps_its_fields():
    assert [english for english, chinese in catalogue("zh").items() if fields(english) != fields(chinese)] == []


if __name__ == "__main__":
    print(json.dumps([each for each in templates()[0] if each not in catalogue("zh")], ensure_ascii=False, indent=0))
