"""Association rules: checked on held-out baskets, then mined from all of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from assay.analyses.base import Analysis
from assay.analyses.records import SavedModel
from assay.analyses.rules import findings
from assay.analyses.rules.fitting import RulesFitting, RulesScoring
from assay.analyses.rules.verdict import RulesJudging, as_text
from assay.blocks import Block, Finding, Text
from assay.data.basket_tables import KnownItems
from assay.data.baskets import read_baskets
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.splitting import Folds, Split
from assay.data.steps import Discretize, Step
from assay.data.steps.items import ITEMS, ListItems, split_items
from assay.errors import InputError
from assay.language import counted, listed, say
from assay.models.rules.baskets import as_baskets

FEW_BASKETS = 100
_TOO_FEW_FOR_FOLDS = 30
"""On a handful of baskets, chance alone would decide between the rules and the baseline."""
_EXPLORED_BASKETS = 100_000


class RulesAnalysis(Analysis):
    scoring_class = RulesScoring
    fitting_class = RulesFitting
    judging_class = RulesJudging

    def read(self, source: str | pd.DataFrame) -> Dataset:
        study = self.study
        if study.target is not None:
            raise InputError("Rules have no target. Leave out --target, and filter the report's rules by it.")
        return read_baskets(source, study.read, study.rules, study.columns, study.key_columns)

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        split, blocks = super().split(data, rng)
        if len(data.frame) < FEW_BASKETS and len(split.holdout):
            message = say(
                "With {baskets:,} baskets, of which {held:,} are held out, rules arise by chance and can "
                "hardly be tested.",
                baskets=len(data.frame),
                held=len(split.holdout),
            )
            remedy = say("Read them as illustrations, or collect more baskets.")
            blocks.append(Finding("too_few_rows", message, remedy))
        if len(data.frame) <= _TOO_FEW_FOR_FOLDS:
            split = replace(split, folds=Folds(np.full(len(split.training), -1, np.int8)))
        return split, blocks

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        sample = rows.sample(_EXPLORED_BASKETS, rng)
        _, prepared = Recipe({"table": self.steps("table")}, {}).learn("table", sample, rng)
        blocks = findings.describe_baskets(as_baskets(prepared.X).ranked())
        text = say("This section describes a random {count:,} training baskets.", count=len(sample))
        return [Text(text), *blocks] if len(sample) < len(rows) else blocks

    def steps(self, form: Form) -> list[Step]:
        prepare = self.study.prepare
        if unused := sorted(set(prepare.model_dump(exclude_defaults=True)) - {"discretize", "bins"}):
            raise InputError(f"prepare.{unused[0]} does not apply to baskets. Leave it out.")
        if prepare.discretize == "mdl":
            raise InputError("prepare.discretize=mdl needs a target. Choose quantile or width.")
        return [
            Discretize("width" if prepare.discretize == "width" else "quantile", prepare.bins),
            ListItems(),
        ]

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        recipe = Recipe({"table": self.steps("table")}, {})
        text = say(
            "Items need no preparation. Every fit cuts any measurements into intervals by its own baskets."
        )
        preparation, prepared = recipe.learn("table", rows.sample(_EXPLORED_BASKETS, rng), rng)
        recipe.widths["table"] = round(prepared.X[ITEMS].list.len().mean())
        return recipe, [Text(text), *preparation.describe()]

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        known = set(saved.model.estimator.items_)
        known_items = KnownItems(known, [name for name in saved.model.preparation.features if name != ITEMS])
        mining = self.study.rules
        if isinstance(source, pd.DataFrame) and ITEMS in source:  # As a served model gets its baskets.
            mining = mining.model_copy(update={"form": None, "order": None, "item": None})
        data = read_baskets(source, self.study.read, mining, known=known_items)
        items = split_items(data.frame[ITEMS]).list.flatten()
        if len(unseen := items[~items.isin(list(known))]):
            note = say(
                "Ignored because no training basket held them: {items}, such as {examples}.",
                items=counted(len(unseen), "item"),
                examples=listed(unseen.unique()[:3]),
            )
            data.notes.append(note)
        yield data

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        """The best item, how confident its rule is and that rule's conditions; then the next best items."""
        most = self.study.rules.recommendations
        offers = saved.model.estimator.recommend(saved.model.preparation.apply(frame), most)
        offers = offers.assign(item=offers["item"].astype("str"), because=as_text(offers["because"]))
        columns = {}
        for rank in range(1, most + 1):
            offer = offers[offers["rank"] == rank].set_index("basket").reindex(range(len(frame)))
            suffix = f"_{rank}" if rank > 1 else ""
            for name, source in ("prediction", "item"), ("confidence", "confidence"), ("because", "because"):
                columns[name + suffix] = offer[source].array
        return pd.DataFrame(columns, frame.index)
