"""The few training rows that a saved model keeps, to compare each explained row with."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from assay.analyses.fitted import Blend, Model
from assay.data.information import coarse_codes
from assay.data.rows import Rows
from assay.data.steps.base import number_names, text_names
from assay.models.trees.shapley import MOST_BACKGROUND_ROWS

_POOL_ROWS = 20 * MOST_BACKGROUND_ROWS
_BALANCED_COLUMNS, _BALANCED_LEVELS = 50, 8
_PASSES = 3
_LEAST_WORD_ROWS = 5
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")


def choose_background(
    model: Model | Blend, rows: Rows, ranked: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    """Rows from every level of the prediction, whose means are close to those of all the rows.

    Only the features are kept, in the order of `ranked`: no id, no target, no row number, no rare word.
    """
    pool = rows.sample(_POOL_ROWS, rng).X[ranked].reset_index(drop=True)
    chosen = np.arange(len(pool))
    if len(pool) > MOST_BACKGROUND_ROWS:
        estimates = model.estimate(pool).reshape(len(pool), -1)
        order = np.lexsort([estimates.max(axis=1), estimates.argmax(axis=1)])
        strata = np.split(
            order, np.linspace(0, len(pool), MOST_BACKGROUND_ROWS + 1).round().astype(int)[1:-1]
        )
        profiles = np.hstack([3 * _standardised(estimates), _profiles(pool.iloc[:, :_BALANCED_COLUMNS])])
        chosen = _balanced(profiles, strata, rng)
    background = pool.take(chosen).reset_index(drop=True)
    for name in text_names(pool):
        background[name] = _without_rare_words(background[name], pool[name])
    for name in background.select_dtypes("category"):
        background[name] = background[name].cat.remove_unused_categories()
    return background


def _profiles(frame: pd.DataFrame) -> np.ndarray:
    """Each number, and whether each cell is in one of its column's commonest categories or intervals."""
    parts = [_standardised(frame[number_names(frame)].to_numpy(np.float64))]
    for _, cells in frame.items():
        codes = coarse_codes(cells, 4)
        common = np.argsort(-np.bincount(codes), kind="stable")[:_BALANCED_LEVELS]
        marks = codes[:, None] == common
        parts.append(marks - marks.mean(axis=0))
    return np.hstack(parts)


def _standardised(matrix: np.ndarray) -> np.ndarray:
    table = pd.DataFrame(matrix)
    table = table / table.abs().max()  # Squares of huge numbers would overflow.
    return np.nan_to_num(((table - table.mean()) / table.std()).to_numpy(), posinf=0, neginf=0)


def _balanced(profiles: np.ndarray, strata: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A row of each stratum, exchanged for another wherever that brings the sum of the profiles nearer 0."""
    chosen = np.array([rng.choice(stratum) for stratum in strata])
    for _ in range(_PASSES):
        for place, stratum in enumerate(strata):
            others = profiles[np.delete(chosen, place)].sum(axis=0)
            chosen[place] = stratum[np.square(others + profiles[stratum]).sum(axis=1).argmin()]
    return chosen


def _without_rare_words(texts: pd.Series, pool: pd.Series) -> pd.Series:
    """Names, addresses and telephone numbers are rare words. Chinese is taken two characters at a time."""
    rows_with = Counter(word for text in pool.dropna() for word in set(_WORD.findall(text.casefold())))

    def kept(word: re.Match[str]) -> str:
        return word[0] if rows_with[word[0].casefold()] >= _LEAST_WORD_ROWS else ""

    return texts.map(lambda text: _WORD.sub(kept, text), na_action="ignore").astype(texts.dtype)
