import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from shared_data import shared_table
from sklearn import svm as libsvm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier

from assay.analyses.registry import Shape
from assay.analyses.supervised.families.svm import plan_regressor
from assay.analyses.supervised.families.svm_explanation import explain_classifier, explain_regressor
from assay.blocks import Bars, Finding, Table
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import SVC, SVR
from assay.models.svm.cache import KernelCache

GRAMS = {
    "linear": lambda X, Z: X @ Z.T,
    "poly": lambda X, Z: (0.05 * X @ Z.T + 1) ** 3,
    "rbf": lambda X, Z: np.exp(-0.05 * cdist(X, Z, "sqeuclidean")),
    "laplacian": lambda X, Z: np.exp(-0.05 * cdist(X, Z)),
    "sigmoid": lambda X, Z: np.tanh(0.005 * X @ Z.T - 1),
}


def kernel_settings(kernel):
    return {"kernel": kernel} | (
        {"gamma": 0.005, "coef0": -1} if kernel == "sigmoid" else {"gamma": 0.05, "coef0": 1}
    )


def scaled(name, target):
    frame = shared_table(f"tables/{name}.csv")
    y, X = frame.pop(target).to_numpy(), frame.to_numpy(float)
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1), y


def noisy(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + X[:, -1] ** 2 - 1 + 0.5 * rng.normal(size=rows)


def objective(model, gram, target, epsilon=0.0):
    beta, support = model.dual_coef_[0], model.support_
    return (
        beta @ target[support]
        - epsilon * np.abs(beta).sum()
        - beta @ gram[np.ix_(support, support)] @ beta / 2
    )


def assert_kkt(model, residuals, lower, upper, epsilon=0.0):
    beta = np.zeros(len(residuals))
    beta[model.support_] = model.dual_coef_[0]
    assert abs(beta.sum()) < 1e-8
    assert (lower <= beta).all()
    assert (beta <= upper).all()
    slack = 1.01 * model.tol
    assert (residuals <= np.where(beta < 0, -epsilon, epsilon) + slack)[beta < upper].all()
    assert (residuals >= np.where(beta > 0, epsilon, -epsilon) - slack)[beta > lower].all()


@pytest.mark.parametrize("C", [0.1, 10])
@pytest.mark.parametrize("kernel", GRAMS)
def test_classifier_reaches_libsvms_dual_objective(kernel, C):
    X, y = scaled("wdbc", "diagnosis")
    gram, ours = GRAMS[kernel](X, X), SVC(C=C, **kernel_settings(kernel)).fit(X, y)
    theirs = libsvm.SVC(C=C, kernel="precomputed").fit(gram, y)
    signs = np.where(y == ours.classes_[1], 1.0, -1.0)
    assert objective(ours, gram, signs) == pytest.approx(objective(theirs, gram, signs), rel=1e-4)
    assert ours.dual_objective_[0] == pytest.approx(objective(ours, gram, signs), rel=1e-6)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(gram), atol=0.05)


@pytest.mark.parametrize("kernel", GRAMS)
def test_regressor_reaches_libsvms_dual_objective(kernel):
    X, y = scaled("diabetes", "progression")
    gram, ours = GRAMS[kernel](X, X), SVR(C=20, epsilon=5, **kernel_settings(kernel)).fit(X, y)
    theirs = libsvm.SVR(C=20, epsilon=5, kernel="precomputed").fit(gram, y)
    assert objective(ours, gram, y, 5) == pytest.approx(objective(theirs, gram, y, 5), rel=1e-4)
    assert ours.dual_objective_[0] == pytest.approx(objective(ours, gram, y, 5), rel=1e-6)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(gram), atol=0.05)


SHAPES = [
    (2, 1, 200),
    (30, 2, 200),
    (500, 3, 0.001),
    (500, 50, 200),
    (500, 50, 1),
    (500, 50, 0.1),
    (4500, 5, 5),
]


@pytest.mark.parametrize(("rows", "columns", "cache_size"), SHAPES)
def test_solutions_meet_the_kkt_conditions_whatever_the_size_and_cache(rows, columns, cache_size):
    X, y = noisy(rows, columns)
    limits = 5 * np.random.default_rng(1).choice([0.5, 1, 2], rows)
    svr = SVR(C=5, cache_size=cache_size).fit(X, y, limits / 5)
    assert_kkt(svr, y - svr.predict(X), -limits, limits, 0.1)
    signs = np.where(y > np.median(y), 1.0, -1.0)
    svc = SVC(C=5, cache_size=cache_size).fit(X, signs, limits / 5)
    assert_kkt(svc, signs - svc.decision_function(X), -limits * (signs < 0), limits * (signs > 0))


