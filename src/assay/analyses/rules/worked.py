"""Apriori's passes and FP-growth's trees on a few baskets, as a student writes them out."""

from collections import Counter
from itertools import combinations

import pandas as pd

from assay.analyses.worked import as_set, row_names
from assay.blocks import Block, DiagramNode, Section, Table, TreeDiagram
from assay.language import say
from assay.models.rules.baskets import as_baskets
from assay.models.rules.lattice import size
from assay.models.rules.miner import ItemsetMiner

_MOST_BASKETS, _MOST_ITEMS, _MOST_ITEMSETS = 30, 12, 100

Path = tuple[str, ...]


def apriori_passes(model: ItemsetMiner, X: pd.DataFrame) -> list[Block]:
    """Those of the plain variant."""
    if not _is_small(model, X):
        return []
    baskets = [set(basket) for basket in _baskets(X)]
    tables: list[Block] = []
    joined: list[Path] = [(item,) for item in sorted(set.union(*baskets))]
    frequent: list[Path] = [()]
    while joined and len(joined[0]) <= (model.max_length or len(model.items_)):
        number, lines, kept = len(joined[0]), [], []
        for itemset in joined:
            if lacking := [part for part in combinations(itemset, number - 1) if part not in frequent]:
                count, outcome = "", say("pruned: {subset} is not frequent", subset=as_set(lacking[0]))
            elif (holders := sum(basket.issuperset(itemset) for basket in baskets)) < model.min_count_:
                count, outcome = str(holders), say("too rare")
            else:
                count, outcome = str(holders), say("frequent")
                kept.append(itemset)
            lines.append((as_set(itemset), count, outcome))
        title = say("Pass {number}: candidates C{number} and frequent itemsets L{number}", number=number)
        tables.append(
            Table(title, pd.DataFrame(lines, columns=[say("Itemset"), say("Baskets"), say("Outcome")]))
        )
        frequent = kept
        joined = [
            (*first, second[-1]) for first, second in combinations(frequent, 2) if first[:-1] == second[:-1]
        ]
    return [Section(say("Worked steps"), tables)]


def fp_trees(model: ItemsetMiner, X: pd.DataFrame) -> list[Block]:
    if not _is_small(model, X):
        return []
    counts = zip(map(str, model.items_), model.item_counts_.tolist(), strict=True)
    header = {item: count for item, count in counts if count >= model.min_count_}
    if not header:
        return []
    baskets = _baskets(X)
    paths = [tuple(item for item in header if item in basket) for basket in baskets]
    ordered = pd.DataFrame(
        {
            say("Items"): list(map(as_set, baskets)),
            say("Frequent items, commonest first"): list(map(", ".join, paths)),
        },
        row_names(X),
    )
    lines, trees = [], []
    itemsets = [(list(map(str, items)), count) for items, count, _ in model.itemsets_.itertuples(index=False)]
    for item in reversed(header):
        base = Counter(path[: path.index(item)] for path in paths if item in path[1:])
        totals = Counter(other for path in base.elements() for other in path)
        pruned = [
            tuple(other for other in path if totals[other] >= model.min_count_) for path in base.elements()
        ]
        found = [
            f"{as_set(items[::-1])}: {count}"
            for items, count in itemsets
            if items[0] == item and len(items) > 1
        ]
        patterns = [f"{as_set(path)}: {count}" for path, count in base.items()]
        lines.append((item, header[item], "; ".join(patterns), "; ".join(found)))
        if any(pruned):
            trees.append(_tree(say("Conditional FP-tree of {item}", item=item), pruned))
    names = [say("Item"), say("Baskets"), say("Conditional pattern base"), say("Frequent itemsets")]
    blocks = [
        Table(say("The baskets in order"), ordered),
        _tree(say("The FP-tree"), paths),
        Table(say("Mining the tree, from the rarest item up"), pd.DataFrame(lines, columns=names)),
    ]
    return [Section(say("Worked steps"), [*blocks, *trees])]


def _tree(title: str, paths: list[Path]) -> TreeDiagram:
    """A node for each beginning of a path."""
    counts = Counter(path[:length] for path in paths for length in range(1, len(path) + 1))
    places = {path: place for place, path in enumerate([(), *counts])}
    nodes = [
        DiagramNode(places[path[:-1]], "", [f"{path[-1]}: {count}"], path[-1])
        for path, count in counts.items()
    ]
    return TreeDiagram(title, [DiagramNode(-1, "", ["null"]), *nodes])


def _is_small(model: ItemsetMiner, X: pd.DataFrame) -> bool:
    frequent_items = int((model.item_counts_ >= model.min_count_).sum())
    return (
        len(X) <= _MOST_BASKETS and frequent_items <= _MOST_ITEMS and size(model.lattice_) <= _MOST_ITEMSETS
    )


def _baskets(X: pd.DataFrame) -> list[list[str]]:
    return [sorted(map(str, basket)) for basket in as_baskets(X).lists()]
