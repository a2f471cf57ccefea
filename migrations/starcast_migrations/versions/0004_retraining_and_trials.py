"""Add what retraining needs, the counts of what lists earn, and trials."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.add_column("starcast_runs", sa.Column("imports", sa.BigInteger))
    op.create_table(
        "starcast_imports", _key("id"), sa.Column("count", sa.BigInteger, nullable=False)
    )
    op.create_table(
        "starcast_training",
        _key("id"),
        sa.Column("holder", sa.Text),
        sa.Column("expires", sa.Double),
        sa.Column("result", sa.Text),
        sa.Column("message", sa.Text),
        sa.Column("started", sa.Double),
        sa.Column("ended", sa.Double),
        sa.Column("failures", sa.Integer),
    )
    op.create_table(
        "starcast_trials",
        _key("id"),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("active_run_id", sa.Integer, nullable=False),
        sa.Column("share", sa.Double, nullable=False),
        sa.Column("goal", sa.JSON, nullable=False),
        sa.Column("started", sa.BigInteger, nullable=False),
        sa.Column("report", sa.Text),
    )
    op.create_table(
        "starcast_served",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("trial_id", sa.Integer, nullable=False),
        sa.Column("lists", sa.BigInteger, nullable=False),
        sa.Column("ceiling", sa.BigInteger, nullable=False),
        sa.Column("hashes", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "starcast_event_counts",
        _key("run_id"),
        _key("trial_id"),
        sa.Column("event", ID, primary_key=True),
        sa.Column("count", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "starcast_trial_counts",
        sa.Column("user_id", ID, primary_key=True),
        _key("run_id"),
        sa.Column("event", ID, primary_key=True),
        sa.Column("count", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "starcast_live_errors",
        _key("run_id"),
        _key("trial_id"),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("squared_error", sa.Double, nullable=False),
    )
