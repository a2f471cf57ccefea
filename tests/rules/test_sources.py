"""The sources of a page's rows, and the trending chart."""

import pytest

from starcast import Starcast, StarcastError
from starcast_core.data.times import DAY, now
from tests import world
from tests.world import listed


def views(movie, users, **more):
    return [{"user_id": f"v{n}", "movie_id": movie, "event": "view", **more} for n in users]


def trending(starcast, n=10, **filters):
    return [movie["movie_id"] for movie in starcast.trending(n, **filters)]


def test_trending_follows_live_events_on_every_worker(starcast, trained, client_of):
    last, before = trending(starcast, 100)[-1], trending(starcast)
    starcast.put_movie("added", genres=["Western"])
    starcast.record_many(views(last, range(9)) + views("added", range(5)))
    expected = [last, "added", *before[:8]]
    assert trending(starcast) == expected and trending(starcast, genre="western") == ["added"]
    assert listed(client_of(trained).get("/charts/trending").json()) == expected
    assert listed(starcast.recommend("unknown", source="trending")) == expected
    starcast.train(preset="fast", models=["movie"], activate="always")
    assert trending(starcast)[:2] == [last, "added"]


def test_only_the_interest_of_several_users_makes_a_trend(site):
    site.record("other", "m0", "view")
    before = trending(site)
    for n in range(30):
        site.record("one", "m500", "view", timestamp=now() - n)
        site.rate("another", "m501", 4 + n % 2)
    site.record_many(views("m502", range(30), event="impression"))
    site.record_many(views("m503", range(30), event="dislike"))
    site.record_many(views("m504", range(30), value=-1))
    site.rate_many({"user_id": f"r{n}", "movie_id": "m505", "rating": 1} for n in range(30))
    assert trending(site) == before
    site.rate_many({"user_id": f"r{n}", "movie_id": "m506", "rating": 5} for n in range(4))
    assert trending(site)[0] == "m506"


def test_a_trend_fades_and_goes_with_its_erased_users(site, site_url):
    site.record_many(views("m500", range(20), timestamp=now() - 6 * DAY))
    assert site.trending()[0]["score"] == pytest.approx(19, abs=0.1)
    site.record_many(views("m501", range(100, 104)))
    site.rate("v100", "m502", 5)
    assert trending(site, 2) == ["m501", "m500"]
    assert site.trending()[1]["score"] == pytest.approx(20 / 8 - 1, abs=0.1)
    for user in range(100, 103):
        site.erase(f"v{user}")
    with Starcast(site_url) as restarted:
        assert trending(site) == trending(restarted) and "m501" not in trending(site)


def test_top_is_the_chart_less_what_the_user_has(site):
    rated = {rating["movie_id"] for rating in site.ratings("u0")}
    chart = [movie["movie_id"] for movie in site.chart(100) if movie["movie_id"] not in rated]
    assert listed(site.recommend("u0", source="top")) == chart[:10]


def test_newest_goes_by_year_and_then_by_date(site):
    site.put_movie("undated")
    site.put_movie("old", year=1950)
    first, *items = site.recommend("u0", 1000, source="newest", fields="released")["items"]
    assert first["movie_id"] == "undated"
    dated = [(own["year"], own["attributes"]["released"] or "") for own in items if own["year"]]
    assert dated == sorted(dated, reverse=True) and dated[-1][0] == 1950


def test_with_no_years_newest_goes_by_the_first_event(shop):
    shop.import_events(world.events_of([("u1", "late", "view", world.START + 99 * DAY)]))
    shop.train(preset="fast")
    shop.put_movies([{"movie_id": "added"}, {"movie_id": "added later"}])
    assert listed(shop.recommend("u0", 3, source="newest")) == ["added later", "added", "late"]


@pytest.mark.parametrize("rows", [[], [{}] * 21, [{"n": 600}] * 2])
def test_a_page_has_limits(site, rows):
    with pytest.raises(StarcastError, match=r"^rows: "):
        site.page("u0", rows)
