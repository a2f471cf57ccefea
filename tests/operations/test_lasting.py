"""Stored data lasts: through backups, and through every later version."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from benchmarks.postgres import find_programs
from starcast import Starcast, StarcastError
from starcast_core.store import tables
from tests.operations.make_fixture import FIXTURES, answers


def alike(value):
    """Another processor may round the last digit of a float32 otherwise."""
    if isinstance(value, dict):
        return {key: alike(own) for key, own in value.items()}
    if isinstance(value, list):
        return [alike(own) for own in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


@pytest.mark.parametrize("packed", sorted(FIXTURES.glob("*.db.gz")), ids=lambda path: path.name)
def test_a_store_of_each_format_opens_and_answers_alike(packed, tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress(packed.read_bytes()))
    with Starcast(tmp_path / "old.db") as starcast:
        expected = json.loads(Path(str(packed).replace(".db.gz", ".json")).read_text("utf-8"))
        assert answers(starcast) == alike(expected)
        starcast.report(tmp_path / "report.html")
        kept = len(starcast.runs())
        assert starcast.erase("u1") > 0 and starcast.train(models=["movie"]).run == kept + 1
        assert starcast.predict("u0", "m0")["run"] == kept + 1


def test_a_run_of_a_newer_format_is_refused(starcast):
    with starcast.store.writing() as connection:
        connection.execute(sa.update(tables.runs).values(format=99))
    with pytest.raises(StarcastError, match="newer Starcast"):
        starcast.predict("u0", "m0")


def test_backup_and_restore_with_the_databases_own_tools(
    starcast, trained, tmp_path, request, program
):
    starcast.rate("u0", "m1", 5)
    if starcast.store.is_sqlite:
        restored = tmp_path / "backup.db"
        backup = f"VACUUM INTO '{restored}'"
        subprocess.run([program("sqlite3"), starcast.store.url.database, backup], check=True)
    else:
        restored, dump = request.getfixturevalue("postgres").new_database(), tmp_path / "dump"
        subprocess.run([find_programs() / "pg_dump", "-Fc", "-f", dump, trained], check=True)
        subprocess.run(
            [find_programs() / "pg_restore", "--no-owner", "-d", restored, dump], check=True
        )
    with Starcast(restored) as copy:
        assert answers(copy) == answers(starcast)
        assert copy.rate("u0", "m2", 1)
