"""Forward and backward propagation through the steps of `layers`, for a group of sixteen rows.

`values` holds each slot's lanes and `errors` the loss's derivative by them. A group's slots start at `base`.
"""

from typing import Any

import numpy as np

from assay.models.elementary import exp
from assay.models.neural.lanes import (
    LANES,
    add_products,
    empty_sum,
    larger,
    load,
    repeated,
    store,
    total,
    zeros,
)
from assay.models.neural.layers import AVERAGE, BLEND, MAXIMUM, RELU, SIGMOID, TANH, TILE
from assay.models.threads import inner_kernel

# Weight gradients are summed in pieces of this many lanes by this many reads, which stay in the cache.
_PIECE_LANES, _PIECE_READS = 32, 16
_ONE = np.float32(1)  # A plain 1 would widen the sum to double precision.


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
def finish_forward(step: Any, wiring: np.ndarray, values: np.ndarray, base: int) -> None:
    """Apply the activation to the sums, or pool, or blend two slots by a gate."""
    operation, row = step.operation, step.wiring
    first, last = base + step.first_slot, base + step.first_slot + step.places * step.writes
    if operation in (SIGMOID, TANH):
        cells = values[first * LANES : last * LANES]
        scale = np.float32(1 if operation == SIGMOID else 2)  # tanh(x) = 2 σ(2x) - 1
        for cell in range(len(cells)):
            cells[cell] = scale / (_ONE + single_exp(-scale * cells[cell])) - (scale - _ONE)
        return
    for slot in range(first, last):
        value = load(values, slot)
        if operation == RELU:
            value = larger(value, zeros())
        elif operation == BLEND:
            gate = load(values, base + wiring[np.uintp(row)])
            opened = load(values, base + wiring[np.uintp(row + 1)])
            closed = load(values, base + wiring[np.uintp(row + 2)])
            value = closed + gate * (opened - closed)
        elif operation >= MAXIMUM:
            value = load(values, base + wiring[np.uintp(row)])
            for term in range(row + 1, row + step.reads):
                other = load(values, base + wiring[np.uintp(term)])
                value = larger(value, other) if operation == MAXIMUM else value + other
            if operation == AVERAGE:
                value = value * (1 / step.reads)
        store(values, slot, value)
        row += step.reads + 1


@inner_kernel
def start_backward(step: Any, wiring: np.ndarray, values: np.ndarray, errors: np.ndarray, base: int) -> None:
    """Carry the errors back through `finish_forward`."""
    operation, row = step.operation, step.wiring
    for slot in range(base + step.first_slot, base + step.first_slot + step.places * step.writes):
        value, error = load(values, slot), load(errors, slot)
        if operation == RELU:
            store(errors, slot, error * (value > 0.0))
        elif operation == SIGMOID:
            store(errors, slot, error * value * (1.0 - value))
        elif operation == TANH:
            store(errors, slot, error * (1.0 - value * value))
        elif operation == BLEND:
            gate = base + wiring[np.uintp(row)]
            opened, closed = base + wiring[np.uintp(row + 1)], base + wiring[np.uintp(row + 2)]
            passed = error * load(values, gate)
            store(errors, gate, load(errors, gate) + error * (load(values, opened) - load(values, closed)))
            store(errors, opened, load(errors, opened) + passed)
            store(errors, closed, load(errors, closed) + (error - passed))
        elif operation >= MAXIMUM:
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