@pytest.mark.parametrize(("outlier", "tol"), [(1, 1e-3), (1e4, 1e-3), (1, 1e-7)])
def test_a_large_fit_matches_libsvm_and_meets_its_tolerance_in_double_precision(outlier, tol):
    X, y = noisy(2400, 5)
    X[::3, 1] += outlier
    signs = np.where(y > 0, 1.0, -1.0)
    ours, theirs = (kind(gamma=0.05, tol=tol).fit(X, signs) for kind in (SVC, libsvm.SVC))
    gram = GRAMS["rbf"](X, X)
    assert ours.dual_objective_[0] == pytest.approx(objective(theirs, gram, signs), rel=1e-5)
    values = gram[:, ours.support_] @ ours.dual_coef_[0] + ours.intercept_
    assert_kkt(ours, signs - values, -1.0 * (signs < 0), 1.0 * (signs > 0))


def test_no_cache_exceeds_cache_size(monkeypatch):
    sizes, build = [], KernelCache.build

    def recording(*arguments):
        sizes.append((cache := build(*arguments)).values.nbytes)
        return cache

    monkeypatch.setattr(KernelCache, "build", recording)
    SVR(cache_size=1).fit(*noisy(2500, 3))
    assert 0 < max(sizes) <= 2**20


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_vs_one_has_libsvms_attributes_and_votes(kernel):
    X, y = scaled("wine", "cultivar")
    settings = {"kernel": kernel, "tol": 1e-8, "class_weight": {1: 0.1, 2: 3}, "C": 0.5}
    ours, theirs = SVC(**settings).fit(X + 3, y), libsvm.SVC(**settings).fit(X + 3, y)
    for name in ["support_", "n_support_", "dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    for shape in ("ovr", "ovo"):
        values = [
            model.set_params(decision_function_shape=shape).decision_function(X + 3)
            for model in (ours, theirs)
        ]
        np.testing.assert_allclose(*values, atol=1e-3)


@pytest.mark.parametrize(("edges", "multi_class"), [([0], "ovo"), ([-1, 0, 1], "ovo"), ([-1, 0, 1], "ovr")])
def test_predictions_follow_the_decision_values(edges, multi_class):
    X, y = noisy(400, 3)
    model = SVC(multi_class=multi_class, break_ties=True).fit(X, np.digitize(y, edges))

    def decided(rows):
        values = model.decision_function(rows)
        return values.argmax(axis=1) if values.ndim == 2 else (values > 0).astype(int)

    rows = np.vstack([X, [[1e30] * 3]])
    np.testing.assert_array_equal(model.predict(rows), decided(rows))


@pytest.mark.parametrize("kernel", GRAMS)
def test_predictions_are_sums_of_kernel_values_in_double_precision(kernel):
    X, y = noisy(100, 3)
    model, new = SVR(**kernel_settings(kernel)).fit(X, y), X * np.geomspace(1, 1e4, 100)[:, None]
    expected = GRAMS[kernel](new, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.predict(new), expected, rtol=1e-10, atol=1e-8)


def test_one_vs_rest_is_a_machine_for_each_class():
    X, y = scaled("iris", "species")
    expected = OneVsRestClassifier(libsvm.SVC()).fit(X, y).decision_function(X)
    np.testing.assert_allclose(SVC(multi_class="ovr").fit(X, y).decision_function(X), expected, atol=0.01)


def test_hard_margin_separates_xor_with_every_row_on_the_margin():
    X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, -1]
    model = SVC(C=np.inf, kernel="poly", degree=2, gamma=1, coef0=1, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(np.abs(model.dual_coef_), 1 / 8, atol=1e-8)
    np.testing.assert_allclose(model.decision_function(X), y, atol=1e-8)


@pytest.mark.parametrize("rows", [60, 2500])
def test_an_impossible_hard_margin_stops_at_the_cap_and_is_a_finding(rows):
    X, y = noisy(rows, 2)
    with pytest.warns(ConvergenceWarning, match="No hard margin"):
        model = SVC(C=np.inf, kernel="linear", max_iter=5000).fit(X, y > 0)
    assert model.n_iter_.tolist() == [5000]
    finding = explain_classifier(model, TrainingRows(pd.DataFrame(X), y > 0))[0]
    assert isinstance(finding, Finding)
    assert finding.code == "svm_iteration_cap"


def test_an_indefinite_kernel_and_contradictory_rows_still_converge():
    X, y = noisy(100, 3)
    for kernel in GRAMS:
        model = SVC(kernel=kernel, gamma=2).fit(np.r_[X, X[:20]], np.r_[y > 0, y[:20] <= 0])
        assert model.fit_status_ == 0


@pytest.mark.parametrize("model", [SVC(tol=1e-9, gamma=0.3), SVR(tol=1e-9, gamma=0.3, scale_target=True)])
def test_a_weight_counts_as_repeated_rows(model):
    X, y = noisy(80, 3)
    y, method = (y > 0, "decision_function") if isinstance(model, SVC) else (y, "predict")
    counts = np.random.default_rng(0).integers(0, 4, 80)
    weighted = getattr(model.fit(X, y, counts), method)(X)
    repeated = getattr(model.fit(X.repeat(counts, axis=0), y.repeat(counts)), method)(X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-6)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("probability", [False, True])
def test_classes_without_weight_are_never_predicted(multi_class, probability):
    X, y = noisy(100, 2)
    classes = np.digitize(y, [-1, 0, 1])
    model = SVC(multi_class=multi_class, probability=probability, random_state=0).fit(
        X, classes, classes % 2 == 0
    )
    assert set(model.predict(X)) == {0, 2}


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_a_huge_offset_costs_no_precision(kernel):
    X, y = noisy(100, 2)
    near = SVR(kernel=kernel, gamma=0.5, tol=1e-6).fit(X, y).predict(X)
    far = SVR(kernel=kernel, gamma=0.5, tol=1e-6).fit(X + 1e9, y + 1e9).predict(X + 1e9)
    np.testing.assert_allclose(far - 1e9, near, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-9, 1e200])
