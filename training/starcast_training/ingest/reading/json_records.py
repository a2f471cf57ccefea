"""JSON: an object on each line, or one array of objects."""

import ast
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from pydantic_core import from_json

from starcast_core.errors import InputError
from starcast_training.ingest.reading.cells import LEFT_OUT, text_of, texts_of_values
from starcast_training.ingest.reading.table import BLOCK_ROWS, Block, Table
from starcast_training.ingest.reading.text import TextFile

MAX_DOCUMENT = 512 * 2**20
"""Bytes of an array, which is read whole. JSON Lines are read a few at a time."""

_NOTES = r"(?:\s*(?://|#|```).*\n)*+\s*"
"""Lines before the JSON, which make it faulty and not another format."""

_JSON = re.compile(_NOTES + r"""(\[\s*[\[\]{]|\{\s*["'])""")
_WRAPPERS = "data|items|movies|ratings|records|results|reviews|rows"
_DOCUMENT = re.compile(_NOTES + rf'(\[|\{{\s*\n|\{{(?!.*\n\s*\{{)[^[{{]*"({_WRAPPERS})"\s*:\s*\[)')
"""How an array begins, or an object around one: over many lines, or on the only line."""


def is_json(text: TextFile) -> bool:
    return bool(_JSON.match(text.beginning))


def parse(text: str) -> Any:
    """The value that JSON spells, or Python as it prints lists and dicts. Raises ValueError."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        if "'" in text:
            with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
                text_of([value := ast.literal_eval(text)])  # This fails on half a character.
                return value
        raise


def read_json(text: TextFile, describes: bool) -> Table:
    """A table with a column for each key that any object has.

    If it `describes` movies or users, a key that an object lacks is LEFT_OUT, and the keys under
    `attributes` count as its own.
    """
    faults: dict[int, str] = {}
    lacking = LEFT_OUT if describes else None

    def lines() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(chain.from_iterable(map(io.StringIO, text.chunks())), 1):
            try:
                if not line.isspace():
                    yield number, parse(line)
            except ValueError as error:
                cause = str(error).partition(" at line")[0]
                faults[number] = f"JSON Lines has one object on each line ({cause}): {line[:200]!r}"
                yield number, {}

    is_document = _DOCUMENT.match(text.beginning)
    array = _array(text) if is_document else []

    def records() -> Iterator[tuple[int, dict[Any, Any]]]:
        for number, record in enumerate(array, 1) if is_document else lines():
            if type(record) is not dict:
                faults[number], record = f"{str(record)[:40]!r} is not a JSON object", {}
            if describes and type(record.get("attributes")) is dict:
                record = {k: v for k, v in record.items() if k != "attributes"} | record[
                    "attributes"
                ]
            yield number, record

    keys: dict[Any, Any] = {}
    for _, record in records():
        keys |= record
    if not keys:
        raise InputError(f"{text.label} has no rows: its JSON should have an object for each.")

    def blocks(wanted: Sequence[int]) -> Iterator[Block]:
        names, pending = [list(keys)[at] for at in wanted], records()
        while batch := list(islice(pending, BLOCK_ROWS // 10)):
            numbers, objects = zip(*batch, strict=True)
            columns = ([own.get(name, lacking) for own in objects] for name in names)
            yield Block(numbers, [*map(texts_of_values, columns)])

    form, unit = ("a JSON array", "row") if is_document else ("JSON Lines", "line")
    header = list(map(str, keys))
    return Table(text.label, f"{text.encoding} text, {form}", header, blocks, unit, faults=faults)


def _array(text: TextFile) -> list[Any]:
    """The records of a file that is one array, or an object with one array in it."""
    if text.path.stat().st_size > MAX_DOCUMENT:
        raise InputError(
            f"{text.label} is a JSON array over the limit of {MAX_DOCUMENT >> 20} MB. Convert it "
            "to JSON Lines: jq -c '.[]' FILE > rows.jsonl"
        )
    try:
        with text.open() as file:
            document = from_json(file.read(), cache_strings="keys")
    except ValueError as error:
        raise InputError(f"{text.label} is damaged or cut-off JSON: {error}.") from None
    if isinstance(document, dict):
        arrays = [value for value in document.values() if isinstance(value, list)]
        document = arrays[0] if len(arrays) == 1 else []
    return list(document)
