"""Lists make plain sense, whatever the logs reward."""

import numpy as np
import pyarrow as pa
import pytest

import starcast
from starcast_core.data.catalogue import Catalogue, Movie
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.sequels import find_originals
from tests import world
from tests.world import camp_share, listed, without_ids

SIZE = 600
GENRES = "Action", "Comedy", "Drama", "Horror", "Romance", "Documentary"
TITLES = {0: "Rocky", 6: "Rocky II", 12: "Rocky III", 18: "A Dud"}
visits = pytest.mark.parametrize("visit", ["same", "new"])


@pytest.fixture(scope="module")
def site():
    """More movies than candidates. Everyone rates bestsellers, and few a documentary.

    Those who rate Rocky II mostly skip Rocky, and go on to the next whatever they thought of it.
    Action fans all rate A Dud, and hate it.
    """
    random, rows, genres = np.random.default_rng(0), [], np.arange(SIZE) % 6
    for user in range(500):
        taste = user % 5
        chances = (
            np.where(genres == taste, 8, 1) * np.where(genres == 5, 0.3, 1) / (np.arange(SIZE) + 20)
        )
        movies = random.choice(SIZE, 40, False, chances / chances.sum()).tolist()
        if taste == 0:
            movies = list(dict.fromkeys([*movies[:20], 18, 6, 12, *movies[20:]]))
        for at, movie in enumerate(movies):
            stars = (
                1
                if movie == 18
                else np.clip(round(random.normal(3.3 + (genres[movie] == taste), 0.6)), 1, 5)
            )
            rows.append(
                (f"u{user}", f"m{movie}", float(stars), world.START + at * 60 + at // 15 * 10**5)
            )
    movies = {
        "id": [f"m{n}" for n in range(SIZE)],
        "title": [TITLES.get(n, f"Film{n}") for n in range(SIZE)],
        "year": [1980 + n % 30 for n in range(SIZE)],
        "genres": [GENRES[genre] for genre in genres],
    }
    with starcast.fit(world.table_of(rows), pa.table(movies), models=["bayesian"]) as fitted:
        yield fitted


def of_genre(number, count, first=4):
    return [f"m{6 * n + number}" for n in range(first, first + count)]


@visits
def test_a_dislike_is_not_a_like(site, visit):
    for movies in of_genre(1, 5), of_genre(3, 5):
        low, high = (
            listed(site.recommend_for(dict.fromkeys(movies, stars), visit=visit))
            for stars in (2, 5)
        )
        assert len(set(low) & set(high)) <= 3 and not set(low) & set(high[:3])
    liked = dict.fromkeys(of_genre(0, 8), 5)
    assert "m12" in listed(site.recommend_for(liked | {"m0": 5, "m6": 5}, visit=visit))
    assert "m12" not in listed(site.recommend_for(liked | {"m0": 5, "m6": 1}, visit=visit))


@visits
def test_lists_agree_with_predictions(site, visit):
    assert "m18" not in listed(
        site.recommend_for(dict.fromkeys(of_genre(0, 8), 5), 30, visit=visit)
    )
    for user in (f"u{n}" for n in range(40)):
        mean = np.mean([own["rating"] for own in site.ratings(user)])
        assert all(
            item["rating"] > mean - 0.5 for item in site.recommend(user, visit=visit)["items"]
        )


@visits
def test_a_clear_taste_is_kept(site, visit):
    items = site.recommend_for(dict.fromkeys(of_genre(5, 10, 0), 5), visit=visit)["items"]
    assert sum(item["genres"] == ["Documentary"] for item in items) >= 6


@visits
def test_a_sequel_stands_below_its_unseen_original(site, visit):
    movies = listed(site.recommend_for(dict.fromkeys(of_genre(0, 8), 5), 100, visit=visit))
    assert movies.index("m0") < movies.index("m6") < movies.index("m12")


def test_which_movies_are_sequels():
    films = {
        "Godfather, The (1972)": None,
        "Godfather: Part II, The (1974)": "Godfather, The (1972)",
        "Godfather: Part III, The (1990)": "Godfather: Part II, The (1974)",
        "Alien (1979)": None,
        "Alien: Resurrection (1997)": "Alien (1979)",
        "Apollo (1990)": None,
        "Apollo 13 (1995)": None,
        "Psycho (1960)": None,
        "Psycho (1998)": None,
    }
    titles = list(films)
    catalogue = Catalogue.of([Movie(title, title, int(title[-5:-1])) for title in titles])
    assert [[*titles, None][row] for row in find_originals(catalogue)] == list(films.values())


def test_a_reason_is_a_movie_that_they_thought_well_of(site):
    answers = [site.recommend(f"u{n}", explain=True) for n in range(100)]
    reasons = [own for answer in answers for item in answer["items"] for own in item["because"]]
    assert len(reasons) > 1000 and min(reason["rating"] for reason in reasons) >= 3
    assert not any(item["because"] for item in site.recommend_for({"m1": 2}, explain=True)["items"])


@pytest.mark.parametrize(
    "wanted", [{}, {"genre": "Documentary"}, {"year_from": 1990, "exclude": ["m10"]}]
)
def test_pages_are_full_and_never_overlap_at_any_depth(site, wanted):
    had = {own["movie_id"] for own in site.ratings("u1")}
    passing = {own["movie_id"] for own in site.search("", 1000, **wanted)}
    whole = site.recommend("u1", 1000, **wanted)
    assert sorted(listed(whole)) == sorted(passing - had) and SIZE > 4 * CANDIDATES
    assert (np.diff([item["score"] for item in whole["items"]]) < 0).all()
    pages = [site.recommend("u1", 37, offset=at, **wanted)["items"] for at in range(0, SIZE, 37)]
    assert [item for page in pages for item in page] == whole["items"]


def test_one_list_leaves_nothing_behind_for_the_next(site):
    first = site.recommend("u1", explain=True)
    site.recommend("u2", 500, exclude=listed(first), explain=True)
    site.similar("m3")
    assert without_ids(site.recommend("u1", explain=True)) == without_ids(first)


def test_rating_a_movie_that_was_added_live_moves_the_list(starcast):
    for camp, genre in enumerate(["Sci-Fi", "Romance"]):
        starcast.put_movie(genre, title="Untitled", year=2000, genres=[genre])
        starcast.rate(f"rater{camp}", genre, 5)
        starcast.record(f"viewer{camp}", genre, "view")
        for user in f"rater{camp}", f"viewer{camp}":
            answer = starcast.recommend(user, exclude=["Sci-Fi", "Romance"], explain=True)
            assert camp_share(answer, camp) > 0.6
            assert answer["items"][0]["because"][0]["movie_id"] == genre


@pytest.mark.parametrize("kind", ["ratings", "events"])
def test_a_new_users_attributes_shape_their_first_list(kind):
    given = {kind: getattr(world, kind)(), "users": world.user_attributes()}
    with starcast.fit(**given, preset="fast") as site:
        for camp, club in enumerate(["stars", "hearts"]):
            site.put_user(club, {"club": club})
            assert camp_share(site.recommend(club), camp) >= 0.8
            assert listed(site.recommend_for(attributes={"club": club})) == listed(
                site.recommend(club)
            )
        assert listed(site.recommend_for(attributes={"club": "none"})) == listed(
            site.recommend("nobody")
        )
        assert site.engine.run.user_attributes[0] == {"club": "stars"}
