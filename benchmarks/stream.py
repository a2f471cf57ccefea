"""POST /events in batches of 100, beside the database's own batched insert of the same rows.

Then reads beside that stream, and a worker's memory after millions of events.
"""

import argparse
import http.client
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, count
from pathlib import Path

import msgspec
import numpy as np
import psycopg

from benchmarks import synthetic
from benchmarks.load import KEY, PREDICT, TOP_10, wrk
from benchmarks.sets import show
from harness.postgres import Postgres
from harness.servers import serve
from starcast import Starcast
from starcast_core.store import sqlite

RATINGS, USERS, MOVIES, BATCH = 300_000, 7000, 10_000, 100
FIELDS = "user_id", "movie_id", "event", "timestamp"
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
TABLE = """CREATE TABLE own (user_id TEXT {0}, movie_id TEXT {0}, event TEXT {0}, timestamp BIGINT,
    value DOUBLE PRECISION DEFAULT 1, PRIMARY KEY (user_id, movie_id, event, timestamp)) {1}"""
_seeds = count()


def batches(number, users=USERS):
    """Lists of rows that no earlier call has made."""
    random, shape = np.random.default_rng(seed := next(_seeds)), (number, BATCH)
    columns = (
        random.integers(1, users + 1, shape).astype(str),
        random.integers(1, MOVIES + 1, shape).astype(str),
        random.choice(["view", "cart", "purchase"], shape, p=[0.9, 0.07, 0.03]),
        1_700_000_000 + 10**5 * seed + np.arange(number * BATCH).reshape(shape) % 10**5,
    )
    return [
        list(zip(*own, strict=True)) for own in zip(*(c.tolist() for c in columns), strict=True)
    ]


def bodies_of(rows):
    events = ([dict(zip(FIELDS, row, strict=True)) for row in batch] for batch in rows)
    return [msgspec.json.encode({"events": own}) for own in events]


def rate(send, work, clients):
    """Events a second, when each client calls `send` on its share of the batches."""
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, [work[at::clients] for at in range(clients)]))
    return BATCH * len(work) / (time.perf_counter() - started)


def poster(server, path="/events", is_done=lambda: False):
    def send(bodies):
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            for body in bodies:
                connection.request("POST", path, body, HEADERS)
                answer = connection.getresponse()
                assert (text := answer.read()) and answer.status == 200, text
                if is_done():
                    return

    return send


def inserter(url, as_one_statement):
    """A commit for each batch, as durable as ours, into a table with the same key."""

    def send(rows):
        is_sqlite = not url.startswith("postgres")
        with closing(sqlite3.connect(url, 60) if is_sqlite else psycopg.connect(url)) as database:
            marks = f"({', '.join(['?' if is_sqlite else '%s'] * len(FIELDS))})"
            insert = f"INSERT {'OR IGNORE' * is_sqlite} INTO own ({', '.join(FIELDS)}) VALUES {{}}"
            if is_sqlite:
                for pragma in "synchronous = FULL", *sqlite.TUNING:
                    database.execute(f"PRAGMA {pragma}")
            for batch in rows:
                if as_one_statement:
                    database.execute(insert.format(", ".join([marks] * BATCH)), [*chain(*batch)])
                else:
                    database.cursor().executemany(insert.format(marks), batch)
                database.commit()

    return send


def throughput(name, server, own_url):
    rows = []
    for clients in 1, 4, 16:
        rounds = []
        for _ in range(5):
            ours = rate(poster(server), bodies_of(batches(320)), clients)
            own = max(rate(inserter(own_url, way), batches(160), clients) for way in (True, False))
            rounds.append((ours, own, ours / own))
        ours, own, share = np.median(rounds, axis=0)
        rows.append([name, clients, f"{ours:,.0f}", f"{own:,.0f}", f"{share:.2f}"])
    show(["Median of 5", "Clients", "POST /events", "Its own insert", "Share"], rows)


def tails(name, server):
    rows = []
    for label, request in ("/predict", PREDICT), ("Top 10", TOP_10):
        rounds = []
        for _ in range(3):
            bodies, done = bodies_of(batches(1000)), []
            quiet = wrk(server.url, request, range(1, USERS + 1), MOVIES).p99_ms
            with ThreadPoolExecutor(1) as pool:
                pool.submit(rate, poster(server, is_done=done.__len__), bodies, 4)
                before = stored(server)
                busy = wrk(server.url, request, range(1, USERS + 1), MOVIES).p99_ms
                done.append((stored(server) - before) / 3)
            rounds.append((quiet, busy, busy / quiet, *done))
        quiet, busy, ratio, posted = np.median(rounds, axis=0)
        rows.append([name, label, f"{quiet:.1f}", f"{busy:.1f}", f"{ratio:.1f}", f"{posted:,.0f}"])
    show(["Median of 3", "Read", "Quiet p99", "Busy p99", "Ratio", "Events a second"], rows)


def stored(server):
    lines = server.client.get("/metrics").text.splitlines()
    return next(float(own.split()[1]) for own in lines if own.startswith("starcast_events_total"))


def memory(server, millions):
    (worker,), rows = server.workers(), []
    for done in range(millions + 1):
        rows.append([f"{done}M", f"{worker.memory_info().rss / 1e6:.0f}"])
        for _ in range(10 * (done < millions)):
            rate(poster(server), bodies_of(batches(1000, users=10**7)), 16)
    show(["More events, of 10M users", "Worker (MB)"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=3, help="events for the test of memory")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        files = synthetic.write(Path(folder), RATINGS, USERS, MOVIES)
        with closing(sqlite3.connect(own_file := f"{folder}/own.db")) as own:
            own.executescript(f"PRAGMA journal_mode = WAL; {TABLE.format('', 'WITHOUT ROWID')}")
        with psycopg.connect(own_database := postgres.new_database()) as own:
            own.execute(TABLE.format('COLLATE "C"', ""))
        for name, url, own_url in (
            ("SQLite", f"{folder}/a.db", own_file),
            ("PostgreSQL", postgres.new_database(), own_database),
        ):
            with Starcast(url) as store:
                store.import_ratings(files[0], movies=files[1])
                store.train(models=["bayesian"], preset="fast")
            with serve(url, env={"STARCAST_API_KEYS": KEY}) as server:
                server.client.headers.update(HEADERS)
                throughput(name, server, own_url)
                tails(name, server)
                if name == "PostgreSQL":
                    memory(server, given.millions)
