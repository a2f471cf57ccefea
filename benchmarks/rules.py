"""What rules and pages cost beside a plain list, at 10,000 movies and at a million.

python -m benchmarks.rules FOLDER

The folder keeps the trained stores, since the larger takes a quarter of an hour.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks import synthetic
from benchmarks.load import KEY, wrk
from benchmarks.sets import show
from harness.servers import serve
from starcast import Starcast
from starcast_core.data.changes import MovieEdited

RATINGS, USERS, ROUNDS = 1_000_000, 7000, 5

WHERE = {"in_stock": True, "price": {"lte": 60}, "genres": {"not": "Horror"}}
BOOST = [{"where": {"language": "de"}, "factor": 2}]
RESERVE = [{"where": {"count": {"lte": 5}}, "slots": 1}]
LISTS = {
    "Plain": {},
    "where, boost, max_per": {"where": WHERE, "boost": BOOST, "max_per": {"author": 2}},
    "where, max_per, reserve": {"where": WHERE, "max_per": {"author": 2}, "reserve": RESERVE},
    "where, min_rating, fields": {"where": WHERE, "min_rating": 3.5, "fields": ["price"]},
    "One movie in 10,000": {"where": {"rare": True}},
    "max_per that never fills": {"max_per": {"language": 1}},
    "A basket of three": {"context": ["1", "2", "3"]},
}
PAGES = {
    "Page of five sources": [
        {},
        {"source": "trending"},
        {"source": "top"},
        {"source": "newest"},
        {"where": {"genres": "Comedy"}},
    ],
    "Page of five personal rows": [{"where": {"genres": own}} for own in synthetic.GENRES[:5]],
}


def catalogue(size):
    movies, random = synthetic.catalogue(size), np.random.default_rng(0)
    return pa.table(
        {
            "movie_id": [movie.movie_id for movie in movies],
            "title": [movie.title for movie in movies],
            "genres": ["|".join(movie.genres) for movie in movies],
            "price": random.uniform(1, 100, size).round(2),
            "in_stock": random.random(size) < 0.7,
            "language": random.choice(["en", "de", "fr", "es", "it"], size),
            "author": np.char.add("Author ", random.integers(size // 20, size=size).astype(str)),
            "rare": np.arange(size) % 10_000 == 0,
        }
    )


def store_of(folder, size):
    store = Starcast(folder / f"{size}.db")
    if not store.runs():
        store.import_ratings(
            pa.concat_tables(synthetic.blocks(RATINGS, USERS, size)), movies=catalogue(size)
        )
        store.train(models=["stacked"])
    return store


def in_python(store, name):
    """Calls a second."""
    users, started = range(1, USERS, 14), time.perf_counter()
    for user in users:
        store.page(user, PAGES[name]) if name in PAGES else store.recommend(user, **LISTS[name])
    return len(users) / (time.perf_counter() - started)


def over_http(server, name):
    path, body = (
        ("page", {"rows": PAGES[name]}) if name in PAGES else ("recommendations", LISTS[name])
    )
    text = json.dumps(body).replace("]", "] ")  # In wrk's script, "]]" would end it.
    call = "POST", f"/users/USER/{path}", text
    return wrk(server.url, call if body else ("GET", call[1], ""), range(1, USERS), seconds=1).rate


def beside_plain(measure, subject):
    """Each call's median rate, and its median ratio to a plain list timed just before."""
    cells = {}
    for name in LISTS | PAGES:
        rounds = np.array(
            [[measure(subject, "Plain"), measure(subject, name)] for _ in range(ROUNDS)]
        )
        ratio = np.median(rounds[:, 1] / rounds[:, 0])
        cost = f"{1 / ratio:.2f} lists" if name in PAGES else f"{ratio:.2f}"
        cells[name] = f"{np.median(rounds[:, 1]):,.0f} ({cost})"
    return cells


def hard_cases(store):
    """Median milliseconds of calls that find little kept for them. No change is stored."""

    def edit(movie_id, **attributes):
        store.engine.apply([MovieEdited(movie_id, "A title", attributes=attributes)])

    rules, page = LISTS["where, boost, max_per"], PAGES["Page of five sources"]
    cases = {
        "A price limit not asked for before": (
            lambda _: None,
            lambda n: store.recommend(n, where=WHERE | {"price": {"lte": 20 + n}}),
        ),
        "Three rules, after a change of stock": (
            lambda n: edit("added", in_stock=n % 2 == 0),
            lambda n: store.recommend(n, **rules),
        ),
        "Those and five more rows, after a movie was added": (
            lambda n: edit(f"added {n}", author="Someone"),
            lambda n: store.page(n, [rules, *page]),
        ),
        "A min_rating of 4.9": (lambda _: None, lambda n: store.recommend(n, min_rating=4.9)),
    }
    for name, (change, call) in cases.items():
        seconds = []
        for number in range(1, 22):
            change(number)
            started = time.perf_counter()
            call(number)
            seconds.append(time.perf_counter() - started)
        yield name, f"{1000 * np.median(seconds):.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    given = parser.parse_args()
    for size in given.sizes:
        with store_of(given.folder, size) as store:
            python = beside_plain(in_python, store)
            show((f"{size:,} movies", "Milliseconds"), hard_cases(store))
        with serve(
            given.folder / f"{size}.db", "--workers=1", env={"STARCAST_API_KEYS": KEY}
        ) as server:
            http = beside_plain(over_http, server)
        rows = [(name, http[name], python[name]) for name in http]
        show((f"{size:,} movies: a second", "HTTP", "Python"), rows)
