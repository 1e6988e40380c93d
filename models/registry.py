"""Every algorithm, one line each. Within a kind, simpler models come first."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from assay.errors import unknown
from assay.language import say

if TYPE_CHECKING:
    from assay.models.base import Estimator

BASELINE = "baseline"


class Algorithm(NamedTuple):
    kind: str
    name: str
    module: str
    class_name: str
    title: str

    def described(self) -> str:
        return say(self.title)

    @property
    def estimator(self) -> "type[Estimator]":
        return getattr(import_module(f"assay.models.{self.module}"), self.class_name)


# fmt: off
ALGORITHMS = tuple(Algorithm(*line) for line in [
    ("classify", BASELINE, "baseline", "BaselineClassifier", "The commonest class"),
    ("classify", "naive_bayes", "bayes.naive", "NaiveBayes", "Naive Bayes"),
    ("classify", "lda", "linear.discriminant", "LinearDiscriminantAnalysis", "Linear discriminant analysis"),
    ("classify", "logistic", "linear.logistic", "LogisticRegression", "Logistic regression"),
    ("classify", "perceptron", "neural.perceptron", "Perceptron", "Perceptron"),
    ("classify", "cls", "trees.id3", "CLSClassifier", "CLS tree"),
    ("classify", "id3", "trees.id3", "ID3Classifier", "ID3 tree"),
    ("classify", "cart", "trees.cart", "DecisionTreeClassifier", "CART tree"),
    ("classify", "c45", "trees.c45", "C45Classifier", "C4.5 tree"),
    ("classify", "adaboost", "ensembles.adaboost", "AdaBoostClassifier", "AdaBoost"),
    ("classify", "svm", "svm.classifier", "SVC", "Support vector machine"),
    ("classify", "forest", "ensembles.forest", "RandomForestClassifier", "Random forest"),
    ("classify", "boosting", "ensembles.boosting", "HistGradientBoostingClassifier", "Gradient boosting"),
    ("classify", "mlp", "neural.mlp", "MLPClassifier", "Multilayer perceptron"),
    ("classify", "cnn", "neural.cnn", "CNNClassifier", "Convolutional network"),
    ("classify", "rnn", "neural.rnn", "RNNClassifier", "Recurrent network"),

    ("regress", BASELINE, "baseline", "BaselineRegressor", "The mean"),
    ("regress", "ols", "linear.least_squares", "LinearRegression", "Least squares"),
    ("regress", "ridge", "linear.ridge", "Ridge", "Ridge regression"),
    ("regress", "lasso", "linear.lasso", "Lasso", "Lasso"),
    ("regress", "cart", "trees.cart", "DecisionTreeRegressor", "CART tree"),
    ("regress", "svr", "svm.regressor", "SVR", "Support vector regression"),
    ("regress", "forest", "ensembles.forest", "RandomForestRegressor", "Random forest"),
    ("regress", "boosting", "ensembles.boosting", "HistGradientBoostingRegressor", "Gradient boosting"),
    ("regress", "mlp", "neural.mlp", "MLPRegressor", "Multilayer perceptron"),
    ("regress", "rnn", "neural.rnn", "RNNRegressor", "Recurrent network"),

    ("cluster", BASELINE, "cluster.baseline", "SingleCluster", "All rows in one cluster"),
    ("cluster", "kmeans", "cluster.kmeans", "KMeans", "k-means"),
    ("cluster", "gmm", "cluster.mixture", "GaussianMixture", "Gaussian mixture"),
    ("cluster", "agglomerative", "cluster.agglomerative", "AgglomerativeClustering", "Agglomerative (AGNES)"),
    ("cluster", "diana", "cluster.diana", "DIANA", "Divisive (DIANA)"),
    ("cluster", "dbscan", "cluster.dbscan", "DBSCAN", "DBSCAN"),
    ("cluster", "spectral", "cluster.spectral", "SpectralClustering", "Spectral clustering"),

    ("reduce", BASELINE, "reduction.baseline", "ColumnMeans", "The column means"),
    ("reduce", "pca", "reduction.pca", "PCA", "Principal components"),
    ("reduce", "svd", "reduction.svd", "TruncatedSVD", "Truncated SVD"),
    ("reduce", "lda", "linear.discriminant", "LinearDiscriminantAnalysis", "Fisher's discriminants"),

    ("rules", BASELINE, "rules.baseline", "PopularItems", "The commonest items"),
    ("rules", "fpgrowth", "rules.fpgrowth", "FPGrowth", "FP-growth"),
    ("rules", "apriori", "rules.apriori", "Apriori", "Apriori"),

    ("network", BASELINE, "network.candidates", "IndependentNetwork", "Independent columns"),
    ("network", "mutual_information", "network.candidates", "InformationNetwork", "Mutual information"),
    ("network", "hill_climb", "network.estimator", "BayesianNetwork", "Hill climbing"),
])
# fmt: on


def algorithms_for(kind: str) -> dict[str, Algorithm]:
    return {algorithm.name: algorithm for algorithm in ALGORITHMS if algorithm.kind == kind}


def find_algorithm(kind: str, name: str) -> Algorithm:
    algorithms = algorithms_for(kind)
    if name not in algorithms:
        raise unknown(f"model for kind {kind}:", name, algorithms)
    return algorithms[name]
