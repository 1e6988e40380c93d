"""Replace free text with a few columns that a reader understands: whether it has a word."""

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import ndtri, xlogy

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, derived_names, taken, text_names, with_matrix
from assay.data.steps.crossfitting import target_columns
from assay.language import listed, say
from assay.models.text.ngrams import Ngrams, phrase_names
from assay.models.text.values import distinct_values
from assay.models.threads import one_blas_thread

_MOST_PHRASES = 2_000
_ENOUGH_ROWS = 10_000
_LEAST_ROWS = 5
_FALSE_ALARMS = 0.01
_SAME_CORRELATION = 0.9


class MarkWords(Step):
    """Replace each `str` column with 0/1 columns for the words, or pairs of words, that tell most.

    A word must be related to the target beyond chance, allowing for the number of words tried. So a column
    of idle remarks leaves nothing behind, and nor does any text where there is no target. If that would
    leave the table without columns, it gets the commonest words and the length of the text.

    Parameters
    ----------
    max_words
        The most words of one column.

    Attributes
    ----------
    words_
        For each text column, the vocabulary of its chosen words.
    lengths_
        Whether each text's length is a column too.
    names_
        The added columns.

    Examples
    --------
    >>> X = pd.DataFrame({"note": ["Win cash", "see you"] * 20})
    >>> MarkWords(max_words=1).fit_transform(X, ["spam", "ham"] * 20).iloc[:2, 0].nunique()
    2
    """

    def __init__(self, max_words: int = 30) -> None:
        self.max_words = max_words

    def is_costly(self, X: pd.DataFrame) -> bool:
        return bool(text_names(X))

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.words_: dict[str, Ngrams] = {}
        self.names_: list[str] = []
        self.lengths_ = False
        if not (names := text_names(rows.X)):
            return rows
        some = taken(rows, np.arange(0, len(rows.X), 1 + len(rows.X) // _ENOUGH_ROWS))
        target = target_columns(some)[0]
        keys = {name: self._telling_keys(some.X[name], target) for name in names}
        self.lengths_ = len(names) == rows.X.shape[1] and not any(map(len, keys.values()))
        wanted = []
        for name in names:
            texts = distinct_values(some.X[name])[1]
            own = Ngrams.learn(texts, self.max_words, words_only=True).keys if self.lengths_ else keys[name]
            self.words_[name] = Ngrams(own, np.ones(len(own), np.float32))
            phrases = phrase_names(own.tolist(), texts)
            parts = [f"has {phrases[key]}" for key in own.tolist()] + ["length"] * self.lengths_
            wanted += [(f"{name} ({part})", name) for part in parts]
        parents = derived_names(rows.X, wanted)
        self.names_ = list(parents)
        return derived(rows, self.apply(rows.X), parents)

    def _telling_keys(self, column: pd.Series, target: np.ndarray) -> np.ndarray:
        if not target.size:
            return np.empty(0, np.int64)
        texts = column.fillna("").tolist()
        vocabulary = Ngrams.learn(texts, _MOST_PHRASES, words_only=True)
        has_word = vocabulary.matrix(texts).sign().tocsc()
        # Ranks, so that a word does not stand out for being in the one row with an extreme target.
        scores = _z_scores(has_word, pd.DataFrame(target).rank().to_numpy())
        threshold = -ndtri(_FALSE_ALARMS / 2 / max(len(scores), 1) / target.shape[1])
        best = np.argsort(-scores, kind="stable")[: min((scores > threshold).sum(), 10 * self.max_words)]
        phrases = phrase_names(vocabulary.keys[best].tolist(), texts)
        words = {place: phrases[key] for place, key in zip(best, vocabulary.keys[best].tolist(), strict=True)}
        # Punctuation makes no readable column. Of equals the longer wins: a Chinese word over its characters.
        ranked = [place for place, word in words.items() if word.replace(" ", "").isalnum()]
        ranked.sort(key=lambda place: (-scores[place], -len(words[place])))
        return np.sort(vocabulary.keys[ranked][_unlike(has_word[:, ranked].toarray())[: self.max_words]])

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.words_:
            return X
        blocks = []
        for name, words in self.words_.items():
            codes, texts = distinct_values(X[name])
            blocks.append((words.matrix(texts).toarray() > 0)[codes])
            if self.lengths_:
                blocks.append(np.array([len(text) for text in texts])[codes, None])
        return with_matrix(X, self.names_, np.hstack(blocks, dtype=np.float64), without=self.words_)

    def describe(self) -> list[Block]:
        if not self.words_:
            return []
        if not self.names_:
            text = say("The course's methods leave out the free text in {names}.", names=listed(self.words_))
        else:
            text = say("For the course's methods, free text became {names}.", names=listed(self.names_, 12))
        return [Text(text)]


def _unlike(columns: np.ndarray) -> list[int]:
    """Each column that repeats no earlier one. "credit" and "credit card" may be one column twice."""
    standard = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    with one_blas_thread():
        correlations = np.abs(standard.T @ standard) / len(columns)
    chosen: list[int] = []
    for place, with_others in enumerate(correlations):
        if (with_others[chosen] < _SAME_CORRELATION).all():
            chosen.append(place)
    return chosen


def _z_scores(has_word: csc_array, target: np.ndarray) -> np.ndarray:
    """Each word's largest association with a column of the target, as a normal deviate under chance.

    This is the root of the likelihood ratio for a 0/1 column, since the usual test finds rare words in rare
    classes far too often.
    """
    rows, counts = len(target), has_word.sum(axis=0)[:, None]
    low, spread = target.min(axis=0), np.ptp(target, axis=0)
    unit = (target - low) / np.where(spread > 0, spread, 1)
    inside, total = has_word.T @ unit, unit.sum(axis=0)

    def log_likelihood(hits: np.ndarray, size: np.ndarray | int) -> np.ndarray:
        misses = np.maximum(size - hits, 0)
        return xlogy(hits, hits) + xlogy(misses, misses) - xlogy(size, size)

    outside = np.maximum(total - inside, 0)
    gain = (
        log_likelihood(inside, counts) + log_likelihood(outside, rows - counts) - log_likelihood(total, rows)
    )
    # Ranks vary less than 0/1 values of the same mean do.
    dispersion = unit.var(axis=0) / np.maximum(total / rows * (1 - total / rows), 1e-12)
    scores = np.sqrt(2 * np.maximum(gain, 0) / np.where(dispersion > 0, dispersion, np.inf)).max(axis=1)
    return np.where(np.minimum(counts, rows - counts)[:, 0] >= _LEAST_ROWS, scores, 0)
