"""Reading a table of users."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from starcast_core.data.attributes import AttributeType
from starcast_core.data.limits import MAX_ATTRIBUTES
from starcast_core.errors import InputError
from starcast_core.options import ImportOptions
from starcast_training.ingest.reading import attributes
from starcast_training.ingest.reading.attributes import TYPE_ADVICE, Described, FileEdits
from starcast_training.ingest.reading.bad_rows import SKIP_ADVICE
from starcast_training.ingest.reading.columns import ColumnFinder, listing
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
        headings = attributes.headings_of(table, options, stored_types, MAX_ATTRIBUTES + 1)
        headings = {
            own: heading
            for own, heading in headings.items()
            if own != at and heading.name != "user_id"
        }
        if not headings:
            raise InputError(
                f"{table.label} has nothing but ids: {listing(table)}. If its lines were split "
                "wrongly, add --users-delimiter."
            )
        columns, bad_rows = table.read([at, *headings])
    written = {"user_id": attributes.emptied(columns[at])}
    ids = ids_of(written["user_id"], "user", table, bad_rows)
    types, fields = attributes.read_attributes(
        table, headings, columns, options.date_order, bad_rows
    )
    written |= attributes.as_written(headings, columns)
    bad_rows.refuse_or_write(bad_rows_file, written, f"{TYPE_ADVICE} {SKIP_ADVICE}")
    edits = FileEdits.of(ids, bad_rows, fields)
    first_rows = [{"id": id_, "attributes": edits[id_]} for id_ in islice(edits, SHOWN_ROWS)]
    notes = attributes.repeat_notes(int(bad_rows.good.sum()), len(edits))
    summary = table.summary({USERS_ID.name: at}, first_rows, bad_rows, notes)
    return Described(edits, types, attributes.with_attributes(summary, table, headings, types))
