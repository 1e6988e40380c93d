"""Any tree in words: as a picture, as if-then rules and as a table of what each node could have tested."""

import heapq
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from assay.blocks import Bars, Block, DiagramNode, Listing, Table, Text, TreeDiagram
from assay.language import counted, say
from assay.models.inputs import feature_names
from assay.models.trees.structure import Tree

MOST_NODES_DRAWN = 31
MOST_RULES = 40
MOST_LEVELS_NAMED = 6
MOST_BARS = 20
MOST_SPLITS_SCORED = 12
MOST_COLUMNS_SCORED = 40

Path = list[tuple[int, int]]
"""The (node, branch) steps from the root."""


def is_small(tree: Tree, columns: int) -> bool:
    """Whether a reader could follow every column's score at every split."""
    return 0 < tree.node_count - tree.n_leaves <= MOST_SPLITS_SCORED and columns <= MOST_COLUMNS_SCORED


def importance_bars(model: Any, value_label: str) -> list[Block]:
    """The columns that a fitted model's `feature_importances_` rank highest."""
    importances, names = model.feature_importances_, feature_names(model)
    top = [place for place in np.argsort(-importances, kind="stable")[:MOST_BARS] if importances[place] > 0]
    if not top:
        return []
    note = say(
        "Measured on the training rows, which favours columns with many distinct values. "
        "Permutation importance does not."
    )
    labels = [names[place] for place in top]
    return [Bars(say("Columns that the splits rely on"), value_label, labels, importances[top], note=note)]