def test_a_studys_regressor_ignores_the_targets_units(unit):
    X, y = noisy(200, 3)
    model = SVR(**plan_regressor(Shape(200, 3)).settings | {"tol": 1e-8})
    np.testing.assert_allclose(
        model.fit(X, (y + 7) * unit).predict(X) / unit - 7, model.fit(X, y).predict(X), atol=1e-6
    )


def test_a_constant_target_needs_no_support_vectors():
    model = SVR(scale_target=True).fit(noisy(20, 2)[0], np.full(20, 0.1))
    assert model.predict([[5, 5]]) == pytest.approx(0.1)
    assert len(model.support_) == 0


@pytest.mark.parametrize("rows", [800, 4000])
def test_probabilities_approach_the_true_ones_even_when_the_machine_overfits(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 4000, 6))
    truth = expit(2 * X[:, 0] - 1)
    y = rng.random(len(X)) < truth
    model = SVC(C=30, kernel="laplacian", probability=True, random_state=0).fit(X[:rows], y[:rows])
    assert (model.decision_function(X[:rows]) > 0).tolist() == y[:rows].tolist()
    stated = model.predict_proba(X[rows:])[:, 1]
    for part in np.array_split(np.argsort(stated), 4):
        assert stated[part].mean() == pytest.approx(truth[rows:][part].mean(), abs=0.06)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_many_class_probabilities_are_as_good_as_libsvms_and_agree_with_predict():
    X, y = scaled("digits", "digit")
    ours, theirs = (kind(probability=True, random_state=0).fit(X[::2], y[::2]) for kind in (SVC, libsvm.SVC))
    probabilities = ours.predict_proba(X[1::2])
    assert log_loss(y[1::2], probabilities) <= log_loss(y[1::2], theirs.predict_proba(X[1::2]))
    np.testing.assert_array_equal(ours.predict(X[1::2]), probabilities.argmax(axis=1))


