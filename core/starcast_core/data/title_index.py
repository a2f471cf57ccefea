"""Finding movies by title, whatever the case, accents and order of words."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.data.ids import Texts

_ARTICLES = {"the", "a", "an"}
_MARKS = re.compile(r"[\u0300-\u036f'’]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Kana and Han have no spaces.
_BRACKETED = re.compile(r"\([^()]*\)")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def split_words(text: str) -> list[str]:
    """The words of a text, in lower case and without accents or apostrophes."""
    plain = text.casefold()
    if not plain.isascii():
        plain = unicodedata.normalize("NFKD", plain).casefold().translate(_UNACCENTED)
    return _WORD.findall(_MARKS.sub("", plain))


def words_of(text: str) -> set[str]:
    """The distinct ones of `split_words`."""
    return set(split_words(text))


@dataclass(frozen=True, eq=False)
class TitleIndex:
    """An inverted index: `words[n]` is in the titles `rows[starts[n] : starts[n + 1]]`.

    The words are sorted. `lengths` counts each title's words, less articles and bracketed text.
    """

    words: Texts
    starts: Ints
    rows: Ints
    lengths: Ints

    @classmethod
    def of(cls, titles: Sequence[str]) -> Self:
        rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, title in enumerate(titles):
            for word in words_of(title):
                rows[word].append(row)
        words = sorted(rows)
        lengths = [len(words_of(_BRACKETED.sub("", title)) - _ARTICLES) for title in titles]
        return cls(
            Texts.of(words),
            starts_of([len(rows[word]) for word in words]),
            np.fromiter(chain.from_iterable(rows[word] for word in words), np.int32),
            np.array(lengths, np.int16),
        )

    def scores(self, query: str) -> Floats:
        """How well each title matches the query. Shape: (titles,).

        A title scores 2 if it is just the query's words, 1 if it has them all, 0 if it has words
        that begin with them, and otherwise -inf.
        """
        words = words_of(query)
        words = words - _ARTICLES or words
        as_prefix, as_word = np.zeros((2, len(self.lengths)), np.int16)
        for word in words:
            first, last = (bisect_left(self.words, key) for key in (word, word + "\U0010ffff"))
            as_prefix[self.rows[self.starts[first] : self.starts[last]]] += 1
            if first < last and self.words[first] == word:
                as_word[self.rows[self.starts[first] : self.starts[first + 1]]] += 1
        scores = np.full(len(as_prefix), -np.inf, np.float32)
        found = (as_prefix == (len(words) or -1)).nonzero()[0]
        scores[found] = (as_word[found] == len(words)) * (1 + (self.lengths[found] <= len(words)))
        return scores
