"""Reading a table of users."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from starcast_core.data.attributes import AttributeType
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading.attributes import TYPE_ADVICE, AttributeReader
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE
from starcast_training.ingest.reading.columns import ColumnFinder
from starcast_training.ingest.reading.described import (
    Described,
    FileEdits,
    emptied,
    filled_down,
    only_ids_error,
)
from starcast_training.ingest.reading.ids import ids_of
from starcast_training.ingest.reading.roles import USERS_ID
from starcast_training.ingest.reading.source import Source, open_table, options_for
from starcast_training.ingest.reading.table import SHOWN_ROWS


def read_users(
    source: Source,
    options: ImportOptions,
    stored_types: Mapping[str, AttributeType],
    bad_rows_file: Path | None = None,
) -> Described:
    """The users of a table. Every column but the id is an attribute. Raises InputError.

    Bad rows are refused, unless `bad_rows_file` names a file to write them to.
    """
    finder = ColumnFinder([USERS_ID], options)
    with open_table(source, options_for("users", options), finder) as table:
        is_named = any(table.header) or options.users_id_column
        at = (finder.one(USERS_ID, table) if is_named else None) or 0
        attributes = AttributeReader(table, options, stored_types)
        attributes.drop([at], ["user_id"])
        if not attributes.headings:
            raise only_ids_error(table, finder)
        columns, bad_rows = table.read([at, *attributes.headings])
    ids = ids_of(emptied(columns[at]), "user", table, bad_rows)
    attributes.read(filled_down(columns, ids), bad_rows)
    written = {"user_id": emptied(columns[at])} | attributes.as_written(columns)
    bad_rows.refuse_or_write(bad_rows_file, written, f"{TYPE_ADVICE} {SKIP_ADVICE}")
    edits = FileEdits.of(ids, bad_rows, attributes.fields)
    first_rows = [{"id": id_, "attributes": edits[id_]} for id_ in islice(edits, SHOWN_ROWS)]
    summary = table.summary({USERS_ID.name: at}, first_rows, bad_rows, edits.notes(bad_rows))
    return Described(edits, attributes.types, attributes.added_to(summary))
