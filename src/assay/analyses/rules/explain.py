"""What each miner found, for the report."""

import pandas as pd

from assay.analyses.rules import worked
from assay.blocks import Block, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import listed, say
from assay.models.rules.apriori import Apriori
from assay.models.rules.baseline import PopularItems
from assay.models.rules.lattice import size
from assay.models.rules.miner import ItemsetMiner

LISTED_ITEMSETS = 100


def explain_baseline(model: PopularItems, rows: TrainingRows) -> list[Block]:
    items = listed(model.items_[:3])
    return [
        Text(say("Recommends the commonest items that a basket lacks, starting with {items}.", items=items))
    ]


def explain_fpgrowth(model: ItemsetMiner, rows: TrainingRows) -> list[Block]:
    return [*_itemsets(model), *worked.fp_trees(model, rows.X)]


def _itemsets(model: ItemsetMiner) -> list[Block]:
    summary = say(
        "{itemsets:,} itemsets are frequent: they are in at least {count:,} of the {baskets:,} baskets, "
        "a support of {support:.3g}.",
        itemsets=size(model.lattice_),
        count=model.min_count_,
        baskets=model.n_baskets_,
        support=model.min_count_ / model.n_baskets_,
    )
    itemsets = model.marked_itemsets()
    sizes = itemsets["items"].list.len().astype(int).rename(say("Items"))
    kinds = itemsets.groupby(sizes).agg(
        frequent=("count", "size"), closed=("closed", "sum"), maximal=("maximal", "sum")
    )
    commonest = itemsets[(sizes > 1) & itemsets["closed"]].nlargest(LISTED_ITEMSETS, "count")
    return [
        Text(summary),
        Table(
            say("Itemsets by size"),
            kinds.set_axis([say("Frequent"), say("Closed"), say("Maximal")], axis=1),
            say("Closed: no superset is in as many baskets. Maximal: no superset is frequent."),
        ),
        Table(
            say("The commonest closed itemsets of several items"),
            pd.DataFrame(
                {
                    say("Itemset"): [", ".join(map(str, items)) for items in commonest["items"]],
                    say("Baskets"): commonest["count"].to_numpy(),
                    say("Support"): commonest["support"].to_numpy(),
                }
            ),
            searchable=True,
        ),
    ]


def explain_apriori(model: Apriori, rows: TrainingRows) -> list[Block]:
    passes = model.passes_.rename_axis(say("Items"))
    passes.columns = [say("Baskets scanned"), say("Candidates counted"), say("Frequent")]
    note = say("The variant used was {variant!r}.", variant=model.variant_)
    return [
        *_itemsets(model),
        Table(say("Apriori's passes"), passes, note),
        *worked.apriori_passes(model, rows.X),
    ]
