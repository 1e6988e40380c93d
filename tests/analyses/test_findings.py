"""Each finding about the data is raised with cause, and only with cause."""

import numpy as np
import pandas as pd
import pytest
from shared_data import shared_path
from stages import Stages


def clean(rows=400, seed=0, measured=False):
    """Skewed, bounded, counted, mostly zero and negative columns, none of which is at fault."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "height": rng.normal(170, 10, rows).round(1),
            "income": rng.lognormal(10, 0.7, rows).round(),
            "age": rng.integers(18, 100, rows),
            "visits": rng.poisson(2, rows),
            "claim": rng.exponential(500, rows).round() * (rng.random(rows) < 0.3),
            "change": rng.integers(-10, 11, rows),
            "vote": rng.integers(-1, 2, rows),
            "member": rng.choice(["Yes", "No"], rows),
            "town": rng.choice([f"town {letter}" for letter in "abcdefghijkl"], rows),
        }
    )
    signal = frame["height"] + 3 * frame["visits"] + rng.normal(0, 5, rows)
    return frame.assign(y=signal if measured else np.where(signal > 180, "high", "low"))


def found(frame, **settings):
    return Stages(frame, target="y", **settings).data_findings


@pytest.mark.parametrize("seed", range(8))
def test_a_generated_clean_table_raises_nothing(seed):
    assert found(clean([120, 400, 1_000, 3_000][seed // 2], seed, measured=seed % 2)) == {}


@pytest.mark.parametrize(
    ("name", "target", "codes"),
    [
        ("iris.csv", "species", set()),
        ("penguins.csv", "species", set()),
        ("credit_g.csv", "class", set()),
        ("mushroom.csv", "class", set()),
        ("auto_mpg.csv", "mpg", set()),
        ("diabetes.csv", "progression", set()),
        ("wine.csv", "cultivar", {"kind_inferred"}),
        ("wdbc.csv", "diagnosis", {"collinearity"}),  # Radius, perimeter and area.
        # One patient is aged 455, and 61 rows are repeats.
        ("hypothyroid.csv", "Class", {"rare_class", "imbalance", "outliers", "duplicate_rows"}),
        ("diamonds.csv.gz", "price", {"outliers", "collinearity"}),  # Round stones, one 58.9 mm wide.
    ],
)
def test_real_tables_raise_only_what_is_known_to_be_wrong_with_them(name, target, codes):
    raised = Stages(str(shared_path(f"tables/{name}")), target=target).data_findings
    assert {code: finding.message for code, finding in raised.items() if code not in codes} == {}
    assert set(raised) == codes


@pytest.mark.parametrize(
    ("measured", "leak"),
    [
        (False, lambda y, noise: y.map({"high": "refund", "low": "none"})),
        (False, lambda y, noise: (y == "high") + 0.05 * noise),
        (False, lambda y, noise: pd.Series(noise).where(y == "high")),
        (True, lambda y, noise: 1.2 * y + 0.05 * noise),
        (True, lambda y, noise: np.exp(-y / 20)),
    ],
    ids=["renamed", "noisy", "by its gaps", "rescaled", "curved"],
)
def test_a_column_that_gives_the_target_away_is_critical(measured, leak):
    frame = clean(measured=measured).sort_values("y", ignore_index=True)
    finding = found(frame.assign(later=leak(frame["y"], np.random.default_rng(1).normal(size=400))))
    assert finding["target_leak"].severity == "critical"
    assert "from 'later' alone" in finding["target_leak"].message


def test_a_column_that_sorts_two_rare_rows_by_luck_is_no_leak():
    frame = clean(200).sort_values("height", ignore_index=True).assign(y=["rare"] * 2 + ["usual"] * 198)
    assert "target_leak" not in found(frame)


def test_rows_on_both_sides_of_the_split_are_counted():
    stages = Stages(pd.concat([clean(), clean().iloc[:150]], ignore_index=True), target="y")
    copied = np.isin(stages.split.holdout % 400, stages.split.training % 400).sum()
    assert f"duplicates of {copied} rows" in stages.data_findings["duplicate_rows"].message


def test_repeats_that_few_distinct_values_explain_are_no_duplicates():
    assert found(clean()[["member", "vote", "visits", "y"]]) == {}


@pytest.mark.parametrize(
    ("column", "code"), [("height", -200), ("age", 999), ("income", -1), ("change", -99)]
)
def test_a_missing_value_code_is_named_and_its_remedy_removes_it(column, code):
    frame = clean()
    frame.loc[::15, column] = code
    finding = found(frame)["missing_value_code"]
    assert repr(column) in finding.message and f"read.missing={code}" in finding.remedy
    assert found(frame, read={"missing": [code]}) == {}


def test_a_slipped_decimal_point_is_an_outlier():
    frame = clean()
    frame.loc[Stages(frame, target="y").split.training[0], "height"] = 1725.0
    assert "'height' (1 row, reaching 1725)" in found(frame)["outliers"].message


def test_a_stray_target_is_kept_and_gets_no_advice_that_only_features_can_take():
    frame = clean(measured=True)
    frame.loc[Stages(frame, target="y").split.training[0], "y"] = 1725.0
    findings = found(frame)
    assert list(findings) == ["outliers"] and "prepare" not in findings["outliers"].remedy


def test_wild_targets_do_not_decide_the_model():
    frame, settings = clean(measured=True), {"target": "y", "models": ["ridge"]}
    frame.loc[[4, 9], "y"] = [1e6, -1e6]
    stages = Stages(frame, **settings)
    assert "2 rows. The first is row 5, with 1000000" in stages.data_findings["wild_target"].message
    assert stages.evaluation.holdout["rmse"] == pytest.approx(5, rel=0.25)  # The noise that was added.
    kept = Stages(frame, **settings, columns={"y": {"exact": True}})
    assert len(kept.split.all_rows) == len(frame)


@pytest.mark.parametrize("seed", range(5))
def test_a_heavy_tail_is_not_wild(seed):
    rng = np.random.default_rng(seed)
    claims = rng.pareto(1.5, 2_000) * (rng.random(2_000) < 0.1)
    assert "wild_target" not in found(clean(2_000, seed).assign(y=claims))


def test_spellings_of_one_value_are_one_category():
    frame = clean()
    frame.loc[::10, "member"], frame.loc[5::10, "member"] = "YES", "yes "
    stages = Stages(frame, kind="cluster")
    assert stages.data.frame["member"].nunique() == 2 and any("'member'" in note for note in stages.notes)


def test_one_measurement_in_two_units_is_collinear_whatever_its_gaps():
    frame = clean().assign(inches=lambda frame: (frame["height"] / 2.54).round(1))
    frame.loc[::3, "inches"] = np.nan
    assert "'height' and 'inches' (r = 1.000)" in found(frame)["collinearity"].message


def test_columns_that_share_two_rows_are_not_collinear():
    frame = clean()
    frame.loc[201:, "height"] = frame.loc[:197, "income"] = np.nan
    assert "collinearity" not in found(frame)


def test_huge_values_are_named():
    assert "'height'" in found(clean().eval("height = height * 1e298"))["huge_values"].message


def test_imbalance_and_rare_classes_are_named():
    findings = found(clean().assign(y=["one"] + ["few"] * 3 + ["some"] * 36 + ["most"] * 360))
    assert "'most' has 90.0%" in findings["imbalance"].message
    assert "'one' (1 row), 'few' (3 rows)." in findings["rare_class"].message


def test_rows_without_a_target_are_left_out_and_counted():
    frame = clean()
    frame.loc[:6, "y"] = None
    stages = Stages(frame, target="y")
    assert "7 rows" in stages.data_findings["missing_target"].message
    assert sorted([*stages.split.training, *stages.split.holdout]) == list(range(7, 400))
