"""Mini-batch gradient descent on a wired network, and prediction with it.

Whole epochs run in one kernel, which neither allocates nor takes the interpreter lock.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from assay.errors import InputError
from assay.models.neural.lanes import (
    LANES,
    aligned_zeros,
    larger,
    load,
    square_root,
    store,
    total,
    zeros,
)
from assay.models.neural.layers import FIRST_INPUT, MAXIMUM, ONE, WiredNetwork
from assay.models.neural.propagation import (
    add_weight_gradient,
    finish_forward,
    single_exp,
    start_backward,
    weighted_sums,
)
from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
_WARM_UP = 0.05
_BLOCK_PRODUCTS = 20_000_000
_OPTIONS = np.dtype(
    [
        ("slots", np.int64),
        ("first_output", np.int64),
        ("outputs", np.int64),
        ("batch", np.int64),
        ("learn", np.int64),
        ("softmax", np.int64),
        ("adam", np.int64),
        ("momentum", np.float64),
        ("penalty", np.float64),
        ("clip", np.float64),
    ],
    align=True,
)
_NOTHING = np.zeros(0, np.float32)

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class DescentSettings:
    adam: bool
    rate: float
    cosine: bool
    momentum: float
    alpha: float
    batch: int
    epochs: int
    clip: float


class NetworkLearner:
    """Minimises the weighted mean loss plus α‖W‖² / (2 batch): cross-entropy, or half the squared error."""

    def __init__(
        self,
        network: WiredNetwork,
        X: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        softmax: bool,
        settings: DescentSettings,
    ) -> None:
        self.parameters = network.parameters
        self._network, self._settings, self._X = network, settings, _for_kernel(X)
        mean_weight = weights[weights > 0].mean()
        self._targets, self._weights = targets.astype(np.float32), (weights / mean_weight).astype(np.float32)
        self._options = _options(network, settings.batch)
        self._options[["softmax", "adam", "momentum"]] = softmax, settings.adam, settings.momentum
        self._options[["penalty", "clip"]] = settings.alpha / mean_weight / settings.batch, settings.clip
        size = len(self.parameters)
        self._gradient, self._velocity, self._squares, self._decayed = aligned_zeros(4 * size).reshape(
            4, size
        )
        for layer in network.layers:
            layer.view(self._decayed)[:, :-1] = 1
        self._values = _slot_memory(network, settings.batch)
        self._errors = aligned_zeros(len(self._values))

    def learn(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        losses = self._run(orders, self._rates(orders, epochs_done), learn=True)
        if not all(np.isfinite(numbers).all() for numbers in (losses, self.parameters, self._squares)):
            raise InputError(
                "Training overflowed. Scale the columns to about unit size, or lower learning_rate_init."
            )
        return losses

    def loss(self, rows: np.ndarray) -> float:
        return float(self._run(rows[None], np.zeros(0), learn=False)[0])

    def _rates(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        """The step size of each batch."""
        settings = self._settings
        batches = -(-orders.shape[1] // settings.batch)
        counts = np.arange(1.0, len(orders) * batches + 1) + epochs_done * batches
        rates = np.full(len(counts), float(settings.rate))
        if settings.cosine:
            progress = (counts - 0.5) / (settings.epochs * batches)
            rates *= np.minimum(progress / _WARM_UP, 1) * (1 + np.cos(np.pi * progress)) / 2
        if settings.adam:  # Its two running means start from 0, which this corrects.
            rates *= np.sqrt(1 - BETA_2**counts) / (1 - BETA_1**counts)
        return rates

    def _run(self, orders: np.ndarray, rates: np.ndarray, learn: bool) -> np.ndarray:
        network, losses = self._network, np.zeros(len(orders))
        self._options["learn"] = learn
        _run_batches(
            *(self._options, network.steps, network.uses, network.wiring, self.parameters, self._values),
            *(self._X, orders, _NOTHING, self._targets, self._weights, rates, losses),
            *(self._errors, self._gradient, self._velocity, self._squares, self._decayed),
        )
        return losses / self._weights[orders[0]].sum(dtype=np.float64)


def network_outputs(network: WiredNetwork, X: np.ndarray, scaled: Transform, finish: Transform) -> np.ndarray:
    """Apply `finish` to the output layer's values (outputs x rows), a block of rows at a time.

    A row's answer does not depend on the other rows.
    """
    options, no_numbers = _options(network, LANES), np.zeros(0)
    # A model mapped from a file is read-only, which would compile the kernel a second time.
    parts = network.steps, network.uses, network.wiring, network.parameters
    steps, uses, wiring, parameters = [part if part.flags.writeable else np.array(part) for part in parts]

    def answer(rows: slice) -> np.ndarray:
        block = _for_kernel(scaled(X[rows]))
        outputs = np.empty((network.outputs, len(block)), np.float32)
        _run_batches(
            *(options, steps, uses, wiring, parameters, _slot_memory(network, LANES)),
            *(block, np.arange(len(block))[None], outputs.ravel()),
            *(_NOTHING, _NOTHING, no_numbers, no_numbers),
            *(_NOTHING, _NOTHING, _NOTHING, _NOTHING, _NOTHING),
        )
        if not np.isfinite(outputs).all():
            row = rows.start + np.isfinite(outputs).all(axis=0).argmin() + 1
            raise InputError(
                f"Row {row} holds a value so large that the network overflows. Correct or remove it."
            )
        return finish(outputs)

    products = int(network.uses["places"] @ (network.uses["reads"] * network.uses["writes"]))
    blocks = row_blocks(len(X), LANES * max(4, _BLOCK_PRODUCTS // products // LANES))
    return np.hstack(parallel_map(answer, blocks))


def _options(network: WiredNetwork, batch: int) -> np.ndarray:
    return np.array([(network.slots, network.first_output, network.outputs, batch, *[0] * 6)], _OPTIONS)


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


@lean_kernel
def _run_batches(
    option_record: np.ndarray,
    steps: np.ndarray,
    uses: np.ndarray,
    wiring: np.ndarray,
    parameters: np.ndarray,
    values: np.ndarray,
    X: np.ndarray,
    orders: np.ndarray,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
    losses: np.ndarray,
    errors: np.ndarray,
    gradient: np.ndarray,
    velocity: np.ndarray,
    squares: np.ndarray,
    decayed: np.ndarray,
) -> None:
    """Pass over each order of rows: to fill `outputs` if there are any, else to sum the loss and to learn."""
    options, rows, updates = option_record[0], orders.shape[1], 0
    for epoch in range(len(orders)):
        for start in range(0, rows, options.batch):
            stop = start + options.batch if start + options.batch < rows else rows
            groups, batch_weight = (stop - start + LANES - 1) // LANES, 0.0
            for group in range(groups):
                base, first = group * options.slots, start + group * LANES
                for lane in range(LANES):  # Spare lanes repeat the last row, and get no error.
                    row = orders[epoch, first + lane if first + lane < stop else stop - 1]
                    for column in range(X.shape[1]):
                        values[np.uintp((base + FIRST_INPUT + column) * LANES + lane)] = X[row, column]
                for number in range(len(steps)):
                    if steps[number].operation < MAXIMUM:
                        weighted_sums(steps[number], wiring, parameters, values, base, np.bool_(False))
                    finish_forward(steps[number], wiring, values, base)

                filled, output = LANES if first + LANES < stop else stop - first, base + options.first_output
                if len(outputs) > 0:
                    for unit in range(options.outputs):
                        for lane in range(filled):
                            outputs[unit * rows + first + lane] = values[(output + unit) * LANES + lane]
                    continue
                for slot in range(base, base + options.slots):
                    store(errors, slot, zeros())
                _fill_predictions(options, values, errors, output)
                for lane in range(LANES):
                    row = orders[epoch, first + lane if lane < filled else first]
                    weight = weights[row] if lane < filled else 0.0
                    losses[epoch] += weight * _subtract_target(options, errors, output, lane, targets[row])
                    errors[(base + ONE) * LANES + lane] = (
                        weight / options.batch
                    )  # That slot's error is unused.
                    batch_weight += weight
                if options.learn > 0:
                    for slot in range(output, output + options.outputs):
                        store(errors, slot, load(errors, slot) * load(errors, base + ONE))
                    for number in range(len(steps) - 1, -1, -1):
                        start_backward(steps[number], wiring, values, errors, base)
                        if steps[number].operation < MAXIMUM:
                            weighted_sums(steps[number], wiring, parameters, errors, base, np.bool_(True))
            if options.learn > 0:
                for number in range(len(uses)):
                    add_weight_gradient(uses[number], wiring, values, errors, options.slots, groups, gradient)
                penalty = options.penalty * batch_weight / options.batch
                size = _update(
                    options, rates[updates], penalty, parameters, gradient, velocity, squares, decayed
                )
                losses[epoch] += options.penalty * batch_weight * size / 2
                updates += 1


@inner_kernel
def _fill_predictions(options: Any, values: np.ndarray, errors: np.ndarray, output: int) -> None:
    """Start the outputs' errors at the predictions: the softmax of the values, or the value itself."""
    top = load(values, output)
    if options.softmax == 0:
        store(errors, output, top)
        return
    for slot in range(output, output + options.outputs):
        top = larger(top, load(values, slot))
    for slot in range(output, output + options.outputs):
        store(errors, slot, load(values, slot) - top)
    cells = errors[output * LANES : (output + options.outputs) * LANES]
    for cell in range(len(cells)):
        cells[cell] = single_exp(cells[cell])
    odds = zeros()
    for slot in range(output, output + options.outputs):
        odds += load(errors, slot)
    for slot in range(output, output + options.outputs):
        store(errors, slot, load(errors, slot) / odds)


