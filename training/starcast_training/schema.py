"""The columns of ratings and of events, as they pass between files, the store and training."""

import pyarrow as pa

SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("movie_id", pa.string()),
        ("rating", pa.float64()),
        ("timestamp", pa.int64()),  # Only this one may be null.
    ]
)

EVENT_SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("movie_id", pa.string()),
        ("event", pa.string()),
        ("timestamp", pa.int64()),  # Null in a file where the store has NO_TIME.
        ("value", pa.float64()),
    ]
)
