"""Any tree as if-then rules."""

from typing import Any

import numpy as np

from assay.models.inputs import feature_names
from assay.models.trees.structure import Tree

_MOST_LEVELS_NAMED = 6

Path = list[tuple[int, int]]
"""The (node, branch) steps from the root."""


class RuleWriter:
    """Puts a tree in the names of the fitted model's columns, levels and classes.

    It writes English. A report overrides `say` and `count_rows` to translate.
    """

    def __init__(self, model: Any, tree: Tree, target: str = "y") -> None:
        self.tree, self.target = tree, target
        self.names, self.levels = feature_names(model), model.levels_
        self.classes = getattr(model, "classes_", None)

    def say(self, template: str, /, **values: object) -> str:
        return template.format(**values)

    def count_rows(self, count: int) -> str:
        return "1 row" if count == 1 else f"{count:,} rows"

    def rules(self, most: int | None = None, incomplete: np.ndarray | None = None) -> list[str]:
        """A rule for each leaf from left to right, or for the `most` heaviest in order of weight.

        `incomplete` marks the columns that have missing values.
        """
        leaves = np.flatnonzero(self.tree.branches == 0)
        too_many = most is not None and len(leaves) > most
        if too_many:
            leaves = leaves[np.argsort(-self.tree.weight[leaves], kind="stable")[:most]]
        paths = list(self.paths(leaves.tolist()).items())
        if not too_many:
            paths.sort(key=lambda item: item[1])
        return [self._rule(leaf, path, incomplete) for leaf, path in paths]

    def paths(self, nodes: list[int]) -> dict[int, Path]:
        """The way from the root to each of the nodes."""
        tree, parents = self.tree, self.tree.parents()
        paths: dict[int, Path] = {}
        for node in nodes:
            steps, at = [], node
            while at:
                parent = int(parents[at])
                steps.append((parent, at - int(tree.nodes["child"][parent])))
                at = parent
            paths[node] = steps[::-1]
        return paths

    def _rule(self, leaf: int, path: Path, incomplete: np.ndarray | None) -> str:
        outcome = f"{self.target} = {self.outcome(leaf)}  ({self.support(leaf)})"
        if not path:
            return self.say("ALWAYS {outcome}", outcome=outcome)
        conditions = self.conditions(path, incomplete)
        return self.say("IF {conditions} THEN {outcome}", conditions=conditions, outcome=outcome)

    def conditions(self, path: Path, incomplete: np.ndarray | None = None) -> str:
        by_column: dict[int, Path] = {}
        for node, branch in path:
            by_column.setdefault(self.tree.nodes["feature"][node], []).append((node, branch))
        tests = [self.condition(steps, self.names[column], incomplete) for column, steps in by_column.items()]
        return self.say(" AND ").join(tests) or self.say("All rows")

    def condition(self, steps: Path, name: str, incomplete: np.ndarray | None) -> str:
        """What several tests of one column come to."""
        nodes = self.tree.nodes
        column = nodes["feature"][steps[0][0]]
        test = self._range(steps, name) if self.levels[column] is None else self._subset(steps, name)
        if test is None:
            return self.say("{column} is missing", column=name)
        if not test:
            return self.say("{column} is not missing", column=name)
        takes_missing = all(nodes["missing"][node] == branch for node, branch in steps)
        if not (takes_missing and incomplete is not None and incomplete[column]):
            return test
        return (
            self.say("({test} or missing)", test=test) if name else self.say("{test} or missing", test=test)
        )

    def _range(self, steps: Path, name: str) -> str | None:
        """None where no number passes, and nothing where every number does."""
        thresholds = self.tree.nodes["threshold"]
        low = max((thresholds[node] for node, branch in steps if branch), default=-np.inf)
        high = min((thresholds[node] for node, branch in steps if not branch), default=np.inf)
        if low >= high:
            return None
        if low == -np.inf:
            return "" if high == np.inf else f"{name} ≤ {_format_threshold(high)}"
        if high == np.inf:
            return f"{name} > {_format_threshold(low)}"
        return f"{_format_threshold(low)} < {name} ≤ {_format_threshold(high)}"

    def _subset(self, steps: Path, name: str) -> str | None:
        node, branch = steps[-1]  # A node lists only the levels that reached it.
        codes, branches = self.tree.routed_levels(node)
        levels = self.levels[self.tree.nodes["feature"][node]][codes[branches == branch]]
        if len(levels) <= 1:
            return f"{name} = {levels[0]}" if len(levels) else None
        shown = ", ".join(levels[:_MOST_LEVELS_NAMED])
        if len(levels) > _MOST_LEVELS_NAMED:
            shown = self.say("{names} and {rest:,} more", names=shown, rest=len(levels) - _MOST_LEVELS_NAMED)
        return f"{name} ∈ {{{shown}}}"

    def outcome(self, node: int) -> str:
        value = self.tree.value[node]
        return f"{value[0]:.6g}" if self.classes is None else str(self.classes[value.argmax()])

    def support(self, node: int) -> str:
        weight = float(self.tree.weight[node])
        is_count = weight.is_integer() or weight >= 100
        rows = self.count_rows(round(weight)) if is_count else self.say("{weight:.3g} rows", weight=weight)
        if self.classes is None or weight == 0:
            return rows
        return self.say("{share:.0%} of {rows}", share=self.tree.value[node].max(), rows=rows)


def _format_threshold(threshold: float) -> str:
    """Drop the noise of taking a midpoint, but not the digits of a large number that varies little."""
    short = f"{threshold:.6g}"
    return short if abs(threshold) < 1000 else f"{threshold:.14g}"
