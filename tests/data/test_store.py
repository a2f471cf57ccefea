import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from harness.servers import STARCAST
from starcast import Starcast, StarcastError
from starcast_core.data.scale import Scale
from starcast_core.options import TrainOptions
from starcast_core.store import Store, log, state, tables
from starcast_core.store.ratings import NewRating, post, ratings_of
from starcast_core.store.state import read_state
from starcast_core.store.urls import parse_url
from starcast_migrations import VERSION_TABLE
from starcast_training.dataset import snapshot
from starcast_training.ingest import exporting
from tests.world import rows_of


def test_the_migrations_make_the_declared_tables(store):
    with store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_processes_that_start_at_once_all_migrate(db_url):
    starts = [subprocess.Popen([*STARCAST, "runs", "list", "--db", db_url]) for _ in range(3)]
    assert [process.wait() for process in starts] == [0, 0, 0]


def test_a_newer_store_is_refused(store, db_url):
    with store.writing() as connection:
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(StarcastError, match="newer Starcast"):
        Store(db_url)


@pytest.mark.parametrize(
    "url",
    [
        *("postgres://me:s3cret@127.0.0.1:1/x", "mysql://me:s3cret@h/x", "a://s3cret:x"),
        *(f"postgresql{slip}me:s3cret@127.0.0.1:1/x" for slip in (":/", ":", "//", ":///")),
        *(f"postgres://me:a{odd}s3cret@127.0.0.1:1/x" for odd in ("@", "@b/", "@b?", "@b?c=", "/")),
        *(f"postgres://me:a@s3cret{odd}b@127.0.0.1:1/x" for odd in ("/", "?", "?c=", "#", ":")),
        *(f"postgres://127.0.0.1:1/x{odd}password=a@s3cret" for odd in ("?", "&", " ")),
        *("postgres://me:s3cret/x", "postgres://me:s3cret@127.0.0.1:1,127.0.0.1:x/x"),
        *("host=127.0.0.1 password=s3cret", "Server=h;Pwd=s3cret", "me:s3cret@127.0.0.1:1"),
        "postgres://127.0.0.1?port=1&password=a@s3cret",
        " postgres://me:s3cret@127.0.0.1:1/x",
    ],
)
def test_errors_hold_no_password_and_no_file_is_named_after_one(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StarcastError) as as_store:
        Store(url)
    with Starcast() as starcast, pytest.raises(StarcastError) as as_source:
        starcast.import_ratings(url)
    assert "s3cret" not in f"{as_store.value} {as_source.value}"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgres://me@corp:p/a:s%40@h:5/db", ("me@corp", "p/a:s@", "h", 5, "db")),
        ("postgresql+psycopg2://[::1]/db?user=me@corp", (None, None, "::1", None, "db")),
        ("postgresql:///db?host=/run/postgresql", (None, None, None, None, "db")),
    ],
)
def test_unusual_urls_are_read(url, parts):
    read = parse_url(url)
    assert (read.username, read.password, read.host, read.port, read.database) == parts


@pytest.mark.parametrize("name", ["a.db", "me@home.db", "day=1.db", "12:30.db", "postgres.db"])
def test_a_new_sqlite_store_is_private(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with Starcast(name) as starcast:
        starcast.set_scale(1, 5)
        for ending in "", "-wal", "-shm":
            assert (tmp_path / f"{name}{ending}").stat().st_mode & 0o777 == 0o600


@pytest.fixture
def scaled(store):
    with store.writing() as connection:
        state.set_scale(connection, Scale(1, 5), is_sample=False)
    return store


def test_posted_ratings_follow_the_rule_of_precedence(scaled):
    repeated = [NewRating("a", "x", 1, 20), NewRating("a", "x", 2, 10), NewRating("a", "x", 3, 20)]
    assert post(scaled, repeated) == [True, False, True]
    with pytest.raises(StarcastError, match="outside the scale"):
        post(scaled, [NewRating("a", "y", 4), NewRating("a", "z", 6)])
    assert ratings_of(scaled, "a") == [("x", 3, 20)]


def test_a_follower_of_the_log_misses_nothing(scaled):
    seen, cursor = [], 0
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(post, scaled, [NewRating(f"u{n}", "x", 3)]) for n in range(100)]
        done = False
        while not done:
            done = all(write.done() for write in writes)
            with scaled.reading() as connection:
                latest = read_state(connection).sequence
                seen += log.read(connection, cursor, latest)
            cursor = latest
    assert len({change.user_id for change in seen}) == len(seen) == 100


def test_old_runs_and_their_caches_are_pruned(starcast):
    starcast.rate("u0", "m0", 1)
    starcast.predict("u0", "m0")
    for _ in range(3):
        starcast.train(models=["movie"], preset="fast", keep=3)
    assert [run.info.id for run in starcast.runs()] == [4, 3, 2]
    starcast.activate(2)
    assert starcast.prune(keep=1) == [3]
    assert starcast.predict("u0", "m0")["run"] == 2
    assert len(list(starcast.store.cache_folder.glob("*.run"))) == 1
    with pytest.raises(StarcastError, match=r"no run 3\. Kept: 4, 2"):
        starcast.activate(3)


def test_a_snapshot_in_parts_has_each_rating_once(starcast, monkeypatch):
    monkeypatch.setattr(snapshot, "PARTITION_ROWS", 500)
    starcast.rate('\ufeff"odd,', "NA", 3.3, 0)
    starcast.undo("u0", starcast.ratings("u0")[0]["movie_id"])
    expected = [row for table in exporting.all_ratings(starcast.store) for row in rows_of(table)]
    with snapshot.take_snapshot(starcast.store, TrainOptions()) as taken:
        starcast.rate("too late", "m0", 5)
        parts = [snapshot.read_partition(source) for source in taken.contents.rating_sources]
    found = [
        (users[user].as_py(), movies[movie].as_py(), round(float(rating), 5), time)
        for users, movies, entries, _ in parts
        for user, movie, rating, time in zip(*entries, strict=True)
    ]
    assert len(parts) > 5 and sorted(found) == expected
