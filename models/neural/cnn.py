"""The convolutional network."""

import math
from dataclasses import dataclass

import numpy as np

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, check_counts
from assay.models.docstrings import with_inherited_docs
from assay.models.neural.estimator import NetworkClassifier
from assay.models.neural.layers import POOLINGS, NetworkBuilder


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class CNNClassifier(NetworkClassifier):
    """A convolution and a pooling for each of `filters`, then dense layers and a softmax.

    A row is an image written line by line, with a pixel's channels together. Each channel is standardised.

    Parameters
    ----------
    image_shape : tuple of int or None
        (height, width) or (height, width, channels). None is a square if the columns allow, or else one
        line.
    filters : tuple of int
        The output channels of each convolution.
    kernel_size, pool_size : int
        The side of a filter, and of a pooling window.
    pooling : {"max", "average"}
        What is kept of each window.
    hidden_layer_sizes : tuple of int
        The units of each dense layer.

    Attributes
    ----------
    image_shape_, map_shapes_
        (height, width, channels) of the image, and after each pooling.

    Examples
    --------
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

    def _hidden_layers(self, builder: NetworkBuilder, activation: int, X: np.ndarray) -> np.ndarray:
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
