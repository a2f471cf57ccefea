"""Changing some fields of movies or users, and keeping the rest.

A *field* is a column of the table, such as the title, or an attribute. Each row lists the fields
that were posted, and an import leaves those as they are.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from starcast_core.data.attributes import Value, from_json, to_json
from starcast_core.data.limits import MAX_ATTRIBUTE_BYTES
from starcast_core.errors import InputError
from starcast_core.store import bulk
from starcast_core.store.attribute_types import Owner

Edits = Mapping[str, Mapping[str, Any]]
"""For each id, the new value of each field that is given. None removes an attribute."""

Editor = Literal["post", "import", "overruling import", "conversion"]
"""The last two change posted fields too. An overruling import also ends their protection."""


@dataclass(slots=True)
class Row:
    """One movie or user. `columns` are those between the id and the attributes, by name."""

    id: str
    columns: dict[str, Any]
    attributes: dict[str, Value]
    posted: set[str]

    def get(self, name: str) -> Any:
        return self.columns[name] if name in self.columns else self.attributes.get(name)

    def set(self, name: str, value: Any) -> None:
        if name in self.columns:
            self.columns[name] = value
        elif value is None:
            del self.attributes[name]
        else:
            self.attributes[name] = value


@dataclass
class Outcomes:
    """How many rows were `added`, `changed` and `unchanged`, and posted fields `kept` as they are.

    `fields` has the names of the fields that changed, for each id that was added or changed.
    """

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    kept: int = 0
    fields: dict[str, list[str]] = field(default_factory=dict)


class EditableTable:
    """A table of an id, the columns that `blank` has defaults for, attributes and posted fields."""

    def __init__(self, owner: Owner, table: sa.Table, blank: dict[str, Any]) -> None:
        self.owner, self.table, self.blank = owner, table, blank
        self._json_columns = [name for name in blank if isinstance(table.c[name].type, sa.JSON)]

    def read(self, connection: sa.Connection, ids: list[str]) -> Iterator[Row]:
        """The stored rows that have these ids, in no order."""
        keys = [(id_,) for id_ in ids]
        for id_, *cells, attributes, posted in bulk.select_by_key(connection, self.table, keys):
            columns = dict(zip(self.blank, cells, strict=True))
            for name in self._json_columns:  # SQLite gives their text.
                if isinstance(columns[name], str):
                    columns[name] = msgspec.json.decode(columns[name])
            yield Row(id_, columns, from_json(attributes), set(msgspec.json.decode(posted)))

    def documents(self, connection: sa.Connection) -> dict[str, str]:
        """By id, the attributes of all that have any, as JSON."""
        id_, attributes = self.table.c[0], self.table.c.attributes
        rows = connection.execute(sa.select(id_, attributes).where(attributes != ""))
        return {row[0]: row[1] for row in rows}

    def edit(
        self, connection: sa.Connection, edits: Edits, editor: Editor, dry_run: bool = False
    ) -> Outcomes:
        """Make the edits, adding rows as need be. The caller has locked the table."""
        outcomes = Outcomes()
        for ids in map(list, bulk.batches(sorted(edits))):
            stored, written = {row.id: row for row in self.read(connection, ids)}, []
            for id_ in ids:
                row = stored.get(id_) or Row(id_, self.blank.copy(), {}, set())
                were_posted = len(row.posted)
                changed = _edit(row, edits[id_], editor, outcomes)
                outcomes.added += id_ not in stored
                outcomes.changed += id_ in stored and bool(changed)
                if changed or id_ not in stored:
                    outcomes.fields[id_] = changed
                if id_ in outcomes.fields or len(row.posted) != were_posted:
                    written.append(self._cells(row))
            if not dry_run:
                bulk.upsert(connection, self.table, written)
        outcomes.unchanged = len(edits) - len(outcomes.fields)
        return outcomes

    def _cells(self, row: Row) -> tuple[Any, ...]:
        attributes = to_json(row.attributes)
        if len(attributes.encode()) > MAX_ATTRIBUTE_BYTES:
            raise InputError(
                f"The attributes of {row.id[:50]!r} are over the limit of "
                f"{MAX_ATTRIBUTE_BYTES >> 10} KB."
            )
        columns = row.columns | {name: _text(row.columns[name]) for name in self._json_columns}
        return row.id, *columns.values(), attributes, _text(sorted(row.posted))


def _edit(row: Row, values: Mapping[str, Any], editor: Editor, outcomes: Outcomes) -> list[str]:
    """Give the row these values, as far as the editor may. Return the fields that changed."""
    changed = []
    for name, value in values.items():
        value = list(value) if isinstance(value, tuple) else value
        value = None if value == [] and name not in row.columns else value
        old = row.get(name)
        if value == old and (name in row.columns or (type(value) is bool) == (type(old) is bool)):
            continue
        if editor == "import" and name in row.posted:
            outcomes.kept += 1
        else:
            row.set(name, value)
            changed.append(name)
    if editor == "post":
        row.posted.update(values)
    elif editor == "overruling import":
        row.posted.difference_update(values)
    return changed


def _text(value: Any) -> str:
    return msgspec.json.encode(value).decode()
