"""How often a trial's verdict is wrong, and what trials, counting and retraining cost."""

import argparse
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import stream, synthetic
from benchmarks.load import KEY, TOP_10, wrk
from benchmarks.serving import EVERYONE, MOVIES, RATINGS, USERS
from benchmarks.sets import show
from harness.postgres import Postgres
from harness.servers import STARCAST, eventually, serve
from harness.trials import Site, first_verdict
from starcast import Starcast
from starcast_core.data.list_ids import Origin, new_list_id
from starcast_core.store import earnings, training, trials

KEYED = {"STARCAST_API_KEYS": KEY}
SITES = {
    "60,000 users, half tried": Site(60_000, 0.05, 0.5),
    "200,000 users, a tenth tried": Site(200_000, 0.05, 0.1),
    "  with 20 robots": Site(200_000, 0.05, 0.1, robots=20),
    "5,000 alike, half tried, 300 looks": Site(5000, 0.01, 0.5, keenness=0, looks=300),
    "2,000 users, rare events, a tenth tried": Site(2000, 0.003, 0.1),
}


def verdicts(_):
    """Seeded trials in memory, each looked at 30 times unless its name says otherwise."""
    rows = []
    for name, site in SITES.items():
        wrong = np.mean([first_verdict(site, 0, seed)[0] != 0 for seed in range(1000, 1500)])
        found, looks = np.array([first_verdict(site, 0.1, seed) for seed in range(2000, 2200)]).T
        look = f"{np.median(looks[found == 1]):.0f}" if np.any(found == 1) else "-"
        rows.append([name, f"{wrong:.1%}", f"{np.mean(found == 1):.1%}", look])
    show(["Site", "Equal runs told apart", "A 10% lift found", "At look"], rows)


def large_store(folder):
    """Two runs of `stacked`, of which the first is active."""
    if not (db := folder / "large.db").exists():
        with Starcast(db) as starcast:
            ratings, movies = synthetic.write(folder, RATINGS, USERS, MOVIES)
            starcast.import_ratings(ratings, movies=movies)
            starcast.train(models=["stacked"])
            starcast.train(models=["stacked"], seed=1, activate="never")
    return str(db)


def lists(folder):
    """Top 10 with and without a trial, in turn."""
    with Starcast(db := large_store(folder)) as starcast, serve(db, env=KEYED) as server:

        def rate(share):
            switches = server.log().count("Serving run")
            if share:
                starcast.try_run(2, share)
            else:
                starcast.stop_trial()
            eventually(lambda: server.log().count("Serving run") > switches)
            wrk(server.url, TOP_10, EVERYONE, seconds=1)
            return wrk(server.url, TOP_10, EVERYONE, seconds=2).rate

        rounds = np.array([[rate(share) for share in (0.1, 0, 0.5)] for _ in range(15)])
        starcast.stop_trial()
    rates, shares = np.median(rounds, axis=0), np.median(rounds / rounds[:, 1:2], axis=0)
    rows = zip(["Share 0.1", "No trial", "Share 0.5"], rates, shares, strict=True)
    show(["Top 10", "A second", "Ratio"], [(n, f"{r:,.0f}", f"{s:.2f}") for n, r, s in rows])


def retraining(folder):
    """Top 10 while a job trains, and with none, in turn."""
    with Starcast(db := large_store(folder)) as starcast, serve(db, env=KEYED) as server:

        def load():
            return np.median([wrk(server.url, TOP_10, EVERYONE, seconds=3) for _ in range(5)], 0)

        def is_training():
            with starcast.store.reading() as connection:
                return training.read_status(connection).is_training

        rows = []
        for name, flags in [("train", []), ("train --every", ["--every=6h"])] * 2:
            starcast.put_user("someone", {"seen": time.time()})
            quiet, command = load(), [*STARCAST, "train", "--activate=never", "--db", db, *flags]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as job:
                eventually(is_training)
                time.sleep(10)
                rate, p99 = load() / quiet
                job.terminate()
            eventually(lambda: not is_training())
            rows.append([name, f"{rate:.2f}", f"{p99:.1f}"])
    show(["Top 10 beside", "Rate, of quiet", "p99, times quiet"], rows)


def small_stores(folder, stack):
    """Yield the name and the API of a store of each kind, with two runs and a trial."""
    postgres = stack.enter_context(Postgres(durable=True))
    scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
    ratings, _ = synthetic.write(Path(scratch), 50_000, 1000, 1000)
    for name, url in ("SQLite", f"{scratch}/a.db"), ("PostgreSQL", postgres.new_database()):
        with Starcast(url) as starcast:
            starcast.import_ratings(ratings)
            for activate in "always", "never":
                starcast.train(preset="fast", models=["movie"], activate=activate)
            starcast.try_run(2, 0.5)
            with starcast.store.reading() as connection:
                trial = trials.present(connection)
            yield name, url, starcast, trial


def events(folder):
    """POST /events in batches of 100, from four clients, with and without lists' ids."""

    def rate(server, list_id_of):
        batches = (
            [dict(zip(stream.FIELDS, row, strict=True), list_id=list_id_of(row[0])) for row in own]
            for own in stream.batches(200)
        )
        bodies = [msgspec.json.encode({"events": own}) for own in batches]
        return stream.rate(stream.poster(server), bodies, 4)

    rows = []
    with ExitStack() as stack:
        for name, url, _, trial in small_stores(folder, stack):
            ways = (
                lambda _: None,
                lambda _: new_list_id(1, 0),
                lambda user, trial=trial: new_list_id(trial.run_for(user), trial.id),
            )
            with serve(url, env=KEYED) as server:
                rounds = np.array([[rate(server, way) for way in ways] for _ in range(5)])
            shares = np.median(rounds / rounds[:, :1], axis=0)[1:]
            rows.append([name, f"{np.median(rounds[:, 0]):,.0f}", *(f"{s:.2f}" for s in shares)])
    show(["Events a second", "With no list_id", "With one", "In a trial"], rows)


def report(folder):
    """The time of the report, as a trial's users grow. All have clicked, and half have bought."""
    rows = []
    with ExitStack() as stack:
        for name, _, starcast, trial in small_stores(folder, stack):
            seconds = []
            for first, last in (0, 10_000), (10_000, 100_000), (100_000, 1_000_000):
                for start in range(first, last, 10_000):
                    earned = [
                        earnings.Earning(Origin(trial.run_for(str(n)), trial.id), str(n), kind)
                        for n in range(start, start + 10_000)
                        for kind in ("click", "purchase")[: 1 + n % 2]
                    ]
                    with starcast.store.writing() as connection:
                        earnings.credit(connection, earned)
                started = time.perf_counter()
                starcast.online()
                seconds.append(time.perf_counter() - started)
            started = time.perf_counter()
            starcast.stop_trial()
            rows.append([name, *(f"{s:.2f}" for s in [*seconds, time.perf_counter() - started])])
    show(["Seconds", "10,000 users", "100,000", "1,000,000", "Ending it"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (verdicts, lists, retraining, events, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for a store, which is kept for the next time")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    for chosen in given.parts:
        parts[chosen](given.folder)
