"""Frequent itemsets, rules and recommendations, against brute force and pyfim's counts."""

import re
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from shared_baskets import FILES, basket_lines
from shared_data import shared_json, shared_path

from assay.errors import InputError
from assay.models import Apriori, FPGrowth, PopularItems, threads
from assay.models.rules import counting, fptree, joining
from assay.models.rules.baskets import as_baskets

VARIANTS = ["plain", "hashing", "reduction", "partition", "sampling"]
MINERS = ["fpgrowth", *VARIANTS]
BASKETS = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=9), min_size=1, max_size=90).filter(any)


def miner(name, *arguments, **settings):
    if name == "fpgrowth":
        return FPGrowth(*arguments, **settings)
    return Apriori(*arguments, variant=name, **settings)


def real(name):
    return basket_lines(shared_path(f"baskets/{name}"))


def subsets(items):
    return [frozenset(part) for size in range(len(items) + 1) for part in combinations(items, size)]


def brute_counts(baskets):
    return Counter(part for basket in baskets for part in subsets(set(basket)))


def found(itemsets):
    counts = dict(zip(map(frozenset, itemsets["items"]), itemsets["count"], strict=True))
    assert len(counts) == len(itemsets)
    return counts


def sides(rules):
    return list(zip(map(frozenset, rules["antecedent"]), map(frozenset, rules["consequent"]), strict=True))


@pytest.mark.parametrize("name", MINERS)
@given(BASKETS, st.integers(1, 8), st.sampled_from([None, None, 1, 2, 3]))
def test_itemsets_match_brute_force(name, baskets, least, longest):
    buckets = {"n_buckets": 5} if name == "hashing" else {}
    model = miner(name, least, max_length=longest, **buckets).fit(baskets)
    counts = brute_counts(baskets)
    frequent = {items: n for items, n in counts.items() if n >= least and 0 < len(items) <= (longest or 9)}
    assert found(model.itemsets_) == frequent
    assert set(found(model.maximal_itemsets_)) == {a for a in frequent if not any(a < b for b in frequent)}
    closed = {a for a in frequent if not any(a < b and counts[a] == counts[b] for b in frequent)}
    assert set(found(model.closed_itemsets_)) == closed


@pytest.mark.parametrize("file", FILES)
def test_real_baskets_give_pyfims_counts_with_every_miner(file):
    baskets = as_baskets(real(file))
    results = shared_json("baskets/itemset_counts.json")["sets"][file]["results"]
    for expected in results:
        model = FPGrowth(expected["min_count"]).fit(baskets)
        marked = model.marked_itemsets()
        assert [len(marked), *marked[["maximal", "closed", "count"]].sum()] == [
            expected[key] for key in ("frequent", "maximal", "closed", "sum_of_counts")
        ]
    model = FPGrowth(results[1]["min_count"]).fit(baskets)
    for variant in VARIANTS:
        apriori = Apriori(model.min_count_, variant=variant).fit(baskets)
        assert apriori.variant_ == variant
        assert apriori.itemsets_.equals(model.itemsets_)


@pytest.mark.parametrize("name", MINERS)
def test_small_batches_small_buffers_and_threads_change_nothing(name, monkeypatch):
    baskets = np.random.default_rng(0).random((300, 14)) < 0.7
    expected = miner(name, 30).fit(baskets).itemsets_
    monkeypatch.setattr(joining, "BATCH", 50)
    monkeypatch.setattr(counting, "_LEAST_BLOCK", 7)
    monkeypatch.setattr(fptree, "FIRST_ROOM", 3)
    monkeypatch.setattr(fptree, "PIECE_ENTRIES", 1)
    monkeypatch.setattr(threads, "THREADS", 3)
    assert miner(name, 30).fit(baskets).itemsets_.equals(expected)


@pytest.mark.parametrize("name", MINERS)
def test_seven_of_25_baskets_are_frequent_at_028(name):
    baskets = [["a", "b"]] * 7 + [["c"]] * 6 + [[]] * 12
    assert len(miner(name, 0.28).fit(baskets).itemsets_) == 3
    assert miner(name, 0.2801).fit(baskets).itemsets_.empty


TEXTS = st.text(max_size=12) | st.sampled_from(["", "a", "a\0", "whole milk", "whole silk", "面包"])


