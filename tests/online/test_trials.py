"""A share of the users is served another run, and the report tells which run is better."""

import json

import numpy as np
import pytest
import sqlalchemy as sa

from harness.servers import eventually
from starcast import Starcast, StarcastError
from starcast_core.data.list_ids import new_list_id
from starcast_core.errors import UnavailableError
from starcast_core.runs.cache import CachedRun
from starcast_core.serving import served_run
from starcast_core.store import tables
from tests import world

USERS = [f"u{n}" for n in range(world.USERS)]
QUICK = {"preset": "fast", "models": ["movie"]}


def runs_of(starcast, users=USERS):
    return {user: starcast.predict(user, "m0")["run"] for user in users}


def one_of_each_side(starcast, users=USERS):
    by_run = {run: user for user, run in runs_of(starcast, users).items()}
    return by_run[1], by_run[2]


def play(starcast, users, chances):
    """Each user gets a list. `chances` has, by kind, that of an event on run 1 and on run 2."""
    random, events = np.random.default_rng(0), []
    for user in users:
        answer = starcast.recommend(user, 1)
        ids = {"user_id": user, "movie_id": "m0", "list_id": answer["list_id"]}
        events += [
            ids | {"event": kind}
            for kind, own in chances.items()
            if random.random() < own[answer["run"] - 1]
        ]
    starcast.record_many(events)
    return starcast.online()["trial"]


def test_a_user_has_one_run_in_every_interface(site, two_runs, client_of):
    site.try_run(2, 0.3)
    client, runs = client_of(two_runs), runs_of(site)
    assert 30 < list(runs.values()).count(2) < 70
    pairs = [{"user_id": user, "movie_id": "m3"} for user in USERS]
    batch = client.post("/predict/batch", json={"pairs": pairs}).json()["predictions"]
    assert batch == [client.post("/predict", json=pair).json() for pair in pairs]
    assert {own["user_id"]: own["run"] for own in batch} == runs
    table = site.predict_many({"user_id": USERS, "movie_id": ["m3"] * len(USERS)})
    assert table["rating"].to_pylist() == [own["rating"] for own in batch]
    mailed = [
        (row["user_id"], row["movie_id"], row["rating"])
        for row in site.recommend_all(3).to_pylist()
    ]
    users = [*dict.fromkeys(row[0] for row in mailed)]
    lists = [client.get(f"/users/{user}/recommendations?n=3").json() for user in users]
    assert {own["user_id"]: own["run"] for own in lists} == runs
    assert mailed == [
        (own["user_id"], i["movie_id"], i["rating"]) for own in lists for i in own["items"]
    ]
    _, tried = one_of_each_side(site)
    assert client.post(f"/users/{tried}/page", json={"rows": [{}]}).json()["rows"][0]["run"] == 2
    assert site.predict(tried, "m0", model="svd")["run"] == site.recommend_for()["run"] == 1


def test_live_changes_and_erasures_reach_both_sides(site, two_runs, client_of, monkeypatch):
    monkeypatch.setattr(served_run, "_CHANGES_AT_ONCE", 2)
    newcomers = [f"new{n}" for n in range(20)]
    site.rate_many({"user_id": user, "movie_id": "m0", "rating": 5} for user in newcomers)
    site.try_run(2, 0.5)
    client = client_of(two_runs)

    def lists(users):
        return [client.get(f"/users/{user}/recommendations?n=100").json() for user in users]

    both = one_of_each_side(site, newcomers)
    for user in both:
        bought = {"user_id": user, "movie_id": "m1", "event": "purchase"}
        assert client.post("/events", json={"events": [bought]}).is_success
    site.put_movie("m2", hidden=True)
    eventually(lambda: all(len(own["items"]) == world.MOVIES - 3 for own in lists(both)))
    gone = *both, *one_of_each_side(site)
    for user in gone:
        site.erase(user)
    eventually(lambda: not any(own["user_known"] for own in lists(gone)))
    files = [path.read_bytes() for path in site.store.cache_folder.glob("*.run")]
    assert len(files) == 2 and not any(user.encode() in own for user in gone[2:] for own in files)


def test_training_and_pruning_move_neither_side(site):
    site.try_run(2, 0.5)
    before = runs_of(site)
    site.train(**QUICK, keep=1)
    site.train(**QUICK, keep=1, activate="always")
    assert runs_of(site) == before and [own.info.id for own in site.runs()] == [4, 2, 1]


@pytest.mark.parametrize("winner", [1, 2])
def test_activating_a_run_ends_the_trial_and_keeps_its_report(site, winner):
    site.try_run(2, 0.5)
    last, engines = play(site, USERS, {"click": (0.5, 0.5)}), (site.sides.active, site.sides.tried)
    late = site.recommend("u0")["list_id"]
    ended = site.activate(winner)
    assert ended["ended"] >= ended["started"] and ended["interval"] == last["interval"]
    assert set(runs_of(site).values()) == {winner} and site.engine is engines[winner - 1]
    assert len(list(site.store.cache_folder.glob("*.run"))) == 1
    site.record("u0", "m9", "click", list_id=late)
    site.train(**QUICK, keep=1)
    assert site.online() | {"runs": []} == {"runs": [], "trial": None, "past_trials": [ended]}
    with site.store.reading() as connection:
        assert connection.execute(sa.select(tables.trial_counts)).all() == []


