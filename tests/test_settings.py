"""The study file, the flags and the Python call build the same settings."""

import pytest

from assay.errors import InputError
from assay.study import build_study, parse_assignments


def test_a_file_flags_and_keywords_give_one_study(tmp_path):
    table = tmp_path / "销售.csv"
    (tmp_path / "study.yaml").write_text(
        "source: 销售.csv\ntarget: no\nsplit: {group: shop}\nmodels:\n  svm: {C: 1e-2}\n", encoding="utf-8"
    )
    flags = parse_assignments(["target=no", "split.group=shop", "models.svm.C=1e-2"]) | {"models": "svm"}
    keywords = {"target": "no", "split": {"group": "shop"}, "models": {"svm": {"C": 0.01}}}
    assert build_study(tmp_path / "study.yaml") == build_study(table, flags) == build_study(table, keywords)
    assert build_study(table, keywords).models == {"svm": {"C": 0.01}}


def test_a_column_name_may_hold_dots():
    study = build_study("a.csv", parse_assignments(["columns.Sepal.Length.role=id"]))
    assert study.columns["Sepal.Length"].role == "id"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source: a.csv\nsplit: {gruop: x}", "Did you mean 'split.group'"),
        ("source: a.csv\nprepare: {scale: zcore}", "Did you mean 'zscore'"),
        ("source: a.csv\nformat: 2", "Upgrade assay"),
        ("source: a.csv\nname: ../up", "name"),
        ("source: a.csv\nsource: b.csv", "not valid YAML"),
        ("source: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("- a list", "must hold settings"),
    ],
)
def test_a_wrong_study_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        build_study(tmp_path / "study.yaml")
