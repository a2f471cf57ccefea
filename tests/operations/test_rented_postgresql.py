"""PostgreSQL with a pooler, another's settings, several hosts, or frozen."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest

from harness.postgres import Postgres, free_port
from harness.servers import eventually, serve
from starcast import Starcast
from starcast_core.store import Store
from tests import world
from tests.conftest import need
from tests.operations.load import rate
from tests.operations.proxies import pgbouncer

QUICK = {"preset": "fast", "models": ["movie_user_reg"]}


def use_everything(url, folder):
    with Starcast(url) as starcast:
        starcast.import_ratings(world.ratings(), movies=world.movies_table())
        assert starcast.import_ratings(world.ratings(), dry_run=True).added == 0
        assert starcast.import_ratings(world.table_of([("u0", "new", 1 + 2**-50)])).added == 1
        starcast.train(**QUICK)
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(lambda n: starcast.rate(f"w{n % 8}", f"m{n}", 5), range(160)))
        assert ("new", 1 + 2**-50) in [(r["movie_id"], r["rating"]) for r in starcast.ratings("u0")]
        assert starcast.erase("w0") == 20 and starcast.predict("w1", "m0")["user_known"]
        assert starcast.export(folder / "all.csv") == len(world.ratings()) + 141


def test_behind_pgbouncer_in_transaction_mode(postgres, program, tmp_path):
    with pgbouncer(program, postgres, postgres.new_database()) as url:
        use_everything(url, tmp_path)


@pytest.fixture(params=["installed", "17 or later"])
def server(request):
    """CI puts a newer PostgreSQL's programs in the folder NEWER_POSTGRES."""
    if request.param == "installed":
        yield request.getfixturevalue("postgres")
    else:
        folder = need(os.environ.get("NEWER_POSTGRES"), "PostgreSQL 17")
        with Postgres(programs=Path(folder)) as newer:
            yield newer


def test_the_servers_own_settings_do_not_matter(server, tmp_path):
    url = server.new_database()
    settings = {
        "default_transaction_isolation": "repeatable read",
        "statement_timeout": "200ms",
        "lock_timeout": "1ms",
        "idle_in_transaction_session_timeout": "200ms",
        "synchronous_commit": "off",
        "extra_float_digits": "-3",
    }
    with psycopg.connect(url, autocommit=True) as admin:
        if admin.info.server_version >= 170_000:
            settings["transaction_timeout"] = "200ms"
        for name, value in settings.items():
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {name} = '{value}'")
    use_everything(url, tmp_path)
    with Store(url) as store:
        for transaction in store.reading, store.writing:
            with transaction() as connection:
                connection.exec_driver_sql("SELECT pg_sleep(0.3)")
                threading.Event().wait(0.3)
                commits = connection.exec_driver_sql("SHOW synchronous_commit").scalar()
        assert commits == "on"


def test_a_pooled_connection_that_the_server_closed_is_replaced_unnoticed(postgres):
    url = postgres.new_database()
    close_others = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    with Store(url) as store, psycopg.connect(url, autocommit=True) as admin:
        assert (True,) in admin.execute(close_others).fetchall()
        with store.writing() as connection:
            connection.exec_driver_sql("CREATE TABLE written AS SELECT 1")
        assert (True,) in admin.execute(close_others).fetchall()
        with store.reading() as connection:
            assert connection.exec_driver_sql("SELECT * FROM written").all() == [(1,)]


def test_several_hosts_lead_to_the_one_that_can_write(postgres):
    url = postgres.new_database()
    with Postgres() as standby:
        with psycopg.connect(standby.url(), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {(name := url.rpartition('/')[2])}")
            admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        hosts = f"@127.0.0.1:{free_port()},127.0.0.1:{standby.port},"
        with Starcast(url.replace("@", hosts)) as starcast:
            starcast.import_ratings(world.ratings())
            assert "w%40rd" not in str(starcast.store) and str(postgres.port) in str(starcast.store)
    with Starcast(url) as direct:
        assert direct.ratings("u0")


def test_imports_and_posts_of_the_same_pairs_do_not_deadlock(db_url):
    pairs = [(f"u{n // 50}", f"m{n % 50}") for n in range(20_000)]
    posted = [
        {"user_id": user, "movie_id": movie, "rating": 5, "timestamp": 10**9 if n % 2 else None}
        for n, (user, movie) in enumerate(pairs[::-35])
    ]
    with Starcast(db_url) as starcast, ThreadPoolExecutor(1) as pool:
        starcast.import_ratings(world.table_of([(*pair, 1, 0) for pair in pairs]), scale=(1, 5))
        for night in 1, 2, 3:
            nightly = world.table_of([(*pair, 1 + night, night) for pair in pairs])
            importing = pool.submit(starcast.import_ratings, nightly)
            while not importing.done():
                assert all(starcast.rate_many(posted))
            assert importing.result().changed >= len(pairs) - len(posted)
        assert {own["rating"] for own in starcast.ratings("u399")} == {4, 5}


@contextmanager
def frozen(database):
    pid = (database.folder / "data" / "postmaster.pid").read_text().split()[0]
    processes = [main := psutil.Process(int(pid)), *main.children()]
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def test_a_frozen_database_is_noticed_and_nothing_hangs():
    with Postgres() as database:
        with Starcast(url := database.new_database()) as starcast:
            starcast.import_ratings(world.ratings())
            starcast.train(**QUICK)
        with serve(url) as server, ThreadPoolExecutor() as pool:
            client = server.client
            assert all(pool.map(lambda n: rate(client, f"w{n}").is_success, range(8)))
            before = client.get("/users/u0/ratings").json()
            assert before["ratings"]
            with frozen(database):
                write = pool.submit(rate, client, "during")
                assert client.get("/users/u0/ratings").json() == before
                eventually(lambda: "starcast_in_step 0" in client.get("/metrics").text)
                assert "did not answer" in server.log() or "timeout" in server.log()
                assert client.get("/analysis").is_success
                assert write.result().status_code == 503
            eventually(lambda: "starcast_in_step 1" in client.get("/metrics").text)
            assert rate(client, "after").is_success
