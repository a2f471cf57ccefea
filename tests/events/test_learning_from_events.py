"""Training on events: the goal, the worths, the rating models, and a store with no ratings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import starcast
from starcast import Starcast, StarcastError
from starcast_core.data.events import DISLIKE_CODE, RATING_CODE
from starcast_core.data.times import DAY
from starcast_core.options import TrainOptions
from starcast_training.compute.cluster import Threads
from starcast_training.dataset.loading import load_table
from starcast_training.dataset.splits import split_test
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.goals import choose_goal
from starcast_training.ranking.history_splits import (
    LAST_5,
    NEXT_VISIT,
    split_histories,
    without_all,
)
from starcast_training.ranking.sequences import _one_for_each_pair
from starcast_training.ranking.training import train_ranker
from tests import world
from tests.world import START, camp_share, events_of, listed, rows_of

FAST = {"preset": "fast"}


def dataset(events, ratings=None, cluster=None):
    ratings = world.table_of([]) if ratings is None else ratings
    return load_table(ratings, [], world.SCALE, cluster, event_sources=[events])


def test_a_store_with_no_ratings_serves_lists_and_says_why_it_cannot_predict(shop_url, client_of):
    client, pair = client_of(shop_url), {"user_id": "u0", "movie_id": "m0"}
    answer = client.get("/users/u1/recommendations").json()
    assert camp_share(answer, 1) == 1 and {item["rating"] for item in answer["items"]} == {None}
    for refused in (
        client.post("/predict", json=pair),
        client.post("/predict/batch", json={"pairs": [pair]}),
    ):
        assert refused.status_code == 409 and "no rating model" in refused.text
    report = client.get("/metrics/ranking").json()
    ours, popular = report["hold_outs"][0]["models"]
    assert report["goal"] == ["purchase"] and ours["ndcg"] > 2 * popular["ndcg"]
    assert client.get("/metrics/rmse").json()["models"] == []
    for path in "/charts/top", "/movies", "/movies/m0/similar":
        assert len(client.get(path).json()["items"]) == 10
    assert client.get("/analysis").json()["data"] is None


def test_ratings_can_join_a_store_of_events(shop, shop_url, client_of):
    shop.set_scale(1, 5)
    rating = {"user_id": "ada", "movie_id": "m1", "rating": 5}
    assert client_of(shop_url).post("/ratings", json={"ratings": [rating]}).is_success
    shop.train(**FAST)
    assert shop.predict("u0", "m1")["rating"] == pytest.approx(5, abs=0.2)
    assert camp_share(shop.recommend("ada"), 1) >= 0.8


def test_worths_are_learned():
    timelines = Timelines.of(dataset(world.events(users=600)))
    worths = train_ranker(timelines, TrainOptions(**FAST))[1].hold_outs[0].worths
    assert worths["ping"] < worths["view"] / 2


@pytest.mark.parametrize(
    ("kinds", "has_ratings", "asked", "goal"),
    [
        (["view", "cart", "dislike"], False, (), {"view", "cart"}),
        (["view", "purchase"], False, (), {"purchase"}),
        (["view", "purchase"], True, (), {"liked", "purchase"}),
        (["view"], True, (), {"liked"}),
        (["view", "cart", "purchase"], True, ("cart",), {"cart"}),
    ],
)
def test_the_goal(kinds, has_ratings, asked, goal):
    events = events_of([("a", "x", kind) for kind in kinds])
    timelines = Timelines.of(dataset(events, world.ratings() if has_ratings else None))
    assert set(choose_goal(timelines, asked).names(timelines.kind_counts)) == goal


def test_a_goal_bars_and_must_exist(shop):
    with pytest.raises(StarcastError, match=r"no 'buy'.*choose from: purchase, "):
        shop.train(goal="Buy")
    with pytest.raises(StarcastError, match="no sign of interest"):
        shop.train(goal="impression")
    shop.train(goal="view", **FAST)
    had = {own["movie_id"] for own in shop.events("u0") if own["event"] != "ping"}
    assert set(listed(shop.recommend("u0", 100))) == {f"m{n}" for n in range(world.MOVIES)} - had


def test_repeats_bring_back_what_is_bought_again_and_again():
    random, rows = np.random.default_rng(0), []
    staples = {f"u{n}": random.choice(60, 3, replace=False) for n in range(150)}
    for user, own in staples.items():
        for week in range(6):
            rows += [
                (user, f"m{m}", "purchase", START + week * 7 * DAY)
                for m in (*own, random.integers(60))
            ]
    with starcast.fit(events=events_of(rows), **FAST) as fitted:
        found = [set(listed(fitted.recommend(user, 3, repeats=True))) for user in staples]
    assert (
        np.mean(
            [
                own == {f"m{m}" for m in staples[user]}
                for user, own in zip(staples, found, strict=True)
            ]
        )
        > 0.9
    )


def test_only_the_last_days_teach_and_older_purchases_still_bar(empty):
    old = [("u0", "m0", kind, START - 90 * DAY) for kind in ("purchase", "o'clock%")]
    empty.import_events(events_of([*old, *rows_of(world.events()), ("u0", "m1", "undated")]))
    empty.train(days=60, **FAST)
    events = empty.ranking().events
    assert (
        set(events) == {"view", "ping", "purchase", "undated"}
        and events["purchase"] == 9 * world.USERS
    )
    assert "m0" not in listed(empty.recommend("u0", 100))
    empty.import_events(events_of([("u2", "m2", "o'clock%", START), ("u2", "m4", *old[1][2:])]))
    empty.train(days=60, goal="o'clock%", **FAST)
    assert empty.ranking().events["o'clock%"] == 1
    assert "m4" not in listed(empty.recommend("u2", 100))


def test_a_run_with_next_to_no_events_is_held_back(shop):
    shop.record("u0", "m0", "view")
    with pytest.raises(starcast.HeldBackError, match="learned from 1 pairs"):
        shop.train(days=30, **FAST)
    assert shop.recommend("u1")["run"] == 1


def test_no_later_event_gives_a_held_out_purchase_away():
    timelines = Timelines.of(dataset(world.events()))
    rows = rows_of(world.events())
    ids = timelines.ratings.catalogue.vocabulary.ids
    names = sorted({row[0] for row in rows})
    for method in LAST_5, NEXT_VISIT:
        split = split_histories(timelines, choose_goal(timelines, ()), method, 1000, 0)
        kept, users = without_all(timelines, [split]), split.users
        assert len(users) > 150
        for user in users:
            liked = {ids[row] for row in user.liked}
            bought = [
                r[3]
                for r in rows
                if r[0] == names[user.row] and r[1] in liked and r[2] == "purchase"
            ]
            assert user.events.times.max() < min(bought)
        assert kept.users.counts[users[0].row] == len(users[0].events.movies)


def test_a_split_in_time_keeps_later_events_from_the_rating_models():
    events = events_of([("u0", "early", "view", START), ("u0", "late", "view", 2 * START)])
    kept = split_test(dataset(events, world.ratings()).ratings, TrainOptions(split="time")).kept
    counts = [kept.seen[1].counts[kept.catalogue.vocabulary.row(id_)] for id_ in ("early", "late")]
    assert counts == [1, 0]


def test_events_sharpen_predicted_ratings():
    """Each user has only two ratings, and views that show their camp."""
    rows = rows_of(world.ratings())
    by_user = {user: [row for row in rows if row[0] == user] for user, *_ in rows}
    few = [row for user, own in by_user.items() for row in (own if int(user[1:]) < 60 else own[:2])]
    test, errors = world.table_of(sorted(set(rows) - set(few))), []
    for events in None, world.events():
        with starcast.fit(
            world.table_of(few), events=events, models=["bayesian"], test=test
        ) as fitted:
            errors.append(fitted.rmse()["bayesian"].rmse)
            fitted.record_many(
                {"user_id": "new", "movie_id": f"m{2 * n}", "event": "view"} for n in range(12)
            )
            liked, other = (
                np.mean([fitted.predict("new", f"m{n}")["rating"] for n in range(camp, 80, 2)])
                for camp in (0, 1)
            )
    assert errors[1] < errors[0] - 0.03 and liked > other + 0.5


def test_one_pair_or_many_give_the_same_prediction_for_users_with_only_events():
    events = events_of([("viewer", f"m{2 * n}", "view") for n in range(9)])
    with starcast.fit(
        world.ratings(), events=events, models=["bayesian", "svd_reg"], **FAST
    ) as fitted:
        for live in (
            [],
            [{"user_id": user, "movie_id": "m1", "event": "view"} for user in ("u0", "new")],
        ):
            fitted.record_many(live)
            pairs = {"user_id": ["viewer", "u0", "new", "u1"], "movie_id": ["m2"] * 4}
            for model in "bayesian", "svd_reg":
                one_by_one = [
                    fitted.predict(user, "m2", model=model)["rating"] for user in pairs["user_id"]
                ]
                assert fitted.predict_many(pairs, model)["rating"].to_pylist() == pytest.approx(
                    one_by_one, abs=1e-4
                )


def test_neither_threads_nor_the_order_of_rows_matter():
    events = events_of([(*row[:3], row[3] // DAY * DAY) for row in set(rows_of(world.events()))])
    shuffled = events.take(np.random.default_rng(0).permutation(len(events)))
    one, other = (
        train_ranker(Timelines.of(dataset(own, world.ratings(), Threads(n))), TrainOptions(**FAST))
        for own, n in ((events, 1), (shuffled, 3))
    )
    assert one[1] == other[1]
    assert np.array_equal(*(ranker.network.first for ranker, _ in (one, other)))


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", "view")],
        [("a", "x", "dislike", START)],
        [("a", "x", "view", START + n) for n in range(30)],
        [(f"u{n}", "x", "purchase", START) for n in range(30)],
    ],
)
@pytest.mark.filterwarnings("error")
def test_tiny_stores_train_and_answer(rows):
    with starcast.fit(events=events_of(rows), movies={"id": ["y"], "title": ["Y"]}) as tiny:
        assert listed(tiny.recommend(rows[0][0], explain=True)) == ["y"]
        assert str(tiny.ranking()) and str(tiny.rmse())


def test_impressions_alone_are_nothing_to_learn_from():
    with Starcast() as store, pytest.raises(StarcastError, match="The store is empty"):
        store.record("a", "x", "impression")
        store.train()


@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(0, 4)), min_size=1, max_size=20))
def test_one_entry_speaks_for_each_pair(entries):
    worths = np.array([0, -0.4, 1, 0.3, 0.1], np.float32)
    pairs, kinds = np.array(entries).T
    deciding, latest = _one_for_each_pair(pairs, kinds, worths)
    assert list(latest) == sorted({pair: at for at, pair in enumerate(pairs)}.values())
    for at in deciding:
        own = np.flatnonzero(pairs == pairs[at])
        opinions = [n for n in own if kinds[n] in (RATING_CODE, DISLIKE_CODE)]
        assert at == (opinions[-1] if opinions else max(own, key=lambda n: (worths[kinds[n]], n)))