def test_only_the_lists_of_this_trial_count(site):
    earlier = [site.recommend(user)["list_id"] for user in USERS]
    site.try_run(2, 0.5)
    site.record_many(
        {"user_id": user, "movie_id": "m0", "event": "click", "list_id": id_}
        for user, id_ in zip(USERS, earlier, strict=True)
    )
    active, tried = one_of_each_side(site)
    site.recommend(tried)
    site.record(active, "m2", "click", list_id=site.recommend_for()["list_id"])
    trial = site.online()["trial"]
    assert trial["active_per_user"] == trial["tried_per_user"] == 0
    assert [side["users"] for side in trial["sides"]] == [0, 1]
    assert trial["verdict"] == "too early" and "with a list_id yet" in trial["summary"]


def test_one_who_acts_counts_as_a_user_even_if_their_list_was_never_saved(site):
    site.try_run(2, 0.5)
    for movie in "m0", "m1":
        site.record("u0", movie, "click", list_id=new_list_id(2, site.sides.trial_id))
    trial = site.online()["trial"]
    assert trial["sides"][1]["users"] == 1 and trial["tried_per_user"] == 2


def test_the_verdict_goes_by_the_goal_and_warns_of_what_points_the_other_way(site):
    users = [f"v{n}" for n in range(1500)]
    chances = {"click": (0.3, 0.8), "purchase": (0.3, 0.1), "impression": (1, 1)}
    site.try_run(2, 0.5)
    early = play(site, users[:20], chances)
    assert early["verdict"] == "too early" and early["interval"] is None
    trial = play(site, users[20:], chances)
    assert trial["verdict"] == "better" and trial["interval"][0] < 0.3 < trial["interval"][1]
    assert trial["warnings"] == ["Run 2 clearly earns fewer events of purchase."]
    assert set(trial["kinds"]) == {"click", "purchase"}
    assert trial["kinds"]["click"]["tried_per_user"] == trial["sides"][1]["rates"]["click"]
    site.try_run(2, 0.5)
    assert site.online()["trial"] == trial
    site.try_run(2, 0.5, goal="Purchase")
    assert play(site, [f"w{n}" for n in range(1500)], chances)["verdict"] == "worse"
    assert [own["verdict"] for own in site.online()["past_trials"]] == ["better"]


def test_runs_that_earn_alike_are_found_to(two_runs_sqlite):
    with Starcast(two_runs_sqlite) as site:
        site.try_run(2, 0.5)
        assert play(site, range(4000), {"click": (0.995, 0.995)})["verdict"] == "no difference"


def test_an_uneven_split_is_warned_of(site):
    site.try_run(2, 0.5)
    runs = runs_of(site, [f"v{n}" for n in range(600)])
    reached = [user for at, (user, run) in enumerate(runs.items()) if run == 1 or at % 3 == 0]
    trial = play(site, reached, {"click": (0.1, 0.9)})
    assert trial["verdict"] == "unreliable" and trial["observed_share"] < 0.35
    assert "not the share that was asked for" in trial["warnings"][0]


@pytest.mark.parametrize("fault", ["damage", "no room"])
def test_a_worker_that_cannot_load_the_tried_run_serves_the_active_one(
    site, two_runs, client_of, monkeypatch, fault
):
    def without_room(store, info):
        if info.id == 2:
            raise UnavailableError("Cannot keep run 2.")
        return CachedRun(store, info)

    site.try_run(2, 0.5)
    if fault == "no room":
        monkeypatch.setattr("starcast_core.serving.follower.CachedRun", without_room)
    else:
        with site.store.writing() as connection:
            parts = sa.update(tables.run_parts).where(tables.run_parts.c.run_id == 2)
            connection.execute(parts.values(data=b"junk"))
    client = client_of(two_runs)
    assert "run 2" in client.get("/health/ready").json()["problem"].lower()
    lists = [client.get(f"/users/{user}/recommendations").json() for user in USERS[:40]]
    assert {own["run"] for own in lists} == {1}
    eventually(lambda: client.get("/metrics/online").json()["trial"]["verdict"] == "unreliable")


def test_what_cannot_be_tried_is_refused(site):
    site.train(**QUICK, activate="never")
    site.try_run(2)
    for arguments, cause in (
        ((1,), "is the active one"),
        ((9,), "no run 9"),
        ((3,), "Run 2 is on trial"),
        ((2, 10), "share: .* less than 1"),
        ((2, float("nan")), "share"),
        ((2, 0.5, "impression"), "want more of"),
    ):
        with pytest.raises(StarcastError, match=cause):
            site.try_run(*arguments)
    assert site.online()["trial"]["share"] == 0.1


def test_a_run_that_predicts_nothing_cannot_stand_in_for_one_that_does(shop):
    shop.import_ratings(world.ratings())
    shop.train(**QUICK)
    with pytest.raises(StarcastError, match="no rating model"):
        shop.try_run(1)


def test_the_commands(two_runs_sqlite, command):
    def run(*words, **options):
        return command(*words, "--db", two_runs_sqlite, **options)

    assert "either a run" in run("runs", "try", fails=2) + run("runs", "try", 2, "--stop", fails=2)
    assert "for 50% of the users" in run("runs", "try", 2, "--share", 0.5)
    with Starcast(two_runs_sqlite) as site:
        trial = play(site, range(600), {"[b]click": (0.1, 0.6)})
    assert "on trial" in run("runs", "list")
    assert "while run 2 is on trial" in run("train", "--preset=fast", "--models=movie")
    assert json.loads(run("runs", "online", "--json"))["trial"] == trial
    shown = run("runs", "online")
    assert "Run 2 is better than run 1" in shown and "[b]click" in shown
    assert "Run 1 serves all users again" in run("runs", "try", "--stop")
    assert "No trial is on" in run("runs", "try", "--stop")
