"""What lists earn is counted once, for the run that served them, whoever counts it."""

import math

import pytest
import sqlalchemy as sa

from harness.servers import eventually, serve
from starcast import Starcast
from starcast_core.errors import DatabaseError
from starcast_core.online import counter
from starcast_core.store import served, tables
from tests.world import START


def figures(starcast, run=1):
    return next(own for own in starcast.online()["runs"] if own["run"] == run)


def event(answer, kind, **more):
    ids = {"user_id": answer["user_id"] or "signed in", "list_id": answer["list_id"]}
    return ids | {"movie_id": answer["items"][0]["movie_id"], "event": kind, **more}


def count_rows(store):
    with store.reading() as connection:
        counts = (
            sa.select(sa.func.count()).select_from(own) for own in tables.metadata.sorted_tables
        )
        return sum(map(connection.scalar, counts))


def test_lists_users_events_and_rates(site):
    lists = [site.recommend(user) for user in ("u0", "u0", "u1", "stranger")]
    lists += [site.recommend_for({"m0": 5}), *site.page("u2", [{}, {}])["rows"]]
    lists += site.page_for(rows=[{}])["rows"]
    assert len({answer["list_id"] for answer in lists}) == 8
    site.record_many(
        [
            *(event(answer, "impression") for answer in lists[1:]),
            event(lists[0], "Click"),
            event(lists[4], "click"),
            event(lists[2], "dislike", value=-1),
            event(lists[2], "purchase", value=-1),
            event(lists[3], "click", list_id=None),
            event(lists[5], "click", list_id="the site's own"),
            event(lists[6], "click", list_id="r99-t0-0123456789abcdef"),
        ]
    )
    found = figures(site)
    assert (found["lists"], found["users"]) == (8, 4) and found["live_rmse"] is None
    assert found["events"] == {"click": 2, "dislike": 1, "impression": 7}
    assert found["rates"]["click"] == 0.25
    assert figures(site, 2)["lists"] == 0 and figures(site, 2)["events"] == {}


def test_a_repeated_write_counts_once(site):
    answer = site.recommend("newcomer")
    click = event(answer, "click", timestamp=START)
    site.record_many([click | {"list_id": None}])
    for given in [click, click], [click], [click | {"value": 5}]:
        site.record_many(given)
    rating = {"user_id": "newcomer", "movie_id": "m1", "rating": 5, "list_id": answer["list_id"]}
    for given in [rating, rating], [rating], [rating | {"rating": 1, "timestamp": START}]:
        site.rate_many(given)
    site.rate("newcomer", "m2", 2, list_id=answer["list_id"])
    assert figures(site)["events"] == {"click": 1, "liked": 1, "rated": 2}
    assert figures(site)["live_ratings"] == 2


def test_live_rmse_is_of_what_was_predicted_just_before(two_runs, client_of):
    client, errors = client_of(two_runs), []
    for movie, rating in ("m1", 5), ("m2", 1), ("m3", 4):
        pair = {"user_id": "newcomer", "movie_id": movie}
        errors.append(client.post("/predict", json=pair).json()["rating"] - rating)
        assert client.post("/ratings", json={"ratings": [pair | {"rating": rating}]}).is_success
    other, found = client.get("/metrics/online").json()["runs"]
    assert found["live_rmse"] == pytest.approx(math.sqrt(sum(e * e for e in errors) / 3))
    assert found["live_ratings"] == 3 and found["events"] == {} and other["live_rmse"] is None


def test_a_late_event_goes_to_the_run_that_served_the_list(site):
    answer = site.recommend("u0")
    site.activate(2)
    site.record_many([event(answer, "purchase")])
    assert figures(site, 1)["events"] == {"purchase": 1} and figures(site, 2)["events"] == {}
    site.prune(keep=1)
    site.record_many([event(answer, "click")])
    with site.store.reading() as connection:
        assert not any(connection.execute(sa.select(own)).all() for own in tables.RUN_TABLES)


def test_serving_runs_no_statement_and_rows_stay_few(site, monkeypatch):
    monkeypatch.setattr(counter, "SAVE_EVERY", 600)
    monkeypatch.setattr(served, "_MAX_ROWS", 5)
    monkeypatch.setattr("starcast.api._MAX_STALENESS", math.inf)
    site._follower.refresh()
    before, statements = count_rows(site.store), []
    sa.event.listen(site.store.engine, "before_cursor_execute", lambda *_: statements.append(1))
    for user in range(300):
        site.recommend(user)
    assert statements == []
    for user in range(290, 310):
        site.recommend(user)
        site.online()
    assert count_rows(site.store) <= before + 5
    assert (figures(site)["lists"], figures(site)["users"]) == (320, 310)


def test_counts_wait_out_an_outage(site, monkeypatch):
    def away(**_):
        raise DatabaseError("It is away.")

    with monkeypatch.context() as patch:
        patch.setattr(site.store, "writing", away)
        for user in "u0", "u1", "u0":
            site.recommend(user)
            assert figures(site)["lists"] == 0
    assert (figures(site)["lists"], figures(site)["users"]) == (3, 2)


def test_an_erased_user_is_not_counted_even_by_a_worker_that_had_not_saved(
    site, two_runs, monkeypatch
):
    monkeypatch.setattr(counter, "SAVE_EVERY", 600)
    site.try_run(2, 0.5)
    site.record_many(event(site.recommend(user), "click") for user in ("u0", "u1"))
    site.online()
    with Starcast(two_runs) as other:
        other.recommend("u0")
        site.erase("u0")
    trial = site.online()["trial"]
    assert [sum(side[name] for side in trial["sides"]) for name in ("users", "lists")] == [1, 3]
    assert trial["active_per_user"] + trial["tried_per_user"] == 1


def test_a_restore_brings_back_no_erased_user(two_runs_sqlite, tmp_path, command):
    with Starcast(two_runs_sqlite) as starcast:
        starcast.recommend("only served"), starcast.recommend("u1")
        assert figures(starcast)["users"] == 2
        starcast.backup(tmp_path / "backup.db")
        starcast.erase("only served")
        command("restore", "backup.db", "--db", two_runs_sqlite)
        assert figures(starcast)["users"] == 1


def test_figures_add_up_over_workers_and_restarts(two_runs):
    def ask(server, users):
        for user in users:
            path = f"/users/u{user}/recommendations"
            answer = server.client.get(path, headers={"connection": "close"}).json()
            assert server.client.post(
                "/events", json={"events": [event(answer, "click")]}
            ).is_success

    def totals(server):
        run = server.client.get("/metrics/online").json()["runs"][1]
        return run["lists"], run["users"], run["events"]["click"]

    with serve(two_runs, "--workers", "2") as server:
        ask(server, range(40))
        eventually(lambda: totals(server) == (40, 40, 40), 15)
        ask(server, range(40, 50))  # SIGTERM comes before these are due to be saved.
    with serve(two_runs) as server:
        assert totals(server) == (50, 50, 50)


def test_mail_counts_only_if_it_asks_for_ids(site):
    assert "list_id" not in site.recommend_all(2).column_names and figures(site)["lists"] == 0
    rows = site.recommend_all(2, users=["u0", "u1"], list_ids=True).to_pylist()
    assert rows[0]["list_id"] == rows[1]["list_id"] != rows[2]["list_id"]
    site.record("u1", rows[2]["movie_id"], "click", list_id=rows[2]["list_id"])
    assert (figures(site)["users"], figures(site)["rates"]) == (2, {"click": 0.5})
