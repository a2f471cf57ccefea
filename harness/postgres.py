"""A throwaway PostgreSQL server on loopback, for benchmarks and tests."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Self

import psycopg

PASSWORD = "p%ss w@rd"
"""Awkward on purpose, and easy to search a log for."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_programs() -> Path | None:
    """The folder with `initdb`: on PATH, or where Debian puts it."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


class Postgres:
    def __init__(self, *, durable: bool = False, programs: Path | None = None) -> None:
        self.programs = programs or find_programs()
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="starcast-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._durable = durable

    def __enter__(self) -> Self:
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        access = ("--username=starcast", "--pwfile=password", "--auth=password")
        self._run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *access)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        settings = f"-h 127.0.0.1 -p {self.port} -k '' {'' if self._durable else '-F'}"
        self._run("pg_ctl", "start", "--wait", "--log=log", "--options", settings)

    def stop(self) -> None:
        """Stop at once, as a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://starcast:p%25ss%20w%40rd@127.0.0.1:{self.port}/{database}"

    def new_database(self, template: str = "template0") -> str:
        """The URL of an empty database, or of a copy of another."""
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def _run(self, program: str, *arguments: str) -> None:
        command = [self.programs / program, "--pgdata=data", *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
