"""Reduce free text, and the spelling of many-valued categories, to a few numbers."""

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import (
    Step,
    categories,
    derived,
    derived_names,
    text_names,
    with_matrix,
    wordy_names,
)
from assay.data.steps.crossfitting import is_related, target_columns
from assay.language import listed, say
from assay.models.text.ngrams import Ngrams
from assay.models.text.values import distinct_values
from assay.models.threads import one_blas_thread

_MOST_NGRAMS = 5_000
_ENOUGH_TEXTS = 10_000
_MEASURED_CHARACTERS = 300
_MEASURES = ["length", "share of digits", "share of capitals"]


class EncodeText(Step):
    """Latent semantic analysis: the leading singular vectors of the tf-idf weights of n-grams.

    A `str` column is replaced by its components, its length and its shares of digits and of capitals. A
    category of over 30 values stays, and gains components, so that values which are spelled alike are close.
    Given a target, the components of a column are kept only if they are related to it beyond chance.

    Parameters
    ----------
    text_components
        The most components of a column of free text.
    spelling_components
        The most components of a many-valued category.

    Attributes
    ----------
    columns_, texts_
        The columns that are encoded, and those of them that are free text.
    ngrams_, axes_
        For each column with components, its vocabulary and a matrix with a column for each component.
    names_
        The added columns.
    """

    def __init__(self, text_components: int = 32, spelling_components: int = 12) -> None:
        self.text_components = text_components
        self.spelling_components = spelling_components

    def is_costly(self, X: pd.DataFrame) -> bool:
        return bool(wordy_names(X))

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.texts_ = text_names(rows.X)
        self.columns_: list[str] = []
        self.ngrams_: dict[str, Ngrams] = {}
        self.axes_: dict[str, np.ndarray] = {}
        wanted, blocks = [], []
        for name in wordy_names(rows.X):
            if name not in self.texts_ and categories(rows.X[name]).categories.dtype.kind in "fiu":
                continue  # Numbers have an order, and no spelling.
            is_text, (codes, texts) = name in self.texts_, distinct_values(rows.X[name])
            most = self.text_components if is_text else self.spelling_components
            ngrams, axes = _leading_axes(texts, most, rng)
            components, parts = _components(texts, ngrams, axes)[codes], []
            if axes.size and (rows.y is None or is_related(components, target_columns(rows)[0])):
                self.ngrams_[name], self.axes_[name] = ngrams, axes
                word = "topic" if is_text else "spelling"
                parts += [f"{word} {place + 1}" for place in range(axes.shape[1])]
                blocks.append(components)
            if is_text:
                parts += _MEASURES
                blocks.append(_measures(texts)[codes])
            if parts:
                self.columns_.append(name)
            wanted += [(f"{name} ({part})", name) for part in parts]
        parents = derived_names(rows.X, wanted)
        self.names_ = list(parents)
        if not blocks:
            return rows
        return derived(rows, with_matrix(rows.X, self.names_, np.hstack(blocks), self.texts_), parents)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.columns_:
            return X
        blocks = []
        for name in self.columns_:
            codes, texts = distinct_values(X[name])
            if name in self.ngrams_:
                blocks.append(_components(texts, self.ngrams_[name], self.axes_[name])[codes])
            if name in self.texts_:
                blocks.append(_measures(texts)[codes])
        return with_matrix(X, self.names_, np.hstack(blocks), without=self.texts_)

    def describe(self) -> list[Block]:
        if not self.columns_:
            return []
        text = say(
            "For forests, boosting, networks and kernels, the words and spelling of {names} became {count} "
            "numeric columns.",
            names=listed(self.columns_),
            count=len(self.names_),
        )
        return [Text(text)]


def _leading_axes(texts: list[str], most: int, rng: np.random.Generator) -> tuple[Ngrams, np.ndarray]:
    texts = texts[:: 1 + len(texts) // _ENOUGH_TEXTS]
    ngrams = Ngrams.learn(texts, _MOST_NGRAMS)
    # With a component for every few values, the components would only name the values.
    if not (count := min(most, len(texts) // 4, len(ngrams.keys))):
        return ngrams, np.empty((len(ngrams.keys), 0), np.float32)
    seed = int(rng.integers(2**32))
    with one_blas_thread():
        axes = randomized_svd(ngrams.matrix(texts, np.float32), count, n_iter=2, random_state=seed)[2]
    return ngrams, np.ascontiguousarray(axes.T)


def _components(texts: list[str], ngrams: Ngrams, axes: np.ndarray) -> np.ndarray:
    return (ngrams.matrix(texts, np.float32) @ axes).astype(np.float64)


def _measures(texts: list[str]) -> np.ndarray:
    measures = np.zeros((len(texts), len(_MEASURES)))
    for row, text in zip(measures, texts, strict=True):
        if start := text[:_MEASURED_CHARACTERS]:
            row[:] = len(text), sum(map(str.isdigit, start)), sum(map(str.isupper, start))
            row[1:] /= len(start)
    return measures
