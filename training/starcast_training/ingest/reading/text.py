"""Delimited text and JSON Lines."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.errors import InputError
from starcast_training.ingest.reading.raw_table import BLOCK_ROWS, HEAD_ROWS, Block, RawTable
from starcast_training.ingest.reading.typed import text_of

MAX_LINE = 1 << 20
"""In characters. A line with a long review in it has some 30,000."""

_DELIMITERS = ("::", "\t", ";", "|", ",", " ")
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def read_text(path: Path, label: str, is_header: Callable[[list[str]], bool]) -> RawTable:
    """Open a text file, finding its encoding, and its delimiter unless it is JSON Lines."""
    encoding = _encoding(path, label)

    def chunks() -> Iterator[str]:
        return _chunks(path, label, encoding)

    head = next(chunks(), "")
    if "\0" in head[:1000]:
        raise InputError(f"{label} is not text. We read CSV, JSON Lines, xlsx and Parquet.")
    if head.lstrip().startswith(('{"', '{ "', "[{", "[\n")):
        return _json_lines(label, chunks)
    delimiter = _delimiter(list(islice(filter(str.strip, head.split("\n")), HEAD_ROWS)), is_header)
    return RawTable(label, "line", None, lambda _: _blocks(chunks(), delimiter, label))


def _encoding(path: Path, label: str) -> str:
    """The file's encoding, judged on its first megabyte that is not all ASCII."""
    with path.open("rb") as file:
        while (sample := file.read(1 << 20)) and sample.isascii():
            pass
        while not sample[-1:].isascii() and len(sample) < 4 << 20 and (more := file.read(2)):
            sample += more
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100)
    for name in _ENCODINGS:
        if any(name in match.could_be_from_charset for match in matches):
            return name
    raise InputError(f"{label} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def _chunks(path: Path, label: str, encoding: str) -> Iterator[str]:
    """The text in whole lines, about a megabyte at a time, each ending in a line feed."""
    line = 1
    with path.open(encoding=encoding.replace("utf_8", "utf_8_sig")) as file:
        try:
            while chunk := file.read(MAX_LINE):
                chunk += file.readline(MAX_LINE)
                if len(chunk) - chunk.rfind("\n", 0, -1) > MAX_LINE + 1:
                    line += chunk.count("\n", 0, -1)
                    raise InputError(f"{label}, line {line}: over {MAX_LINE:,} characters long.")
                line += chunk.count("\n")
                yield chunk if chunk.endswith("\n") else chunk + "\n"
        except UnicodeError:
            raise InputError(
                f"{label} mixes encodings, at or after line {line}. Save it as UTF-8."
            ) from None


def _delimiter(lines: list[str], is_header: Callable[[list[str]], bool]) -> str:
    """The delimiter that reveals a header, or else splits most lines into equally many cells.

    Of those that do equally well, the one that is earlier in _DELIMITERS wins.
    """

    def merit(delimiter: str) -> tuple[bool, int]:
        rows = [_split(line, delimiter) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return any(map(is_header, rows)), round(3 * max(widths.values(), default=0) / len(rows))

    return max(_DELIMITERS, key=merit) if lines else ","


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == "::":
        return line.split(delimiter)
    return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])


def _blocks(chunks: Iterator[str], delimiter: str, label: str) -> Iterator[Block]:
    """The rows. Arrow splits them, which is quick, until a quote calls for the csv module."""
    first = 1
    for chunk in chunks:
        if '"' in chunk and delimiter != "::":
            yield from _quoted_blocks(chain([chunk], chunks), first, delimiter, label)
            return
        lines = pc.split_pattern(pa.array([chunk[:-1]]), "\n").values
        if delimiter == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, delimiter)
        yield Block.of(first + np.arange(len(lines)), rows)
        first += len(lines)


def _lines(chunks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(map(io.StringIO, chunks))


def _quoted_blocks(
    chunks: Iterator[str], first: int, delimiter: str, label: str
) -> Iterator[Block]:
    """The rows of text that has quotes, and whose first line has the number `first`."""
    lines = (line.rstrip(" \n") + "\n" for line in _lines(chunks))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    while True:
        numbers, rows = [], []
        try:
            for row in islice(reader, BLOCK_ROWS // 10):
                numbers.append(line)
                rows.append(row)
                line = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{label}, line {line}: a quote is not closed where its field ends ({error}). "
                'Inside a quoted field, write a quote as "".'
            ) from None
        if not rows:
            return
        yield Block.of(numbers, rows)


def _json_lines(label: str, chunks: Callable[[], Iterator[str]]) -> RawTable:
    """A table with a column for each key that any line has. It reads the file twice."""
    decoder = msgspec.json.Decoder(dict[str, Any])

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(_lines(chunks()), 1):
            try:
                if not line.isspace():
                    yield number, decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(
                    f"{label}, line {number}: JSON Lines has one object on each line ({error})."
                ) from None

    header = list(dict.fromkeys(key for _, record in records() for key in record))

    def blocks(wanted: Sequence[int]) -> Iterator[Block]:
        keys, pending = [header[at] for at in wanted], records()
        while batch := list(islice(pending, BLOCK_ROWS // 10)):
            rows = [[text_of(record.get(key)) for key in keys] for _, record in batch]
            yield Block.of([number for number, _ in batch], rows)

    return RawTable(label, "line", header, blocks)
