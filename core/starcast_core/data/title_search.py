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


_NO_MATCH = _Match(np.empty(0, np.int32), 0, 0)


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

    scores = np.full(len(index.lengths), -np.inf, np.float32)
    words.sort(key=optional.__contains__)
    for number, word in enumerate(words):
        found = [own for own in _matches(word, query, index, years) if len(own.rows)]
        matches = [_NO_MATCH, *sorted(found, key=attrgetter("quality"))]
        best = np.zeros(len(scores), np.min_scalar_type(len(matches)))
        for at, match in enumerate(matches):
            best[match.rows] = at
        if not number:
            rows = (best > 0).nonzero()[0]
            totals = np.zeros((len(rows), 3), np.float32)
        if word not in optional:
            kept = best.take(rows).nonzero()[0]
            rows, totals = rows.take(kept), totals.take(kept, axis=0)
        if not len(rows):
            return scores
        counts = [
            (own.words, own.quality == _BEGUN and word not in optional, own.quality == _MISTYPED)
            for own in matches
        ]
        totals += np.array(counts, np.float32).take(best.take(rows), axis=0)
    if words:
        covered, begun, typos = totals.T
        is_all = index.lengths.take(rows) <= covered
        scores[rows] = (begun == 0) * (1 + is_all) - 3 * np.maximum(typos - 1, 0)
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