class Wording:
    """Puts a tree in the names of the fitted model's columns, levels and classes."""

    def __init__(self, model: Any, tree: Tree, target: str = "y") -> None:
        self.tree, self.target = tree, target
        self.names, self.levels = feature_names(model), model.levels_
        self.classes = getattr(model, "classes_", None)

    def blocks(self, incomplete: np.ndarray | None = None) -> list[Block]:
        """The size, the picture and the rules. `incomplete` marks the columns that have missing values."""
        leaves = self.tree.n_leaves
        size = say(
            "The tree has {leaves} and a depth of {depth}.",
            leaves=counted(leaves, "leaf", "leaves"),
            depth=self.tree.max_depth,
        )
        note = ""
        if leaves > MOST_RULES:
            note = say("The {shown} rules that cover most rows, of {all:,}.", shown=MOST_RULES, all=leaves)
        rules = Listing(say("If-then rules"), self.rules(MOST_RULES, incomplete), note)
        return [Text(size), self.diagram(incomplete), rules]

    def diagram(self, incomplete: np.ndarray | None = None) -> TreeDiagram:
        """The tree, or as many of its heaviest nodes as stay legible."""
        tree, opened = self.tree, self._heaviest_splits()
        drawn: list[DiagramNode] = []
        pending = [(0, -1, "")]
        while pending:
            node, parent, branch = pending.pop()
            lines = [self._outcome(node), self._support(node)]
            if tree.branches[node]:
                name = self.names[tree.nodes["feature"][node]]
                lines = [name, *lines] if node in opened else [*lines, say("splits further")]
            for side in reversed(range(tree.branches[node] if node in opened else 0)):
                label = self._condition([(node, side)], "", incomplete).strip()
                pending.append((int(tree.nodes["child"][node]) + side, len(drawn), label))
            group = "" if self.classes is None or node in opened else self._outcome(node)
            drawn.append(DiagramNode(parent, branch, lines, group))
        note = ""
        if len(drawn) < tree.node_count:
            note = say("The top {shown} of {all:,} nodes.", shown=len(drawn), all=tree.node_count)
        return TreeDiagram(say("The tree"), drawn, note=note)

    def rules(self, most: int | None = None, incomplete: np.ndarray | None = None) -> list[str]:
        """A rule for each leaf from left to right, or for the `most` heaviest in order of weight."""
        leaves = np.flatnonzero(self.tree.branches == 0)
        too_many = most is not None and len(leaves) > most
        if too_many:
            leaves = leaves[np.argsort(-self.tree.weight[leaves], kind="stable")[:most]]
        paths = list(self.paths(leaves.tolist()).items())
        if not too_many:
            paths.sort(key=lambda item: item[1])
        return [self._rule(leaf, path, incomplete) for leaf, path in paths]

    def one_line(self) -> str:
        """A very small tree, as each leaf's conditions and outcome."""
        paths = self.paths(np.flatnonzero(self.tree.branches == 0).tolist())
        return say("; ").join(
            f"{self._conditions(path, None) or say('All rows')} → {self._outcome(leaf)}"
            for leaf, path in paths.items()
        )

    def paths(self, nodes: list[int]) -> dict[int, Path]:
        """The way from the root to each of the nodes."""
        tree, splits = self.tree, np.flatnonzero(self.tree.branches)
        parents = np.zeros(tree.node_count, np.intp)
        parents[tree.children(splits)] = np.repeat(splits, tree.branches[splits])
        paths: dict[int, Path] = {}
        for node in nodes:
            steps, at = [], node
            while at:
                parent = int(parents[at])
                steps.append((parent, at - int(tree.nodes["child"][parent])))
                at = parent
            paths[node] = steps[::-1]
        return paths

    def score_table(self, title: str, scores: Mapping[int, np.ndarray], note: str = "") -> Table:
        """A row for each node in `scores`, which gives it a number (or NaN) for each column."""
        places = [
            self._conditions(path, None) or say("All rows") for path in self.paths(list(scores)).values()
        ]
        frame = pd.DataFrame(list(scores.values()), pd.Index(places, name=say("Node")), self.names)
        chosen = [self.names[self.tree.nodes["feature"][node]] for node in scores]
        heading = say("Splits on")
        while heading in self.names:
            heading += " "
        frame.insert(0, heading, chosen)
        return Table(title, frame, note)

    def _heaviest_splits(self) -> set[int]:
        tree, opened, room = self.tree, set(), MOST_NODES_DRAWN - 1
        ready = [(0.0, 0)]
        while ready:
            _, node = heapq.heappop(ready)
            if 0 < tree.branches[node] <= room:
                opened.add(node)
                room -= int(tree.branches[node])
                for child in tree.children(np.array([node])).tolist():
                    heapq.heappush(ready, (-tree.weight[child], child))
        return opened

    def _rule(self, leaf: int, path: Path, incomplete: np.ndarray | None) -> str:
        outcome = f"{self.target} = {self._outcome(leaf)}  ({self._support(leaf)})"
        if not path:
            return say("ALWAYS {outcome}", outcome=outcome)
        conditions = self._conditions(path, incomplete)
        return say("IF {conditions} THEN {outcome}", conditions=conditions, outcome=outcome)

    def _conditions(self, path: Path, incomplete: np.ndarray | None) -> str:
        by_column: dict[int, Path] = {}
        for node, branch in path:
            by_column.setdefault(self.tree.nodes["feature"][node], []).append((node, branch))
        tests = [
            self._condition(steps, self.names[column], incomplete) for column, steps in by_column.items()
        ]
        return say(" AND ").join(tests)

    def _condition(self, steps: Path, name: str, incomplete: np.ndarray | None) -> str:
        """What several tests of one column come to."""
        nodes = self.tree.nodes
        column = nodes["feature"][steps[0][0]]
        test = self._range(steps, name) if self.levels[column] is None else self._subset(steps, name)
        if test is None:
            return say("{column} is missing", column=name)
        if not test:
            return say("{column} is not missing", column=name)
        takes_missing = all(nodes["missing"][node] == branch for node, branch in steps)
        if not (takes_missing and incomplete is not None and incomplete[column]):
            return test
        return say("({test} or missing)", test=test) if name else say("{test} or missing", test=test)

    def _range(self, steps: Path, name: str) -> str | None:
        """None where no number passes, and nothing where every number does."""
        thresholds = self.tree.nodes["threshold"]
        low = max((thresholds[node] for node, branch in steps if branch), default=-np.inf)
        high = min((thresholds[node] for node, branch in steps if not branch), default=np.inf)
        if low >= high:
            return None
        if low == -np.inf:
            return "" if high == np.inf else f"{name} ≤ {_figure(high)}"
        return f"{name} > {_figure(low)}" if high == np.inf else f"{_figure(low)} < {name} ≤ {_figure(high)}"

    def _subset(self, steps: Path, name: str) -> str | None:
        node, branch = steps[-1]  # A node lists only the levels that reached it.
        codes, branches = self.tree.routed_levels(node)
        levels = self.levels[self.tree.nodes["feature"][node]][codes[branches == branch]]
        if len(levels) <= 1:
            return f"{name} = {levels[0]}" if len(levels) else None
        shown = ", ".join(levels[:MOST_LEVELS_NAMED])
        if len(levels) > MOST_LEVELS_NAMED:
            shown = say("{names} and {rest:,} more", names=shown, rest=len(levels) - MOST_LEVELS_NAMED)
        return f"{name} ∈ {{{shown}}}"

    def _outcome(self, node: int) -> str:
        value = self.tree.value[node]
        return f"{value[0]:.6g}" if self.classes is None else str(self.classes[value.argmax()])

    def _support(self, node: int) -> str:
        weight = float(self.tree.weight[node])
        is_count = weight.is_integer() or weight >= 100
        rows = counted(round(weight), "row") if is_count else say("{weight:.3g} rows", weight=weight)
        if self.classes is None or weight == 0:
            return rows
        return say("{share:.0%} of {rows}", share=self.tree.value[node].max(), rows=rows)


def _figure(threshold: float) -> str:
    """Drop the noise of taking a midpoint, but not the digits of a large number that varies little."""
    short = f"{threshold:.6g}"
    return short if abs(threshold) < 1000 else f"{threshold:.14g}"
