"""One worker, with keys and metrics on, beside an empty FastAPI route and Surprise."""

import argparse
import json
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.load import EMPTY, KEY, PREDICT, TOP_10, wrk
from benchmarks.sets import show
from harness.servers import ROOT, Server, serve
from starcast import Starcast

RATINGS, USERS, MOVIES = 1_000_000, 7000, 10_000
EVERYONE = range(1, USERS + 1)
POSTING = "POST", "/ratings", '{"ratings": [{"user_id": "USER", "movie_id": "MOVIE", "rating": 4}]}'


def peer(python, ratings):
    script = ROOT / "benchmarks" / "peer_service.py"
    return Server(python, script, ratings, "{port}", probe="/empty", wait=300)


def batch_of(count, users=USERS, movies=MOVIES):
    ids = np.random.default_rng(0).integers(1, (users + 1, movies + 1), (count, 2)).astype(str)
    return json.dumps({"pairs": [{"user_id": u, "movie_id": m} for u, m in ids.tolist()]}).encode()


def throughput(ours, theirs, heavy):
    def listing(query):
        return "GET", f"{TOP_10[1]}?{query}", ""

    live = range(1, 501)
    given = [{"user_id": user, "movie_id": 1, "rating": 5} for user in live]
    ours.client.post("/ratings", json={"ratings": given}).raise_for_status()
    cases = {
        "Empty route": (theirs, EMPTY, EVERYONE),
        "POST /predict": (ours, PREDICT, EVERYONE),
        "  Surprise": (theirs, PREDICT, EVERYONE),
        "Top 10": (ours, TOP_10, EVERYONE),
        "  Surprise ": (theirs, TOP_10, EVERYONE),
        "  filtered": (ours, listing("genre=Comedy&year_from=1990&exclude=1,2"), EVERYONE),
        "  explained": (ours, listing("explain=true"), EVERYONE),
        "  heaviest 1% of users": (ours, TOP_10, heavy),
        "  users with live ratings": (ours, TOP_10, live),
    }
    rounds = [
        [wrk(s.url, r, users, MOVIES, 2).rate for s, r, users in cases.values()] for _ in range(3)
    ]
    rates, shares = (
        np.median(rounds, axis=0),
        np.median([np.divide(r, r[0]) for r in rounds], axis=0),
    )
    rows = zip(cases, rates, shares, strict=True)
    show(
        ("Median of 3", "A second", "Of the empty route"),
        [(c, f"{r:,.0f}", f"{s:.3f}") for c, r, s in rows],
    )
    body, started = batch_of(10_000), time.perf_counter()
    for _ in range(30):
        ours.client.post("/predict/batch", content=body).raise_for_status()
    print(f"/predict/batch: {300_000 / (time.perf_counter() - started):,.0f} pairs a second\n")


@contextmanager
def meanwhile(action):
    stop = threading.Event()
    thread = threading.Thread(target=lambda: [action() for _ in iter(stop.is_set, True)])
    thread.start()
    yield
    stop.set()
    thread.join()


def tails(ours, starcast):
    body, numbers = batch_of(50_000), cycle([1, 2])
    disturbances = {
        "nothing": lambda: time.sleep(0.1),
        "batches of 50,000": lambda: ours.client.post("/predict/batch", content=body),
        "a run swap each second": lambda: (starcast.activate(next(numbers)), time.sleep(1)),
        "writes from 4 connections": lambda: rates.append(
            wrk(ours.url, POSTING, EVERYONE, MOVIES, 5, 4).rate
        ),
    }
    rates, p99 = [], {}
    for name, action in disturbances.items():
        with meanwhile(action):
            p99[name] = wrk(ours.url, PREDICT, EVERYONE, MOVIES, 5).p99_ms
    rows = [(name, f"{ms:.2f}", f"{ms / p99['nothing']:.1f}") for name, ms in p99.items()]
    show(("/predict beside", "p99 (ms)", "Times quiet"), rows)
    print(f"Writes meanwhile: {rates[0]:,.0f} a second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' Python")
    python = parser.parse_args().peers
    with tempfile.TemporaryDirectory() as folder, Starcast(db := f"{folder}/a.db") as store:
        files = synthetic.write(Path(folder), RATINGS, USERS, MOVIES)
        store.import_ratings(files[0], movies=files[1])
        store.train(models=["stacked"])
        store.train(models=["bayesian"], preset="fast")
        store.activate(1)
        run = store.engine.run
        busiest = [run.users.ids[row] for row in np.diff(run.histories.starts).argsort()[-70:]]
        with serve(db, env={"STARCAST_API_KEYS": KEY}) as server, peer(python, files[0]) as other:
            server.client.headers["authorization"] = f"Bearer {KEY}"
            throughput(server, other, busiest)
            tails(server, store)
