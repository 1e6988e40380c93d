"""Single trees in a study."""

from assay.analyses.registry import Algorithm
from assay.models.trees.c45 import C45Classifier
from assay.models.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from assay.models.trees.id3 import CLSClassifier, ID3Classifier

ALGORITHMS = (
    Algorithm(
        "classify",
        "cls",
        "CLS tree",
        CLSClassifier,
        "table",
        plan=CLSClassifier.plan,
        explain=CLSClassifier.explain,
    ),
    Algorithm(
        "classify",
        "id3",
        "ID3 tree",
        ID3Classifier,
        "table",
        plan=ID3Classifier.plan,
        explain=ID3Classifier.explain,
    ),
    Algorithm(
        "classify",
        "cart",
        "CART tree",
        DecisionTreeClassifier,
        "table",
        plan=DecisionTreeClassifier.plan,
        explain=DecisionTreeClassifier.explain,
    ),
    Algorithm(
        "classify",
        "c45",
        "C4.5 tree",
        C45Classifier,
        "table",
        plan=C45Classifier.plan,
        explain=C45Classifier.explain,
    ),
    Algorithm(
        "regress",
        "cart",
        "CART tree",
        DecisionTreeRegressor,
        "table",
        plan=DecisionTreeRegressor.plan,
        explain=DecisionTreeRegressor.explain,
    ),
)
