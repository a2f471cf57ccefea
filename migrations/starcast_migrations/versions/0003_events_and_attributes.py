"""Add events, users and attributes, and protect a movie's posted fields one by one."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "starcast_events",
        sa.Column("user_id", ID, primary_key=True),
        sa.Column("movie_id", ID, primary_key=True),
        sa.Column("event", ID, primary_key=True),
        sa.Column("timestamp", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("list_id", sa.Text),
        sa.Column("sequence", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    # With the value in it, SQLite reads the log from the index alone.
    op.execute(
        "CREATE INDEX starcast_events_log ON starcast_events (sequence, value) "
        "WHERE sequence IS NOT NULL"
    )
    op.create_index("ix_starcast_erasures_timestamp", "starcast_erasures", ["timestamp"])
    op.create_table(
        "starcast_users",
        sa.Column("user_id", ID, primary_key=True),
        sa.Column("attributes", sa.Text, nullable=False),
        sa.Column("posted_fields", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "starcast_attribute_types",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("name", ID, primary_key=True),
        sa.Column("type", sa.Text, nullable=False),
    )
    for name, default in ("attributes", ""), ("posted_fields", "[]"):
        column = sa.Column(name, sa.Text, nullable=False, server_default=default)
        op.add_column("starcast_movies", column)
    # Which of the three were posted is not known, and only a post could hide a movie.
    op.execute(
        """UPDATE starcast_movies SET posted_fields = CASE
            WHEN NOT hidden THEN '["genres","title","year"]'
            WHEN NOT posted THEN '["hidden"]'
            ELSE '["genres","hidden","title","year"]'
        END WHERE posted OR hidden"""
    )
    op.execute("ALTER TABLE starcast_movies DROP COLUMN posted")
