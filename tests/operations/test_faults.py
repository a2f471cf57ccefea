"""Real processes, killed or starved, on both databases."""

import json
import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from harness.postgres import Postgres
from harness.servers import STARCAST, eventually, serve
from starcast import Starcast, StarcastError
from starcast_core.store import tables
from starcast_core.store.state import read_state
from tests import world
from tests.operations.load import PAIR, Writers, rate
from tests.world import without_ids

QUICK = {"preset": "fast", "models": ["movie_user_reg"]}
TRAIN = "train", "--preset=fast", "--models=movie_user_reg"

DIE_BEFORE_COMMIT = """
import os, sys, sqlalchemy, starcast.cli
wrote, text, me = [], sys.argv.pop(1), os.getpid()
def note(connection, cursor, statement, *_):
    wrote.append(text in statement)
sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", note)
sqlalchemy.event.listen(sqlalchemy.Engine, "commit", lambda _: any(wrote) and os.kill(me, 9))
starcast.cli.main()
"""


def kill_after(statement, *words):
    """Run a command, and kill it once it has run such a statement and is about to commit."""
    done = subprocess.run([sys.executable, "-c", DIE_BEFORE_COMMIT, statement, *map(str, words)])
    assert done.returncode == -9


def run_of(server):
    return server.client.post("/predict", json=PAIR).json()["run"]


def test_killed_jobs_leave_nothing_half_done(starcast, trained, tmp_path):
    (tmp_path / "r.csv").write_text("".join(f"new,m{n},4\n" for n in range(40)))
    (tmp_path / "m.csv").write_text("id,title\nm0,Changed\n")
    files = tmp_path / "r.csv", "--movies", tmp_path / "m.csv"
    kill_after("INSERT INTO starcast_movies", "import", *files, "--db", trained)
    assert starcast.ratings("new") == []
    assert starcast.import_ratings(tmp_path / "r.csv").added == 40
    kill_after("INSERT INTO starcast_run_parts", *TRAIN, "--db", trained)
    assert [(run.info.id, run.active) for run in starcast.runs()] == [(1, True)]
    assert starcast.train(**QUICK).run == 2
    kill_after("SET active_run", "runs", "activate", 1, "--db", trained)
    assert [run.active for run in starcast.runs()] == [True, False]
    starcast.activate(1)
    assert starcast.predict("u0", "m0")["run"] == 1


def test_the_copy_that_a_killed_trainer_left_is_cleared(trained_sqlite):
    with Starcast(trained_sqlite) as starcast:
        starcast.store.cache_folder.mkdir()
        for ending in "lock", "db":
            (starcast.store.cache_folder / f"training-dead.{ending}").touch()
        starcast.train(**QUICK)
        assert not list(starcast.store.cache_folder.glob("training-*"))


def test_a_killed_server_loses_no_acknowledged_rating(starcast, trained):
    with serve(trained) as server, Writers(server.url) as writers:
        eventually(lambda: len(writers.acknowledged) > 100)
        server.kill()
    assert all(starcast.predict(user, "m1")["user_known"] for user in writers.acknowledged)
    assert starcast.rate("after", "m0", 3)


def test_workers_agree_after_two_trainers_and_a_stream_of_writes(starcast, trained):
    with serve(trained, "--workers=2") as server:
        with Writers(server.url, pause=0.05) as writers:
            trainers = [subprocess.Popen([*STARCAST, *TRAIN, "--db", trained]) for _ in range(2)]
            assert [trainer.wait() for trainer in trainers] == [0, 0]
        assert writers.failures == [] and writers.acknowledged
        pairs = [{"user_id": user, "movie_id": "m1"} for user in writers.acknowledged]
        expected = {"predictions": [starcast.predict(**pair) for pair in pairs]}
        assert all(own["user_known"] and own["run"] == 3 for own in expected["predictions"])

        def ask(path, **request):
            return server.client.request(url=path, headers={"connection": "close"}, **request)

        eventually(
            lambda: all(
                ask("/predict/batch", method="POST", json={"pairs": pairs}).json() == expected
                for _ in range(20)
            )
        )
        counted = f'starcast_requests_total{{route="POST /ratings",status="200"}} {len(pairs)}.0'
        eventually(lambda: all(counted in ask("/metrics", method="GET").text for _ in range(10)))


