"""Forward and backward propagation through the steps of `layers`, for a group of sixteen rows.

`values` holds each slot's lanes and `errors` the loss's derivative by them. A group's slots start at `base`.
"""

from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from assay.models.elementary import exp
from assay.models.neural.lanes import (
    LANES,
    add_products,
    empty_sum,
    larger,
    load,
    repeated,
    rounded,
    store,
    total,
    zeros,
)
from assay.models.neural.layers import AVERAGE, BLEND, MAXIMUM, RELU, SIGMOID, SILU, SINE, TANH, TILE
from assay.models.threads import inner_kernel

# Weight gradients are summed in pieces of this many lanes by this many reads, which stay in the cache.
_PIECE_LANES, _PIECE_READS = 32, 16
# sin 2πt for |t| <= 1/2, to 1e-6, by its odd powers.
_SINE_CURVE = Chebyshev.interpolate(lambda turns: np.sin(2 * np.pi * turns), 11, [-0.5, 0.5])
_SINE_SERIES = tuple(_SINE_CURVE.convert(kind=Polynomial).coef[1::2].tolist())


@inner_kernel
def single_exp(x: np.float32) -> np.float32:
    """x is held within ±40, so that no later product is subnormal, which is slow."""
    return np.float32(exp(-40.0 if x < -40 else 40.0 if x > 40 else np.float64(x)))


@inner_kernel
def weighted_sums(
    step: Any, wiring: np.ndarray, weights: np.ndarray, memory: np.ndarray, base: int, backward: Any
) -> None:
    """Forwards, fill a layer's units with Wx. Backwards, add Wᵀδ to the errors of the slots that it read."""
    if backward:
        source, terms, target, first, count = step.reads, step.writes, 0, step.fixed, step.reads
        along, across = step.reads, 1
    else:
        source, terms, target, first, count = 0, step.reads, step.reads, 0, step.writes
        along, across = 1, step.reads
    for place in range(step.places):
        row = step.wiring + place * (step.reads + step.writes)
        for unit in range(first, count, TILE):
            a = b = c = d = zeros()
            weight = step.weights + unit * across
            for term in range(row + source, row + source + terms):
                x = load(memory, base + wiring[np.uintp(term)])
                a += repeated(weights, weight) * x
                b += repeated(weights, weight + across) * x
                c += repeated(weights, weight + 2 * across) * x
                d += repeated(weights, weight + 3 * across) * x
                weight += along
            for offset in range(TILE):
                slot = base + wiring[np.uintp(row + target + unit + offset)]
                store(memory, slot, a + load(memory, slot) if backward else a)
                a, b, c = b, c, d


@inner_kernel
def has_weights(step: Any) -> bool:
    return step.operation not in (MAXIMUM, AVERAGE, BLEND)


@inner_kernel
def activate(step: Any, values: np.ndarray, slopes: np.ndarray, base: int) -> None:
    """Apply the activation to a layer's sums, and keep its derivative in `slopes`, which has no `base`."""
    operation, first, last = step.operation, step.first_slot, step.first_slot + step.places * step.writes
    if operation in (SIGMOID, TANH, SILU):  # Until the loop below, `slopes` holds e^-x, or e^-2x for tanh.
        sums, powers = values[(base + first) * LANES : (base + last) * LANES], slopes[first * LANES :]
        factor = np.float32(-2 if operation == TANH else -1)
        for cell in range(len(sums)):
            powers[cell] = single_exp(factor * sums[cell])
    for slot in range(first, last):
        value, slope = load(values, base + slot), zeros() + 1.0
        if operation == RELU:
            value, slope = larger(value, zeros()), value > 0.0
        elif operation == SIGMOID:
            value = 1.0 / (1.0 + load(slopes, slot))
            slope = value * (1.0 - value)
        elif operation == TANH:
            value = 2.0 / (1.0 + load(slopes, slot)) - 1.0
            slope = 1.0 - value * value
        elif operation == SILU:
            gate = 1.0 / (1.0 + load(slopes, slot))
            value = value * gate
            slope = gate + value * (1.0 - gate)
        elif operation == SINE:
            value, slope = _sine(value), 2 * np.pi * _sine(value + 0.25)
        store(values, base + slot, value)
        store(slopes, slot, slope)


@inner_kernel
def _sine(turns: Any) -> Any:
    """sin 2πt."""
    near_zero = turns - rounded(turns)
    square, c = near_zero * near_zero, _SINE_SERIES
    return near_zero * (
        c[0] + square * (c[1] + square * (c[2] + square * (c[3] + square * (c[4] + square * c[5]))))
    )


