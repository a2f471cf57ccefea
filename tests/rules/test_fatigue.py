"""What was shown again and again, and ignored, sinks for a while."""

import pytest

from starcast import Starcast
from starcast_core.data.times import DAY, now
from tests import world
from tests.world import listed


def show(starcast, user, movie, times, days_ago=0):
    when = now() - days_ago * DAY - 5
    starcast.record_many(
        {"user_id": user, "movie_id": movie, "event": "impression", "timestamp": when - 60 * n}
        for n in range(times)
    )


@pytest.mark.parametrize(
    "rules", [{}, {"source": "top"}, {"context": "m2"}, {"max_per": {"year": 1}}]
)
@pytest.mark.parametrize("user", ["u0", "unknown"])
def test_it_sinks_further_with_each_showing_and_only_for_that_user(site, user, rules):
    before, others = (listed(site.recommend(own, 200, **rules)) for own in (user, "u2"))
    places, when = [], now()
    for times in 2, 4, 6:
        site.record(user, before[0], "impression", value=times, timestamp=when)
        after = listed(site.recommend(user, 200, **rules))
        places.append(after.index(before[0]) if before[0] in after else 200)
    assert places[0] == 0 and 3 < places[1] <= places[2] and places[2] >= 10
    assert listed(site.recommend("u2", 200, **rules)) == others


def test_it_comes_back(site):
    first, second, *_ = before = listed(site.recommend("u0"))
    show(site, "u0", first, 6, days_ago=20)
    show(site, "u0", second, 100, days_ago=29)
    assert listed(site.recommend("u0")) == before


def test_what_was_looked_at_was_not_ignored(site):
    first, second = listed(site.recommend("u0", 2, source="top"))
    for movie in first, second:
        show(site, "u0", movie, 8)
    site.record("u0", second, "view")
    after = listed(site.recommend("u0", source="top"))
    assert after[0] == second and first not in after


def test_a_repeated_post_counts_once_and_impressions_crowd_out_no_event(site):
    site.record("new", "m0", "view", timestamp=now() - 99_000)
    before, when = site.recommend("new"), now()
    for _ in range(9):
        site.record("new", listed(before)[0], "impression", timestamp=when)
    show(site, "new", "m599", 1200)
    assert listed(site.recommend("new")) == listed(before)


def test_a_visitor_tires_too(site):
    first = listed(site.recommend_for({"m0": 5}))[0]
    shown = [{"movie_id": first, "event": "impression", "value": 8}]
    assert first not in listed(site.recommend_for({"m0": 5}, events=shown))


def test_it_lasts_through_a_retrain_and_ends_with_an_erasure(starcast, trained):
    def top(store, user):
        return listed(store.recommend(user, source="top", repeats=True))

    first = top(starcast, "u0")[0]
    for user in "u0", "only shown":
        show(starcast, user, first, 8)
        show(starcast, user, "no such movie", 1)
    imported = [("imported", first, "impression", now() - n) for n in range(8)]
    starcast.import_events(world.events_of(imported))
    starcast.train(preset="fast", models=["movie"], activate="always")
    with Starcast(trained) as restarted:
        for user in "u0", "only shown", "imported":
            assert first not in top(restarted, user)
        assert not restarted.recommend("only shown")["user_known"]
    run = starcast.engine.run
    row = run.users.row("only shown")
    show(starcast, "only shown", first, 9, days_ago=1)
    starcast.erase("only shown")
    assert top(starcast, "only shown")[0] == first
    assert len(run.impressions[row].times) == 8 and not any(map(any, run.impressions[row]))
