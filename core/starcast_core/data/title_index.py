"""The words of titles, whatever their case and accents. `title_search.py` finds movies by them."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from starcast_core.arrays import Ints, starts_of
from starcast_core.data.ids import Texts

ARTICLES = {"the", "a", "an"}
_MARKS = re.compile(r"[\u0300-\u036f'’]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Kana and Han have no spaces.
_COMPOUND = re.compile(r"\w+(?:[-.*/·]\w+)+")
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

    The words are sorted. From format 7 on, they include "spiderman" for "Spider-Man". `lengths`
    counts each title's words, less articles and bracketed text.
    """

    words: Texts
    starts: Ints
    rows: Ints
    lengths: Ints

    @classmethod
    def of(cls, titles: Sequence[str]) -> Self:
        rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, title in enumerate(titles):
            compounds = ("".join(split_words(own)) for own in _COMPOUND.findall(title))
            for word in words_of(title).union(filter(None, compounds)):
                rows[word].append(row)
        words = sorted(rows)
        lengths = [len(words_of(_BRACKETED.sub("", title)) - ARTICLES) for title in titles]
        return cls(
            Texts.of(words),
            starts_of([len(rows[word]) for word in words]),
            np.fromiter(chain.from_iterable(rows[word] for word in words), np.int32),
            np.array(lengths, np.int16),
        )

    def with_word(self, word: str) -> Ints:
        """The rows of the titles that have this word."""
        at = bisect_left(self.words, word)
        is_known = at < len(self.words) and self.words[at] == word
        return self.rows[self.starts[at] : self.starts[at + is_known]]

    def with_beginning(self, letters: str) -> Ints:
        """The same for any word that begins so. A row may come several times."""
        first, last = (bisect_left(self.words, key) for key in (letters, letters + "\U0010ffff"))
        return self.rows[self.starts[first] : self.starts[last]]

    def words_near(self, word: str) -> list[str]:
        """Those with a letter more, a letter less, another letter, or two in the other order."""
        from rapidfuzz import process  # It is slow to import, and few searches need it.
        from rapidfuzz.distance import OSA

        near = []
        for length in range(len(word) - 1, len(word) + 2):
            words = self._words_by_length.get(length, ())
            near += process.extract(word, words, scorer=OSA.distance, score_cutoff=1, limit=None)
        return [own for own, _, _ in near]

    @cached_property
    def _words_by_length(self) -> dict[int, list[str]]:
        by_length = defaultdict(list)
        for word in self.words.tolist():
            if not word.isdecimal():
                by_length[len(word)].append(word)
        return by_length
