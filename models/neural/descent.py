"""Gradient descent on a wired network, and prediction with it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from assay.errors import InputError
from assay.models.neural import batches
from assay.models.neural.lanes import LANES, aligned_zeros
from assay.models.neural.layers import ONE, SINE, WiredNetwork
from assay.models.threads import parallel_map, row_blocks

_WARM_UP = 0.05
_LEAST_ADAPTIVE_RATE = 1e-6
_BLOCK_PRODUCTS = 20_000_000
_NO_SINGLES, _NO_DOUBLES, _NO_OPTIMISER = np.zeros(0, np.float32), np.zeros(0), np.zeros((0, 0), np.float32)
_NO_LEARNING = _NO_SINGLES, _NO_SINGLES, _NO_DOUBLES, _NO_DOUBLES, _NO_SINGLES, _NO_OPTIMISER, _NO_SINGLES
"""The kernel's arguments from `targets` on, which prediction does not use."""

Transform = Callable[[np.ndarray], np.ndarray]


class DescentSettings(NamedTuple):
    """The estimator's checked parameters. Those that `batches.OPTIONS` also names go to the kernel."""

    rate: float
    schedule: str
    power_t: float
    epochs: int
    batch: int
    adam: bool
    nesterov: bool
    momentum: float
    beta_1: float
    beta_2: float
    epsilon: float
    clip: float
    alpha: float
    weight_decay: float
    averaging: float
    dropout: float


