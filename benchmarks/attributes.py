"""What attributes bring, that useless ones cost nothing, and how soon a catalogue feed is live."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

import starcast
from benchmarks import sets, synthetic
from benchmarks.commands import starcast as command
from benchmarks.events import ndcg_of
from benchmarks.load import KEY, PREDICT, wrk
from benchmarks.sets import show
from benchmarks.stream import HEADERS, poster
from harness.postgres import Postgres
from harness.servers import eventually, serve
from starcast_training.evaluation.metrics import margin_of_mean


def noise_for(name, ids, seed):
    """Ten columns that say nothing: of every type, and two kinds of id."""
    random, size = np.random.default_rng(seed), len(ids)

    def words(count, among):
        return [[f"w{n}" for n in row] for row in random.zipf(1.3, (size, count)) % among]

    return pd.DataFrame(
        {
            name: ids,
            "serial": [f"{n:x}" for n in random.integers(2**62, size=size)],
            "row": random.permutation(size),
            "uniform": random.random(size),
            "skewed": random.lognormal(0, 2, size),
            "coin": random.random(size) < 0.5,
            "day": pd.to_datetime(random.integers(10**9, size=size), unit="s").date,
            "group": [f"g{n}" for n in random.integers(50, size=size)],
            "badges": words(3, 200),
            "blurb": [" ".join(own) for own in words(30, 5000)],
            "embedding": random.normal(size=(size, 16)).round(3).tolist(),
        }
    )


def noise(data):
    rows = []
    for name in "ml-100k", "ml-latest-small", "ml-1m":
        table, movies, _ = sets.read(data / name)
        with starcast.Starcast() as store:
            store.import_ratings(data / name)
            for label in "as it is", "with noise":
                rmse = store.train(models=["bayesian"])["bayesian"].rmse
                report = store.ranking()
                ndcg = ", ".join(f"{own.models[0].ndcg:.4f}" for own in report.hold_outs)
                rows.append([name, label, f"{rmse:.4f}", ndcg, ", ".join(report.fields)])
                store.import_movies(noise_for("movie_id", [own.movie_id for own in movies], 1))
                store.import_users(noise_for("user_id", table["user_id"].unique().to_pylist(), 2))
    show(["Set", "", "RMSE", "NDCG@10", "Fields that lists use"], rows)


def cold(data, seed=0):
    """A random fifth of the movies lose all their rows, and are ranked among themselves."""
    small, beauty = data / "ml-latest-small", data / "amazon-beauty"
    ratings = pd.read_csv(small / "ratings.csv", dtype=str).rename(
        columns={"movieId": "item_id", "userId": "user_id"}
    )
    movies = pd.read_csv(small / "movies.csv", dtype=str).rename(columns={"movieId": "item_id"})
    plots = pd.read_csv(data / "ml-plots" / "plots.csv.gz", dtype=str)
    events = pd.read_csv(beauty / "events.csv.gz", dtype=str).rename(
        columns={"position": "timestamp"}
    )
    items = pd.read_csv(beauty / "items.csv.gz", dtype=str)
    cases = {
        "ml-latest-small": (ratings, movies),
        "  with plots": (ratings, movies.merge(plots, how="left")),
        "amazon-beauty, tags": (events, items.drop(columns="title")),
        "  with titles": (events, items),
    }
    rows = []
    for name, (frame, catalogue) in cases.items():
        new = catalogue.item_id.sample(frac=0.2, random_state=seed)
        known, held = frame[~frame.item_id.isin(new)], frame[frame.item_id.isin(new)]
        liked = held[held.rating.astype(float) >= 4] if "rating" in held else held
        wanted = liked[liked.user_id.isin(known.user_id)].groupby("user_id").item_id.agg(set)[:3000]
        given = (
            {"ratings": known, "test": held, "models": ["bayesian"]}
            if "rating" in held
            else {"events": known}
        )
        with starcast.fit(movies=catalogue, **given) as fitted:
            lists = (
                fitted.recommend_all(include=new).to_pandas().groupby("user_id").movie_id.agg(list)
            )
            rmse = "".join(f"{row.rmse:.4f}" for row in fitted.rmse().models)
            rows.append([name, f"{ndcg_of(lists, wanted):.4f}", rmse, fitted.ranking().fields])
    show(["Movies with no history", "NDCG@10", "RMSE", "Fields"], rows)


def descriptions(data, seed=0):
    """What text adds to predicted ratings, with its paired 95% interval.

    Clothing is tested in ten folds. In latest-small, a random fifth of the movies lose all their
    ratings, on which the rest are tested.
    """
    clothing, small = data / "amazon-clothing", data / "ml-latest-small"
    ratings, movies = (
        pd.read_csv(small / f"{own}.csv", dtype=str) for own in ("ratings", "movies")
    )
    plots = pd.read_csv(data / "ml-plots" / "plots.csv.gz", dtype=str)
    plotted = movies.merge(plots.rename(columns={"item_id": "movieId"}), how="left")
    bare = movies.assign(year=movies.title.str.extract(r"\((\d{4})\)\s*$")[0]).drop(columns="title")
    is_new = ratings.movieId.isin(movies.movieId.sample(frac=0.2, random_state=seed))
    cold = {"ratings": ratings[~is_new], "test": ratings[is_new]}
    cases = {
        "amazon-clothing": (
            {"ratings": clothing / "ratings.csv.gz", "folds": 10},
            None,
            clothing / "items.csv.gz",
        ),
        "No rating: plots beside genres and year": (
            cold,
            bare,
            plotted.assign(year=bare.year).drop(columns="title"),
        ),
        "  beside titles too": (cold, movies, plotted),
    }
    rows, models = [], ["bayesian", "stacked"]
    for name, (given, *catalogues) in cases.items():
        both = [
            starcast.evaluate(movies=own, models=models, **given).predictions for own in catalogues
        ]
        for model in models:
            before, after = (((own[model] - own.actual) ** 2).to_numpy() for own in both)
            old, new = before.mean() ** 0.5, after.mean() ** 0.5
            margin = margin_of_mean(after - before, both[0].user_id.factorize()[0]) / (old + new)
            rows.append(
                [name, model, f"{old:.4f}", f"{new:.4f}", f"{new - old:+.4f} ± {margin:.4f}"]
            )
    show(["RMSE", "", "Without", "With", "Difference"], rows)


def feed(data, count=100_000):
    """New prices and stock flags for every movie, by a file and by POST, under a load of reads."""
    rows, ids = [], np.arange(1, count + 1)

    def prices(turn):
        return pd.DataFrame(
            {"movie_id": ids, "price": ids / 100 + turn, "in_stock": (ids + turn) % 2 == 0}
        )

    def by_file(turn):
        prices(turn).to_csv(file := f"{folder}/feed.csv", index=False)
        return lambda: command("import", "--movies", file, "--db", url)

    def by_post(turn):
        given = [
            {"movie_id": own.pop("movie_id"), "attributes": own}
            for own in prices(turn).to_dict("records")
        ]
        bodies = [
            msgspec.json.encode({"movies": given[at : at + 10_000]})
            for at in range(0, count, 10_000)
        ]
        return lambda: poster(server, "/movies")(bodies)

    def seconds_until_live(send, turn):
        started, last = time.perf_counter(), prices(turn).iloc[99_998 % count]
        send()
        eventually(
            lambda: (
                server.client.get(f"/movies/{last.movie_id}").json()["attributes"]["price"]
                == last.price
            ),
            120,
        )
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        files = synthetic.write(Path(folder), 300_000, 7000, count)
        for name, url in ("SQLite", f"{folder}/a.db"), ("PostgreSQL", postgres.new_database()):
            with starcast.Starcast(url) as store:
                store.import_ratings(files[0], movies=files[1])
                store.import_movies(prices(0))
                store.train(models=["movie"], preset="fast")
            with (
                serve(url, env={"STARCAST_API_KEYS": KEY}) as server,
                ThreadPoolExecutor(1) as pool,
            ):
                server.client.headers.update(HEADERS)
                for turn, way in (1, by_file), (3, by_post):
                    alone = seconds_until_live(way(turn), turn)
                    send, quiet = way(turn + 1), wrk(server.url, PREDICT, connections=4).p99_ms
                    feeding = pool.submit(seconds_until_live, send, turn + 1)
                    busy = wrk(server.url, PREDICT, seconds=int(alone) + 1, connections=4).p99_ms
                    figures = alone, feeding.result(), quiet, busy
                    rows.append([name, way.__name__, *(f"{own:.1f}" for own in figures)])
    show(
        [f"{count:,} movies", "", "Live (s)", "Under load (s)", "Quiet p99 (ms)", "Busy p99"], rows
    )


PARTS = {part.__name__: part for part in (noise, cold, descriptions, feed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MovieLens, ml-plots and Amazon")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    given = parser.parse_args()
    for part in given.parts:
        PARTS[part](given.data)
