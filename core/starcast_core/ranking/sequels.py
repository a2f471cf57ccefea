"""Which movies are sequels, by their titles and years."""

import re
from collections import defaultdict

import numpy as np

from starcast_core.arrays import UNKNOWN, Ints
from starcast_core.data.catalogue import NO_YEAR, Catalogue
from starcast_core.data.title_index import split_words

_NUMERALS = {
    name: number
    for names in ("1 2 3 4 5 6 7 8 9 10", "i ii iii iv v vi vii viii ix x", "one two three four")
    for number, name in enumerate(names.split(), 1)
}
_ASIDES = re.compile(r"\([^()]*\)|, (?:the|an?)\b(?=\s*(?:$|[:(]))|^(?:the|an?) ", re.IGNORECASE)
_NUMBERED = re.compile(
    rf"(?P<series>.{{2,}}?)[\s:,-]+(?:(?P<word>part|episode|vol\.?|volume|chapter) )?"
    rf"(?P<number>{'|'.join(_NUMERALS)})(?:\s*$|\s*[:,]|\s+-\s)",
    re.IGNORECASE,
)
_SUBTITLE = re.compile(r":| - ")

_MAX_YEARS = 40
"""From an original to its sequel."""


def find_originals(catalogue: Catalogue) -> Ints:
    """For each movie, the row of the one before it in its series, or UNKNOWN. Shape: (movies,).

    A series shares a title, up to a number or a subtitle: "Rocky II" follows "Rocky", and so would
    "Rocky: The Return". Movies with no year are in none, since a shop's numbers mean other things.
    """
    parts: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for row in (catalogue.years != NO_YEAR).nonzero()[0].tolist():
        series, number = _series_and_number(catalogue.titles[row])
        if series:
            parts[series].append((catalogue.years.item(row), number, row))
    originals = np.full(len(catalogue), UNKNOWN, np.int32)
    for own in parts.values():
        latest: dict[int, tuple[int, int]] = {}  # By number: its year and row.
        for year, number, row in sorted(own):
            earlier = [latest[n] for n in range(1, number or 2) if n in latest]
            if earlier and year - earlier[-1][0] <= _MAX_YEARS:
                originals[row] = earlier[-1][1]
            if number:
                latest[number] = year, row
            elif not latest and any(later > 1 for _, later, _ in own):
                latest[1] = year, row  # As "Star Trek: The Motion Picture" is.
    return originals


def _series_and_number(title: str) -> tuple[str, int]:
    """The words that a series shares, and which part this is: 0 if it only has a subtitle."""
    title = _ASIDES.sub("", title[:200]).strip()
    found = _NUMBERED.match(title)
    if found and (found["word"] or len(found["number"]) < 3 or found["number"][0] in "IVXivx"):
        series, number = found["series"], _NUMERALS[found["number"].lower()]
    else:
        series, *subtitle = _SUBTITLE.split(title, 1)
        number = 0 if subtitle else 1
    return " ".join(split_words(series)), number
