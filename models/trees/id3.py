"""The two earliest tree learners: Hunt's CLS (1966) and Quinlan's ID3 (1986)."""

import numpy as np

from assay.blocks import Block
from assay.language import say
from assay.models.base import Plan, Shape
from assay.models.checks import check_number
from assay.models.trees.attributes import CLS, ID3, Policy
from assay.models.trees.describe import Wording
from assay.models.trees.induction import MultiwayTree

_HALF_A_ROW = 0.5
_TEXTBOOK_ROWS, _TEXTBOOK_COLUMNS = 100, 20


class _UnprunedTree(MultiwayTree):
    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        skip = None
        if shape.rows > _TEXTBOOK_ROWS or shape.columns > _TEXTBOOK_COLUMNS:
            skip = say("A teaching method for small tables. It does not prune, so C4.5 takes its place.")
        return Plan(max_rows=max(1000, 2_000_000 // max(shape.columns, 20)), skip=skip)

    def _scoring_policy(self) -> Policy:
        return Policy(ID3, _HALF_A_ROW, 1)

    def _score_tables(self, wording: Wording, scores: dict[int, np.ndarray]) -> list[Block]:
        gains = {node: score["gain"] for node, score in scores.items()}
        return [wording.score_table(say("Information gain of each column, in bits"), gains, self._rule())]

    def _rule(self) -> str:
        raise NotImplementedError


class CLSClassifier(_UnprunedTree):
    """Test the columns in turn, whatever they tell, until each leaf holds one class or cannot be split.

    CLS leaves the choice of attribute open. Here a node tests the first column after its parent's that parts
    its rows. A number is split at the midpoint of highest gain, and may be tested again on a later turn.

    >>> CLSClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).rules()[1]
    'IF x0 ≤ 0.5 AND x1 > 0.5 THEN y = 1  (100% of 1 row)'
    """

    def __init__(self, *, max_depth: int | None = None) -> None:
        self.max_depth = max_depth

    def _policy(self) -> Policy:
        return Policy(CLS, _HALF_A_ROW, self._depth_limit())

    def _rule(self) -> str:
        return say(
            "CLS takes the columns in turn and ignores these gains. A dash marks one that cannot split."
        )


class ID3Classifier(_UnprunedTree):
    """Test the column with the highest information gain, H(class) − H(class | column), in bits.

    A node is a leaf when that gain is zero or below `epsilon`. The earlier column wins a tie.

    >>> import pandas as pd
    >>> days = pd.DataFrame({"wind": ["weak", "strong", "weak"], "sky": ["sun", "sun", "rain"]})
    >>> ID3Classifier().fit(days, ["yes", "yes", "no"]).rules("play")
    ['IF sky = rain THEN play = no  (100% of 1 row)', 'IF sky = sun THEN play = yes  (100% of 2 rows)']
    """

    def __init__(self, *, epsilon: float = 0.0, max_depth: int | None = None) -> None:
        self.epsilon = epsilon
        self.max_depth = max_depth

    def _policy(self) -> Policy:
        return Policy(ID3, _HALF_A_ROW, self._depth_limit(), check_number("epsilon", self.epsilon))

    def _rule(self) -> str:
        return say(
            "The highest gain wins, and the earlier column in a tie. A dash marks one that cannot split."
        )
