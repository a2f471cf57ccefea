"""Reading a database's URL. No message quotes one, since a mistyped URL may show its password."""

import re
from pathlib import Path

import sqlalchemy as sa

from starcast_core.errors import InputError

_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "30", "client_encoding": "utf8"}
_FORMS = (
    "The database must be a SQLite file, as in sqlite:///starcast.db, or PostgreSQL, as in "
    "postgresql://USER:PASSWORD@HOST:5432/NAME."
)
_ESCAPES = "In a password, write @ as %40, ? as %3F and % as %25, or set PGPASSWORD instead."

_CONNECTION_TEXT = re.compile(
    r"""://
    | ^\W*(postgres\w*|sqlite|jdbc)(\+\w+)?(:|//)  # A scheme with a slash or colon missing.
    | (^|[\s;?&'"])(host(addr)?|server|dbname|password|pwd)\s*=  # libpq's other form, or ODBC's.
    | (?<!^[a-z]):.*@  # USER:PASSWORD@HOST, but no Windows drive.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_POSTGRESQL = re.compile(
    r"""postgres(ql)?(\+\w+)?://
    (?P<login>[^:/?\[]*(:[^@]*)?@)?
    (?P<hosts>[^/?@=\s]*)
    (?P<database>/[^?@=]*)?
    (?P<query>\?.*)?""",
    re.VERBOSE,
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]*))(?::(?P<port>[0-9]{0,5}))?")


def is_connection_text(text: str) -> bool:
    """Whether the text looks like a database's URL or connection string, even a mistyped one."""
    return bool(_CONNECTION_TEXT.search(text))


def parse_url(text: str) -> sa.URL:
    """The URL to connect with, from a SQLite or PostgreSQL URL, or a SQLite file's path."""
    if text.startswith(("postgres://", "postgresql://", "postgresql+", "postgres+")):
        return _parse_postgresql(text)
    path = text
    if is_connection_text(text):
        if not re.match(r"sqlite(\+\w+)?:///", text):
            raise InputError(_FORMS)
        path = sa.make_url(text).database or ""
    if path in ("", ":memory:") or "://" in path:
        raise InputError(_FORMS)
    return sa.URL.create("sqlite", database=str(Path(path).expanduser().resolve()))


def describe(url: sa.URL) -> str:
    """The URL as messages show it: without its password or its options."""
    where = {name: url.query[name] for name in ("host", "port") if name in url.query}
    text = url.set(drivername=url.get_backend_name(), query=where).render_as_string()
    return text.replace("%2C", ",")


def _parse_postgresql(text: str) -> sa.URL:
    found = _POSTGRESQL.fullmatch(text)
    if not found:
        raise InputError(f"{_FORMS} {_ESCAPES}")
    login, listed, database, query = found.groupdict("").values()
    hosts = [host for host in map(_HOST.fullmatch, listed.split(",")) if host]
    # With an @ on either side of a ?, part of a password might be taken for the host.
    ambiguous = (":" in login and "@" in query) or re.search(r"(\?\w+|password)=", login)
    if ambiguous or len(hosts) <= listed.count(","):
        raise InputError(f"{_FORMS} {_ESCAPES}")
    options = dict(_DEFAULTS)
    if len(hosts) > 1:
        listed = ""
        options["host"] = ",".join(host["ipv6"] or host["name"] for host in hosts)
        options["port"] = ",".join(host["port"] or "" for host in hosts)
        options["target_session_attrs"] = "read-write"  # Else we might be handed a standby.
    query = query.replace("@", "%40")  # SQLAlchemy would end the login there.
    url = sa.make_url(f"postgresql+psycopg://{login}{listed}{database}{query}")
    return url.set(query={**options, **url.query})
