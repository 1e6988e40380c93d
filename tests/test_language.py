"""The Chinese catalogue covers every sentence. `python tests/test_language.py` lists what it lacks."""

import ast
import json
from functools import cache
from pathlib import Path
from string import Formatter

import pytest

import assay
from assay.analyses import analysis_for
from assay.analyses.registry import all_algorithms
from assay.errors import InputError, unknown
from assay.language import catalogue, counted, listed, paragraph, speaking
from assay.study import build_study


@cache
def templates():
    """Each English template, and the calls whose template is not a literal."""
    found, computed = dict.fromkeys(algorithm.title for algorithm in all_algorithms(of_series=True)), []
    root = Path(assay.__file__).parent
    paths = {
        path for folder in root.iterdir() for path in [folder, *folder.rglob("*.py")] if path.suffix == ".py"
    }
    for path in sorted(paths):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            function = getattr(node, "func", None)
            name = getattr(function, "id", None) or getattr(function, "attr", None)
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
    assert [
        english for english, chinese in catalogue("zh").items() if fields(english) != fields(chinese)
    ] == []


def test_chinese_has_its_own_separators():
    with speaking("zh"):
        assert paragraph("甲。", "", "乙。") == "甲。乙。"
        assert (listed("甲乙丙", limit=2), counted(1200, "row")) == ("'甲'、'乙' 及另外 1 个", "1,200 行")


def test_errors_stay_in_english(tmp_path):
    path = tmp_path / "ragged.csv"
    path.write_text("a,b\n" + "1,2\n" * 20 + "1,2,3\n" + "1,2\n" * 20)
    study = build_study(None, {"target": "b", "read": {"broken_rows": "refuse"}})
    with speaking("zh"):
        assert str(unknown("column", "name", range(30))).count("'11', 12 more, '24'") == 1
        with pytest.raises(InputError, match="has 2 columns, but another number of cells is in 1 row"):
            analysis_for(study).read(str(path))


if __name__ == "__main__":
    print(
        json.dumps(
            [each for each in templates()[0] if each not in catalogue("zh")], ensure_ascii=False, indent=0
        )
    )
