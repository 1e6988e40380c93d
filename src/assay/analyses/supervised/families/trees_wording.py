"""Any tree in a report: as a picture, as if-then rules and as a table of what each node could have tested."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from assay.blocks import Bars, Block, DiagramNode, Listing, Table, Text, TreeDiagram
from assay.language import counted, say
from assay.models.inputs import feature_names
from assay.models.trees.pruning import leading_splits
from assay.models.trees.rule_writer import RuleWriter

_MOST_NODES_DRAWN = 31
_MOST_RULES = 40
_MOST_BARS = 20
_MOST_SPLITS_SCORED = 12
_MOST_COLUMNS_SCORED = 40


def importance_bars(model: Any, value_label: str) -> list[Block]:
    """The columns that a fitted model's `feature_importances_` rank highest."""
    importances, names = model.feature_importances_, feature_names(model)
    top = [place for place in np.argsort(-importances, kind="stable")[:_MOST_BARS] if importances[place] > 0]
    if not top:
        return []
    note = say(
        "Measured on the training rows, which favours columns with many distinct values. "
        "Permutation importance does not."
    )
    labels = [names[place] for place in top]
    return [Bars(say("Columns that the splits rely on"), value_label, labels, importances[top], note=note)]


class TreeWording(RuleWriter):
    """A tree in the study's language."""

    say = staticmethod(say)

    def count_rows(self, count: int) -> str:
        return counted(count, "row")

    def is_small(self) -> bool:
        """Whether a reader could follow every column's score at every split."""
        splits = self.tree.node_count - self.tree.n_leaves
        return 0 < splits <= _MOST_SPLITS_SCORED and len(self.names) <= _MOST_COLUMNS_SCORED

    def blocks(self, incomplete: np.ndarray | None = None) -> list[Block]:
        """The size, the picture and the rules. `incomplete` marks the columns that have missing values."""
        leaves = self.tree.n_leaves
        size = say(
            "The tree has {leaves} and a depth of {depth}.",
            leaves=counted(leaves, "leaf", "leaves"),
            depth=self.tree.max_depth,
        )
        note = ""
        if leaves > _MOST_RULES:
            note = say("The {shown} rules that cover most rows, of {all:,}.", shown=_MOST_RULES, all=leaves)
        rules = Listing(say("If-then rules"), self.rules(_MOST_RULES, incomplete), note)
        return [Text(size), self._diagram(incomplete), rules]

    def one_line(self) -> str:
        """A very small tree, as each leaf's conditions and outcome."""
        paths = self.paths(np.flatnonzero(self.tree.branches == 0).tolist())
        return say("; ").join(
            f"{self.conditions(path)} → {self.outcome(leaf)}" for leaf, path in paths.items()
        )

    def node_index(self, nodes: list[int]) -> pd.Index:
        """Name each node by the conditions that lead to it."""
        return pd.Index([self.conditions(path) for path in self.paths(nodes).values()], name=say("Node"))

    def score_table(self, title: str, scores: Mapping[int, np.ndarray], note: str = "") -> Table:
        """A row for each node in `scores`, which gives it a number (or NaN) for each column."""
        frame = pd.DataFrame(list(scores.values()), self.node_index(list(scores)), self.names)
        chosen = [self.names[self.tree.nodes["feature"][node]] for node in scores]
        heading = say("Splits on")
        while heading in self.names:
            heading += " "
        frame.insert(0, heading, chosen)
        return Table(title, frame, note)

    def _diagram(self, incomplete: np.ndarray | None) -> TreeDiagram:
        """The tree, or as many of its heaviest nodes as stay legible."""
        tree, is_open = self.tree, leading_splits(self.tree, self.tree.weight, _MOST_NODES_DRAWN - 1)
        drawn: list[DiagramNode] = []
        pending = [(0, -1, "")]
        while pending:
            node, parent, branch = pending.pop()
            lines = [self.outcome(node), self.support(node)]
            if tree.branches[node]:
                name = self.names[tree.nodes["feature"][node]]
                lines = [name, *lines] if is_open[node] else [*lines, say("splits further")]
            for side in reversed(range(tree.branches[node] if is_open[node] else 0)):
                label = self.condition([(node, side)], "", incomplete).strip()
                pending.append((int(tree.nodes["child"][node]) + side, len(drawn), label))
            group = "" if self.classes is None or is_open[node] else self.outcome(node)
            drawn.append(DiagramNode(parent, branch, lines, group))
        note = ""
        if len(drawn) < tree.node_count:
            note = say("The top {shown} of {all:,} nodes.", shown=len(drawn), all=tree.node_count)
        return TreeDiagram(say("The tree"), drawn, note=note)
