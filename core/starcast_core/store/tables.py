"""The store's tables. Their prefix lets them share a database with an application's own."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

metadata = sa.MetaData()
_Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

state = sa.Table(
    "starcast_state",
    metadata,
    sa.Column("sequence", sa.BigInteger, nullable=False),  # Of the latest change.
    sa.Column("log_floor", sa.BigInteger, nullable=False),  # Changes up to here are pruned.
    sa.Column("active_run", sa.Integer),
    sa.Column("scale_low", sa.Double),
    sa.Column("scale_high", sa.Double),
    sa.Column("is_sample", sa.Boolean, nullable=False),
    sa.Column("id", sa.Integer, primary_key=True),
)

ratings = sa.Table(
    "starcast_ratings",
    metadata,
    sa.Column("user_id", _Id, primary_key=True),
    sa.Column("movie_id", _Id, primary_key=True),
    sa.Column("rating", sa.Double),  # Null in a tombstone.
    sa.Column("timestamp", sa.BigInteger),
    sa.Column("posted", sa.Boolean, nullable=False, server_default=sa.false()),  # Written live.
)

events = sa.Table(
    "starcast_events",
    metadata,
    sa.Column("user_id", _Id, primary_key=True),
    sa.Column("movie_id", _Id, primary_key=True),
    sa.Column("event", _Id, primary_key=True),
    sa.Column("timestamp", sa.BigInteger, primary_key=True),  # NO_TIME if it has none.
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("list_id", sa.Text),
    sa.Column("sequence", sa.BigInteger),  # If it was posted: its number in the log.
    sa.Index("starcast_events_log", "sequence", "value"),  # Of only the posted ones.
)

movies = sa.Table(
    "starcast_movies",
    metadata,
    sa.Column("movie_id", _Id, primary_key=True),
    sa.Column("title", sa.Text),
    sa.Column("year", sa.Integer),
    sa.Column("genres", sa.JSON, nullable=False),
    sa.Column("hidden", sa.Boolean, nullable=False),
    sa.Column("attributes", sa.Text, nullable=False, server_default=""),  # See `to_json`.
    sa.Column("posted_fields", sa.Text, nullable=False, server_default="[]"),  # See `edits.py`.
)

users = sa.Table(
    "starcast_users",
    metadata,
    sa.Column("user_id", _Id, primary_key=True),
    sa.Column("attributes", sa.Text, nullable=False),
    sa.Column("posted_fields", sa.Text, nullable=False),
)

attribute_types = sa.Table(
    "starcast_attribute_types",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),  # "movie" or "user".
    sa.Column("name", _Id, primary_key=True),
    sa.Column("type", sa.Text, nullable=False),
)

erasures = sa.Table(
    "starcast_erasures",
    metadata,
    sa.Column("key", _Id, primary_key=True),  # See `erasure_key`.
    sa.Column("timestamp", sa.BigInteger, nullable=False, index=True),
)

changes = sa.Table(
    "starcast_changes",
    metadata,
    sa.Column("sequence", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("user_id", _Id, index=True),
    sa.Column("body", sa.Text, nullable=False),
)

runs = sa.Table(
    "starcast_runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),  # Unique even where a restore reuses an id.
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("was_active", sa.Boolean, nullable=False),
    sa.Column("held_back", sa.Text),  # Why `train` did not activate it.
    sa.Column("imports", sa.BigInteger),  # See `DataVersion`. Null in runs before format 8.
)

run_parts = sa.Table(
    "starcast_run_parts",  # A row is a chunk: see `runs/chunks.py`.
    metadata,
    sa.Column("run_id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

imports = sa.Table(
    "starcast_imports",  # One row at most: see `versions.py`.
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
)

training = sa.Table(
    "starcast_training",  # One row at most: see `training.py`.
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("holder", sa.Text),  # Of the lease.
    sa.Column("expires", sa.Double),
    sa.Column("result", sa.Text),  # This and the rest are of the last job that ended.
    sa.Column("message", sa.Text),
    sa.Column("started", sa.Double),
    sa.Column("ended", sa.Double),
    sa.Column("failures", sa.Integer),
)

trials = sa.Table(
    "starcast_trials",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("run_id", sa.Integer, nullable=False),
    sa.Column("active_run_id", sa.Integer, nullable=False),
    sa.Column("share", sa.Double, nullable=False),
    sa.Column("goal", sa.JSON, nullable=False),
    sa.Column("started", sa.BigInteger, nullable=False),
    sa.Column("report", sa.Text),  # As JSON. Null until the trial has ended.
)

served = sa.Table(
    "starcast_served",  # Rows with the same run and trial add up: see `served.py`.
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Integer, nullable=False),
    sa.Column("trial_id", sa.Integer, nullable=False),
    sa.Column("lists", sa.BigInteger, nullable=False),
    sa.Column("ceiling", sa.BigInteger, nullable=False),  # This and the next are a `UserSketch`.
    sa.Column("hashes", sa.LargeBinary, nullable=False),
)

event_counts = sa.Table(
    "starcast_event_counts",  # Of the events and ratings that carried a list's id.
    metadata,
    sa.Column("run_id", sa.Integer, primary_key=True),
    sa.Column("trial_id", sa.Integer, primary_key=True),
    sa.Column("event", _Id, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
)

trial_counts = sa.Table(
    "starcast_trial_counts",  # The same by user, for only the present trial.
    metadata,
    sa.Column("user_id", _Id, primary_key=True),
    sa.Column("run_id", sa.Integer, primary_key=True),
    sa.Column("event", _Id, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
)

live_errors = sa.Table(
    "starcast_live_errors",  # Of predictions, against the ratings that were then posted.
    metadata,
    sa.Column("run_id", sa.Integer, primary_key=True),
    sa.Column("trial_id", sa.Integer, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Column("squared_error", sa.Double, nullable=False),
)

RUN_TABLES = served, event_counts, live_errors
"""What was counted of each run. Deleting a run deletes its rows from these."""

USER_TABLES = [table for table in metadata.sorted_tables if "user_id" in table.c]
"""Erasing a user deletes their rows from each of these."""


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_update`, which both databases spell alike."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    return postgresql.insert(table)


def lock(connection: sa.Connection, table: sa.Table) -> None:
    """Keep other writers out of the table until commit. Lock the state first, if at all."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(f"LOCK TABLE {table.name} IN SHARE ROW EXCLUSIVE MODE")
