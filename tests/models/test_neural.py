import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neural_examples import CORNERS, XOR, noisy, table
from scipy.signal import correlate
from scipy.special import expit, log_softmax, softmax
from sklearn import neural_network
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from assay.analyses.supervised.families.neural_explanation import explain_mlp
from assay.blocks import Finding, Lines
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import CNNClassifier, MLPClassifier, MLPRegressor, Perceptron, RNNClassifier, RNNRegressor
from assay.models.neural import training

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FUNCTIONS = {"relu": lambda x: np.maximum(x, 0), "logistic": expit, "tanh": np.tanh, "identity": lambda x: x}
FUNCTIONS["silu"] = lambda x: x * expit(x)


def textbook_outputs(model, matrices, X):
    """The networks' formulas in double precision. Each matrix has its biases in the last row."""
    f, layers = FUNCTIONS[model.activation], iter(matrices)

    def affine(matrix, *inputs):
        return np.hstack(inputs) @ matrix[:-1] + matrix[-1]

    if isinstance(model, CNNClassifier):
        h, size, window = X.reshape(-1, *model.image_shape), model.kernel_size, model.pool_size
        for filters in model.filters:
            matrix = next(layers)
            kernels = matrix[:-1].T.reshape(filters, 1, size, size, -1)
            padded = np.pad(h, [(0, 0), *[((size - 1) // 2, size // 2)] * 2, (0, 0)])
            h = f(np.concatenate([correlate(padded, k, "valid", "direct") for k in kernels], 3) + matrix[-1])
            down, across = h.shape[1] // window, h.shape[2] // window
            h = h[:, : down * window, : across * window].reshape(len(X), down, window, across, window, -1)
            h = h.max(axis=(2, 4)) if model.pooling == "max" else h.mean(axis=(2, 4))
        X = h.reshape(len(X), -1)
    elif hasattr(model, "cell"):
        first, h = next(layers), np.zeros((len(X), model.hidden_size))
        second = next(layers) if model.cell == "gated" else None
        for x in X.reshape(-1, *model.sequence_shape).swapaxes(0, 1):
            if second is None:
                h = f(affine(first, x, h))
            else:
                reset, keep = np.hsplit(expit(affine(first, x, h)), 2)
                h = keep * h + (1 - keep) * f(affine(second, x, reset * h))
        X = h
    else:
        waves = (np.sin(2 * np.pi * affine(next(layers), X[:, [column]])) for column in model.embedded_)
        X = np.hstack([X, *(affine(next(layers), wave) for wave in waves)])
    *hidden, output = layers
    for matrix in hidden:
        X = f(affine(matrix, X))
    outputs = affine(output, X)
    return np.c_[np.zeros(len(X)), outputs] if is_classifier(model) and outputs.shape[1] == 1 else outputs


def matrices_of(model):
    return [np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]


def standardised(values, channels, weights):
    cells = values.reshape(len(values), -1, channels)
    cells = cells - np.average(cells.mean(axis=1), axis=0, weights=weights)
    return (cells / np.sqrt(np.average((cells**2).mean(axis=1), axis=0, weights=weights))).reshape(
        values.shape
    )


def small_cnn(**settings):
    layers = {"image_shape": (5, 4, 2), "filters": (3, 2), "hidden_layer_sizes": (3,), "activation": "tanh"}
    return CNNClassifier(**layers | settings)


@pytest.mark.parametrize(
    ("model", "columns", "classes"),
    [
        *[(MLPClassifier((5, 3), activation=name), 18, 3) for name in FUNCTIONS],
        (MLPClassifier(()), 3, 2),
        (MLPRegressor((9,)), 4, 0),
        (MLPRegressor((3,), activation="silu", n_embedded=2, embedding_frequency=1), 3, 0),
        (small_cnn(pooling="max"), 40, 3),
        (small_cnn(pooling="average"), 40, 2),
        (small_cnn(activation="relu", filters=(5,), kernel_size=2, pool_size=3), 40, 5),
        (RNNClassifier(cell="plain", sequence_shape=(4, 5), hidden_size=3), 20, 3),
        (RNNClassifier(cell="gated", sequence_shape=(4, 5), hidden_size=3), 20, 2),
        (RNNRegressor(cell="plain", sequence_shape=(20, 1), hidden_size=5, activation="relu"), 20, 0),
        (RNNRegressor(cell="gated", sequence_shape=(20, 1), hidden_size=5), 20, 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_outputs_and_gradients_match_the_formulas_and_their_central_differences(model, columns, classes):
    rng, alpha = np.random.default_rng(1), 0.5
    X, y = noisy(21, columns, classes or 7)
    weights = rng.uniform(0.5, 2, len(X))
    shape = getattr(model, "image_shape", None) or getattr(model, "sequence_shape", None)
    X = standardised(X, shape[-1], weights) if shape else X
    y = y if classes else standardised(y, 1, weights)

    def loss(matrices):
        outputs = textbook_outputs(before, matrices, X)
        each = (
            -log_softmax(outputs, axis=1)[np.arange(len(y)), y] if classes else (outputs[:, 0] - y) ** 2 / 2
        )
        return (
            weights @ each
            + alpha / 2 * sum((matrix[:-1] ** 2).sum() for matrix in matrices if len(matrix) > 2)
        ) / weights.sum()

    # One plain step of size 1 over all rows moves the weights by exactly the gradient.
    step = clone(model).set_params(solver="sgd", momentum=0, learning_rate="constant", max_gradient_norm=None)
    step.set_params(max_iter=1, alpha=alpha, random_state=0)
    before = clone(step).set_params(learning_rate_init=1e-30).fit(X, y, weights)
    after = step.set_params(learning_rate_init=1).fit(X, y, weights)
    matrices = matrices_of(before)
    outputs = textbook_outputs(before, matrices, X)
    answers = (
        (before.predict_proba(X), softmax(outputs, 1)) if classes else (before.predict(X), outputs[:, 0])
    )
    np.testing.assert_allclose(*answers, atol=1e-5)
    assert after.loss_ == pytest.approx(loss(matrices), rel=1e-5)
    for matrix, moved in zip(matrices, matrices_of(after), strict=True):
        for place in np.ndindex(matrix.shape):
            weight, losses = matrix[place], []
            for change in (1e-6, -1e-6):
                matrix[place] = weight + change
                losses.append(loss(matrices))
            matrix[place] = weight
            assert weight - moved[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, rel=1e-4, abs=1e-5)


@given(
    st.lists(st.integers(1, 20), max_size=3),
    st.integers(1, 20),
    st.integers(2, 6),
    st.sampled_from([7, 16, 50, 600]),
    st.sampled_from(["adam", "sgd"]),
)
def test_one_seed_follows_scikit_learns_path_on_any_shape(sizes, columns, classes, batch, solver):
    X, y = noisy(2 * batch, columns, classes)
    settings = {"batch_size": batch, "solver": solver, "activation": "tanh", "alpha": 0.1, "max_iter": 4}
    ours, theirs = (
        library(sizes, shuffle=False, random_state=3, **settings).fit(X, y)
        for library in (MLPClassifier, neural_network.MLPClassifier)
    )
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.01, "learning_rate": "invscaling"},
        {"solver": "sgd", "nesterovs_momentum": False},
        {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling", "power_t": 0.3},
        {"solver": "sgd", "momentum": 0, "learning_rate": "adaptive", "tol": 0.01, "n_iter_no_change": 2},
    ],
)
def test_the_solvers_settings_act_as_scikit_learns(settings):
    settings = {"batch_size": 25, "shuffle": False, "learning_rate_init": 0.05, "max_iter": 60} | settings
    ours, theirs = (
        library((5,), activation="tanh", random_state=3, **settings).fit(*noisy(classes=3))
        for library in (MLPClassifier, neural_network.MLPClassifier)
    )
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-3)
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.best_loss_ == pytest.approx(theirs.best_loss_, rel=1e-3)


def test_lbfgs_reaches_scikit_learns_optimum():
    X, y = noisy(300, classes=3)
    weights = np.random.default_rng(0).uniform(1, 4, 300)
    ours, theirs = (
        library((), solver="lbfgs", alpha=20, random_state=0).fit(X, y, weights)
        for library in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-5)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=0.01)
    with pytest.raises(InputError, match="dropout"):
        ours.set_params(dropout=0.1).fit(X, y)


def plain_steps(steps, **settings):
    """The weights of a linear network after some steps over all the rows."""
    plain = {"solver": "sgd", "momentum": 0, "alpha": 0, "learning_rate_init": 0.1, "random_state": 0}
    return matrices_of(MLPClassifier((), max_iter=steps, **plain | settings).fit(*noisy()))[0]


def test_weight_decay_shrinks_weights_and_not_biases():
    shrunk_by = plain_steps(1) - plain_steps(1, weight_decay=2)
    start = plain_steps(1, learning_rate_init=1e-30)
    np.testing.assert_allclose(shrunk_by, np.vstack([0.1 * 2 * start[:-1], [0]]), atol=1e-6)


def test_averaging_keeps_a_running_mean_of_the_steps():
    mean = plain_steps(1)
    for steps in (2, 3, 4):
        mean = 0.2 * mean + 0.8 * plain_steps(steps)
    np.testing.assert_allclose(plain_steps(4, averaging=0.2), mean, atol=1e-6)


def test_dropout_adds_the_variance_of_its_masks_to_the_training_loss():
    X, y = noisy(4000, classes=5)
    model = MLPRegressor((20,), dropout=0.3, alpha=0, max_iter=1, learning_rate_init=1e-30, random_state=0)
    model.fit(X, y := scale(y))
    terms = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0) * model.coefs_[1].T
    expected = (model.predict(X) - y) ** 2 + 0.3 / 0.7 * (terms**2).sum(axis=1)
    assert model.loss_ == pytest.approx(expected.mean() / 2, rel=0.02)
    assert model.loss_ > 1.05 * np.mean((model.predict(X) - y) ** 2) / 2


def test_members_are_networks_from_successive_draws_and_are_averaged():
    X, y = noisy(classes=5)
    draws = np.random.RandomState(0)
    alone = [MLPRegressor(max_iter=3, random_state=draws).fit(X, y).predict(X) for _ in range(3)]
    together = MLPRegressor(max_iter=3, n_members=3, random_state=0).fit(X, y).predict(X)
    np.testing.assert_allclose(together, np.mean(alone, axis=0), atol=1e-5)


def test_columns_of_many_values_are_embedded_first_and_flags_never():
    X = np.arange(60)[:, None] % [2, 3, 60, 1, 10]
    models = (MLPRegressor(n_embedded=count, max_iter=1).fit(X, X[:, 0]) for count in (2, 9))
    assert [model.embedded_.tolist() for model in models] == [[2, 4], [1, 2, 4]]


def test_the_regressor_stops_at_scikit_learns_epoch_with_its_answers():
    X, y = map(scale, table("diabetes", "progression"))
    settings = {"batch_size": 221, "shuffle": False, "random_state": 0, "tol": 1e-3, "activation": "tanh"}
    ours, theirs = MLPRegressor(**settings).fit(X, y), neural_network.MLPRegressor(**settings).fit(X, y)
    assert ours.n_iter_ == theirs.n_iter_ < 200
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_a_hidden_layer_learns_xor(activation):
    model = MLPClassifier((16,), activation=activation, learning_rate_init=0.1, random_state=0, tol=None)
    assert model.fit(CORNERS, XOR).predict(CORNERS).tolist() == XOR


def test_early_stopping_keeps_the_weights_of_the_best_epoch():
    X, y = noisy(200, 30)
    model = MLPClassifier(early_stopping=True, learning_rate_init=0.01, tol=0, random_state=0).fit(X, y)
    best = np.argmin(model.validation_loss_curve_) + 1
    assert model.n_iter_ == best + 11
    cut_short = clone(model).set_params(max_iter=best).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), cut_short.predict_proba(X))
    (curves,) = (block for block in explain_mlp(model, TrainingRows(X, y)) if isinstance(block, Lines))
    assert curves.mark_x == best
    assert [line.y.tolist() for line in curves.lines] == [model.loss_curve_, model.validation_loss_curve_]


