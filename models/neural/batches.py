"""The kernel that runs a network over batches of rows: to predict, to sum the loss, or to learn.

Whole epochs run in one call, which neither allocates nor takes the interpreter lock.
"""

import math
from typing import Any

import numpy as np

from assay.models.neural.lanes import LANES, larger, load, square_root, store, total, zeros
from assay.models.neural.layers import FIRST_INPUT, ONE
from assay.models.neural.propagation import (
    activate,
    activate_backward,
    add_weight_gradient,
    combine,
    combine_backward,
    drop_units,
    has_weights,
    single_exp,
    weighted_sums,
)
from assay.models.threads import inner_kernel, lean_kernel

PREDICT, SUM_LOSS, SUM_GRADIENT, LEARN = range(4)
"""What a pass does. From SUM_LOSS on, each includes the one before."""
GRADIENT, VELOCITY, SQUARES, DECAYED, AVERAGE = OPTIMISER_ROWS = range(5)
"""The rows of `optimiser`, each as long as the parameters. DECAYED is 1 for those that are penalised."""
DRAW_OFFSETS = 1 << 14
OPTIONS = np.dtype(
    [(name, np.int64) for name in ("mode", "slots", "first_output", "outputs", "batch", "softmax")]
    + [(name, np.int64) for name in ("adam", "nesterov", "first_dropout_step", "draw_state", "updates")]
    + [(name, np.float64) for name in ("momentum", "beta_1", "beta_2", "epsilon", "clip")]
    + [(name, np.float64) for name in ("penalty", "weight_decay", "averaging", "dropout")],
    align=True,
)
"""The settings, and two counters that carry on from call to call: `draw_state` and `updates`."""


@lean_kernel
def run_batches(
    option_record: np.ndarray,
    steps: np.ndarray,
    uses: np.ndarray,
    wiring: np.ndarray,
    parameters: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    X: np.ndarray,
    orders: np.ndarray,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
    losses: np.ndarray,
    errors: np.ndarray,
    optimiser: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Pass over each order of rows, as `mode` says. `rates` has a step size for each batch."""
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
                    step = steps[number]
                    if not has_weights(step):
                        combine(step, wiring, values, base)
                        continue
                    weighted_sums(step, wiring, parameters, values, base, np.bool_(False))
                    activate(step, values, slopes, base)
                    if options.mode == LEARN and options.first_dropout_step <= number < len(steps) - 1:
                        drop_units(
                            step, values, slopes, base, draws[_next_offset(options) :], options.dropout
                        )

                filled, output = LANES if first + LANES < stop else stop - first, base + options.first_output
                if options.mode == PREDICT:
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
                if options.mode >= SUM_GRADIENT:
                    for slot in range(output, output + options.outputs):
                        store(errors, slot, load(errors, slot) * load(errors, base + ONE))
                    for number in range(len(steps) - 1, -1, -1):
                        if has_weights(steps[number]):
                            activate_backward(steps[number], slopes, errors, base)
                            weighted_sums(steps[number], wiring, parameters, errors, base, np.bool_(True))
                        else:
                            combine_backward(steps[number], wiring, values, errors, base)
            if options.mode >= SUM_GRADIENT:
                for number in range(len(uses)):
                    add_weight_gradient(
                        uses[number], wiring, values, errors, options.slots, groups, optimiser[GRADIENT]
                    )
            if options.mode == LEARN:
                penalty = options.penalty * batch_weight / options.batch
                size = _update(options, rates[updates], penalty, parameters, optimiser)
                losses[epoch] += options.penalty * batch_weight * size / 2
                updates += 1


@inner_kernel
def _next_offset(options: Any) -> int:
    """Dropout reads one random table from a new place each time, which a congruential generator picks."""
    options.draw_state = (options.draw_state * 1_103_515_245 + 12_345) % 2**31
    return options.draw_state // (2**31 // DRAW_OFFSETS)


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
    options: Any, rate: float, penalty: float, parameters: np.ndarray, optimiser: np.ndarray
) -> float:
    """Take a step of Adam or of momentum, clear the gradient, and return ‖W‖² before the step."""
    gradient, velocity, squares = optimiser[GRADIENT], optimiser[VELOCITY], optimiser[SQUARES]
    decayed, average = optimiser[DECAYED], optimiser[AVERAGE]
    length = size = zeros()
    for slot in range(len(parameters) // LANES):
        length += load(gradient, slot) * load(gradient, slot)
    norm = math.sqrt(total(length))
    options.updates += 1
    # Early on, the average reaches back over about a quarter of the steps.
    memory = min(options.averaging, 1 - 4 / (options.updates + 3))
    shrink = options.clip / norm if norm > options.clip else 1.0
    for slot in range(len(parameters) // LANES):
        weight, speed = load(parameters, slot), load(velocity, slot)
        penalised = weight * load(decayed, slot)
        size += penalised * penalised
        slope = load(gradient, slot) * shrink + penalised * penalty
        if options.adam > 0:
            speed = options.beta_1 * speed + (1 - options.beta_1) * slope
            square = options.beta_2 * load(squares, slot) + (1 - options.beta_2) * slope * slope
            store(squares, slot, square * (square > 1e-30))
            weight = weight - rate * speed / (square_root(square) + options.epsilon)
        else:
            speed = options.momentum * speed + slope
            weight = weight - rate * (options.momentum * speed + slope if options.nesterov > 0 else speed)
        # The numbers of a dead unit fade for ever, and subnormal ones are slow.
        store(velocity, slot, speed * (speed * speed > 1e-30))
        weight = weight - rate * options.weight_decay * penalised
        store(parameters, slot, weight * (weight * weight > 1e-20))
        mean = load(average, slot) * memory + load(parameters, slot) * (1 - memory)
        store(average, slot, mean * (mean * mean > 1e-20))
        store(gradient, slot, zeros())
    return total(size)
