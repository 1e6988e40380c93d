"""Ensembles of trees in a study."""

from assay.analyses.registry import Algorithm
from assay.models.ensembles.adaboost import AdaBoostClassifier
from assay.models.ensembles.boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from assay.models.ensembles.forest import RandomForestClassifier, RandomForestRegressor

ALGORITHMS = (
    Algorithm(
        "classify",
        "adaboost",
        "AdaBoost",
        AdaBoostClassifier,
        "table",
        plan=AdaBoostClassifier.plan,
        explain=AdaBoostClassifier.explain,
    ),
    Algorithm(
        "classify",
        "forest",
        "Random forest",
        RandomForestClassifier,
        "table",
        plan=RandomForestClassifier.plan,
        explain=RandomForestClassifier.explain,
    ),
    Algorithm(
        "classify",
        "boosting",
        "Gradient boosting",
        HistGradientBoostingClassifier,
        "table",
        plan=HistGradientBoostingClassifier.plan,
        explain=HistGradientBoostingClassifier.explain,
    ),
    Algorithm(
        "regress",
        "forest",
        "Random forest",
        RandomForestRegressor,
        "table",
        plan=RandomForestRegressor.plan,
        explain=RandomForestRegressor.explain,
    ),
    Algorithm(
        "regress",
        "boosting",
        "Gradient boosting",
        HistGradientBoostingRegressor,
        "table",
        plan=HistGradientBoostingRegressor.plan,
        explain=HistGradientBoostingRegressor.explain,
    ),
)
