"""Search, as people type."""

import pytest

from starcast import Starcast
from tests import world

TITLES = {
    "Spider-Man": 2002,
    "Spider-Man 2": 2004,
    "X-Men": 2000,
    "Lilo & Stitch": 2002,
    "Godfather, The": 1972,
    "Godfather: Part II, The": 1974,
    "Halloween": 1978,
    "Halloween (remake)": 2018,
    "Star Wars": 1977,
    "Batman": 1989,
    "Toy Story": 1995,
    "Troy": 2004,
    "Twelve Monkeys": 1995,
    "2012 (2009)": 2009,
    "Brave (2012)": 2012,
    "Heat": 1995,
    "Head": 1968,
    "Солярис": 1972,
}


@pytest.fixture(scope="module", params=["trained", "added"])
def films(request):
    movies = [{"movie_id": own, "title": own, "year": year} for own, year in TITLES.items()]
    with Starcast() as starcast:
        starcast.import_ratings(world.ratings().slice(0, 300))
        starcast.put_movies(movies if request.param == "trained" else [])
        starcast.train(preset="fast", models=["movie"])
        starcast.put_movies(movies)
        yield starcast


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("Spiderman", "Spider-Man"),
        ("spiderm", "Spider-Man"),
        ("spidreman 2", "Spider-Man 2"),
        ("Xmen", "X-Men"),
        ("Lilo and Stitch", "Lilo & Stitch"),
        ("Godfather 2", "Godfather: Part II, The"),
        ("the godfather part two", "Godfather: Part II, The"),
        ("godfather 1", "Godfather, The"),
        ("teh godfather", "Godfather, The"),
        ("halloween 1978", "Halloween"),
        ("haloween 2018", "Halloween (remake)"),
        ("halloween 19", "Halloween"),
        ("starwars", "Star Wars"),
        ("bat man", "Batman"),
        ("toy stroy", "Toy Story"),
        ("12 monkeys", "Twelve Monkeys"),
        ("2012", "2012 (2009)"),
        ("салярис", "Солярис"),
    ],
)
def test_the_first_is_the_one_that_was_meant(films, query, title):
    assert films.search(query)[0]["title"] == title


def test_any_one_typo_is_forgiven(films):
    word = "halloween"
    for at in range(len(word)):
        head, tail = word[:at], word[at:]
        swapped = tail[1:2] + tail[0] + tail[2:]
        for typed in tail[1:], f"q{tail}", f"q{tail[1:]}", swapped, f" {tail}":
            assert films.search(f"{head}{typed} 1978")[0]["title"] == "Halloween", head + typed


def test_a_query_that_matches_is_taken_at_its_word(films):
    assert [movie["title"] for movie in films.search("heat")] == ["Heat"]
    assert films.search("hxlloweqn") == films.search("halloween 1950") == []
