"""An ensemble's trees as estimators of their own."""

from collections.abc import Sequence
from typing import Any

from assay.models.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor

_SHARED = ("classes_", "levels_", "n_features_in_", "feature_names_in_")


class MemberList(Sequence[Any]):
    """The trees share one set of arrays, so each estimator is made when it is asked for."""

    def __init__(self, ensemble: Any) -> None:
        self.ensemble, self.members = ensemble, ensemble.members_

    def __len__(self) -> int:
        return len(self.members.roots)

    def __getitem__(self, place: Any) -> Any:
        number = range(len(self))[place]
        if isinstance(number, range):
            return [self[each] for each in number]
        state, tree = vars(self.ensemble), self.members.tree(number)
        model: Any = DecisionTreeClassifier() if "classes_" in state else DecisionTreeRegressor()
        vars(model).update({name: state[name] for name in [*model.get_params(), *_SHARED] if name in state})
        if "classes_" in state:  # AdaBoost's leaves hold the tree's vote.
            tree = tree._replace(value=tree.value / tree.value.sum(axis=1, keepdims=True))
        model.tree_, model.pruning_path_ = tree, None
        model.feature_importances_ = self.members.importances_in(number, model.n_features_in_)
        return model
