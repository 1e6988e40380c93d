"""The linear models of free text, beside scikit-learn's tf-idf of the same n-grams and the same penalty."""

from functools import cache, partial

from sklearn import linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from tests.shared_data import shared_table

from assay import models
from assay.models.text import ngrams
from benchmarks.harness import Case


@cache
def texts(name, columns, target):
    """The training rows and their target, then the test rows and theirs."""
    train, test = (shared_table(f"arena/{name}.{part}.csv.gz") for part in ("train", "test"))
    X, X_test = (frame[list(columns)].fillna("").astype("str") for frame in (train, test))
    return X, train[target], X_test, test[target]


MESSAGES = partial(texts, "sms_spam", ("text",), "label")
JOBS = partial(texts, "salaries", ("employee_position_title", "division"), "current_annual_salary")


def spam_as_a_number():
    X, y, X_test, y_test = MESSAGES()
    return X, 1.0 * (y == "class spam"), X_test, 1.0 * (y_test == "class spam")


def ours(estimator, method):
    def fit_and_predict(X, y, X_test, _):
        # A study's fits share the n-grams of each text. The peer cuts them up anew, so here we must too.
        ngrams._word_keys.cache_clear()
        ngrams._character_keys.cache_clear()
        return getattr(getattr(models, estimator)().fit(X, y), method)(X_test)

    return fit_and_predict


def scikit_learn(model, method):
    def fit_and_predict(X, y, X_test, _):
        words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S", binary=True, min_df=2)
        runs = TfidfVectorizer(ngram_range=(2, 4), analyzer="char_wb", binary=True, min_df=2)
        features = make_column_transformer(*[(each, name) for name in X for each in (words, runs)], n_jobs=-1)
        return getattr(make_pipeline(features, model()).fit(X, y), method)(X_test)

    return fit_and_predict


def is_as_accurate(loss):
    def check(ours, theirs, *data):
        assert loss(data[-1], ours) <= 1.03 * loss(data[-1], theirs)

    return check


def cases():
    classifier = "TextClassifier", linear_model.LogisticRegression, "predict_proba", metrics.log_loss
    regressor = "TextRegressor", linear_model.Ridge, "predict", metrics.root_mean_squared_error
    for name, data, (estimator, peer, method, loss) in [
        ("sms_spam", MESSAGES, classifier),
        ("sms_spam", spam_as_a_number, regressor),
        ("salaries (texts that repeat)", JOBS, regressor),
    ]:
        peers, check = {"scikit-learn": scikit_learn(peer, method)}, is_as_accurate(loss)
        yield Case(
            f"{estimator} fit and {method}, {name}", estimator, data, ours(estimator, method), peers, check
        )
