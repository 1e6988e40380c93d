"""The networks against scikit-learn and PyTorch: the same layers, epochs, batches, precision and threads.

Each case fits on the training rows and predicts the held-out ones, unless its name says otherwise.
"""

import math
from functools import cache, partial

import numpy as np
from sklearn import linear_model, neural_network
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from tests.shared_data import shared_table

from assay.models import CNNClassifier, MLPClassifier, MLPRegressor, Perceptron, RNNClassifier, RNNRegressor
from assay.models.threads import THREADS
from benchmarks.harness import Case
from benchmarks.peers import is_installed
from benchmarks.tables import labelled


def split(X, y, precision=np.float32):
    return tuple(train_test_split(scale(X).astype(precision), y, test_size=0.2, random_state=0))


def table(name, target, precision=np.float32, rows=None):
    frame, y = (part[:rows] for part in labelled(name, target))
    y = scale(y) if y.dtype.kind == "f" else y.factorize(sort=True)[0]
    return split(frame.to_numpy(float), y, precision)


def tall(precision=np.float32):
    return split(*make_classification(125_000, 30, n_informative=15, random_state=0), precision)


def tall_numbers():
    X, y = make_friedman1(125_000, 30, noise=1, random_state=0)
    return split(X, scale(y))


@cache
def fashion():
    frames = [shared_table(f"tables/fashion_mnist_{part}.csv.gz") for part in ("train6000", "test2000")]
    labels = [frame.pop("label").to_numpy() for frame in frames]
    pixels = frames[0].to_numpy()
    return *(
        ((frame.to_numpy() - pixels.mean()) / pixels.std()).astype(np.float32) for frame in frames
    ), *labels


def sunspots():
    series = scale(shared_table("tables/sunspots_monthly.csv")["Sunspots"]).astype(np.float32)
    earlier, later = np.split(np.lib.stride_tricks.sliding_window_view(series, 25).copy(), [2236])
    return earlier[:, :-1], later[:, :-1], earlier[:, -1], later[:, -1]


def waves(rows, steps, channels):
    """Noisy sine waves, and the phase-free quantity behind them: their frequency."""
    rng = np.random.default_rng(0)
    frequency = rng.uniform(0.2, 1, rows)
    angles = np.outer(frequency, np.arange(steps))[..., None] + rng.uniform(0, 7, (rows, 1, channels))
    return split((np.sin(angles) + rng.normal(0, 0.5, angles.shape)).reshape(rows, -1), scale(frequency))


def in_thirds(data):
    X, unseen, *targets = data()
    return X, unseen, *(np.digitize(y, [-0.6, 0.6]) for y in targets)


def fit_and_predict(model, X, unseen, y, _):
    return clone(model).fit(X, y).predict(unseen)


def torch_network(model, columns, outputs):
    from torch import nn

    class LastState(nn.Module):
        def __init__(self):
            super().__init__()
            cell = nn.GRU if model.cell == "gated" else nn.RNN
            self.cell = cell(model.sequence_shape[1], model.hidden_size, batch_first=True)

        def forward(self, rows):
            return self.cell(rows.view(-1, *model.sequence_shape))[1][0]

    if hasattr(model, "cell"):
        return nn.Sequential(LastState(), nn.Linear(model.hidden_size, outputs))
    layers = []
    if hasattr(model, "filters"):
        (height, width), channels = model.image_shape, 1
        pool = nn.MaxPool2d if model.pooling == "max" else nn.AvgPool2d
        layers.append(nn.Unflatten(1, (1, height, width)))
        for filters in model.filters:
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU(), pool(2)]
            height, width, channels = height // 2, width // 2, filters
        layers.append(nn.Flatten())
        columns = height * width * channels
    for units in model.hidden_layer_sizes:
        layers += [nn.Linear(columns, units), nn.ReLU()]
        columns = units
    network = nn.Sequential(*layers, nn.Linear(columns, outputs))
    if not hasattr(model, "filters"):  # The start that scikit-learn and assay use. It sways the score.
        for layer in network[::2]:
            bound = math.sqrt(6 / sum(layer.weight.shape))
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -bound, bound)
    return network


def in_torch(model, X, unseen, y, _):
    import torch

    torch.set_num_threads(THREADS)
    torch.manual_seed(model.random_state)
    classify, batch = is_classifier(model), 200 if model.batch_size == "auto" else model.batch_size
    network = torch_network(model, X.shape[1], y.max() + 1 if classify else 1)
    if hasattr(model, "filters"):
        network.to(memory_format=torch.channels_last)  # PyTorch's faster layout on a CPU.
    inputs, targets = torch.tensor(X), torch.tensor(y) if classify else torch.tensor(y).float()[:, None]
    loss = torch.nn.CrossEntropyLoss() if classify else lambda *pair: torch.nn.functional.mse_loss(*pair) / 2
    rate, steps = model.learning_rate_init, model.max_iter * math.ceil(len(X) / batch)
    optimiser = torch.optim.Adam(network.parameters(), rate, weight_decay=model.alpha / batch, fused=True)
    batches = (rows for _ in range(model.max_iter) for rows in torch.randperm(len(X)).split(batch))
    for step, rows in enumerate(batches):
        if model.learning_rate == "cosine":
            done = (step + 0.5) / steps
            optimiser.param_groups[0]["lr"] = rate * min(20 * done, 1) * (1 + math.cos(math.pi * done)) / 2
        optimiser.zero_grad()
        loss(network(inputs[rows]), targets[rows]).backward()
        if model.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(network.parameters(), model.max_gradient_norm)
        optimiser.step()
    with torch.inference_mode():
        outputs = torch.cat([network(rows) for rows in torch.tensor(unseen).split(256)]).numpy()
    return outputs.argmax(axis=1) if classify else outputs[:, 0]


