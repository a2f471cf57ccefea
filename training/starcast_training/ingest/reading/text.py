"""A file's bytes as lines of text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import charset_normalizer

from starcast_core.errors import InputError

MAX_LINE = 1 << 20
"""In characters. A line with a long review in it has some 30,000."""

UNDECODED = "\uffff"
"""Stands for bytes that are not in the file's encoding. It is no character, so no text has it."""

UNDECODED_CAUSE = "has bytes that are not in the file's encoding (see --encoding)"

_GARBLED = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80|[\x80-\xff]{4}")
"""UTF-8's accents, or a word of another script. Windows-1252 shows them as `Ã©` and `Áðàò`.

The detector lets them pass for it when they are few, as they are in a table.
"""

codecs.register_error("starcast", lambda error: (UNDECODED, error.end))


class TextFile:
    """A file of text. `encoding` is the user's word on any file that is not UTF-8 or UTF-16."""

    def __init__(self, path: Path, label: str, encoding: str | None) -> None:
        self.path, self.label = path, label
        sample = next(_blocks_beyond_ascii(path), b"")
        named = (sample and _detect(sample, "utf_8", "utf_16")) or encoding
        found = named or _detect(sample, "cp1252")
        self.encoding = codecs.lookup(found or "utf_8").name
        self.beginning = "\0"
        with self.open() as file, suppress(UnicodeError):  # UTF-16 and 32 need their mark.
            self.beginning = file.read(1 << 15) + file.readline(MAX_LINE) + file.readline(80)
        if "\0" in self.beginning[:1000]:
            raise InputError(
                f"{label} is not text. We read CSV, JSON, xlsx and Parquet, plain or in gzip or "
                "zip. If it is UTF-16 with no byte order mark, add --encoding utf-16-le."
            )
        is_guess = sample and not named
        if not found or (is_guess and any(map(_GARBLED.search, _blocks_beyond_ascii(path)))):
            raise InputError(
                f"{label} is not all in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
                "--encoding cp1251 for Cyrillic or --encoding latin-1. If it is UTF-8 with a few "
                "stray bytes, --encoding utf-8 lists their lines as bad rows."
            )

    def open(self) -> TextIO:
        """The text, with every line ending as a line feed, and with no byte order mark."""
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        return self.path.open(encoding=codec, errors="starcast")

    def is_unfinished(self) -> bool:
        """Whether the last line has no ending, as in a file that was cut off."""
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - 4, 0))
            return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))

    def chunks(self) -> Iterator[str]:
        """The text in whole lines, about a megabyte at a time."""
        line = 1
        with self.open() as file:
            while chunk := file.read(MAX_LINE):
                chunk += file.readline(MAX_LINE)
                if len(chunk) - chunk.rfind("\n", 0, -1) > MAX_LINE + 1:
                    line += chunk.count("\n", 0, -1)
                    raise InputError(
                        f"{self.label}, line {line}: over {MAX_LINE:,} characters long."
                    )
                line += chunk.count("\n")
                yield chunk


def _detect(sample: bytes, *encodings: str) -> str | None:
    match = charset_normalizer.from_bytes(sample, cp_isolation=list(encodings)).best()
    return match.encoding if match else None


def _blocks_beyond_ascii(path: Path) -> Iterator[bytes]:
    """The parts of a file that say anything of its encoding. The whole may not fit in memory."""
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            while not block[-1:].isascii() and len(block) < 2 << 20 and (more := file.read(2)):
                block += more  # So as not to end inside a character.
            if not block.isascii():
                yield block
