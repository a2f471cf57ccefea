"""The attributes of many movies or users, as a run holds them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from starcast_core.arrays import Mask
from starcast_core.data.attributes import AttributeType, Value, from_json, to_json
from starcast_core.data.ids import Texts

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_NULL = msgspec.Raw(b"null")


@dataclass(frozen=True, eq=False)
class Attributes:
    """The attributes of movies, or of users, by row. Rows past the `documents` have none."""

    types: dict[str, AttributeType]
    documents: Texts
    """What `to_json` made of each row's."""

    @classmethod
    def of(cls, types: Mapping[str, AttributeType], documents: Sequence[str]) -> Self:
        return cls(dict(types), Texts.of(documents if types else ()))

    def __getitem__(self, row: int) -> dict[str, Value]:
        return from_json(self.document(row))

    def document(self, row: int) -> str:
        return self.documents[row] if 0 <= row < len(self.documents) else ""

    def columns(self, names: Iterable[str], rows: int) -> dict[str, Iterator[Value | None]]:
        """For each of these attributes, its value in each of so many rows, or None.

        Values are decoded as they are read, since all at once might not fit in memory.
        """
        columns = {name: [_NULL] * rows for name in names}
        for row in range(len(self.documents) if columns else 0):
            for name, raw in _split(self.documents[row] or "{}").items():
                if name in columns:
                    columns[name][row] = raw
        return {name: map(msgspec.json.decode, column) for name, column in columns.items()}

    def only(self, names: Collection[str]) -> Attributes:
        """Only the attributes of these names."""
        rows = map(self.__getitem__, range(len(self.documents) if names else 0))
        documents = [to_json({name: own[name] for name in own if name in names}) for own in rows]
        return Attributes.of({name: self.types[name] for name in sorted(names)}, documents)

    def take(self, is_kept: Mask) -> Attributes:
        """Only the rows that this mask keeps."""
        return Attributes(self.types, self.documents.take(is_kept)) if self.types else self


NO_ATTRIBUTES = Attributes.of({}, ())
