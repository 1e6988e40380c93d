"""The two earliest tree learners: Hunt's CLS (1966) and Quinlan's ID3 (1986)."""

from dataclasses import dataclass

from assay.models.checks import check_number
from assay.models.docstrings import with_inherited_docs
from assay.models.trees.attributes import CLS, ID3, InductionSettings
from assay.models.trees.induction import MultiwayTree

_HALF_A_ROW = 0.5


@with_inherited_docs
class CLSClassifier(MultiwayTree):
    """Test the columns in turn, whatever they tell, until each leaf holds one class or cannot be split.

    CLS leaves the choice of attribute open. Here a node tests the first column after its parent's that parts
    its rows. A number is split at the midpoint of highest gain, and may be tested again on a later turn.

    Examples
    --------
    >>> CLSClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).rules()[1]
    'IF x0 ≤ 0.5 AND x1 > 0.5 THEN y = 1  (100% of 1 row)'
    """

    def _policy(self) -> InductionSettings:
        return InductionSettings(CLS, _HALF_A_ROW, self._depth_limit())


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class ID3Classifier(MultiwayTree):
    """Test the column with the highest information gain, H(class) − H(class | column), in bits.

    The earlier column wins a tie.

    Parameters
    ----------
    epsilon
        A node is a leaf when its highest gain is zero or below this.

    Examples
    --------
    >>> import pandas as pd
    >>> days = pd.DataFrame({"wind": ["weak", "strong", "weak"], "sky": ["sun", "sun", "rain"]})
    >>> ID3Classifier().fit(days, ["yes", "yes", "no"]).rules("play")
    ['IF sky = rain THEN play = no  (100% of 1 row)', 'IF sky = sun THEN play = yes  (100% of 2 rows)']
    """

    epsilon: float = 0.0

    def _policy(self) -> InductionSettings:
        return InductionSettings(ID3, _HALF_A_ROW, self._depth_limit(), check_number("epsilon", self.epsilon))