def as_good(margin, least, answer, theirs, X, unseen, y, truth):
    """Runs differ by their random draws, so a margin allows for that and for few held-out rows."""
    score = r2_score if truth.dtype.kind == "f" else accuracy_score
    assert score(truth, answer) >= max(score(truth, theirs) - margin, least)


def beats_the_last_value(answer, theirs, X, unseen, y, truth):
    as_good(0.01, r2_score(truth, unseen[:, -1]), answer, theirs, X, unseen, y, truth)


def within(margin, least=0):
    return partial(as_good, margin, least)


def within_over_seeds(margin, model):
    """For a score that varies between seeds by as much as the margin, compare the means of five."""

    def check(answer, theirs, *data):
        others = [clone(model).set_params(random_state=seed) for seed in range(1, 5)]
        ours, peers = (
            np.mean(
                [r2_score(data[-1], found) for found in [first, *(run(other, *data) for other in others)]]
            )
            for first, run in ((answer, fit_and_predict), (theirs, in_torch))
        )
        assert ours >= max(peers - margin, 0)

    return check


def fit_case(name, data, model, check):
    kind, peers = type(model).__name__, {}
    model.set_params(random_state=0)
    if usual := getattr(neural_network, kind, None) or getattr(linear_model, kind, None):
        settings = {key: value for key, value in model.get_params().items() if key in usual().get_params()}
        peers["scikit-learn"] = partial(fit_and_predict, usual(**settings))
    if (not usual or (kind.startswith("MLP") and "small" not in name)) and is_installed("torch"):
        peers["PyTorch"] = partial(in_torch, model)
    return Case(f"{kind}, {name}", kind, data, partial(fit_and_predict, model), peers, check)


def prediction_case(name, data):
    def fitted():
        X, _, y, _ = data()
        libraries = MLPClassifier, neural_network.MLPClassifier
        return X, *(
            mlp(max_iter=1, shuffle=False, random_state=0).fit(X[:1000], y[:1000]) for mlp in libraries
        )

    return Case(
        f"MLPClassifier probabilities alone, {name}",
        "MLPClassifier",
        fitted,
        lambda X, ours, _: ours.predict_proba(X),
        {"scikit-learn": lambda X, _, theirs: theirs.predict_proba(X)},
        lambda answer, theirs, *_: np.testing.assert_allclose(answer, theirs, atol=1e-3),
    )


def cases():
    iris, letter = partial(table, "iris", "species"), partial(table, "letter", "class")
    digits, long_waves = partial(table, "digits", "digit", rows=1250), partial(waves, 20_000, 20, 3)
    # Without shuffling or a stopping rule, both perceptrons make the very same updates.
    rule = partial(Perceptron, shuffle=False, tol=None, max_iter=20)
    images = partial(CNNClassifier, image_shape=(28, 28))
    plain = RNNRegressor(cell="plain", sequence_shape=(20, 20))
    rows = [
        ("small (iris)", partial(iris, np.float64), rule(), within(0)),
        ("100k x 30", partial(tall, np.float64), rule(), within(0.001)),
        ("letter", partial(letter, np.float64), rule(), within(0.001)),
        ("small (iris)", iris, MLPClassifier(), within(0.04)),
        ("10 epochs, 100k x 30", tall, MLPClassifier(max_iter=10), within(0.005)),
        ("20 epochs, letter", letter, MLPClassifier(max_iter=20), within(0.015)),
        ("10 epochs, 6k x 784", fashion, MLPClassifier(max_iter=10), within(0.015)),
        ("small (concrete)", partial(table, "concrete", "strength"), MLPRegressor(), within(0.02)),
        ("10 epochs, 100k x 30", tall_numbers, MLPRegressor(max_iter=10), within(0.01)),
        ("20 epochs, 2k x 400", partial(waves, 2500, 20, 20), MLPRegressor(max_iter=20), within(0.05, -1)),
        ("small (digits)", digits, CNNClassifier(image_shape=(8, 8)), within(0.02)),
        ("Fashion-MNIST", fashion, images(max_iter=6), within(0.015, least=0.85)),
        ("Fashion-MNIST, average pooling", fashion, images(pooling="average", max_iter=2), within(0.02)),
        ("small (digits)", digits, RNNClassifier(sequence_shape=(8, 8), max_iter=10), within(0.04)),
        ("Fashion-MNIST", fashion, RNNClassifier(sequence_shape=(28, 28), max_iter=2), within(0.03)),
        (
            "plain, 16k x 20 x 3",
            partial(in_thirds, long_waves),
            RNNClassifier(cell="plain", sequence_shape=(20, 3), max_iter=1),
            within(0.03),
        ),
        ("sunspots", sunspots, RNNRegressor(sequence_shape=(24, 1), max_iter=6), beats_the_last_value),
        ("16k x 20 x 3", long_waves, RNNRegressor(sequence_shape=(20, 3), max_iter=1), within(0.02)),
        (
            "small (plain, 800 x 40 x 3)",
            partial(waves, 1000, 40, 3),
            RNNRegressor(cell="plain", sequence_shape=(40, 3), max_iter=15),
            within(0.03),
        ),
        ("small (plain, 800 x 20 x 20)", partial(waves, 1000, 20, 20), plain, within_over_seeds(0.1, plain)),
    ]
    found = [fit_case(*row) for row in rows]
    found += [prediction_case("100k x 30", tall), prediction_case("letter", letter)]
    return found
