"""The pipeline that a competent user writes in an afternoon: `python hand_built.py TABLE.csv TARGET`.

It writes in the working directory. `benchmarks.studies` times it beside `assay run`.
"""

import sys
from pathlib import Path

import great_expectations as gx
import matplotlib.pyplot as plt
import mlflow
import mlflow.sklearn
import pandas as pd
from prefect import flow, task
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

MODELS = {
    "logistic": LogisticRegression,
    "naive_bayes": GaussianNB,
    "lda": LinearDiscriminantAnalysis,
    "cart": DecisionTreeClassifier,
    "svm": SVC,
    "adaboost": AdaBoostClassifier,
    "mlp": MLPClassifier,
}


def pipeline(name):
    return make_pipeline(SimpleImputer(), StandardScaler(), MODELS[name]())


@task
def acquire(path):
    return pd.read_csv(path)


@task
def validate(frame, target):
    context = gx.get_context(mode="file", project_root_dir=".")
    asset = context.data_sources.add_or_update_pandas("source").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all")
    checks = [gx.expectations.ExpectColumnValuesToNotBeNull(column=name) for name in frame]
    checks.append(gx.expectations.ExpectColumnUniqueValueCountToBeBetween(column=target, min_value=2))
    suite = context.suites.add_or_update(gx.ExpectationSuite("checks", expectations=checks))
    definition = gx.ValidationDefinition(name="table", data=batch, suite=suite)
    definition = context.validation_definitions.add_or_update(definition)
    result = definition.run(batch_parameters={"dataframe": frame})
    context.build_data_docs()
    assert result.success


@task
def visualize(X, y):
    X.plot.box()
    plt.savefig("boxes.png")
    pd.plotting.scatter_matrix(X.iloc[:, :4])
    plt.savefig("scatter.png")
    plt.figure()
    pd.plotting.parallel_coordinates(X.iloc[:200, :10].assign(label=y), "label")
    plt.savefig("parallel.png")


@task
def cross_validate(name, X, y):
    scores = cross_val_score(
        pipeline(name), X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0), n_jobs=-1
    )
    with mlflow.start_run(run_name=name, nested=True):
        mlflow.log_params(MODELS[name]().get_params())
        for fold, score in enumerate(scores):
            mlflow.log_metric("accuracy", score, step=fold)
    return scores.mean()


@task
def evaluate(name, X, y, X_test, y_test):
    model = pipeline(name).fit(X, y)
    ConfusionMatrixDisplay.from_estimator(model, X_test, y_test)
    plt.savefig("confusion.png")
    for picture in Path().glob("*.png"):
        mlflow.log_artifact(picture)
    accuracy = model.score(X_test, y_test)
    mlflow.log_metric("holdout_accuracy", accuracy)
    mlflow.sklearn.log_model(model, name="model", serialization_format="cloudpickle")
    return accuracy


@flow
def study(path, target):
    frame = acquire(path)
    validate(frame, target)
    X, X_test, y, y_test = train_test_split(
        frame.drop(columns=target), frame[target], test_size=0.2, stratify=frame[target], random_state=0
    )
    visualize(X, y)
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        scores = {name: cross_validate(name, X, y) for name in MODELS}
        winner = max(scores, key=scores.get)
        evaluate(winner, X, y, X_test, y_test)
    return scores[winner]


if __name__ == "__main__":
    plt.switch_backend("agg")
    print(study(*sys.argv[1:]))
