"""The convolutional network."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from assay.errors import InputError
from assay.language import say
from assay.models.base import Form, Plan, Settings, Shape
from assay.models.checks import check_choice, check_count, check_counts
from assay.models.neural.budget import FIT_PRODUCTS, budget_for
from assay.models.neural.estimator import NetworkClassifier
from assay.models.neural.layers import POOLINGS, NetworkBuilder


@dataclass(eq=False, repr=False, kw_only=True)
class CNNClassifier(NetworkClassifier):
    """A convolution and a pooling for each of `filters`, then dense layers and a softmax.

    Each row is an image of `image_shape`, (height, width) or (height, width, channels), written line by line
    with a pixel's channels together. Without a shape it is a square if the columns allow, or else one line.
    Each channel is standardised as a whole. `pooling` is "max" or "average".

    >>> upright = [np.outer(np.ones(4), line).ravel() for line in np.eye(4)]
    >>> flat = [np.outer(line, np.ones(4)).ravel() for line in np.eye(4)]
    >>> model = CNNClassifier(image_shape=(4, 4), max_iter=50, random_state=0)
    >>> "".join(model.fit(upright + flat, list("||||----")).predict(upright + flat))
    '||||----'
    """

    image_shape: tuple[int, ...] | None = None
    filters: tuple[int, ...] = (8, 16)
    kernel_size: int = 3
    pooling: str = "max"
    pool_size: int = 2
    hidden_layer_sizes: tuple[int, ...] = (64,)
    batch_size: int | str = 32
    learning_rate: str = "cosine"
    learning_rate_init: float = 5e-3
    max_iter: int = 10

    takes: ClassVar[Form] = "design"

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        if shape.layout is None or len(shape.layout) != 3:
            return Plan(
                skip=say("The columns are not declared to be an image. Set layout.image if they are.")
            )
        height, width, channels = shape.layout
        row_products = height * width * (72 * channels + 352)  # The default layers, for each pixel.
        epochs = min(max(8, 40_000 // max(shape.rows, 1)), 60)
        # On images it is the likely winner, so it may take longer than other candidates.
        budget = budget_for(shape.rows, row_products, epochs, 3 * FIT_PRODUCTS)
        search: list[Settings] = [{}, {"filters": (16,)}, {"pooling": "average"}]
        return Plan({"image_shape": shape.layout} | budget.settings(0.1), search, budget.max_rows)

    def _hidden_layers(self, builder: NetworkBuilder, activation: int) -> np.ndarray:
        self.image_shape_ = self._image_shape(len(builder.inputs))
        size, window = check_count("kernel_size", self.kernel_size), check_count("pool_size", self.pool_size)
        pooling = POOLINGS[check_choice("pooling", self.pooling, POOLINGS)]
        features = builder.inputs.reshape(self.image_shape_)
        self.map_shapes_ = []
        for filters in check_counts("filters", self.filters):
            features = builder.pool(builder.convolve(features, filters, size, activation), window, pooling)
            self.map_shapes_.append(features.shape)
        for units in check_counts("hidden_layer_sizes", self.hidden_layer_sizes):
            features = builder.dense(features.ravel(), units, activation)
        return features

    def _image_shape(self, columns: int) -> tuple[int, ...]:
        if self.image_shape is None:
            side = math.isqrt(columns)
            return (side, side, 1) if side * side == columns else (1, columns, 1)
        shape = check_counts("image_shape", self.image_shape)
        if len(shape) not in (2, 3) or math.prod(shape) != columns:
            raise InputError(
                f"image_shape is {self.image_shape!r}, but there are {columns} columns. "
                "Give (height, width) or (height, width, channels), whose product is the number of columns."
            )
        return (*shape, 1)[:3]

    def _channels(self) -> int:
        return self.image_shape_[2]

    def _describe(self) -> tuple[list[str], list[str]]:
        reading = say(
            "Reads each row as an image of {shape} (height, width, channels). Each filter sees "
            "{size} x {size} pixels and uses the same weights all over the image, so there are few to learn.",
            shape=_by(self.image_shape_),
            size=self.kernel_size,
        )
        if self.pooling == "max":
            pooling = say("Max pooling keeps the strongest response in each window, which favours edges.")
        else:
            pooling = say(
                "Average pooling keeps the mean response in each window, which favours whole areas."
            )
        names = [
            say("Convolution {number}, pooled to {shape}", number=number, shape=_by(shape))
            for number, shape in enumerate(self.map_shapes_, 1)
        ]
        dense = range(1, len(self.network_.layers) - len(names))
        return [reading, pooling], names + [say("Hidden layer {number}", number=number) for number in dense]


def _by(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