@pytest.mark.parametrize("y", ["ab", "abc", "aab", "aabbc", "aaaaaaabbc"])
def test_classes_of_one_row_get_probabilities(y):
    X = np.arange(len(y))[:, None]
    probabilities = SVC(probability=True, random_state=0).fit(X, list(y)).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_a_linear_machine_shows_its_largest_weights():
    X, y = noisy(200, 100)
    frame = pd.DataFrame(X).add_prefix("c")
    bars = explain_regressor(SVR(kernel="linear", C=0.01).fit(frame, y), TrainingRows(frame, y))[-1]
    assert isinstance(bars, Bars)
    assert (bars.labels[0], len(bars.labels)) == ("c0", 20)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel="rfb"), "Did you mean 'rbf'"),
        (SVC(C=0), "C is 0"),
        (SVC(C=np.nan), "C is nan"),
        (SVC(gamma="wide"), "gamma is"),
        (SVC(degree=1.5), "degree is"),
        (SVC(max_iter=0), "max_iter is"),
        (SVC(multi_class="all"), "multi_class"),
        (SVC(class_weight={7: 1}), "class_weight"),
        (SVC(class_weight={0: 0}), "only one class"),
        (SVC(kernel="poly", degree=900, gamma=9), "overflow"),
        (SVR(epsilon=-1), "epsilon is"),
        (SVR(shrinking="no"), "shrinking is"),
        (SVC(kernel="precomputed"), "kernel"),
        (SVR(tol=0), "tol is"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0], [1], [2]], [0, 1, 1])


def test_values_that_overflow_are_refused():
    with pytest.raises(InputError, match="Scale the columns"):
        SVC().fit([[0], [1e300], [-1e300]], [0, 1, 1])


@pytest.mark.parametrize(
    ("name", "settings"), [("SVR", {}), ("SVC", {}), ("SVC", {"class_weight": "balanced"})]
)
def test_weighted_rows_give_scikit_learns_model(name, settings):
    X, y = noisy(150, 3)
    weights = np.where(X[:, 0] > 0.5, 6.0, 0.5)
    y, method = (y, "predict") if name == "SVR" else (np.digitize(y, [-1, 1]), "decision_function")
    ours, theirs = (
        kind(tol=1e-7, shrinking=False, **settings).fit(X, y, weights)
        for kind in ({"SVR": SVR, "SVC": SVC}[name], getattr(libsvm, name))
    )
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)
    assert (ours.shape_fit_, np.shape(ours.n_iter_)) == (theirs.shape_fit_, np.shape(theirs.n_iter_))


def test_ties_in_votes_go_as_in_scikit_learn():
    X, new = noisy(60, 2)[0], noisy(2000, 2, seed=1)[0]
    answers = [
        [kind(break_ties=flag, tol=1e-8).fit(X, np.arange(60) % 5).predict(new) for kind in (SVC, libsvm.SVC)]
        for flag in (False, True)
    ]
    for ours, theirs in answers:
        np.testing.assert_array_equal(ours, theirs)
    assert (answers[0][0] != answers[1][0]).any()


def worked_tables(blocks):
    return [block for block in blocks if isinstance(block, Table) and block.title.startswith("Worked")]


def test_the_worked_steps_give_the_multipliers_of_the_three_point_example():
    X, y = pd.DataFrame([[3, 3], [4, 3], [1, 1]], ["p", "q", "r"], ["u", "v"]), np.array([1, 1, -1])
    model = SVC(kernel="linear", C=np.inf).fit(X, y)
    (table,) = worked_tables(explain_classifier(model, TrainingRows(X, y)))
    assert table.frame.round(6).to_dict("index") == {
        "p": {"y": 1, "α": 0.25, "y f(x)": 1},
        "q": {"y": 1, "α": 0, "y f(x)": 1.5},
        "r": {"y": -1, "α": 0.25, "y f(x)": 1},
    }
    assert "w = (0.5, 0.5) and b = -2." in table.note


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_each_machines_worked_multipliers_rebuild_its_values(multi_class):
    X, y = pd.DataFrame(noisy(20, 2)[0]), np.arange(20) % 4
    model = SVC(gamma=0.05, multi_class=multi_class).fit(X, y)
    tables = worked_tables(explain_classifier(model, TrainingRows(X, y)))
    for table, intercept in zip(tables, model.intercept_, strict=True):
        rows, (signs, alphas, margins) = X.loc[table.frame.index], table.frame.to_numpy().T
        np.testing.assert_allclose(signs * (GRAMS["rbf"](rows, rows) @ (alphas * signs) + intercept), margins)


def test_the_regressors_worked_multipliers_are_on_the_tubes_edges():
    X, y = pd.DataFrame({"x": [0, 1, 2]}), np.array([0.0, 2, 4])
    model = SVR(kernel="linear", C=100, epsilon=0.5).fit(X, y)
    (table,) = worked_tables(explain_regressor(model, TrainingRows(X, y)))
    np.testing.assert_allclose(table.frame["α − α̂"], [-0.75, 0, 0.75], atol=1e-6)
