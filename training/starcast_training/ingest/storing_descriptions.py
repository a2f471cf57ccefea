"""Storing what an import says of movies or of users."""

from collections.abc import Container, Mapping

import sqlalchemy as sa

from starcast_core.data.attributes import AttributeType, Value, from_json
from starcast_core.errors import InputError
from starcast_core.store import attribute_types, tables
from starcast_core.store.edits import EditableTable, Editor, Edits, Outcomes
from starcast_training.ingest.reading.attribute_values import Spelling, parser_of
from starcast_training.ingest.reading.cells import text_of


def store_descriptions(
    connection: sa.Connection,
    table: EditableTable,
    edits: Edits,
    types: Mapping[str, AttributeType],
    editor: Editor,
    dry_run: bool,
) -> Outcomes:
    """Make the edits, and set the `types` of their attributes. Raises InputError.

    Where a type changes, the stored values are converted to it.
    """
    if not dry_run:
        tables.lock(connection, table.table)
    stored = attribute_types.read(connection, table.owner)
    converted: dict[str, dict[str, Value | None]] = {}
    for name, kind in types.items():
        if stored.get(name, kind) != kind:
            for id_, value in _converted(table.documents(connection), name, kind, edits).items():
                converted.setdefault(id_, {})[name] = value
    attribute_types.write(connection, table.owner, dict(types), dry_run)
    earlier = table.edit(connection, converted, "conversion", dry_run).fields
    outcomes = table.edit(connection, edits, editor, dry_run)
    for id_, names in earlier.items():
        outcomes.fields.setdefault(id_, []).extend(names)
    return outcomes


def _converted(
    documents: Mapping[str, str], name: str, kind: AttributeType, imported: Container[str]
) -> dict[str, Value | None]:
    """By id, one attribute's stored values in another type. An `imported` id may lose its own."""
    stored = ((id_, from_json(document).get(name)) for id_, document in documents.items())
    texts = {id_: text_of(value) for id_, value in stored if value is not None}
    parse, values = parser_of(kind, list(set(texts.values())), Spelling(name)), {}
    for id_, text in texts.items():
        try:
            values[id_] = parse(text)
        except ValueError as error:
            if id_ not in imported:
                raise InputError(
                    f"{name!r} cannot become a {kind}: its stored value for {id_[:50]!r}, "
                    f"{text[:40]!r}, {error}. Give that id a row in the file."
                ) from None
            values[id_] = None
    return values
