"""The columns of ratings as they pass between files, the store and training."""

import pyarrow as pa

SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("movie_id", pa.string()),
        ("rating", pa.float64()),
        ("timestamp", pa.int64()),  # Only this one may be null.
    ]
)