class NetworkLearner:
    """Minimises the weighted mean loss plus α‖W‖² / (2 batch): cross-entropy, or half the squared error.

    `parameters` are the network's own. They hold the running average of the weights that the steps move.
    """

    def __init__(
        self,
        network: WiredNetwork,
        X: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        softmax: bool,
        settings: DescentSettings,
        random: np.random.RandomState,
    ) -> None:
        self._network, self._settings = network, settings
        self.parameters, size = network.parameters, len(network.parameters)
        self._moving = aligned_zeros(size)
        self._moving[:] = self.parameters
        self._optimiser = aligned_zeros(len(batches.OPTIMISER_ROWS) * size).reshape(-1, size)
        for layer, use in zip(network.layers, network.uses, strict=True):
            # Decayed frequencies would flatten an embedding's waves into straight lines.
            layer.view(self._optimiser[batches.DECAYED])[:, :-1] = use["operation"] != SINE
        self._mean_weight = weights[weights > 0].mean()
        self.use_rows(X, targets, weights)
        self._values, self._errors = (_slot_memory(network, settings.batch) for _ in range(2))
        self._slopes = _slot_memory(network, LANES)

        self._options = _options(network, settings.batch)
        for name in set(settings._fields).intersection(batches.OPTIONS.names or ()):
            self._options[name] = getattr(settings, name)
        self._options[["softmax", "penalty"]] = softmax, settings.alpha / self._mean_weight / settings.batch
        self._options["first_dropout_step"], self._draws = len(network.steps), _NO_SINGLES
        if settings.dropout:
            self._options["first_dropout_step"] = network.embedding_layers
            count = batches.DRAW_OFFSETS + LANES * network.steps["writes"].max()
            self._draws = random.random(count).astype(np.float32)

    def use_rows(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Those that orders of rows refer to from now on. The optimiser keeps its memory."""
        self._X, self._targets = _for_kernel(X), targets.astype(np.float32)
        self._weights = (weights / self._mean_weight).astype(np.float32)

    def learn(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        losses = self._run(batches.LEARN, self._moving, orders, self._rates(orders, epochs_done))
        self.parameters[:] = self._optimiser[batches.AVERAGE]
        _refuse_overflow(losses, self.parameters, self._optimiser[batches.SQUARES])
        return losses

    def loss(self, rows: np.ndarray) -> float:
        return float(self._run(batches.SUM_LOSS, self.parameters, rows[None])[0])

    def slow_down(self) -> bool:
        if self._settings.schedule != "adaptive" or self._settings.rate <= _LEAST_ADAPTIVE_RATE:
            return False
        self._settings = self._settings._replace(rate=self._settings.rate / 5)
        return True

    def objective(self, parameters: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Adopt the parameters. Return the penalised loss and its gradient, taking the rows as one batch."""
        self.parameters[:], self._optimiser[batches.GRADIENT] = parameters, 0
        loss = self._run(batches.SUM_GRADIENT, self.parameters, rows[None])[0]
        total_weight = self._weights[rows].sum(dtype=np.float64)
        gradient = self._optimiser[batches.GRADIENT] * (self._settings.batch / total_weight)
        _refuse_overflow(loss, gradient)
        pull = parameters * self._optimiser[batches.DECAYED] * self._settings.alpha
        pull /= total_weight * self._mean_weight
        return loss + pull @ parameters / 2, gradient + pull

    def _rates(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        """The step size of each batch."""
        settings, rows = self._settings, orders.shape[1]
        per_epoch = -(-rows // settings.batch)
        counts = np.arange(1.0, len(orders) * per_epoch + 1) + epochs_done * per_epoch
        rates = np.full(len(counts), settings.rate)
        if settings.schedule == "cosine":
            progress = (counts - 0.5) / (settings.epochs * per_epoch)
            rates *= np.minimum(progress / _WARM_UP, 1) * (1 + np.cos(np.pi * progress)) / 2
        elif settings.schedule == "invscaling":
            rates /= ((counts - 1) // per_epoch * rows + 1) ** settings.power_t
        if settings.adam:  # Its two running means start from 0, which this corrects.
            rates *= np.sqrt(1 - settings.beta_2**counts) / (1 - settings.beta_1**counts)
        return rates

    def _run(
        self, mode: int, parameters: np.ndarray, orders: np.ndarray, rates: np.ndarray = _NO_DOUBLES
    ) -> np.ndarray:
        """Each order's mean loss."""
        network, losses = self._network, np.zeros(len(orders))
        self._options["mode"] = mode
        batches.run_batches(
            *(self._options, network.steps, network.uses, network.wiring, parameters),
            *(self._values, self._slopes, self._X, orders, _NO_SINGLES),
            *(self._targets, self._weights, rates, losses, self._errors, self._optimiser, self._draws),
        )
        return losses / self._weights[orders[0]].sum(dtype=np.float64)


def network_outputs(
    network: WiredNetwork,
    other_members: list[np.ndarray],
    X: np.ndarray,
    scaled: Transform,
    finish: Transform,
) -> np.ndarray:
    """Apply `finish` to the members' mean output (outputs x rows), a block of rows at a time.

    A row's answer does not depend on the other rows.
    """
    options = _options(network, LANES)
    # A model mapped from a file is read-only, which would compile the kernel a second time.
    parts = network.steps, network.uses, network.wiring, network.parameters, *other_members
    steps, uses, wiring, *members = [part if part.flags.writeable else np.array(part) for part in parts]

    def answer(rows: slice) -> np.ndarray:
        block = _for_kernel(scaled(X[rows]))
        by_member = np.empty((len(members), network.outputs, len(block)), np.float32)
        values, slopes = _slot_memory(network, LANES), _slot_memory(network, LANES)
        for parameters, outputs in zip(members, by_member, strict=True):
            batches.run_batches(
                *(options, steps, uses, wiring, parameters),
                *(values, slopes, block, np.arange(len(block))[None], outputs.ravel()),
                *_NO_LEARNING,
            )
        if not (is_finite := np.isfinite(by_member).all(axis=(0, 1))).all():
            row = rows.start + is_finite.argmin() + 1
            raise InputError(
                f"Row {row} holds a value so large that the network overflows. Correct or remove it."
            )
        return finish(by_member.mean(axis=0, dtype=np.float64).astype(np.float32))

    products = int(network.uses["places"] @ (network.uses["reads"] * network.uses["writes"]))
    blocks = row_blocks(len(X), LANES * max(4, _BLOCK_PRODUCTS // products // LANES))
    return np.hstack(parallel_map(answer, blocks))


def _refuse_overflow(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(numbers).all() for numbers in arrays):
        raise InputError(
            "Training overflowed. Scale the columns to about unit size, or lower learning_rate_init."
        )


def _options(network: WiredNetwork, batch: int) -> np.ndarray:
    options = np.zeros(1, batches.OPTIONS)
    options[["mode", "batch", "slots"]] = batches.PREDICT, batch, network.slots
    options[["first_output", "outputs"]] = network.first_output, network.outputs
    return options


def _slot_memory(network: WiredNetwork, batch: int) -> np.ndarray:
    values = aligned_zeros(-(-batch // LANES) * network.slots * LANES)
    values.reshape(-1, network.slots, LANES)[:, ONE] = 1
    return values


def _for_kernel(X: np.ndarray) -> np.ndarray:
    """One precision and layout, so that the kernel compiles once. Overflow is reported from the results."""
    with np.errstate(over="ignore"):
        view = np.ascontiguousarray(X, np.float32).view()
    view.flags.writeable = False
    return view
