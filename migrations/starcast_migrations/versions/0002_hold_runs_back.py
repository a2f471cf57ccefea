"""Record which runs have been active, and mend dates that lie in the future."""

import json
import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

DAY = 86_400


def upgrade() -> None:
    # Until this revision, every run was activated as it was saved.
    was_active = sa.Column("was_active", sa.Boolean, nullable=False, server_default=sa.true())
    op.add_column("starcast_runs", was_active)
    op.add_column("starcast_runs", sa.Column("held_back", sa.Text))
    _mend_dates(op.get_bind(), int(time.time()))


def _mend_dates(connection: sa.Connection, now: int) -> None:
    """What was written live gets the present. An imported date over a day ahead is dropped."""
    # This locks writers out.
    connection.exec_driver_sql("UPDATE starcast_state SET sequence = sequence")
    connection.exec_driver_sql(
        f"UPDATE starcast_ratings SET timestamp = CASE WHEN posted THEN {now} END "
        f"WHERE timestamp > {now} AND (posted OR timestamp > {now + DAY})"
    )
    connection.exec_driver_sql(
        f"UPDATE starcast_erasures SET timestamp = {now} WHERE timestamp > {now}"
    )
    logged = sa.text("SELECT sequence, body FROM starcast_changes WHERE kind = 'rated'")
    mended = [
        {"sequence": sequence, "body": json.dumps(change | {"timestamp": now})}
        for sequence, body in connection.execute(logged)
        if (change := json.loads(body))["timestamp"] > now
    ]
    if mended:
        update = "UPDATE starcast_changes SET body = :body WHERE sequence = :sequence"
        connection.execute(sa.text(update), mended)
