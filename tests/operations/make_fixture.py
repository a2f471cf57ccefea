"""Write a SQLite and a PostgreSQL store, and their answers, which later versions must keep.

Run it once for each new format, and keep the earlier files:

    python -m tests.operations.make_fixture format-N
"""

import gzip
import json
import subprocess
import sys
from pathlib import Path

from harness.postgres import Postgres
from starcast import Starcast
from starcast_training.models import RECIPES
from tests import world

FIXTURES = Path(__file__).with_name("fixtures")
USERS = "u0", "u1", "erased", "newcomer"


def answers(starcast):
    pairs = [(user, movie, world.START) for user in USERS for movie in ("m1", "added")]
    newer = {}

    def recommend(*arguments, **options):
        return world.without_ids(starcast.recommend(*arguments, **options))

    if (online := starcast.online())["trial"]:  # From format 8 on. Lists below will add to it.
        newer["online"] = [online["runs"]] + [
            trial | dict.fromkeys(["started", "ended", "summary"])
            for trial in (online["trial"], *online["past_trials"])
        ]
    if starcast.events("viewer"):  # From format 4 on.
        newer |= {
            "viewer": [starcast.events("viewer"), recommend("viewer", 2, visit="new")],
            "attributes": [starcast.movie("m1"), starcast.movie("added"), starcast.user("viewer")],
            "rating": starcast.predict("viewer", "m1"),
        }
    if starcast.events("buyer"):  # From format 7 on.
        rules = {"where": {"price": {"lte": 15}}, "fields": ["price"]}
        newer["rules"] = [
            world.without_ids(starcast.recommend_for(n=2, context="m4", **rules)),
            recommend("u0", 2, source="newest", year_to=2019, **rules),
        ]
    return newer | {
        "predictions": {
            row.model: [starcast.predict(*pair, row.model)["interval"] for pair in pairs]
            for row in starcast.rmse().models
        },
        "lists": [recommend(user, 2, visit="same", explain=True) for user in USERS],
        "ratings": [len(starcast.ratings(user)) for user in USERS],
        "search": starcast.search("matrix"),
    }


def fill(starcast):
    """Give a store one of everything that it can hold."""
    starcast.import_ratings(world.ratings().slice(0, 2500), movies=world.movies_table())
    movies = {name: world.movie_attributes()[name] for name in ("movie_id", "embedding", "price")}
    starcast.import_events(world.events(users=60), movies=movies, users=world.user_attributes())
    baskets = [("buyer", f"m{n}", "purchase", world.START + n // 3 * 86_400) for n in range(9)]
    starcast.import_events(world.events_of(baskets))
    starcast.record("buyer", "m70", "impression")
    starcast.rate("erased", "m0", 5)
    starcast.record("erased", "m1", "view")
    starcast.train(preset="fast", models=[recipe.name for recipe in RECIPES])
    starcast.train(preset="fast", models=["movie"], activate="never")
    starcast.erase("erased")
    starcast.rate("newcomer", "m3", 5)
    starcast.undo("u0", starcast.ratings("u0")[0]["movie_id"])
    starcast.put_movie(
        "added", title="The Matrix Added", genres=["Sci-Fi"], attributes={"price": 3}
    )
    starcast.record("viewer", "m3", "purchase", timestamp=world.START, value=2, list_id="first")
    starcast.put_user("viewer", {"club": "hearts"})
    for share in 0.1, 0.5:
        starcast.try_run(2, share)
        for user in "u10", "u11", "u12", "u13":
            more = {
                "list_id": starcast.recommend(user)["list_id"],
                "timestamp": world.START + 10**8,
            }
            starcast.record(user, "m5", f"click {share}", **more)
            starcast.rate(user, "m7", 5 - 2 * share, **more)
        starcast.online()


if __name__ == "__main__":
    name = FIXTURES / sys.argv[1]
    if name.with_suffix(".json").exists():
        sys.exit(f"{name.name} exists. A format's stores are never made again.")
    with Starcast() as starcast:
        fill(starcast)
        starcast.store.purge_deleted_rows()
        stored = gzip.compress(starcast.store.path.read_bytes(), mtime=0)
        expected = answers(starcast)
    with Postgres() as postgres, Starcast(url := postgres.new_database()) as starcast:
        fill(starcast)
        dump = [postgres.programs / "pg_dump", "--format=custom", "--no-owner", url]
        name.with_suffix(".pgdump").write_bytes(subprocess.check_output(dump))
        assert answers(starcast) == expected
    name.with_suffix(".db.gz").write_bytes(stored)
    name.with_suffix(".json").write_text(json.dumps(expected) + "\n")
