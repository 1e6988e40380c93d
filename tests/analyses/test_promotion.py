"""Only a better model becomes champion, and a better one does."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from assay.analyses.promotion.learned import EVERY_MODEL, NO_MODEL, LearnedRows
from assay.analyses.promotion.paired import paired_test
from assay.data.reading import read_table
from assay.data.rows import Rows
from assay.expectations.drift import target_has_shifted
from assay.expectations.profile import profile
from assay.study import build_study

sys.path.append(str(Path(__file__).parents[2]))
from benchmarks.nights import FAULTS, MODELS, customers, exported, night, simulate, true_loss

GOOD, WEAK = ({"target": "churn", "folds": 3} | each for each in MODELS[:2])


def table(kind="ids", rows=400, seed=0):
    return exported(customers(rows, np.random.default_rng(seed), seed * 10_000), kind, 0)


def rows_of(frame, **settings):
    study = build_study(None, {"target": "churn", "kind": "classify"} | settings)
    return Rows.all(read_table(frame, keep=study.key_columns), study)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("nights")


def test_the_jackknife_of_a_mean_is_the_paired_t_test():
    old, new = np.random.default_rng(0).exponential(size=(2, 200))
    test = paired_test(
        lambda at: old[at].mean(), lambda at: new[at].mean(), np.negative, np.arange(200) // 10
    )
    expected = ttest_rel(old.reshape(20, 10).mean(axis=1), new.reshape(20, 10).mean(axis=1))
    assert (test.p_value, *test.interval) == pytest.approx([expected.pvalue, *expected.confidence_interval()])


@pytest.mark.parametrize("kind", ["ids", "no ids"])
def test_rows_are_known_again_after_edits_and_a_shuffle(kind):
    old, folds = table(kind), np.arange(400) % 5
    edited = old.assign(tenure=old["tenure"] + 1)
    edited.loc[::3, "spend"] = np.nan
    order = np.random.default_rng(1).permutation(500)
    today = pd.concat([edited, table(kind, 100, seed=1)]).iloc[order]
    found = LearnedRows.of(rows_of(old), folds).recognise(rows_of(today), ["customer_id"])
    assert found.tolist() == np.append(folds, [EVERY_MODEL] * 100)[order].tolist()


def test_equal_rows_are_told_apart_by_their_number():
    old = table("categories")
    today = pd.concat([old, table("categories", 100, seed=1)])
    found = LearnedRows.of(rows_of(old), np.full(400, NO_MODEL)).recognise(rows_of(today), [])
    assert found.tolist() == [NO_MODEL] * 400 + [EVERY_MODEL] * 100


def test_a_new_row_of_a_known_group_is_not_new():
    old, folds, group = table("groups"), np.arange(400) // 5 % 4, {"split.group": "household"}
    today = table("groups", seed=1).assign(household=old["household"])
    found = LearnedRows.of(rows_of(old, **group), folds).recognise(rows_of(today, **group), ["household"])
    assert found.tolist() == folds.tolist()


def test_ids_that_were_dealt_again_are_not_trusted():
    old, folds = table(), np.arange(400) % 5
    today = old[::-1].assign(customer_id=old["customer_id"].to_numpy())
    found = LearnedRows.of(rows_of(old), folds).recognise(rows_of(today), ["customer_id"])
    assert found.tolist() == folds[::-1].tolist()


@pytest.mark.parametrize("fault", list(FAULTS)[:2])
def test_a_flawed_model_is_not_even_the_first_champion(home, fault):
    assert not night(FAULTS[fault](table(), None), home, **GOOD)[0].promoted


@pytest.mark.parametrize("kind", ["ids", "categories"])
def test_an_unchanged_table_is_compared_in_full(home, kind):
    _, weak = night(table(kind), home, **WEAK)
    promotion, good = night(table(kind), home, weak, **GOOD)
    assert promotion.promoted and "On 400 rows that neither learned from" in promotion.summary()
    assert not any(night(table(kind), home, good, **each)[0].promoted for each in (WEAK, GOOD))


def test_a_champion_gains_nothing_by_remembering_rows_that_were_edited(home):
    memoriser = GOOD | {"models": ["forest"], "models.forest.n_estimators": 5}
    promotion, history = night(table(rows=600), home, **memoriser)
    later = table(rows=600).assign(tenure=lambda frame: frame["tenure"] + 1)
    assert promotion.promoted and night(later, home, history, **GOOD)[0].promoted


def test_a_champion_whose_rows_are_forgotten_yields_only_to_a_clear_win(home):
    for old, new, promoted in [(WEAK, GOOD, True), (GOOD, WEAK, False)]:
        history = night(table(), home, **old)[1]
        saved = history.champion.contender.saved
        forgetful = replace(history.champion.contender, models=[saved.model], learned=None)
        history = replace(history, champion=replace(history.champion, contender=forgetful))
        assert night(table(), home, history, **new)[0].promoted == promoted


def test_a_champion_without_folds_meets_the_fit_that_learned_from_as_many_rows(home):
    history = night(table(), home, **WEAK, refit=False)[1]
    old, holdout = history.champion.contender, history.champion.contender.learned.left_out_by == EVERY_MODEL
    learned = replace(old.learned, left_out_by=np.where(holdout, EVERY_MODEL, NO_MODEL))
    lone = replace(history.champion, contender=replace(old, models=[old.saved.model], learned=learned))
    promotion, after = night(table(), home, replace(history, champion=lone), **GOOD, refit=False)
    loss = true_loss(after, table()[holdout])
    assert f"On 80 rows that neither learned from, its log_loss is {loss:.4g}" in promotion.summary()


def test_a_champion_that_cannot_score_the_table_or_had_a_leak_yields(home):
    history = night(table(), home, **GOOD)[1]
    for changed in (table().drop(columns="spend"), table().assign(tenure=["short", "long"] * 200)):
        promotion = night(changed, home, history, **GOOD)[0]
        assert promotion.promoted and "cannot score this table" in promotion.summary()
    leaky = replace(history, champion=replace(history.champion, critical=["target_leak"]))
    assert night(table(), home, leaky, **GOOD)[0].promoted


def test_the_champion_reads_the_table_in_its_own_units(home):
    kilos = table().assign(age=lambda frame: [f"{50 + 5 * age:.3f} kg" for age in frame["age"]])
    grams = table().assign(age=lambda frame: [f"{50_000 + 5000 * age:.0f} g" for age in frame["age"]])
    promotion = night(grams, home, night(kilos, home, **GOOD)[1], **GOOD)[0]
    assert not promotion.promoted and "On 400 rows" in promotion.summary()


def test_under_a_time_split_only_later_rows_count(home):
    dated = table(rows=600).assign(day=pd.date_range("2020-01-01", periods=600))
    history = night(dated[:500], home, **WEAK, split={"time": "day"})[1]
    promotion = night(dated, home, history, **GOOD, split={"time": "day"})[0]
    assert promotion.promoted and "On 120 rows that neither" in promotion.summary()


def test_kinds_without_a_target_are_compared_too(home):
    rng, reduce = np.random.default_rng(0), {"kind": "reduce", "models": ["pca"], "folds": 2}
    frame = pd.DataFrame(rng.normal(size=(300, 3)) @ rng.normal(size=(3, 6)), columns=list("abcdef"))
    history = night(frame, home, **reduce, reduce={"components": 1})[1]
    promotion, history = night(frame, home, history, **reduce, reduce={"components": 2})
    assert promotion.promoted
    assert not night(frame, home, history, **reduce, reduce={"components": 1})[0].promoted


@pytest.mark.parametrize(("before", "now"), [(0.5, 0.3), (0.02, 0.06), (0.97, 0.995)])
def test_a_shift_of_the_target_is_told_from_chance(before, now):
    rng = np.random.default_rng(0)

    def labels(share):
        return pd.Series(rng.binomial(1, share, 3000))

    data = read_table(labels(before).to_frame("y"), keep=["y"])
    spread = profile(data.frame, data.columns)["y"]
    assert target_has_shifted(spread, labels(now))
    assert not any(target_has_shifted(spread, labels(before).mask(labels(0.4) == 1)) for _ in range(30))


def test_ten_nights_with_growth_edits_drift_and_bad_nights():
    counts = simulate("no ids", seed=0, nights=10, folds=2)
    assert counts["bad nights"] == 2 and counts["promoted"] and counts["worse"]
    assert counts["promoted on a bad night"] == counts["wrong"] == counts["missed"] == 0
