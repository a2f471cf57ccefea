"""What events bring: to predicted ratings, and to lists. And what they cost beside ratings."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import starcast
from benchmarks import sets, synthetic
from benchmarks.commands import starcast as command
from benchmarks.sets import show
from harness.postgres import Postgres
from harness.servers import serve

ITEMS = "--movies", "items.csv.gz"
IN_ORDER = "events.csv.gz", "--events", "--time-column", "position", *ITEMS
SETS = {
    "online-retail": ("transactions.csv.gz", "--events", "--event", "purchase", "--skip-bad-rows"),
    "tmall-2014": ("events.csv.gz", "--events"),
    "retailrocket-2k": ("events.csv.gz", "--events"),
    "gowalla": ("train.csv.gz", "--events"),
    "amazon-beauty": IN_ORDER,
    "amazon-sports": IN_ORDER,
    "amazon-clothing": ("ratings.csv.gz", *ITEMS),
}
GOALS = {"retailrocket-2k": "buy"}


def hidden_stars(data):
    """ML-1M, with the stars of 70% of its training ratings hidden."""
    table, _, _ = sets.read(data / "ml-1m")
    frame, draws = table.to_pandas(), np.random.default_rng(0).random((2, len(table)))
    test, train = frame[draws[0] < 0.1], frame[draws[0] >= 0.1]
    is_hidden = draws[1][draws[0] >= 0.1] < 0.7
    stores = {
        "30% of the stars": {"ratings": train[~is_hidden]},
        "  and the other rows as events": {
            "ratings": train[~is_hidden],
            "events": train[is_hidden],
        },
        "  and users' attributes, with no events": {
            "ratings": train[~is_hidden],
            "users": data / "ml-1m-ordered" / "users.dat",
        },
        "All the stars": {"ratings": train},
    }
    rows = []
    for name, store in stores.items():
        movies = data / "ml-1m" / "movies.dat"
        result = starcast.evaluate(
            movies=movies, models=["bayesian", "stacked"], test=test, **store
        )
        rows.append([name, *(f"{own:.4f}" for own in result.ratings.rmse)])
    show(["ML-1M", "RMSE of bayesian", "Of stacked"], rows)


def each_set(data):
    """Through the commands, and then a list over HTTP."""
    rows = []
    for name, words in SETS.items():
        with tempfile.TemporaryDirectory() as folder:
            db, bad_rows = f"{folder}/a.db", ("--bad-rows", f"{folder}/bad.csv")
            words = [data / name / word if word.endswith(".gz") else word for word in words]
            bad_rows = bad_rows if "--skip-bad-rows" in words else ()
            importing = command("import", *words, *bad_rows, "--db", db)
            training = command(
                "train", "--db", db, *(("--goal", GOALS[name]) if name in GOALS else ())
            )
            with starcast.Starcast(db) as store, serve(db) as server:
                listed = server.client.get(
                    f"/users/{store.engine.run.users.ids[0]}/recommendations"
                )
                assert len(listed.json()["items"]) == 10 and listed.json()["user_known"]
                ndcg = [
                    f"{own.label}: {own.models[0].ndcg:.4f} ({own.models[1].ndcg:.4f})"
                    for own in store.ranking().hold_outs
                    if own.models
                ]
        rows.append([name, f"{importing.seconds:.1f}", f"{training.seconds:.1f}", ", ".join(ndcg)])
    show(["Set", "Import (s)", "Train (s)", "NDCG@10 (most popular)"], rows)


def ndcg_of(lists, wanted):
    """The mean NDCG@10 of each user's list, given the set of movies that each went on to want."""
    discounts = 1 / np.log2(np.arange(10) + 2)
    return np.mean(
        [
            discounts[[at for at, movie in enumerate(lists[user]) if movie in own]].sum()
            / discounts[: len(own)].sum()
            for user, own in wanted.items()
        ]
    )


def other_kinds(data):
    """Purchases in the last 28 days, by customers seen before, with repeats allowed."""
    rows = []
    for name, goal, unit in ("tmall-2014", "purchase", None), ("retailrocket-2k", "buy", "s"):
        frame = pd.read_csv(data / name / "events.csv.gz", dtype={"user_id": str, "item_id": str})
        times = pd.to_datetime(frame.timestamp, unit=unit)
        is_past = times <= times.max() - pd.Timedelta(days=28)
        past, bought = frame[is_past], frame[~is_past & (frame.event == goal)]
        wanted = bought[bought.user_id.isin(past.user_id)].groupby("user_id").item_id.agg(set)
        alike = past.assign(event=past.event.where(past.event == goal, "other"))
        figures = []
        for events in past[past.event == goal], alike, past:
            with starcast.fit(events=events, goal=goal) as fitted:
                lists = {
                    user: [
                        item["movie_id"] for item in fitted.recommend(user, repeats=True)["items"]
                    ]
                    for user in wanted.index
                }
            figures.append(f"{ndcg_of(lists, wanted):.4f}")
        rows.append([name, len(wanted), *figures])
    show(["NDCG@10", "Customers", "Purchases only", "Other kinds as one", "Every kind"], rows)


def cost(data, count=2_000_000):
    """The same rows as ratings, and as events of three kinds."""
    rows = []
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        ratings, _ = synthetic.write(Path(folder), count, count // 143, 10_677)
        frame = pd.read_csv(ratings)
        kinds = pd.cut(frame.pop("rating"), [0, 4, 4.5, 5], labels=["view", "cart", "purchase"])
        frame.assign(event=kinds).to_csv(events := f"{folder}/events.csv", index=False)
        for name, new in (
            ("SQLite", lambda: f"{folder}/{time.time()}.db"),
            ("PostgreSQL", postgres.new_database),
        ):
            rounds = []
            for _ in range(3):
                urls = new(), new()
                costs = [
                    command("import", ratings, "--db", urls[0]),
                    command("import", events, "--events", "--db", urls[1]),
                ]
                rounds.append((costs[1].seconds / costs[0].seconds, *costs))
            ratio, *costs = sorted(rounds)[1]
            rows.append([name, "import", *costs, f"{ratio:.2f}"])
        costs = [command("train", "--db", url) for url in urls]
        rows.append([name, "train", *costs, f"{costs[1].seconds / costs[0].seconds:.2f}"])
    show([f"{count:,} rows", "Command", "Ratings", "Events", "Ratio"], rows)


PARTS = {part.__name__: part for part in (hidden_stars, each_set, other_kinds, cost)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with ml-1m and: {', '.join(SETS)}")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    given = parser.parse_args()
    for part in given.parts:
        PARTS[part](given.data)
