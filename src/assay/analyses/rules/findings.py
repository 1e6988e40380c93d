"""A first look at baskets."""

import numpy as np
import pandas as pd

from assay.analyses.quality import by_spelling
from assay.blocks import Bars, Block, Distributions, Finding, Text
from assay.language import listed, say
from assay.models.rules.baskets import Baskets

SHOWN_ITEMS = 20
MOST_BINS = 40


def describe_baskets(baskets: Baskets) -> list[Block]:
    """The items must be ranked."""
    total, items = baskets.matrix.shape[0], baskets.items.to_pylist()
    sizes = np.bincount(baskets.matrix.indices, minlength=total)
    width = int(sizes.max()) // MOST_BINS + 1
    counts = np.bincount(sizes // width)
    summary = say(
        "The {baskets:,} training baskets hold {items:,} different items: {mean:.3g} on average, and "
        "{most:,} at most.",
        baskets=total,
        items=len(items),
        mean=sizes.mean(),
        most=sizes.max(),
    )
    histogram = pd.Series(counts, width * np.arange(len(counts)) + (width - 1) / 2)
    supports = baskets.counts[:SHOWN_ITEMS] / total
    blocks: list[Block] = [
        *_spelling_variants(items),
        Text(summary),
        Bars(say("The commonest items"), say("Support"), items[:SHOWN_ITEMS], supports),
    ]
    if sizes.min() < sizes.max():
        blocks.append(Distributions(say("Basket sizes"), {say("Items"): histogram}))
    return blocks


def _spelling_variants(items: list[str]) -> list[Finding]:
    spellings = by_spelling(items)
    variants = [
        found for key, found in spellings.items() if len(found) > 1 and len(key.rpartition("=")[2]) > 1
    ]
    if not variants:
        return []
    message = say("These are probably one item: {items}.", items=say("; ").join(map(listed, variants[:3])))
    return [
        Finding("spelling_variants", message, say("Spell each value one way. They are treated as different."))
    ]
