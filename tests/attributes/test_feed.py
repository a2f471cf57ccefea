"""Changes to the catalogue reach a running server with no training, and posted fields last."""

import gzip
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness.servers import eventually, serve
from starcast import Starcast, StarcastError
from tests import world
from tests.operations.make_fixture import FIXTURES
from tests.world import listed


def test_an_imported_feed_goes_live(trained):
    ids = [f"m{n}" for n in range(5000)]
    with Starcast(trained) as starcast, serve(trained) as server:
        first = listed(starcast.recommend("u0"))[0]
        starcast.import_movies(
            {"id": ids, "price": list(range(5000)), "hidden": [own == first for own in ids]}
        )
        eventually(
            lambda: server.client.get("/movies/m999").json().get("attributes") == {"price": 999}
        )
        assert server.client.get("/movies/m0").json()["title"] == "Matrix, The"
        eventually(
            lambda: first not in listed(server.client.get("/users/u0/recommendations").json())
        )
        for run in starcast.train(preset="fast", models=["movie"]).run, 1:
            starcast.activate(run)
            assert starcast.movie("m4999")["attributes"] == {"price": 4999}
            assert starcast.movie(first)["hidden"]


def test_a_put_protects_only_the_fields_that_it_set(starcast):
    feed = {
        "id": ["m0"],
        "title": ["Fed"],
        "year": [2001],
        "price": [1],
        "stock": [5],
        "note": ["x"],
        "hidden": [False],
    }
    starcast.put_movie("m0", title="Edited", hidden=True, attributes={"price": 9, "note": None})
    assert starcast.import_movies(feed).of_movies.kept == 4
    movie = starcast.movie("m0")
    assert (movie["title"], movie["year"], movie["hidden"]) == ("Edited", 2001, True)
    assert movie["attributes"] == {"price": 9, "stock": 5}
    starcast.import_movies(feed, overwrite_edits=True)
    starcast.import_movies(feed | {"price": [2]})
    assert (starcast.movie("m0")["title"], starcast.movie("m0")["attributes"]["price"]) == (
        "Fed",
        2,
    )


def test_users_attributes(client_of, db_url):
    client = client_of(db_url)
    client.put("/users/ada", json={"attributes": {"age": 31, "town": "Leeds"}})
    answer = client.put("/users/ada", json={"attributes": {"town": None, "member": True}})
    assert answer.json() == {"user_id": "ada", "attributes": {"age": 31, "member": True}}
    with Starcast(db_url) as starcast:
        starcast.import_users({"id": ["ada"], "age": [99], "plan": ["gold"]})
    assert client.get("/users/ada").json()["attributes"] == {
        "age": 31,
        "member": True,
        "plan": "gold",
    }


def test_a_post_is_many_puts_and_all_or_nothing(client):
    movies = [{"movie_id": "m0", "attributes": {"price": 1}}, {"movie_id": 7, "title": "Seven"}]
    movies.append({"movie_id": "m0", "year": 1999})
    assert client.post("/movies", json={"movies": movies}).json() == {"stored": 2}
    movie = client.get("/movies/m0").json()
    assert (movie["title"], movie["year"], movie["attributes"]) == (
        "Matrix, The",
        1999,
        {"price": 1},
    )
    assert listed(client.get("/movies?q=seven").json()) == ["7", "m7"]
    wrong = [{"movie_id": "new"}, {"movie_id": "m1", "attributes": {"price": "dear"}}]
    refused = client.post("/movies", json={"movies": wrong})
    assert (
        refused.status_code == 422 and "'price' of the movie 'm1' must be a number" in refused.text
    )
    assert client.get("/movies/new").status_code == 404
    assert "attributes" not in client.get("/users/u0/recommendations").json()["items"][0]


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"a": {"b": 1}}, "flat list"),
        ({"a": [[1]]}, "flat list"),
        ({"a": [1, "b"]}, "list of numbers"),
        ({"a": 1e300}, "within"),
        ({"a": "x" * 50_001}, "50,000 characters"),
        ({"a": "\0"}, "NUL"),
        ({"": 1}, "pattern"),
        ({"title": "A"}, "beside `attributes`"),
        ({f"a{n}": 1 for n in range(201)}, "at most 200"),
    ],
)
def test_limits(client, attributes, cause):
    for refused in (
        client.put("/movies/m0", json={"attributes": attributes}),
        client.post("/movies", json={"movies": [{"movie_id": "m0", "attributes": attributes}]}),
    ):
        assert refused.status_code == 422 and cause in refused.text


def test_a_name_that_no_one_has_gives_up_its_type_and_its_place(empty):
    for value in "19.99", None:
        empty.put_movie("a", attributes={f"a{n}": value for n in range(200)})
    empty.put_movie("a", attributes={"a0": 19.99})
    empty.put_movie("a", attributes={f"b{n}": 1 for n in range(199)})
    with pytest.raises(StarcastError, match="limit of 200"):
        empty.put_movie("b", attributes={"c": 1})


def test_imports_posts_and_edits_at_once_lose_nothing(starcast):
    ids = [f"m{n}" for n in range(world.MOVIES)]
    jobs = [
        lambda n: starcast.import_ratings(
            world.ratings(n), movies={"id": ids, "fed": [n] * len(ids)}, overwrite=True
        ),
        lambda n: starcast.put_movies(
            {"movie_id": id_, "attributes": {"posted": n}} for id_ in ids[::-1]
        ),
        lambda n: starcast.import_events(world.events(n)),
        lambda n: starcast.record_many(world.events(n).to_pylist()[::-9]),
        lambda n: starcast.rate_many(world.ratings(n).to_pylist()[::-9]),
    ]
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: [job(n) for n in range(4)], jobs))
    assert all(starcast.movie(id_)["attributes"] == {"fed": 3, "posted": 3} for id_ in ids)


def test_edits_made_with_the_first_release_stay_protected(tmp_path):
    (path := tmp_path / "old.db").write_bytes(
        gzip.decompress((FIXTURES / "format-1.db.gz").read_bytes())
    )
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE starcast_movies SET hidden = TRUE WHERE movie_id = 'm5'")
    with Starcast(path) as starcast:
        starcast.import_movies(
            {"id": ["added", "m5"], "title": ["Fed"] * 2, "hidden": [False] * 2, "price": [1] * 2}
        )
        added, hidden = starcast.movie("added"), starcast.movie("m5")
    assert (added["title"], added["attributes"]) == ("The Matrix Added", {"price": 1})
    assert (hidden["title"], hidden["hidden"]) == ("Fed", True)
