"""Live ratings, undoing and erasing, through restarts, retraining and rollbacks."""

from pathlib import Path

import pytest
import sqlalchemy as sa

from starcast import Starcast, StarcastError
from starcast_core.store import tables
from tests import world

QUICK = {"preset": "fast", "models": ["movie_user_reg"]}
SECRET = "erase-me@example.org"


def listed(starcast, user):
    movies = [item["movie_id"] for item in starcast.recommend(user, 100)["items"]]
    assert len(movies) >= 40  # So that a movie's absence means something.
    return movies


def test_a_rating_counts_at_once_and_ever_after(starcast, trained):
    assert not starcast.predict("ada", "m20")["user_known"]
    for n in range(10):
        starcast.rate("ada", f"m{n}", 1 if n % 2 else 5)
    answer = starcast.predict("ada", "m20")
    assert (
        answer["user_known"] and answer["rating"] > starcast.predict("ada", "m21")["rating"] + 0.5
    )
    assert (
        starcast.predict_many({"user": ["ada"], "movie": ["m20"]})["rating"][0].as_py()
        == answer["rating"]
    )
    with Starcast(trained) as restarted:
        assert restarted.predict("ada", "m20") == answer
    starcast.train(**QUICK)
    assert "m0" not in listed(starcast, "ada") and starcast.predict("ada", "m20")["user_known"]
    starcast.activate(1)
    assert starcast.predict("ada", "m20") == answer


def test_one_rating_nudges_and_undoing_it_restores(starcast):
    movie, before = listed(starcast, "u0")[0], starcast.predict("u0", "m2")
    starcast.rate("u0", movie, 1)
    assert 0 < before["rating"] - starcast.predict("u0", "m2")["rating"] < 0.6
    assert movie not in listed(starcast, "u0")
    starcast.undo("u0", movie)
    assert starcast.predict("u0", "m2") == before and listed(starcast, "u0")[0] == movie
    with pytest.raises(StarcastError, match="no rating"):
        starcast.undo("u0", movie)


def test_an_undone_rating_is_not_imported_again(starcast):
    movie = starcast.ratings("u0")[0]["movie_id"]
    starcast.undo("u0", movie)
    assert movie in listed(starcast, "u0")
    assert starcast.import_ratings(world.ratings()).superseded == 1
    assert starcast.import_ratings(world.table_of([("u0", movie, 3)])).superseded == 1


def test_a_rating_that_arrives_during_training_is_kept(starcast):
    def meanwhile(step, done=0, total=None):
        if step == "Saving the run":
            starcast.rate("late", "m0", 5)
            starcast.erase("u3")

    starcast.train(**QUICK, progress=meanwhile)
    assert starcast.predict("late", "m1")["user_known"]
    assert not starcast.predict("u3", "m1")["user_known"]
    assert "u3" not in starcast.engine.run.users.ids.tolist()


def places_with_the_secret(starcast):
    """Those of the tables, and of the files by their ending, that hold SECRET."""
    with starcast.store.reading() as connection:
        everything = [connection.execute(sa.select(t)).all() for t in tables.metadata.sorted_tables]
    places = ["tables"] * (SECRET in str([[tuple(row) for row in rows] for rows in everything]))
    files = [*starcast.store.cache_folder.iterdir()]
    if starcast.store.is_sqlite:
        files += [Path(f"{starcast.store.url.database}{end}") for end in ("", "-wal")]
    return places + [f.suffix for f in files if f.exists() and SECRET.encode() in f.read_bytes()]


def test_erasing_leaves_no_trace_and_nothing_brings_it_back(starcast):
    old = world.table_of(
        [(SECRET, f"m{n}", 5, 1_234_567_891) for n in range(8)] + [(SECRET, "m9", 1)]
    )
    starcast.import_ratings(old)
    starcast.train(preset="fast", models=["svd", "bayesian_time"])
    row = starcast.engine.run.users.row(SECRET)
    neighbour = starcast.predict("u0", "m0", world.START)
    starcast.train(**QUICK)
    starcast.rate(SECRET, "m20", 2)
    assert set(places_with_the_secret(starcast)) >= {"tables", ".run"}
    assert starcast.erase(SECRET) == 10 and starcast.erase(SECRET) == 0
    assert starcast.import_ratings(old).erased == 9
    assert not starcast.rate(SECRET, "m0", 5, 1_234_567_891)
    for run in 3, 1, 2:
        starcast.activate(run)
        assert not starcast.predict(SECRET, "m0")["user_known"] and starcast.ratings(SECRET) == []
        assert listed(starcast, SECRET) == listed(starcast, "stranger")
    assert not any(array.of_user(row).any() for array in starcast.engine.run.user_arrays())
    assert starcast.predict("u0", "m0", world.START) == neighbour
    assert places_with_the_secret(starcast) == []
    assert starcast.rate(SECRET, "m0", 4) and starcast.predict(SECRET, "m1")["user_known"]


def test_erasing_works_across_chunks(trained_sqlite, monkeypatch):
    monkeypatch.setattr("starcast_core.runs.packing.CHUNK", 256)
    with Starcast(trained_sqlite) as starcast:
        starcast.train(preset="fast", models=["bayesian_time"], keep=1)
        run, others = starcast.engine.run, starcast.recommend_all().to_pylist()
        row = run.users.row("u77")
        assert len(others) == 10 * world.USERS
        assert all(part.any() for part in run.parts_of(row) if part.size)
        starcast.erase("u77")
        assert not any(part.any() for part in run.parts_of(row))
        assert starcast.recommend_all().to_pylist() == [r for r in others if r["user_id"] != "u77"]


def test_live_edits_of_movies_outlast_imports_and_training(starcast):
    starcast.put_movie("m0", title="Renamed")
    starcast.put_movie("m2", hidden=True)
    starcast.import_ratings(world.ratings(), movies=world.movies_table())
    starcast.train(**QUICK)
    assert (starcast.movie("m0")["title"], starcast.movie("m0")["year"]) == ("Renamed", 1980)
    assert "m2" not in listed(starcast, "stranger")
    starcast.put_movie("m2", hidden=False)
    assert "m2" in listed(starcast, "stranger")
