import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from starcast import Starcast, StarcastError
from starcast_core.serving.lists.selector import _of_filters
from starcast_core.serving.requests import Filter
from tests import world

SCI_FI = ["m0", "m2", "m4", "m6"]


@pytest.fixture(scope="module")
def edited(sqlite_template, tmp_path_factory):
    """A store with live ratings, and with movies that were added, edited and hidden."""
    path = tmp_path_factory.mktemp("edited") / "starcast.db"
    path.write_bytes(sqlite_template.read_bytes())
    with Starcast(path) as starcast:
        starcast.rate("u1", "late", 5)
        for id_, year in ("late", 2020), ("new", 2019), ("a,b", None):
            starcast.put_movie(id_, title="Brand new", year=year, genres=["Sci-Fi", "Noir"])
        starcast.put_movie("m5", year=2015, genres=["Noir"])
        starcast.put_movie("m8", hidden=True)
        starcast.rate("u0", "m79", 5)
        starcast.rate("newcomer", "m3", 1)
        yield starcast


def ids(answer):
    return [item["movie_id"] for item in (answer["items"] if isinstance(answer, dict) else answer)]


EVERY = [movie.movie_id for movie in world.movies()] + ["late", "new", "a,b"]
some_movies = st.lists(st.sampled_from([*EVERY, "nothing"]), max_size=30)
filters = st.fixed_dictionaries(
    {},
    optional={
        "genre": st.lists(st.sampled_from(["sci-fi", "Comedy", "Noir", "None"]), max_size=2),
        "year_from": st.integers(1975, 2021),
        "year_to": st.integers(1975, 2021),
        "exclude": some_movies,
        "include": some_movies,
    },
)


@settings(max_examples=200)
@given(
    kind=st.sampled_from(
        ["u0", "u1", "u2", "newcomer", "stranger", "visitor", "similar", "chart", "search"]
    ),
    wanted=filters,
    n=st.integers(1, 30),
)
def test_the_one_filter(edited, kind, wanted, n):
    ask, banned = {
        "visitor": (
            lambda *a, **k: edited.recommend_for({"m1": 5, "new": 4}, *a, **k),
            {"m1", "new"},
        ),
        "similar": (lambda *a, **k: edited.similar("m1", *a, **k), {"m1"}),
        "chart": (edited.chart, {"late", "new", "a,b"}),
        "search": (lambda *a, **k: edited.search("", *a, **k), set()),
    }.get(kind) or (lambda *a, **k: edited.recommend(kind, *a, **k), set(ids(edited.ratings(kind))))

    def allowed(movie):
        year, genres = movie["year"], {genre.lower() for genre in wanted.get("genre", ())}
        return (
            not movie["hidden"]
            and (not genres or genres & {genre.lower() for genre in movie["genres"]})
            and ("year_from" not in wanted or (year and year >= wanted["year_from"]))
            and ("year_to" not in wanted or (year and year <= wanted["year_to"]))
        )

    candidates = set(wanted.get("include", EVERY)) - {
        "nothing",
        *wanted.get("exclude", ()),
        *banned,
    }
    whole = ids(ask(100, **wanted))
    assert sorted(whole) == sorted(id_ for id_ in candidates if allowed(edited.movie(id_)))
    for offset in 0, n, 2 * n:
        assert ids(ask(n, offset=offset, **wanted)) == whole[offset : offset + n]


def test_no_filter_is_accepted_and_ignored():
    conditions = _of_filters(Filter(genre="Drama", year_from=1990, year_to=2000))
    assert set(Filter.model_fields) == {"n", "offset", "include", "exclude", *conditions}


@pytest.mark.parametrize("visit", ["same", "new"])
def test_stars_matter(edited, visit):
    def sci_fi(stars):
        items = edited.recommend_for(dict.fromkeys(SCI_FI, stars), visit=visit)["items"]
        assert len(items) == 10
        return sum("Sci-Fi" in item["genres"] for item in items)

    assert sci_fi(5) >= 9 and sci_fi(1) <= 3


def test_reasons_are_the_ratings_that_contributed(edited):
    given = {"m0": 5, "m2": 5, "m1": 1}
    items = edited.recommend_for(given, 3, explain=True, visit="new", year_to=2010)["items"]
    assert len(items) == 3
    for item in items:
        because = item["because"]
        assert {reason["movie_id"] for reason in because[:2]} == {"m0", "m2"}
        assert because[0]["contribution"] >= because[1]["contribution"] > 0
        assert all(reason["rating"] == given[reason["movie_id"]] for reason in because)


def test_items_carry_their_predicted_rating(edited):
    items = edited.recommend("u0", 100)["items"]
    assert "new" in ids(items) and len(items) > 40
    for item in items:
        assert item["rating"] == pytest.approx(
            edited.predict("u0", item["movie_id"])["rating"], abs=2e-5
        )


def test_a_new_movie_reaches_those_who_like_its_genre(edited):
    fan, other = (
        ids(edited.recommend_for(dict.fromkeys(own, 5), 100)) for own in (SCI_FI, ["m1", "m7"])
    )
    assert fan.index("new") < min(40, other.index("new"))
    item = edited.recommend_for({"m0": 5}, include=["new"], explain=True)["items"][0]
    assert item["because"][0]["movie_id"] == "m0"


def test_the_visit_follows_the_last_rating(edited):
    assert [edited.recommend(user)["visit"] for user in ("u0", "u2", "stranger")] == [
        "same",
        "new",
        "new",
    ]


def test_all_lists_at_once_are_the_same_lists(edited):
    table = edited.recommend_all(4, offset=1).to_pylist()
    users = list(dict.fromkeys(row["user_id"] for row in table))
    assert len(users) == world.USERS + 1 and len(table) == 4 * len(users)
    assert table == [
        {
            "user_id": user,
            "rank": rank,
            **{key: item[key] for key in ("movie_id", "score", "rating", "chance_liked")},
        }
        for user in users
        for rank, item in enumerate(edited.recommend(user, 4, offset=1)["items"], 2)
    ]


@pytest.mark.parametrize(
    ("query", "found"),
    [("the matrix", ["m0", "m2"]), ("MATRIX, THE", ["m0", "m2"]), ("amelie", ["m1"]),
     ("matr relo", ["m2"]), ("new brand", ["late", "new", "a,b"]), ("zzz", []), ("?!", [])],
)  # fmt: skip
def test_search(edited, query, found):
    assert ids(edited.search(query)) == found


def test_charts_use_the_weighted_rating(edited):
    rows = world.rows_of(world.ratings())
    overall = sum(row[2] for row in rows) / len(rows)
    chart = edited.chart(m=20, genre="Comedy")
    scores = [movie["score"] for movie in chart]
    assert len(chart) == 10 and scores == sorted(scores, reverse=True)
    for movie in chart:
        own = [row[2] for row in rows if row[1] == movie["movie_id"]]
        v, mean = len(own), sum(own) / len(own)
        assert movie["score"] == pytest.approx(
            v / (v + 20) * mean + 20 / (v + 20) * overall, abs=1e-4
        )


def test_similar_movies(edited):
    assert ["Sci-Fi" in movie["genres"] for movie in edited.similar("m0")] == [True] * 10
    like_new = edited.similar("new", 3)
    assert ["Sci-Fi" in m["genres"] and m["year"] > 2010 for m in like_new] == [True] * 3
    with pytest.raises(StarcastError, match="no movie"):
        edited.similar("nothing")
