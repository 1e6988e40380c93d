"""AdaBoost, forests and gradient boosting against scikit-learn, LightGBM and scikit-learn-intelex."""

from functools import partial

from assay.models.threads import THREADS
from benchmarks.cases.trees import CONCRETE, WDBC, classes, fit_and_predict, numbers, table
from benchmarks.peers import made_by, optional

LETTER = partial(table, "letter", "class", 8_000)
TREES = 20
"""Time grows in step with the trees, so large forests are cut short."""


def light_gbm(estimator):
    name = estimator.replace("HistGradientBoosting", "LGBM")
    make = made_by("lightgbm", name, n_jobs=THREADS, verbose=-1)
    return lambda random_state, early_stopping, max_iter=100: make(
        random_state=random_state, n_estimators=max_iter
    )


def forest(estimator, name, make, **settings):
    # Starting threads costs scikit-learn more than a small forest does, so there it runs on one.
    jobs = 1 if "small" in name else THREADS
    peers = {"scikit-learn": made_by("sklearn.ensemble", estimator, n_jobs=jobs)}
    # intelex tries only the edges of 256 bins a column, where the other two try every threshold.
    peers |= optional("intelex", "sklearnex", made_by("sklearnex.ensemble", estimator, n_jobs=THREADS))
    return fit_and_predict(estimator, name, make, peers, **settings)


def boosting(estimator, name, make, **settings):
    peers = {"scikit-learn": made_by("sklearn.ensemble", estimator)}
    peers |= optional("LightGBM", "lightgbm", light_gbm(estimator))
    return fit_and_predict(estimator, name, make, peers, early_stopping=False, **settings)


def cases():
    peers = {"scikit-learn": made_by("sklearn.ensemble", "AdaBoostClassifier")}
    yield from fit_and_predict("AdaBoostClassifier", "small (wdbc)", WDBC, peers)
    yield from fit_and_predict("AdaBoostClassifier", "20k x 30", partial(classes, 20_000, 30), peers)
    yield from fit_and_predict("AdaBoostClassifier", "letter (26 classes)", LETTER, peers)

    yield from forest("RandomForestClassifier", "small (wdbc)", WDBC)
    yield from forest("RandomForestClassifier", "50k x 30", partial(classes, 50_000, 30), n_estimators=TREES)
    yield from forest("RandomForestClassifier", "letter (26 classes)", LETTER)
    yield from forest("RandomForestRegressor", "small (concrete)", CONCRETE)
    yield from forest("RandomForestRegressor", "30k x 10", partial(numbers, 30_000, 10), n_estimators=TREES)
    yield from forest("RandomForestRegressor", "1k x 200", partial(numbers, 1_000, 200), n_estimators=50)

    classifier, regressor = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
    yield from boosting(classifier, "small (wdbc)", WDBC)
    yield from boosting(classifier, "200k x 30", partial(classes, 200_000, 30))
    yield from boosting(classifier, "letter (26 classes)", LETTER, max_iter=30)
    yield from boosting(regressor, "small (concrete)", CONCRETE)
    yield from boosting(regressor, "100k x 30", partial(numbers, 100_000, 30))
    yield from boosting(regressor, "2k x 300", partial(numbers, 2_000, 300), max_iter=30)
