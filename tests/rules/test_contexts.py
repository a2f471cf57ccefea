"""Product pages and baskets."""

import numpy as np
import pytest

from starcast import Starcast
from tests import world
from tests.world import listed, without_ids

BRANDS = 6


@pytest.fixture(scope="module")
def office():
    """People look at every printer, buy one with its own ink, and on later days other printers.

    Each takes paper of their own colour too.
    """
    random, rows = np.random.default_rng(0), []
    for user in range(400):
        for visit, brand in enumerate(random.choice(BRANDS, 3, replace=False)):
            when = world.START + (user + 30 * visit) * 86_400
            rows += [(f"u{user}", f"printer{n}", "view", when - 60) for n in range(BRANDS)]
            paper = [f"paper{user % 2}"] * (visit < 2)
            basket = f"printer{brand}", f"ink{brand}", *paper
            rows += [(f"u{user}", item, "purchase", when) for item in basket]
    titles = {f"printer{n}": "Laser printer" for n in range(BRANDS)}
    titles |= {f"ink{n}": "Ink cartridge" for n in range(BRANDS)}
    with Starcast() as starcast:
        movies = {"movie_id": list(titles), "title": list(titles.values())}
        starcast.import_events(world.events_of(rows), movies=movies)
        starcast.train(preset="fast")
        yield starcast


def test_a_basket_gets_what_goes_with_it_and_not_more_of_the_same(office):
    for brand in range(BRANDS):
        first, *others = listed(office.recommend_for(context=f"printer{brand}", n=3))
        assert first == f"ink{brand}" and set(others) == {"paper0", "paper1"}
    both = listed(office.recommend_for(context=["printer1", "printer4"], n=2))
    assert set(both) == {"ink1", "ink4"}
    assert office.similar("printer0")[1]["movie_id"].startswith("printer")


def test_with_a_user_it_is_personal(office):
    def odds_of_paper0(user):
        items = office.recommend(user, context="printer0", repeats=True)["items"]
        assert items[0]["movie_id"] == "ink0"
        scores = {item["movie_id"]: item["score"] for item in items}
        return scores["paper0"] / scores["paper1"]

    assert odds_of_paper0("u0") > 1.2 * odds_of_paper0("unknown") > 1.44 * odds_of_paper0("u1")
    assert "paper0" not in listed(office.recommend("u0", context="printer0"))


def test_reasons_are_the_movies_in_view(office):
    (item,) = office.recommend("unknown", 1, context="printer2", explain=True)["items"]
    (reason,) = item["because"]
    assert (reason["movie_id"], reason["event"], reason["rating"]) == ("printer2", "context", None)


def test_a_new_product_gets_what_goes_with_those_like_it(office):
    office.put_movie("printer9", title="Laser printer")
    assert any(
        id_.startswith("ink") for id_ in listed(office.recommend_for(context="printer9", n=4))
    )


def test_with_only_ratings_a_context_gives_similar_movies(site):
    similar = [movie["movie_id"] for movie in site.similar("m3")]
    assert listed(site.recommend_for(context=["m3"])) == similar
    assert world.camp_share(site.recommend("u0", 5, context=["m3"]), 1) >= 0.6
    assert without_ids(site.recommend("u0", context=["nothing"])) == without_ids(
        site.recommend("u0")
    )