def test_running_several_epochs_to_a_call_changes_nothing(monkeypatch):
    model = MLPClassifier(learning_rate_init=0.03, batch_size=32, tol=0.01, random_state=0)
    together = clone(model).fit(*noisy())
    monkeypatch.setattr(training, "_ROWS_PER_CALL", 1)
    assert model.fit(*noisy()).loss_curve_ == together.loss_curve_


def test_running_out_of_epochs_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = MLPClassifier(max_iter=3).fit(*noisy())
    blocks = explain_mlp(model, TrainingRows(*noisy()))
    assert [block.code for block in blocks if isinstance(block, Finding)] == ["training_not_converged"]


def test_a_long_gradient_is_cut_to_the_limit():
    model = MLPClassifier(
        solver="sgd", momentum=0, alpha=0, max_iter=1, max_gradient_norm=0.01, random_state=0
    )
    before, after = (clone(model).set_params(learning_rate_init=rate).fit(*noisy()) for rate in (1e-30, 1))
    moves = [(new - old).ravel() for new, old in zip(matrices_of(after), matrices_of(before), strict=True)]
    assert np.linalg.norm(np.concatenate(moves)) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("estimator", [MLPRegressor, RNNRegressor])
def test_rows_of_weight_zero_change_nothing(estimator):
    X, y = noisy(classes=5)
    model, weights = estimator(max_iter=5, random_state=0), np.arange(100) < 80
    spoiled = clone(model).fit(np.where(weights[:, None], X, 1e6), np.where(weights, y, 1e9), weights)
    np.testing.assert_allclose(spoiled.predict(X), model.fit(X[:80], y[:80]).predict(X), atol=1e-5)