@given(st.lists(st.lists(TEXTS, max_size=6), min_size=1, max_size=8))
def test_any_text_is_its_own_item(baskets):
    assert list(map(set, as_baskets(baskets).lists().tolist())) == list(map(set, baskets))


def test_long_items_with_one_hash_key_stay_apart():
    """Any polynomial hash of 64 bits confuses a long Thue-Morse word with its complement."""
    words = ["".join(letters[place.bit_count() % 2] for place in range(2048)) for letters in ("ab", "ba")]
    assert as_baskets([words]).items.to_pylist() == words


def test_an_int_is_a_count_and_a_float_a_share():
    baskets = [["a"], ["a", "b"], ["a"]]
    assert [FPGrowth(support).fit(baskets).min_count_ for support in (1, 1.0, 1 / 3, 2 / 3)] == [1, 3, 1, 2]
    assert FPGrowth(10**30).fit(baskets).itemsets_.empty


def test_each_variant_saves_the_work_that_it_should():
    baskets = as_baskets(real("groceries.csv"))
    passes = {variant: Apriori(99, variant=variant).fit(baskets).passes_ for variant in VARIANTS}
    assert passes["plain"].loc[2].tolist() == [9835, 88 * 87 // 2, 213]
    assert passes["hashing"].loc[2, "candidates"] == 213
    assert passes["partition"].loc[2, "candidates"] < 400
    pairs = [items for items in found(FPGrowth(99).fit(baskets).itemsets_) if len(items) == 2]
    useful = sum(any(pair <= basket for pair in pairs) for basket in map(set, real("groceries.csv")))
    assert passes["reduction"].loc[3, "baskets"] == useful


@pytest.mark.parametrize("variant", ["partition", "sampling"])
def test_parts_that_explode_give_way_to_the_plain_search(variant):
    baskets = [[(basket + step) % 12 for step in range(9)] for basket in range(12)]
    model = Apriori(7, variant=variant, n_partitions=12, sample_share=0.01, max_itemsets=100).fit(baskets)
    assert model.variant_ == "plain"
    assert found(model.itemsets_) == {a: n for a, n in brute_counts(baskets).items() if a and n >= 7}


@given(BASKETS, st.integers(1, 5), st.sampled_from([0, 0.5, 0.6, 1]), BASKETS)
def test_rules_match_brute_force(baskets, least, confidence, others):
    model, counts = FPGrowth(least, min_confidence=confidence).fit(baskets), brute_counts(baskets)
    expected = {
        (left, whole - left): (
            n / len(baskets),
            n / counts[left],
            n / counts[left] / counts[whole - left] * len(baskets),
        )
        for whole, n in counts.items()
        for left in subsets(whole)
        if n >= least and left and left != whole and n / counts[left] >= confidence
    }
    rules = model.rules()
    assert Counter(sides(rules)) == Counter(list(expected))
    measures = np.reshape([expected[rule] for rule in sides(rules)], (-1, 3))
    np.testing.assert_allclose(rules[["support", "confidence", "lift"]], measures)
    assert rules["confidence"].is_monotonic_decreasing

    productive = {
        (left, right)
        for (left, right), (_, own, _) in expected.items()
        if len(right) == 1 and all(counts[part | right] / counts[part] < own for part in subsets(left)[:-1])
    }
    assert set(sides(model.rules(redundant=False))) == productive

    again, elsewhere = model.measure(others), brute_counts(others)
    assert sides(again) == sides(model.measure())
    assert again[["count", "antecedent_count", "consequent_count"]].to_numpy().tolist() == [
        [elsewhere[left | right], elsewhere[left], elsewhere[right]] for left, right in sides(again)
    ]


@pytest.mark.parametrize("name", ["fpgrowth", "plain", "partition"])
def test_an_explosion_is_refused_with_a_support_that_works(name):
    with pytest.raises(InputError, match="More than 20,000 itemsets") as refusal:
        miner(name, 0.01, max_itemsets=20_000).fit(real("chess.dat"))
    support = float(re.search(r"min_support=([\d.]+)", str(refusal.value))[1])
    assert 2_000 < len(miner(name, support, max_itemsets=20_000).fit(real("chess.dat")).itemsets_) <= 20_000


def test_when_no_support_works_the_refusal_names_max_length():
    with pytest.raises(InputError, match="No support avoids that: set max_length"):
        FPGrowth(max_itemsets=1000).fit([range(500)] * 3)
    assert len(FPGrowth(max_length=2).fit([range(50)] * 3).itemsets_) == 50 + 50 * 49 // 2


def test_too_many_rules_are_refused():
    with pytest.raises(InputError, match="more than 2,000 rules"):
        FPGrowth(1, max_itemsets=2000).fit([range(10)]).rules()


@pytest.mark.parametrize("file", ["groceries.csv", "mushroom.dat", "chess.dat"])
def test_without_a_support_there_are_about_a_hundred_rules(file):
    model = FPGrowth().fit(real(file))
    assert 100 <= len(model.measure()) < 200
    assert len(FPGrowth(model.min_count_ + 1).fit(real(file)).measure()) < 100


def test_recommendations_follow_the_most_confident_rule_then_popularity():
    baskets = [["tea", "jam"]] * 3 + [["egg"]] * 4 + [["tea"]]
    model = FPGrowth(2).fit(baskets)
    new = [["tea"], ["jam", "unseen"], [], ["tea", "jam", "egg"]]
    assert model.predict(new).tolist() == ["jam", "tea", "egg", None]
    assert PopularItems().fit(baskets).predict(new).tolist() == ["egg", "egg", "egg", None]
    assert {name: column.tolist() for name, column in model.recommend([["tea"]]).items()} == {
        "basket": [0, 0],
        "rank": [1, 2],
        "item": ["jam", "egg"],
        "confidence": [0.75, 0.5],
        "because": [["tea"], []],
    }
    assert model.fit([["tea", "ham"], ["tea", "ham"], ["egg"]]).predict([["tea"]]).tolist() == ["ham"]


def test_a_row_of_categories_is_offered_only_what_it_leaves_blank():
    table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
    new = pd.DataFrame({"sky": ["sun", "rain"], "play": [None, "no"]})
    assert FPGrowth(1).fit(table).predict(new).tolist() == ["play=yes", None]


def test_a_numbered_category_stays_one_in_rows_that_hold_only_0_and_1():
    table = pd.DataFrame({"deck": [1, 1, 2, 2, 2], "fare": ["high", "high", "low", "low", "low"]})
    new = pd.DataFrame({"deck": [1], "fare": [None]})
    assert FPGrowth(1).fit(table).predict(new).tolist() == ["fare=high"]


def test_a_missing_cell_in_a_column_of_lists_is_an_empty_basket():
    model = FPGrowth(1).fit(pd.DataFrame({"items": [None, ["a"], np.nan, ["a"]]}))
    assert model.itemsets_["support"].tolist() == [0.5]


def test_every_container_gives_the_same_itemsets():
    lists, matrix = [[0, 2], [2], [], [1, 2, 0]], np.array([[1, 0, 1], [0, 0, 1], [0, 0, 0], [1, 1, 1]])
    expected = {frozenset(map(str, items)): n for items, n in brute_counts(lists).items() if items}
    for baskets in [
        lists,
        (set(basket) for basket in lists),
        [[*basket, None, np.nan] for basket in lists],
        pd.Series(lists),
        pd.DataFrame({"items": as_baskets(lists).lists()}),
        matrix,
        sparse.csr_matrix(matrix),
        pd.DataFrame(matrix == 1),
    ]:
        counts = found(FPGrowth(1).fit(baskets).itemsets_)
        assert {frozenset(map(str, items)): n for items, n in counts.items()} == expected


@pytest.mark.parametrize(
    ("model", "baskets", "message"),
    [
        (FPGrowth(0), [["a"]], "min_support is 0"),
        (FPGrowth(1.5), [["a"]], "min_support is 1.5"),
        (FPGrowth("1%"), [["a"]], "min_support is '1%'"),
        (FPGrowth(min_confidence=60), [["a"]], "min_confidence is 60"),
        (FPGrowth(max_length=0), [["a"]], "max_length is 0"),
        (Apriori(variant="hash"), [["a"]], "Did you mean 'hashing'"),
        (FPGrowth(), ["tea,jam"], "A basket cannot be a str"),
        (FPGrowth(), "baskets.csv", "Baskets cannot be a str"),
        (FPGrowth(), [["a", 1]], "all text or all numbers"),
        (FPGrowth(), [[["a"]]], "all text or all numbers"),
        (FPGrowth(), [[], []], "no items"),
        (PopularItems(), [], "no items"),
    ],
)
def test_bad_input_is_named(model, baskets, message):
    with pytest.raises(InputError, match=message):
        model.fit(baskets)
