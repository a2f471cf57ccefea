"""The store's Alembic revisions."""

from pathlib import Path

from sqlalchemy import Connection

REVISIONS = ("0001", "0002", "0003", "0004")
"""Every revision, oldest first, so that an up-to-date store opens without importing Alembic."""

VERSION_TABLE = "starcast_version"


def upgrade(connection: Connection) -> None:
    """Bring the schema up to date, inside the caller's transaction and under its lock."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
