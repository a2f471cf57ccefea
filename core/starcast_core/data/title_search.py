"""How well titles match what a person has typed."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.title_index import ARTICLES, TitleIndex, split_words

_SPELLINGS = (
    "1 2 3 4 5 6 7 8 9 10 11 12 13",
    "i ii iii iv v vi vii viii ix x xi xii xiii",
    "one two three four five six seven eight nine ten eleven twelve thirteen",
)
_SYNONYMS = {
    word: words
    for words in [
        *zip(*map(str.split, _SPELLINGS), strict=True),
        ("vol", "volume"),
        ("dr", "doctor"),
        ("mr", "mister"),
        ("vs", "v", "versus"),
    ]
    for word in words
    if word != "v" or "5" in words
}

_OPTIONAL = {"and"}
"""A title need not have these, since "&" is no word. Nor need it have the ARTICLES."""

_OPTIONAL_IF_LENIENT = {"and", "1", "i", "one", "part", "episode", "vol", "volume", "movie", "film"}

_SHORTEST_WITH_TYPO, _LONGEST_WORD, _MOST_WORDS = 3, 30, 12
"""A longer word, or any word of a longer query, must be typed as the title has it."""

_BEGUN, _MISTYPED, _WHOLE = 1, 2, 3
"""How a title has one word of the query."""


class Query(NamedTuple):
    """Its words in order. If it `is_lenient`, any of them may have a typo."""

    words: list[str]
    is_lenient: bool

    @classmethod
    def of(cls, text: str, is_lenient: bool = False) -> Query:
        return cls(split_words(text), is_lenient)


class _Match(NamedTuple):
    """Titles that have one word of the query: how, and how many of their words it stands for."""

    rows: Ints
    quality: int
    words: float = 1


def title_scores(query: Query, index: TitleIndex, years: Ints) -> Floats:
    """How well each title matches the query, given its movie's year. Shape: (titles,).

    A title scores 2 if it is just the query's words, 1 if it has them all, 0 if it has words that
    begin with them, and otherwise -inf. Each typo after the first costs 3.
    """
    words = [word for word in dict.fromkeys(query.words) if word not in ARTICLES]
    optional = _OPTIONAL_IF_LENIENT if query.is_lenient else _OPTIONAL
    if query.is_lenient:
        optional = optional | {word for word in words if sorted(word) == sorted("the")}
    if optional.issuperset(words):
        words, optional = words or list(set(query.words)), set()

    size = len(index.lengths)
    rows = np.arange(size if words else 0)
    is_whole, typos, covered = np.ones(len(rows), np.bool_), *np.zeros((2, len(rows)), np.float32)
    for word in words:
        qualities, counts = np.zeros(size, np.uint8), np.zeros(size, np.float32)
        for match in sorted(_matches(word, query, index, years), key=attrgetter("quality")):
            qualities[match.rows], counts[match.rows] = match.quality, match.words
        if word not in optional:
            own = qualities.take(rows)
            kept = own.nonzero()[0]
            rows, own, covered = rows[kept], own[kept], covered[kept]
            is_whole, typos = is_whole[kept] & (own > _BEGUN), typos[kept] + (own == _MISTYPED)
        if not len(rows):
            break
        covered += counts[rows]
    scores = np.full(size, -np.inf, np.float32)
    scores[rows] = is_whole * (1 + (index.lengths[rows] <= covered)) - 3 * np.maximum(typos - 1, 0)
    return scores


def _matches(word: str, query: Query, index: TitleIndex, years: Ints) -> Iterator[_Match]:
    """Each way in which titles may have this word. Of two equally good, the later one stands."""
    yield _Match(index.with_beginning(word), _BEGUN, 0)
    for spelling in _SYNONYMS.get(word, [word]):
        yield _Match(index.with_word(spelling), _WHOLE)
    if len(word) > _LONGEST_WORD or len(query.words) > _MOST_WORDS:
        return
    if word.isdecimal():
        if len(word) == 4 or (query.is_lenient and 1 < len(word) < 4 and len(query.words) > 1):
            is_of_year = (years if len(word) == 4 else years // 10 ** (4 - len(word))) == int(word)
            yield _Match(is_of_year.nonzero()[0], _WHOLE if len(word) == 4 else _BEGUN, 0)
        return
    for pair in pairwise(query.words):
        if word in pair:
            yield _Match(index.with_word("".join(pair)), _WHOLE, 0.5)
    for at in range(1, len(word)):
        if len(first := index.with_word(word[:at])) and len(second := index.with_word(word[at:])):
            both = np.intersect1d(first, second, assume_unique=True)
            yield _Match(both, _WHOLE, 2 - (word[:at] in ARTICLES))
    if query.is_lenient and len(word) >= _SHORTEST_WITH_TYPO:
        for near in index.words_near(word):
            yield _Match(index.with_word(near), _MISTYPED)