@pytest.mark.parametrize("estimator", [MLPRegressor, RNNRegressor])
@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1e-3), (0, 1e300), (0, 1e-300)])
def test_regressors_do_not_depend_on_the_targets_units(estimator, origin, unit):
    X, y = noisy(classes=5)
    model = estimator(max_iter=5, random_state=0)
    moved = clone(model).fit(X, origin + unit * y).predict(X)
    np.testing.assert_allclose((moved - origin) / unit, model.fit(X, y).predict(X), atol=0.01)


@pytest.mark.parametrize(
    "model", [CNNClassifier(image_shape=(2, 2, 3)), RNNClassifier(sequence_shape=(4, 3))]
)
def test_images_and_sequences_do_not_depend_on_a_channels_units(model):
    X, y = noisy(columns=12)
    X[:, 2::3] = 0.1
    moved = X * np.tile([1e200, 1e-3, 1], 4) + np.tile([0, 1e6, 7], 4)
    model = clone(model).set_params(max_iter=2, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(moved, y).predict_proba(moved), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (MLPClassifier, "hidden_layer_sizes", (4, 0)),
        (MLPClassifier, "activation", "rellu"),
        (MLPClassifier, "solver", "newton"),
        (MLPClassifier, "dropout", 1),
        (MLPClassifier, "n_members", 0),
        (MLPClassifier, "warm_start", True),
        (MLPRegressor, "loss", "poisson"),
        (MLPClassifier, "alpha", -1),
        (MLPClassifier, "batch_size", 2.5),
        (MLPClassifier, "early_stopping", "no"),
        (MLPRegressor, "learning_rate_init", 0),
        (MLPRegressor, "max_iter", 0),
        (MLPRegressor, "random_state", -1),
        (MLPRegressor, "validation_fraction", 1),
        (CNNClassifier, "image_shape", (4, 4)),
        (CNNClassifier, "pooling", "mean"),
        (RNNClassifier, "sequence_shape", (6,)),
        (RNNRegressor, "cell", "lstm"),
        (Perceptron, "penalty", "l1"),
        (Perceptron, "eta0", np.nan),
        (Perceptron, "random_state", "seven"),
    ],
)
def test_a_bad_setting_is_refused_by_name(estimator, name, value):
    with pytest.raises(InputError, match=name):
        estimator(**{name: value}).fit(*noisy())


@pytest.mark.parametrize(
    ("estimator", "size"), [(MLPClassifier, 1e25), (MLPRegressor, 1e300), (Perceptron, 1e300)]
)
def test_overflow_in_training_is_refused(estimator, size):
    X, y = noisy()
    with pytest.raises(InputError, match="Scale the columns"):
        estimator(random_state=0).fit(X * size, y)


def test_overflow_in_prediction_names_the_row():
    X, y = noisy()
    model = MLPClassifier(max_iter=2).fit(X, y)
    X[40] = 1e300
    with pytest.raises(InputError, match="Row 41"):
        model.predict(X)