@inner_kernel
def _subtract_target(options: Any, errors: np.ndarray, output: int, lane: int, target: float) -> float:
    """Return one row's loss. For both losses the derivative is the prediction less the target."""
    if options.softmax == 0:
        errors[output * LANES + lane] -= target
        return errors[output * LANES + lane] * errors[output * LANES + lane] / 2
    place = (output + np.intp(target)) * LANES + lane
    loss = -math.log(errors[place])
    errors[place] -= 1
    return loss


@inner_kernel
def _update(
    options: Any,
    rate: float,
    penalty: float,
    parameters: np.ndarray,
    gradient: np.ndarray,
    velocity: np.ndarray,
    squares: np.ndarray,
    decayed: np.ndarray,
) -> float:
    """Take a step of Adam or of Nesterov's momentum, clear the gradient, and return ‖W‖² before the step."""
    length = size = zeros()
    for slot in range(len(parameters) // LANES):
        length += load(gradient, slot) * load(gradient, slot)
    norm = math.sqrt(total(length))
    shrink = options.clip / norm if norm > options.clip else 1.0
    for slot in range(len(parameters) // LANES):
        weight, speed = load(parameters, slot), load(velocity, slot)
        penalised = weight * load(decayed, slot)
        size += penalised * penalised
        slope = load(gradient, slot) * shrink + penalised * penalty
        if options.adam > 0:
            speed = BETA_1 * speed + (1 - BETA_1) * slope
            square = BETA_2 * load(squares, slot) + (1 - BETA_2) * slope * slope
            store(squares, slot, square * (square > 1e-30))
            weight = weight - rate * speed / (square_root(square) + EPSILON)
        else:
            speed = options.momentum * speed + slope
            weight = weight - rate * (options.momentum * speed + slope)
        # The numbers of a dead unit fade for ever, and subnormal ones are slow.
        store(velocity, slot, speed * (speed * speed > 1e-30))
        store(parameters, slot, weight * (weight * weight > 1e-20))
        store(gradient, slot, zeros())
    return total(size)
