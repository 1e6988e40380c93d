"""The layer library. A network is a list of steps, each of which reads numbered slots and fills new ones.

A slot holds one unit's value. Layers take and return arrays of slot numbers, so NumPy's reshaping, padding
and windowing describe the wiring: a convolution is a dense layer applied at many places, and a recurrent
layer is one applied at many times. One pair of kernels then runs every network forwards and backwards.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from assay.codec import storable
from assay.models.neural.lanes import LANES, aligned_zeros

ZERO, ONE, FIRST_INPUT = range(3)
"""Slots that hold 0 (for padding), 1 (for biases) and the first column."""
IDENTITY, RELU, SIGMOID, TANH, MAXIMUM, AVERAGE, BLEND, SILU, SINE = range(9)
"""What a step does. MAXIMUM, AVERAGE and BLEND combine slots. The others activate a weighted sum."""
ACTIVATIONS = {
    "relu": RELU,
    "logistic": SIGMOID,
    "sigmoid": SIGMOID,
    "tanh": TANH,
    "identity": IDENTITY,
    "silu": SILU,
}
POOLINGS = {"max": MAXIMUM, "average": AVERAGE}
TILE = 4
"""Kernels take this many units at once. Layers are filled up with units whose weights stay 0."""
EMBEDDING_SIZE, _WAVES = 4, 15
"""Features for each embedded column, and the waves behind them. With the bias, these fill whole tiles."""

STEP = np.dtype(
    [
        ("operation", np.int64),
        ("wiring", np.int64),  # Where its rows start: one a place, of `reads` and then `writes` slots.
        ("places", np.int64),
        ("reads", np.int64),
        ("writes", np.int64),
        ("first_slot", np.int64),  # The slots that a step fills are consecutive.
        ("weights", np.int64),  # Where its matrix, writes x reads, starts among the parameters.
        ("fixed", np.int64),  # How many of the first reads are inputs, which need no gradient.
    ],
    align=True,
)


@storable
class LayerWeights(NamedTuple):
    """Where a layer's matrix lies among the parameters. Its last used column is the bias."""

    start: int
    inputs: int
    units: int

    def view(self, parameters: np.ndarray) -> np.ndarray:
        rows, columns = _filled(self.units), _filled(self.inputs + 1)
        matrix = parameters[self.start : self.start + rows * columns].reshape(rows, columns)
        return matrix[: self.units, : self.inputs + 1]


@storable
class WiredNetwork(NamedTuple):
    """`uses` has a record for each layer with weights, spanning every place and time that it is applied."""

    steps: np.ndarray
    uses: np.ndarray
    wiring: np.ndarray
    slots: int
    first_output: int
    outputs: int
    layers: list[LayerWeights]
    parameters: np.ndarray

    @property
    def embedding_layers(self) -> int:
        """They come first, two for each embedded column: its waves, and their weighted sums."""
        return 2 * int((self.uses["operation"] == SINE).sum())


@dataclass
class _Layer:
    operation: int
    weights: LayerWeights | None = None
    bound: float = 0.0
    """The largest size of a weight at the start."""
    applied: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """The slots read and written (a row per place), by the number of the step."""


