"""Reading the file of `train --test`."""

import pyarrow as pa

from starcast_core.options import ImportOptions, ReadOptions
from starcast_core.store import Store, state, tables
from starcast_training.ingest.reading.events import read_events
from starcast_training.ingest.reading.ratings import read_ratings
from starcast_training.ingest.reading.source import Source


def read_test_file(store: Store, source: Source, options: ReadOptions) -> pa.Table:
    """A table of SCHEMA or, if the store has only events, of EVENT_SCHEMA. Raises InputError."""
    with store.reading() as connection:
        has_only_events = state.has_rows(connection, tables.events) and not state.has_ratings(
            connection
        )
        scale = None if has_only_events else state.read_state(connection).require_scale()
    if scale is None:
        return read_events(
            source, ImportOptions(**options.model_dump(exclude_unset=True)), None, advice=""
        ).table()
    return read_ratings(source, options, scale, is_import=False).table()
