"""C4.5, release 8 (Quinlan, 1993 and 1996)."""

from dataclasses import dataclass

from scipy.special import ndtri

from assay.models.checks import check_flag, check_number, check_positive
from assay.models.docstrings import with_inherited_docs
from assay.models.trees.attributes import C45, InductionSettings
from assay.models.trees.induction import MultiwayTree


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class C45Classifier(MultiwayTree):
    """Among the columns of at least average gain, test the one with the highest gain ratio. Then prune.

    The ratio divides the gain by the entropy of the branches' sizes. Pruning works up from the leaves: a
    subtree is replaced by a leaf, or by its largest branch, if that does not add to its estimated errors.

    Parameters
    ----------
    confidence
        Errors are estimated by their upper limit at this level. A lower level prunes more.
    min_samples_leaf
        A split needs two branches of this weight.
    prune
        Whether to prune at all.
    subtree_raising
        Whether the largest branch may replace a subtree.

    Examples
    --------
    >>> X = [[1], [2], [3], [7], [8], [9], [float("nan")]]
    >>> C45Classifier().fit(X, list("aaabbbb")).rules()
    ['IF x0 ≤ 3 THEN y = a  (86% of 3.5 rows)', 'IF x0 > 3 THEN y = b  (100% of 3.5 rows)']
    """

    confidence: float = 0.25
    min_samples_leaf: float = 2
    prune: bool = True
    subtree_raising: bool = True

    def _policy(self) -> InductionSettings:
        confidence = check_number("confidence", self.confidence, zero=False, most=0.5)
        return InductionSettings(
            C45,
            check_positive("min_samples_leaf", self.min_samples_leaf),
            self._depth_limit(),
            confidence=confidence if check_flag("prune", self.prune) else 0.0,
            normal_deviate=-float(ndtri(confidence)),
            raises=check_flag("subtree_raising", self.subtree_raising),
        )
