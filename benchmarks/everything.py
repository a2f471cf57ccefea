"""Each feature through each interface, on both databases, on a small and a large set.

Each time stands beside its baseline, a call that does next to nothing: `/health/live` for
HTTP, `runs list` for the command, and one `SELECT 1` on the store for Python.
"""

import itertools
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import commands, synthetic
from benchmarks.serving import batch_of
from benchmarks.sets import show
from harness.postgres import Postgres
from harness.servers import serve
from starcast import Starcast

SETS = {"small": (40_000, 900, 2500), "large": (3_000_000, 40_000, 25_000)}
VISITOR = {str(movie): 1 + movie % 5 for movie in range(1, 21)}


def typical(action):
    """The median of the calls that fit in a third of a second. Each gets a new id."""
    times, numbers = [], map(str, itertools.count(1))
    while sum(times) < 0.3 and len(times) < 200:
        started = time.perf_counter()
        action(next(numbers))
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def by_command(url, ratings, movies, folder):
    def run(*words):
        return commands.starcast(*words, "--db", url).seconds

    yield "baseline", min(run("runs", "list"), run("runs", "list"))
    yield "import", run("import", ratings, "--movies", movies)
    yield "import again", run("import", ratings)
    yield "train --preset fast", run("train", "--preset=fast")
    yield "report", run("report", "-o", folder / "report.html")
    yield "predict every stored pair", run("predict", ratings, "-o", folder / "out.csv")
    yield "recommend for all", run("recommend", "-o", folder / "out.csv")
    yield "export", run("export", "-o", folder / "out.csv")
    yield "runs activate", run("runs", "activate", 1)


def by_python(starcast, users, movies):
    def select_one(_):
        with starcast.store.reading() as connection:
            connection.exec_driver_sql("SELECT 1")

    def loop(_):
        lists = (starcast.recommend(user) for user in starcast.engine.users.ids())
        pa.Table.from_pylist(
            [item | {"user_id": own["user_id"]} for own in lists for item in own["items"]]
        )

    pairs = {
        "user": [1 + n % users for n in range(10_000)],
        "movie": [1 + n % movies for n in range(10_000)],
    }
    actions = {
        "baseline": select_one,
        "predict": lambda n: starcast.predict(n, n),
        "predict 10,000": lambda _: starcast.predict_many(pairs),
        "recommend": starcast.recommend,
        "recommend, explained": partial(starcast.recommend, explain=True),
        "recommend to a visitor": lambda _: starcast.recommend_for(VISITOR),
        "recommend for all": lambda _: starcast.recommend_all(),
        "  by a loop over users": loop,
        "search": lambda _: starcast.search("golden riv"),
        "similar": starcast.similar,
        "chart": lambda _: starcast.chart(genre="Drama"),
        "rate": lambda n: starcast.rate(n, "live", 4),
        "a user's ratings": starcast.ratings,
        "put a movie": lambda n: starcast.put_movie(n, title="Edited"),
        "erase": starcast.erase,
    }
    return [(name, typical(action)) for name, action in actions.items()]


def by_http(client, users, movies):
    def call(method, path, body=lambda n: None):
        return lambda n: client.request(
            method, path.format(int(n) + 300), json=body(n)
        ).raise_for_status()

    batch, given = (
        batch_of(10_000, users, movies),
        [{"movie_id": m, "rating": r} for m, r in VISITOR.items()],
    )
    actions = {
        "baseline": call("GET", "/health/live"),
        "predict": call("POST", "/predict", lambda n: {"user_id": int(n) + 300, "movie_id": n}),
        "predict 10,000": lambda _: client.post("/predict/batch", content=batch).raise_for_status(),
        "recommend": call("GET", "/users/{}/recommendations"),
        "recommend, explained": call("GET", "/users/{}/recommendations?explain=true"),
        "recommend to a visitor": call("POST", "/recommendations", lambda _: {"ratings": given}),
        "search": call("GET", "/movies?q=golden+riv"),
        "similar": call("GET", "/movies/{}/similar"),
        "chart": call("GET", "/charts/top?genre=Drama"),
        "rate": call(
            "POST", "/ratings", lambda n: {"ratings": [{"user_id": n, "movie_id": 1, "rating": 4}]}
        ),
        "a user's ratings": call("GET", "/users/{}/ratings"),
        "put a movie": call("PUT", "/movies/{}", lambda _: {"title": "Edited"}),
        "erase": call("DELETE", "/users/{}"),
        "the RMSE table": call("GET", "/metrics/rmse"),
        "the analysis": call("GET", "/analysis"),
        "Prometheus": call("GET", "/metrics"),
    }
    return [(name, typical(action)) for name, action in actions.items()]


def measure(url, folder, shape):
    times = {
        "Command (ms)": list(by_command(url, *synthetic.write(folder, *shape, seed=7), folder))
    }
    with Starcast(url) as starcast:
        times["Python (ms)"] = by_python(starcast, *shape[1:])
    with serve(url) as server:
        times["HTTP (ms)"] = by_http(server.client, *shape[1:])
    return times


if __name__ == "__main__":
    results = {}
    with Postgres(durable=True) as postgres:
        for size, database in itertools.product(SETS, ("SQLite", "PostgreSQL")):
            with tempfile.TemporaryDirectory() as scratch:
                db = f"{scratch}/a.db" if database == "SQLite" else postgres.new_database()
                results[f"{database}, {size}"] = measure(db, Path(scratch), SETS[size])
    for interface in results["SQLite, small"]:
        lines = zip(*(own[interface] for own in results.values()), strict=True)
        rows = [
            [line[0][0], *(f"{1000 * s:,.{2 * (s < 0.01)}f}" for _, s in line)] for line in lines
        ]
        show([interface, *results], rows)
