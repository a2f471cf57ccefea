"""A column's numbers as people write them: with either decimal mark, thousands and a currency."""

import re
from collections.abc import Callable, Sequence

from starcast_core.errors import InputError

_UNITS = re.compile(r"[$€£¥₹%\s]|(?<=\d)['’](?=\d)")
_STYLES = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?"),
}
"""How numbers are written, by their decimal mark."""


def number_parser(
    texts: Sequence[str], delimiter: str | None, label: str
) -> Callable[[str], float | None]:
    """What gives the number of each of a column's distinct `texts`, or None if it is none.

    The decimal mark is the one that more of them fit. Raises InputError if both fit a text such as
    `1,299` or, where a decimal comma is likely, `1.299`.
    """
    marked = [_bare(text) for text in texts if "," in text or "." in text]
    fits = {mark: sum(map(bool, map(style.fullmatch, marked))) for mark, style in _STYLES.items()}
    if fits["."] == fits[","] > 0:
        may_be_comma = delimiter == ";" or any("€" in own or "," in own for own in texts)
        if may_be_comma:
            raise InputError(
                f"{label}: the mark in {marked[0]!r} may be for thousands or decimals. Write "
                "numbers with no mark for thousands, or with two decimals."
            )
    mark = "," if fits[","] > fits["."] else "."

    def number(text: str) -> float | None:
        if not (_STYLES[mark].fullmatch(text := _bare(text)) and any(map(str.isdecimal, text))):
            return None
        value = float(text.replace("." if mark == "," else ",", "").replace(",", "."))
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    return number


def _bare(text: str) -> str:
    """A number without its currency or percent sign, and any spaces between its thousands."""
    if re.search(r"\d\s+(?!\d{3}\b)\d", text):
        return text
    return _UNITS.sub("", text).replace("−", "-")
