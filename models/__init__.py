"""The course's algorithms, as scikit-learn estimators. Each is imported when it is first used."""

from importlib import import_module
from typing import Any

if __name__ != "assay.models":
    # Numba's cache records the module's name, so a second name would corrupt it.
    raise ImportError("Import this package as assay.models.")

from assay import codec

_MODULES = {
    "BaselineClassifier": "baseline",
    "BaselineRegressor": "baseline",
    "RecentValue": "baseline",
    "RepeatedLag": "baseline",
    "ExponentialSmoothing": "smoothing",
    "NaiveBayes": "bayes.naive",
    "AgglomerativeClustering": "cluster.agglomerative",
    "SingleCluster": "cluster.baseline",
    "DBSCAN": "cluster.dbscan",
    "DIANA": "cluster.diana",
    "KMeans": "cluster.kmeans",
    "GaussianMixture": "cluster.mixture",
    "SpectralClustering": "cluster.spectral",
    "AdaBoostClassifier": "ensembles.adaboost",
    "HistGradientBoostingClassifier": "ensembles.boosting",
    "HistGradientBoostingRegressor": "ensembles.boosting",
    "RandomForestClassifier": "ensembles.forest",
    "RandomForestRegressor": "ensembles.forest",
    "load_model": "files",
    "save_model": "files",
    "LinearDiscriminantAnalysis": "linear.discriminant",
    "Lasso": "linear.lasso",
    "LinearRegression": "linear.least_squares",
    "LogisticRegression": "linear.logistic",
    "Ridge": "linear.ridge",
    "IndependentNetwork": "network.candidates",
    "InformationNetwork": "network.candidates",
    "BayesianNetwork": "network.estimator",
    "CNNClassifier": "neural.cnn",
    "MLPClassifier": "neural.mlp",
    "MLPRegressor": "neural.mlp",
    "Perceptron": "neural.perceptron",
    "RNNClassifier": "neural.rnn",
    "RNNRegressor": "neural.rnn",
    "ColumnMeans": "reduction.baseline",
    "PCA": "reduction.pca",
    "TruncatedSVD": "reduction.svd",
    "svd": "reduction.svd",
    "Apriori": "rules.apriori",
    "PopularItems": "rules.baseline",
    "FPGrowth": "rules.fpgrowth",
    "SVC": "svm.classifier",
    "SVR": "svm.regressor",
    "TextClassifier": "text.linear",
    "TextRegressor": "text.linear",
    "C45Classifier": "trees.c45",
    "DecisionTreeClassifier": "trees.cart",
    "DecisionTreeRegressor": "trees.cart",
    "CLSClassifier": "trees.id3",
    "ID3Classifier": "trees.id3",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


codec.on_unknown_class(lambda name: name in _MODULES and __getattr__(name))
