"""Itemsets and rules, from a list of baskets to the result."""

from collections import Counter
from itertools import chain

import pandas as pd
from tests.shared_baskets import basket_lines
from tests.shared_data import shared_path

from assay.models import Apriori, FPGrowth, PopularItems
from benchmarks.harness import Case
from benchmarks.peers import is_installed, optional


def baskets(file, rows=None):
    return lambda: (basket_lines(shared_path(f"baskets/{file}"))[:rows],)


def mlxtend_itemsets(method, baskets, count):
    from mlxtend import frequent_patterns
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder()
    frame = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    # By default its Apriori holds every candidate's column at once, which takes gigabytes here.
    options = {"low_memory": True} if method == "apriori" else {}
    return getattr(frequent_patterns, method)(
        frame, (count - 0.5) / len(baskets), use_colnames=True, **options
    )


def pyfim(method, baskets, **options):
    import fim

    return getattr(fim, method)(baskets, **options)


def same_itemsets(ours, theirs, baskets):
    if isinstance(theirs, pd.DataFrame):
        theirs = zip(theirs["itemsets"], (theirs["support"] * len(baskets)).round(), strict=True)

    def counts(itemsets):  # pyfim leaves out those that are in every basket.
        return {frozenset(items): count for items, count in itemsets if count < len(baskets)}

    assert counts(zip(ours["items"].tolist(), ours["count"], strict=True)) == counts(theirs)


def itemsets(estimator, file, count, rows=None, usual=True):
    method = estimator.__name__.lower()
    peers = {"mlxtend": lambda baskets: mlxtend_itemsets(method, baskets, count)} if usual else {}
    if is_installed("fim"):
        for rival in [method, "eclat"] if estimator is FPGrowth else [method]:
            peers[f"pyfim {rival}"] = lambda baskets, rival=rival: pyfim(
                rival, baskets, supp=-count, report="a"
            )
    return Case(
        f"{estimator.__name__}, {file}{f' (small, {rows} baskets)' if rows else ''} at {count}",
        estimator.__name__,
        baskets(file, rows),
        lambda baskets: estimator(count).fit(baskets).itemsets_,
        peers,
        same_itemsets,
    )


def rules(file, count, confidence):
    def mlxtend_rules(baskets):
        from mlxtend.frequent_patterns import association_rules

        # It divides rounded supports, and so loses rules that are exactly at the threshold.
        return association_rules(
            mlxtend_itemsets("fpgrowth", baskets, count), min_threshold=confidence - 1e-12
        )

    def pyfim_rules(baskets):
        # Mode "o" counts the support of both sides together, as we do.
        return pyfim("arules", baskets, supp=-count, conf=100 * confidence - 1e-10, zmin=2, mode="o")

    def same_rules(ours, theirs, baskets):
        sides = [map(frozenset, ours[side].tolist()) for side in ("antecedent", "consequent")]
        found = set(zip(*sides, strict=True))
        if isinstance(theirs, pd.DataFrame):
            assert found == set(zip(theirs["antecedents"], theirs["consequents"], strict=True))
        else:  # pyfim's rules have one consequent each, so it does less.
            single = {rule for rule in found if len(rule[1]) == 1}
            assert single == {(frozenset(body), frozenset([head])) for head, body, *_ in theirs}

    return Case(
        f"FPGrowth with rules, {file} at {count}",
        "FPGrowth",
        baskets(file),
        lambda baskets: FPGrowth(count).fit(baskets).rules(confidence),
        {"mlxtend": mlxtend_rules} | optional("pyfim", "fim", pyfim_rules),
        same_rules,
    )


def popular_items():
    def counter(baskets):
        counts = Counter(chain.from_iterable(map(set, baskets)))
        ranked = sorted(counts, key=lambda item: (-counts[item], item))
        return [next((item for item in ranked if item not in basket), None) for basket in baskets]

    def same_items(ours, theirs, baskets):
        assert ours.tolist() == theirs

    def ours(baskets):
        return PopularItems().fit(baskets).predict(baskets)

    name = "PopularItems fit and predict, T10I4D100K.dat.gz"
    return Case(name, "PopularItems", baskets("T10I4D100K.dat.gz"), ours, {"Counter": counter}, same_items)


def cases():
    return [
        itemsets(FPGrowth, "groceries.csv", 5, rows=1000),
        itemsets(FPGrowth, "groceries.csv", 10),
        itemsets(FPGrowth, "chess.dat", 2238),
        itemsets(FPGrowth, "mushroom.dat", 1625),
        itemsets(FPGrowth, "T10I4D100K.dat.gz", 250),
        itemsets(FPGrowth, "retail.dat.gz", 177, usual=False),  # mlxtend's matrix would take 1.5 GB.
        itemsets(Apriori, "groceries.csv", 5, rows=1000),
        itemsets(Apriori, "groceries.csv", 10),
        itemsets(Apriori, "chess.dat", 2238),
        itemsets(Apriori, "T10I4D100K.dat.gz", 250, usual=False),  # mlxtend's Apriori is far slower still.
        rules("groceries.csv", 10, 0.5),
        rules("chess.dat", 2557, 0.95),
        popular_items(),
    ]
