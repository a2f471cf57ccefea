"""A posted event is durable, moves that user's list at once, and goes when they are erased."""

import time
import tracemalloc

import pytest

import starcast
from harness.servers import eventually, serve
from starcast import Starcast
from starcast_core.serving import user_records
from tests import world
from tests.operations.test_erasing import holders
from tests.world import START, camp_share, listed, without_ids


def event(user, movie, kind="view", **more):
    return {"user_id": user, "movie_id": movie, "event": kind, **more}


def everything(store, user, **options):
    return listed(store.recommend(user, 1000, **options))


def test_a_write_is_safe_to_repeat(client_of, db_url):
    client = client_of(db_url)
    body = [
        event(7, "x", "Purchase", timestamp=START, value=2, list_id="L1"),
        event(7, "x", "purchase", timestamp=START),
    ]
    body += [event(7, "y", timestamp=START + n) for n in (1, 2)]
    for _ in range(2):
        assert client.post("/events", json={"events": body}).json() == {"stored": 3}
    found = client.get("/users/7/events").json()["events"]
    assert [(own["movie_id"], own["timestamp"], own["value"]) for own in found] == [
        ("y", START + 2, 1),
        ("y", START + 1, 1),
        ("x", START, 3),
    ]
    assert found[2]["list_id"] == "L1"
    assert client.get("/users/7/events?n=1&offset=1").json()["events"] == found[1:2]
    assert "starcast_events_total 6.0" in client.get("/metrics").text


@pytest.mark.parametrize(
    "fault",
    [
        {"event": ""},
        {"event": "x" * 65},
        {"event": 1},
        {"value": "2"},
        {"value": 1e300},
        {"rating": 5},
    ],
)
def test_one_bad_event_stores_none(client, fault):
    answer = client.post("/events", json={"events": [event("a", "m0"), event("a", "m1") | fault]})
    assert answer.status_code == 422 and answer.json()["detail"].startswith("events.1.")
    assert client.get("/users/a/events").json()["events"] == []


def test_an_event_from_a_fast_clock_is_safe_to_repeat(shop):
    ahead = int(time.time()) + 7200
    shop.record_many([event("new", "m0", timestamp=ahead), event("new", "m2", timestamp=2 * ahead)])
    first, second = shop.events("new")
    assert first["timestamp"] == ahead and second["timestamp"] <= time.time()


def test_limits(client):
    assert client.post("/events", json={"events": [event(1, 1)] * 10_001}).status_code == 422
    assert client.post("/events", content='{"events": []}').status_code == 415
    deep = {"content": "[" * 10**5, "headers": {"content-type": "application/json"}}
    assert [client.post(path, **deep).status_code for path in ("/events", "/movies")] == [422, 422]


@pytest.mark.parametrize("kind", ["view", "purchase", "a kind that is new"])
def test_an_event_moves_the_list_at_once(shop, trained_sqlite, kind):
    with Starcast(trained_sqlite) as of_ratings:
        for store in shop, of_ratings:
            for camp in 0, 1:
                store.record_many(event(f"new{camp}", f"m{camp + 2 * n}", kind) for n in range(4))
                answer = store.recommend(f"new{camp}", explain=True)
                assert answer["user_known"] and answer["visit"] == "same"
                assert camp_share(answer, camp) >= 0.8
                reason = answer["items"][0]["because"][0]
                assert reason["rating"] is None and reason["event"] in (kind, "(other)")


def test_what_is_bought_or_disliked_is_not_listed_and_a_view_bars_nothing(starcast):
    starcast.put_movie("added", genres=["Sci-Fi"])
    kinds = {
        "m0": "purchase",
        "m1": "dislike",
        "m2": "view",
        "m3": "impression",
        "added": "purchase",
    }
    starcast.record_many(event("ada", movie, kind) for movie, kind in kinds.items())
    for _ in "live", "trained":
        assert set(kinds) - set(everything(starcast, "ada")) == {"m0", "m1", "added"}
        assert set(kinds) <= set(everything(starcast, "ada", repeats=True))
        starcast.train(preset="fast", models=["movie"])


def test_a_purchase_leaves_a_rating_alone(starcast):
    before = starcast.ratings("u0")
    starcast.record("u0", before[0]["movie_id"], "purchase")
    assert starcast.ratings("u0") == before


def test_impressions_and_returns_show_no_interest(shop):
    shop.record_many([event("new", "m0", "impression"), event("new", "m2", "purchase", value=-1)])
    assert shop.recommend("new")["items"] == shop.recommend("nobody")["items"]
    bought = next(own for own in shop.events("u0") if own["event"] == "purchase")
    assert bought["movie_id"] not in everything(shop, "u0")
    shop.record("u0", bought["movie_id"], "purchase", timestamp=bought["timestamp"], value=0)
    assert bought["movie_id"] in everything(shop, "u0")


