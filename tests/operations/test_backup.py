"""`backup` and `restore`, and copies that SQLite's own tools made."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import starcast as package
from harness.servers import eventually, serve
from starcast import Starcast, StarcastError
from starcast_core.store import tables
from tests.operations.load import PAIR, rate
from tests.operations.make_fixture import answers

QUICK = {"preset": "fast", "models": ["movie"]}


@pytest.fixture
def path(trained_sqlite):
    return Path(trained_sqlite.removeprefix("sqlite:///"))


@pytest.fixture
def backup(path, tmp_path):
    with Starcast(path) as starcast:
        starcast.rate("before", "m0", 5)
        starcast.backup(tmp_path / "backup.db")
    return tmp_path / "backup.db"


def test_a_backup_is_private_whole_and_replaces_only_a_backup(command, path, tmp_path):
    with Starcast(path) as starcast:
        starcast.rate("u0", "m1", 5)  # This lies in the write-ahead log.
        for _ in range(2):
            command("backup", "copy.db")
        assert [file.name for file in tmp_path.glob("*copy*")] == ["copy.db"]
        assert (tmp_path / "copy.db").stat().st_mode & 0o777 == 0o600
        command("restore", "copy.db", "--db", "elsewhere.db")
        with Starcast(tmp_path / "elsewhere.db") as restored:
            assert answers(restored) == answers(starcast)
        (tmp_path / "ratings.csv").write_text("u,m,5\n")
        for name in "ratings.csv", "starcast.db", "starcast.db-wal", "elsewhere.db":
            with pytest.raises(StarcastError, match="Choose another file"):
                starcast.backup(tmp_path / name)
    assert "no store" in command("backup", "copy.db", "--db", "misspelt.db", fails=True)


def test_a_copy_by_vacuum_into_takes_posts_beside_a_reader(path, tmp_path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
    with Starcast(tmp_path / "copy.db") as copy, copy.store.reading() as reader:
        reader.exec_driver_sql("SELECT * FROM starcast_ratings").first()
        assert copy.rate("u0", "m0", 5)


@pytest.mark.parametrize("fate", ["crashed", "deleted", "overwritten"])
def test_a_stale_log_is_not_replayed(path, backup, fate):
    with serve(path) as server:
        assert all(rate(server.client, f"after-{n}").is_success for n in range(20))
        server.kill()
    assert Path(f"{path}-wal").stat().st_size
    if fate == "deleted":
        path.unlink()
    elif fate == "overwritten":
        path.write_bytes(b"junk" * 10_000)
    package.restore(backup, path)
    with Starcast(path) as restored, restored.store.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        assert restored.ratings("before") and not restored.ratings("after-0")
        assert restored.predict("before", "m1")["user_known"]


def test_a_running_server_follows_a_restore_and_the_erased_stay_erased(path, backup):
    with serve(path) as server:

        def is_known(user):
            return server.client.post("/predict", json=PAIR | {"user_id": user}).json()[
                "user_known"
            ]

        assert is_known("u77") and b"u77" in backup.read_bytes()
        assert rate(server.client, "after").is_success
        server.client.delete("/users/u77").raise_for_status()
        replaced, erased_again = package.restore(backup, path)
        assert all(rate(server.client, f"later-{n}").is_success for n in range(5))
        eventually(lambda: not is_known("after") and is_known("later-0"))
        assert is_known("before") and not is_known("u77") and erased_again == 1
    assert b"u77" not in path.read_bytes()
    with Starcast(replaced) as kept:
        assert kept.ratings("after")


def test_a_further_table_of_users_is_erased_and_stays_so(path, tmp_path, monkeypatch):
    wishes = sa.Table("starcast_wishes", sa.MetaData(), sa.Column("user_id", sa.Text))
    monkeypatch.setattr(tables, "USER_TABLES", [*tables.USER_TABLES, wishes])

    def wishers():
        with starcast.store.reading() as connection:
            return connection.scalars(sa.select(wishes)).all()

    with Starcast(path) as starcast:
        with starcast.store.writing() as connection:
            wishes.create(connection)
            connection.execute(sa.insert(wishes), [{"user_id": "no ratings"}, {"user_id": "u0"}])
        starcast.backup(tmp_path / "backup.db")
        starcast.erase("no ratings")
        assert wishers() == ["u0"]
        assert package.restore(tmp_path / "backup.db", path).erased_again == 1
        assert wishers() == ["u0"]


def test_a_job_under_way_is_not_saved_into_the_restored_store(path, backup):
    def meanwhile(step, done=0, total=None):
        if step == "Saving the run":
            package.restore(backup, path)

    with Starcast(path) as starcast, pytest.raises(StarcastError, match="restored"):
        starcast.train(**QUICK, progress=meanwhile)


def test_a_bad_backup_changes_nothing(path, backup, tmp_path):
    whole, before = backup.read_bytes(), path.read_bytes()
    holed = whole[:200_000] + bytes(40_960) + whole[240_960:]
    for content in b"", b"u,m,5\n", whole[: len(whole) // 2], holed:
        backup.write_bytes(content)
        with pytest.raises(StarcastError, match=r"damaged|malformed"):
            package.restore(backup, path)
    assert path.read_bytes() == before and not list(tmp_path.glob(".starcast*"))


def test_an_applications_own_tables_are_not_rolled_back(path, backup):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE orders (id)")
    with pytest.raises(StarcastError, match="such as orders"):
        package.restore(backup, path)


def test_postgresql_is_pointed_to_its_own_tools(postgres, command):
    assert "pg_dump" in command("backup", "x.db", "--db", postgres.url(), fails=True)
    assert "pg_restore" in command("restore", "x.db", "--db", postgres.url(), fails=True)
