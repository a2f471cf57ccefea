"""Reading the users to make lists for: one id a line, or any table of users."""

from collections.abc import Sequence

from starcast_core.errors import InputError
from starcast_core.options import ImportOptions, ReadOptions
from starcast_training.ingest.reading.columns import ColumnFinder, listing
from starcast_training.ingest.reading.ids import ids_of
from starcast_training.ingest.reading.roles import USERS_ID
from starcast_training.ingest.reading.source import Source, open_table
from starcast_training.ingest.reading.table import Table


class _IdFinder(ColumnFinder):
    may_be_one_column = True

    def is_header(self, row: Sequence[str]) -> bool:
        return self.names_any(row)


def read_user_ids(source: Source) -> list[str]:
    """The distinct ids, in the source's order. Raises InputError."""
    finder = _IdFinder([USERS_ID], ImportOptions())
    with open_table(source, ReadOptions(), finder) as table:
        found = finder.matches(USERS_ID, table.header)
        is_in_doubt = not found and _may_have_lost_first_id(table)
        if is_in_doubt and not table.head:
            return table.header
        if len(found) > 1 or is_in_doubt or (not found and len(table.header) > 1):
            raise InputError(
                f"{table.label} begins with {listing(table)}, so we cannot tell where the users' "
                "ids are. Give it a header in which one column is named user_id."
            )
        at = found[0] if found else 0
        columns, bad_rows = table.read([at])
    ids = ids_of(columns[at], "user", table, bad_rows)
    bad_rows.refuse_or_write(None, {}, "")
    return list(dict.fromkeys(ids.texts.take(ids.codes).to_pylist()))


def _may_have_lost_first_id(table: Table) -> bool:
    """Whether it has one column, whose name was only guessed from its first row."""
    return len(table.header) == 1 and bool(table.header[0]) and bool(table.delimiter or table.head)