def test_reads_outlast_the_database(postgres):
    with Postgres(durable=True) as database:
        with Starcast(url := database.new_database()) as starcast:
            starcast.import_ratings(world.ratings())
            starcast.train(**QUICK)
        with serve(url, env={"STARCAST_API_KEYS": "k3y-k3y"}) as server:
            client = server.client
            client.headers["authorization"] = "Bearer k3y-k3y"
            assert rate(client, "before").is_success
            database.stop()
            refused = rate(client, "during")
            assert refused.status_code == 503 and "Cannot use the database" in refused.text
            eventually(lambda: client.get("/health/ready").json()["problem"])
            for path in "/users/before/recommendations", "/metrics/rmse", "/analysis":
                assert client.get(path).is_success
            assert len(client.get("/users/before/ratings").json()["ratings"]) == 1
            database.start()
            eventually(lambda: rate(client, "after").is_success)
            eventually(lambda: client.get("/health/ready").json()["problem"] is None)
            log = server.log()
    assert not any(secret in log + refused.text for secret in ("k3y", "w@rd", "w%40rd", "before"))
    lines = [json.loads(line) for line in log.splitlines()]
    assert refused.headers["x-request-id"] in [line.get("request_id") for line in lines]


def test_writes_that_wait_are_limited_and_reads_go_on(starcast, trained):
    with (
        serve(trained, env={"STARCAST_MAX_PENDING_WRITES": "2"}) as server,
        ThreadPoolExecutor() as pool,
    ):
        with starcast.store.writing() as connection:
            read_state(connection, lock=True)
            posts = [pool.submit(rate, server.client, f"w{n}") for n in range(3)]
            eventually(lambda: any(post.done() for post in posts))
            assert run_of(server) == 1
        assert sorted(post.result().status_code for post in posts) == [200, 200, 429]


def test_damage_is_reported_and_the_last_good_run_serves(starcast, trained):
    starcast.train(**QUICK)
    starcast.activate(1)
    with serve(trained) as server:
        before = without_ids(server.client.get("/users/u0/recommendations").json())
        assert len(before["items"]) == 10
        (cached,) = starcast.store.cache_folder.glob("*.run")
        whole = cached.read_bytes()
        cached.chmod(0o600)
        with cached.open("r+b") as file:
            file.write(b"\xff" * 4096)
        eventually(lambda: cached.read_bytes() == whole)
        parts = tables.run_parts.c
        with starcast.store.writing() as connection:
            image = (parts.run_id == 2) & (parts.name == "image")
            connection.execute(sa.update(tables.run_parts).where(image).values(data=b"junk"))
        with pytest.raises(StarcastError, match="Run 2 is damaged"):
            starcast.activate(2)
        with starcast.store.writing() as connection:
            connection.execute(sa.update(tables.state).values(active_run=2))
        eventually(lambda: "Run 2 is damaged" in server.client.get("/health/ready").text)
        assert without_ids(server.client.get("/users/u0/recommendations").json()) == before
    cached.write_bytes(b"cut short")
    with Starcast(trained) as restarted:
        assert without_ids(restarted.recommend("u0")) == before
        assert restarted.erase("u0") > 0


def test_a_full_disk_is_a_clear_error(starcast, trained):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    done = subprocess.run(
        [*STARCAST, *TRAIN, "--db", trained], preexec_fn=no_room, capture_output=True, text=True
    )
    assert done.returncode == 1 and "Error: " in done.stderr and "Traceback" not in done.stderr
    with serve(trained) as server:
        (worker,) = server.workers()
        _, hard = worker.rlimit(resource.RLIMIT_FSIZE)
        worker.rlimit(resource.RLIMIT_FSIZE, (10_000, hard))
        starcast.train(**QUICK)
        eventually(lambda: "Cannot keep run 2" in server.client.get("/health/ready").text)
        assert run_of(server) == 1
        worker.rlimit(resource.RLIMIT_FSIZE, (hard, hard))
        eventually(lambda: run_of(server) == 2)


def test_sigterm_finishes_the_request_in_flight(trained):
    body = json.dumps({"ratings": [{**PAIR, "rating": 5}]}).encode()
    head = (
        "POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with serve(trained) as server, socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(head.encode())
        assert b"100 Continue" in link.recv(1000)
        server.process.terminate()
        eventually(lambda: "Waiting for connections" in server.log())
        link.sendall(body)
        assert link.recv(1000).startswith(b"HTTP/1.1 200")
        server.process.wait(20)