def test_a_dislike_steers_away(shop):
    shop.record_many(event("new", f"m{2 * n}", "dislike", value=-1) for n in range(5))
    assert camp_share(shop.recommend("new"), 1) >= 0.8


def test_a_visitors_events_are_as_a_users_and_are_not_stored(shop, client_of, shop_url):
    given = [{"movie_id": "m1", "event": "view"}, {"movie_id": "m3", "event": "purchase"}]
    answer = client_of(shop_url).post("/recommendations", json={"events": given}).json()
    assert len(list(shop.engine.users.ids())) == world.USERS
    shop.record_many(own | {"user_id": "new"} for own in given)
    assert answer["items"] == shop.recommend("new")["items"]


def test_other_workers_and_later_runs_have_each_event_once(trained):
    with Starcast(trained) as starcast, serve(trained, "--workers", "2") as server:
        events = [event("new", f"m{2 * n}", timestamp=START + n) for n in range(5)]
        assert server.client.post("/events", json={"events": events}).is_success
        eventually(lambda: starcast.recommend("new")["user_known"])
        expected = without_ids(starcast.recommend("new"))
        eventually(
            lambda: without_ids(server.client.get("/users/new/recommendations").json()) == expected
        )
        starcast.train(preset="fast", models=["movie"])
        for run in 2, 1:
            starcast.activate(run)
            assert len(starcast.engine.users.profile("new").events().movies) == 5


def test_memory_stays_bounded_and_no_purchase_is_forgotten(shop, monkeypatch):
    monkeypatch.setattr(user_records, "MAX_MEMORY", 50_000)
    shop.record("early", "m0", "purchase", timestamp=START)
    shop.record_many(event("early", "m2", timestamp=START + n) for n in range(1200))
    expected, users = everything(shop, "early"), shop.engine.users

    def flood(first):
        for start in range(first, first + 20_000, 500):
            users.apply(
                [], [(f"v{n}", "m1", "view", START, 1) for n in range(start, start + 500)], []
            )

    tracemalloc.start()
    flood(0)
    before = tracemalloc.get_traced_memory()[0]
    flood(20_000)
    growth = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert growth < 200_000
    assert everything(shop, "early") == expected and "m0" not in expected
    shop.record("early", "m4", "purchase")
    assert not {"m0", "m4"} & set(everything(shop, "early"))
    assert len(list(users.ids())) == world.USERS + 40_001
    shop.erase("v0")
    assert not shop.recommend("v0")["user_known"] and shop.recommend("v1")["user_known"]


def test_an_erasure_takes_events_and_attributes_for_good(empty, tmp_path):
    rows = [("erased-one", f"m{n}", "purchase", START + n) for n in range(4)]
    users = {"user_id": ["erased-one", "u1"], "town": ["Erasedville", "Elsewhere"]}
    empty.import_ratings(world.ratings())
    empty.import_events(world.events_of(rows), users=users)
    empty.train(preset="fast", models=["bayesian"])
    empty.record("erased-one", "m9", "view")
    empty.put_user("erased-one", {"street": "Erased Lane"})
    before = empty.recommend_all().to_pylist(), empty.predict("nobody", "m0")
    assert empty.erase("erased-one") == 5
    run = empty.engine.run
    assert not any(part.any() for part in run.parts_of(world.USERS))
    assert empty.recommend_all().to_pylist() == [
        r for r in before[0] if r["user_id"] != "erased-one"
    ]
    assert empty.predict("nobody", "m0") == before[1]
    assert [holders(tmp_path, text) for text in ("erased-one", "Erased")] == [[], []]

    summary = empty.import_events(world.events_of(rows), users=users)
    assert (summary.erased, summary.of_users.erased) == (4, 1)
    assert empty.record_many([event("erased-one", "m0", timestamp=int(time.time()) - 9)]) == 0
    assert empty.events("erased-one") == [] and empty.user("erased-one")["attributes"] == {}
    assert not empty.recommend("erased-one")["user_known"]
    assert empty.record_many([event("erased-one", "m0")]) == 1


def test_live_events_survive_a_restore(shop, shop_url, tmp_path):
    shop.record("new", "m0", "purchase")
    shop.backup(tmp_path / "backup.db")
    shop.record("new", "m2", "purchase")
    starcast.restore(tmp_path / "backup.db", shop_url)
    eventually(lambda: "m2" in everything(shop, "new"))
    assert "m0" not in everything(shop, "new")
