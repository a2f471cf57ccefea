"""The tables in SQLite or PostgreSQL, and the transactions that read and write them."""

from starcast_core.store.database import Store

__all__ = ["Store"]