@inner_kernel
def drop_units(
    step: Any, values: np.ndarray, slopes: np.ndarray, base: int, draws: np.ndarray, share: float
) -> None:
    """Silence the units whose uniform draw is below `share`, and scale the rest to keep the mean."""
    for unit in range(step.writes):
        slot, mask = step.first_slot + unit, (load(draws, unit) >= share) * (1 / (1 - share))
        store(values, base + slot, load(values, base + slot) * mask)
        store(slopes, slot, load(slopes, slot) * mask)


@inner_kernel
def activate_backward(step: Any, slopes: np.ndarray, errors: np.ndarray, base: int) -> None:
    for slot in range(step.first_slot, step.first_slot + step.places * step.writes):
        store(errors, base + slot, load(errors, base + slot) * load(slopes, slot))


@inner_kernel
def combine(step: Any, wiring: np.ndarray, values: np.ndarray, base: int) -> None:
    """Pool, or blend two slots by a gate."""
    operation, row = step.operation, step.wiring
    for slot in range(base + step.first_slot, base + step.first_slot + step.places):
        value = load(values, base + wiring[np.uintp(row)])
        if operation == BLEND:
            opened = load(values, base + wiring[np.uintp(row + 1)])
            closed = load(values, base + wiring[np.uintp(row + 2)])
            value = closed + value * (opened - closed)
        else:
            for term in range(row + 1, row + step.reads):
                other = load(values, base + wiring[np.uintp(term)])
                value = larger(value, other) if operation == MAXIMUM else value + other
            if operation == AVERAGE:
                value = value * (1 / step.reads)
        store(values, slot, value)
        row += step.reads + 1


@inner_kernel
def combine_backward(
    step: Any, wiring: np.ndarray, values: np.ndarray, errors: np.ndarray, base: int
) -> None:
    """Carry the errors back through `combine`."""
    operation, row = step.operation, step.wiring
    for slot in range(base + step.first_slot, base + step.first_slot + step.places):
        value, error = load(values, slot), load(errors, slot)
        if operation == BLEND:
            gate = base + wiring[np.uintp(row)]
            opened, closed = base + wiring[np.uintp(row + 1)], base + wiring[np.uintp(row + 2)]
            passed = error * load(values, gate)
            store(errors, gate, load(errors, gate) + error * (load(values, opened) - load(values, closed)))
            store(errors, opened, load(errors, opened) + passed)
            store(errors, closed, load(errors, closed) + (error - passed))
        else:
            share = error * (1 / step.reads)
            for term in range(row, row + step.reads):
                source = base + wiring[np.uintp(term)]
                if operation == MAXIMUM:  # The first of equal values takes all of the error.
                    share = error * (load(values, source) >= value)
                    error = error - share
                store(errors, source, load(errors, source) + share)
        row += step.reads + 1


@inner_kernel
def add_weight_gradient(
    use: Any,
    wiring: np.ndarray,
    values: np.ndarray,
    errors: np.ndarray,
    slots: int,
    groups: int,
    gradient: np.ndarray,
) -> None:
    """Add δxᵀ, summed over a layer's places and the batch's rows, for four units and two reads at a time."""
    width = use.reads + use.writes
    piece, end = (_PIECE_LANES // groups + 1) * width, use.wiring + use.places * width
    first_row = use.wiring
    while first_row < end:
        last_row = first_row + piece if first_row + piece < end else end
        for first_read in range(0, use.reads, _PIECE_READS):
            last_read = first_read + _PIECE_READS if first_read + _PIECE_READS < use.reads else use.reads
            for unit in range(0, use.writes, TILE):
                for read in range(first_read, last_read, 2):
                    ax = ay = bx = by = cx = cy = dx = dy = empty_sum()
                    row = first_row
                    while row < last_row:
                        left, right = wiring[np.uintp(row + read)], wiring[np.uintp(row + read + 1)]
                        target = wiring[np.uintp(row + use.reads + unit)]
                        for group in range(groups):
                            base = group * slots
                            x, y = load(values, base + left), load(values, base + right)
                            error = load(errors, base + target)
                            ax, ay = add_products(ax, error, x), add_products(ay, error, y)
                            error = load(errors, base + target + 1)
                            bx, by = add_products(bx, error, x), add_products(by, error, y)
                            error = load(errors, base + target + 2)
                            cx, cy = add_products(cx, error, x), add_products(cy, error, y)
                            error = load(errors, base + target + 3)
                            dx, dy = add_products(dx, error, x), add_products(dy, error, y)
                        row += width
                    for offset in range(TILE):
                        weight = use.weights + (unit + offset) * use.reads + read
                        gradient[np.uintp(weight)] += total(ax)
                        gradient[np.uintp(weight + 1)] += total(ay)
                        ax, ay, bx, by, cx, cy = bx, by, cx, cy, dx, dy
        first_row = last_row