class NetworkBuilder:
    """Stacks layers on `inputs`, the slots of the columns.

    >>> network = NetworkBuilder(columns=36)
    >>> image = network.convolve(network.inputs.reshape(6, 6, 1), filters=5, size=3, activation=RELU)
    >>> network.pool(image, size=2, operation=MAXIMUM).shape
    (3, 3, 5)
    """

    def __init__(self, columns: int) -> None:
        self._slots = FIRST_INPUT
        self._steps = self._parameters = 0
        self._layers: list[_Layer] = []
        self._gain = 1.0
        self.inputs = self._take_slots(columns)

    def dense(self, sources: np.ndarray, units: int, activation: int) -> np.ndarray:
        """f(Wx + b), where x is the last axis. Other axes are places that share W and b."""
        return self._connect(self._weighted(sources.shape[-1], units, activation), sources)

    def embed(self, source: int, frequency: float) -> np.ndarray:
        """Features of one number: weighted sums of waves sin 2π(wx + b), with |w| < frequency at first."""
        waves = self._weighted(1, _WAVES, SINE)
        waves.bound = frequency
        return self.dense(self._connect(waves, np.array([source])), EMBEDDING_SIZE, IDENTITY)

    def convolve(self, image: np.ndarray, filters: int, size: int, activation: int) -> np.ndarray:
        """Slide over (height, width, channels), with zeros around it so that the size is kept."""
        margin = ((size - 1) // 2, size // 2)
        padded = np.pad(image, (margin, margin, (0, 0)), constant_values=ZERO)
        windows = sliding_window_view(padded, (size, size, image.shape[2]))
        return self.dense(windows.reshape(*image.shape[:2], -1), filters, activation)

    def pool(self, image: np.ndarray, size: int, operation: int) -> np.ndarray:
        """Reduce each whole window. A side shorter than the window is taken as one."""
        height, width = min(size, image.shape[0]), min(size, image.shape[1])
        windows = sliding_window_view(image, (height, width, 1))[::height, ::width]
        return self._combine(operation, windows.reshape(*windows.shape[:3], -1))

    def recur(self, sequence: np.ndarray, units: int, activation: int) -> np.ndarray:
        """The last state of h = f(W[x, h] + b) over (steps, channels), starting from h = 0."""
        self._gain = 0.6  # From Glorot's full size, a plain state can saturate and fail to learn.
        layer = self._weighted(sequence.shape[1] + units, units, activation)
        state = np.full(units, ZERO)
        for inputs in sequence:
            state = self._connect(layer, np.concatenate([inputs, state]))
        return state

    def recur_gated(self, sequence: np.ndarray, units: int, activation: int) -> np.ndarray:
        """The last state of a GRU: r, z = σ(U[x, h] + a) and h = z h + (1 - z) f(W[x, r h] + b)."""
        gates = self._weighted(sequence.shape[1] + units, 2 * units, SIGMOID)
        proposal = self._weighted(sequence.shape[1] + units, units, activation)
        state = nothing = np.full(units, ZERO)
        for inputs in sequence:
            reset, keep = self._connect(gates, np.concatenate([inputs, state])).reshape(2, units)
            recalled = self._combine(BLEND, np.column_stack([reset, state, nothing]))
            proposed = self._connect(proposal, np.concatenate([inputs, recalled]))
            state = self._combine(BLEND, np.column_stack([keep, state, proposed]))
        return state

    def finish(self, features: np.ndarray, outputs: int, random: np.random.RandomState) -> WiredNetwork:
        """Add a linear output layer and draw the weights. Of two outputs the first is 0: a logistic unit."""
        zero = self._take_slots(1)[0]
        units = self.dense(features.ravel(), 1 if outputs == 2 else outputs, IDENTITY)
        parameters = aligned_zeros(_filled(self._parameters, LANES))
        steps, uses, rows, length = np.zeros(self._steps, STEP), [], [], 0
        for layer in self._layers:
            for number, (reads, writes) in layer.applied.items():
                start = layer.weights.start if layer.weights else 0
                fixed = (reads <= self.inputs[-1]).all(axis=0).cumprod().sum() // TILE * TILE
                sizes = (*reads.shape, writes.shape[1])
                steps[number] = (layer.operation, length, *sizes, writes[0, 0], start, fixed)
                rows.append(np.hstack([reads, writes]).ravel())
                length += len(rows[-1])
            if layer.weights:
                _draw_weights(
                    layer.weights.view(parameters), self._gain * layer.bound, layer.operation, random
                )
                uses.append(steps[next(iter(layer.applied))].copy())
                uses[-1]["places"] *= len(layer.applied)
        return WiredNetwork(
            steps=steps,
            uses=np.array(uses, STEP),
            wiring=np.concatenate(rows).astype(np.uint32),
            slots=self._slots | 1,  # An odd stride spreads groups of rows over the cache's sets.
            first_output=int(zero if outputs == 2 else units[0]),
            outputs=outputs,
            layers=[layer.weights for layer in self._layers if layer.weights],
            parameters=parameters,
        )

    def _weighted(self, inputs: int, units: int, activation: int) -> _Layer:
        glorot_bound = np.sqrt(6 / (inputs + units))
        self._layers.append(_Layer(activation, LayerWeights(self._parameters, inputs, units), glorot_bound))
        self._parameters += _filled(units) * _filled(inputs + 1)
        return self._layers[-1]

    def _connect(self, layer: _Layer, sources: np.ndarray) -> np.ndarray:
        assert layer.weights is not None
        _, inputs, units = layer.weights
        reads = np.full((sources.size // inputs, _filled(inputs + 1)), ZERO)
        reads[:, :inputs], reads[:, inputs] = sources.reshape(-1, inputs), ONE
        return self._apply(layer, reads, _filled(units))[:, :units].reshape(*sources.shape[:-1], units)

    def _combine(self, operation: int, sources: np.ndarray) -> np.ndarray:
        self._layers.append(_Layer(operation))
        return self._apply(self._layers[-1], sources.reshape(-1, sources.shape[-1]), 1).reshape(
            sources.shape[:-1]
        )

    def _apply(self, layer: _Layer, reads: np.ndarray, units: int) -> np.ndarray:
        writes = self._take_slots(len(reads) * units).reshape(-1, units)
        layer.applied[self._steps] = reads, writes
        self._steps += 1
        return writes

    def _take_slots(self, count: int) -> np.ndarray:
        self._slots += count
        return np.arange(self._slots - count, self._slots)


def _filled(count: int, multiple: int = TILE) -> int:
    return -(-count // multiple) * multiple


def _draw_weights(matrix: np.ndarray, bound: float, operation: int, random: np.random.RandomState) -> None:
    """Drawn in scikit-learn's order, so that one seed gives both the same start."""
    matrix[:] = random.uniform(-bound, bound, matrix.T.shape).T
    if operation == SINE:
        matrix[:, -1] = random.uniform(-0.5, 0.5, len(matrix))  # The phases cover a whole turn.
