"""Text as tf-idf weights of its words, its pairs of words and its runs of characters."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import CountVectorizer

from assay.codec import storable
from assay.models.text.values import find

# Chinese and Japanese put no spaces between words, so each character is a token and most words are pairs.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[^\W{_UNSPACED}]+|\S"
_SPACE_WITHIN_WORD = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
_word_ngrams = CountVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), lowercase=False).build_analyzer()
_character_ngrams = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4), lowercase=False).build_analyzer()

# Spelling tells most in a short text. A long one has words enough.
_SPELLED_CHARACTERS = 300
_READ_CHARACTERS = 5_000
_LEARNED_CHARACTERS = 5_000_000
_BATCH_TEXTS = 2_000
_NO_KEYS = np.empty(0, np.uint32)
_CHARACTER_KEYS = 2**32
"""The keys of words are below this, and those of characters from it on."""


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_READ_CHARACTERS]).casefold()


def phrases(text: str) -> list[str]:
    """The words and pairs of words, without regard to case or width.

    >>> phrases("Ｆｒｅｅ 发票")
    ['free', '发', '票', 'free 发', '发 票']
    """
    return _word_ngrams(_plain(text))


def phrase_key(phrase: str) -> int:
    return crc32(phrase.encode())


def phrase_names(keys: Iterable[int], texts: Iterable[str]) -> dict[int, str]:
    """The phrase behind each of these keys of words, found in the texts that they were learned from."""
    wanted = set(keys)
    names: dict[int, str] = {}
    for text in texts:
        if not wanted:
            break
        if not wanted.isdisjoint(_word_keys(text).tolist()):
            names |= {key: phrase for phrase in phrases(text) if (key := phrase_key(phrase)) in wanted}
            wanted -= names.keys()
    return {key: _SPACE_WITHIN_WORD.sub("", phrase) for key, phrase in names.items()}


def _hashed(ngrams: list[str]) -> np.ndarray:
    return np.sort(np.fromiter(set(map(crc32, map(str.encode, ngrams))), np.uint32))


# Every fit of a study meets the same texts, and cutting them up is most of the work.
@lru_cache(maxsize=2**17)
def _word_keys(text: str) -> np.ndarray:
    return _hashed(phrases(text))


@lru_cache(maxsize=2**17)
def _character_keys(text: str) -> np.ndarray:
    return _hashed(_character_ngrams(_plain(text[:_SPELLED_CHARACTERS])))


def _all_keys(texts: Sequence[str], words_only: bool) -> tuple[np.ndarray, np.ndarray]:
    """The keys of all the texts, and the owner of each: 2i for text i's words, 2i + 1 for its runs."""
    parts = []
    for text in texts:
        parts += [_word_keys(text), _NO_KEYS if words_only else _character_keys(text)]
    owners = np.arange(len(parts), dtype=np.int32).repeat([len(part) for part in parts])
    return np.concatenate([_NO_KEYS, *parts]) + (owners & 1) * np.int64(_CHARACTER_KEYS), owners


@storable
@dataclass(frozen=True)
class Ngrams:
    """A vocabulary. An n-gram counts once in a text, and the words and the runs each have length 1."""

    keys: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Sequence[str], most: int, words_only: bool = False) -> Self:
        """The commonest n-grams among those that two of the texts share."""
        characters = sum(min(len(text), _READ_CHARACTERS) for text in texts)
        words_only = words_only or characters > _SPELLED_CHARACTERS * len(texts)
        texts = texts[:: 1 + characters // _LEARNED_CHARACTERS]
        keys, counts = np.unique(_all_keys(texts, words_only)[0], return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))])
        return cls(keys[kept], (1 + np.log((1 + len(texts)) / (1 + counts[kept]))).astype(np.float32))

    @property
    def word_count(self) -> int:
        """The phrases come first in the vocabulary."""
        return int(self.keys.searchsorted(_CHARACTER_KEYS))

    def matrix(self, texts: Sequence[str], dtype: type = np.float64) -> csr_array:
        if len(texts) > _BATCH_TEXTS:  # The keys of a batch take several times the memory of its result.
            starts = range(0, len(texts), _BATCH_TEXTS)
            return vstack([self.matrix(texts[at : at + _BATCH_TEXTS], dtype) for at in starts], "csr")
        keys, owners = _all_keys(texts, words_only=self.word_count == len(self.keys))
        columns = find(keys, self.keys)
        known = columns >= 0
        columns, owners = columns[known].astype(np.int32), owners[known]
        weights = self.idf[columns].astype(dtype)
        weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        ends = owners.searchsorted(np.arange(0, 2 * len(texts) + 1, 2, dtype=np.int32)).astype(np.int32)
        return csr_array((weights, columns, ends), shape=(len(texts), len(self.keys)))
