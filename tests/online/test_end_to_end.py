"""A trial on PostgreSQL, with two replicas behind nginx, simulated users, and a death."""

from collections import Counter
from contextlib import ExitStack

import pytest

from harness import audience
from harness.servers import eventually, serve
from starcast import Starcast
from tests.operations.load import KEY, KEYED
from tests.operations.proxies import nginx, our_site

USERS = 600


@pytest.fixture(scope="module")
def poor_and_good(postgres):
    """Run 1 learned from views that show no taste, and run 2 from the real ones too."""
    with Starcast(url := postgres.new_database()) as starcast:
        for with_tastes in False, True:
            starcast.import_events(audience.past_views(USERS, with_tastes=with_tastes))
            starcast.train(preset="fast")
    return url.rpartition("/")[2]


@pytest.mark.parametrize(("active", "tried", "verdict"), [(1, 2, "better"), (2, 1, "worse")])
def test_the_right_verdict_though_a_replica_is_killed(
    postgres, poor_and_good, program, command, tmp_path, active, tried, verdict
):
    url = postgres.new_database(poor_and_good)
    command("runs", "activate", active, "--db", url)
    envs = [{"STARCAST_CACHE_DIR": str(tmp_path / name), **KEYED} for name in "ab"]
    with ExitStack() as stack:
        replicas = [stack.enter_context(serve(url, env=env)) for env in envs]
        site = our_site(*(replica.port for replica in replicas))
        client = stack.enter_context(nginx(program, site, tmp_path)).client
        client.headers.update(KEY)
        command("runs", "try", tried, "--share", 0.3, "--db", url)
        eventually(lambda: all("trying run" in replica.log() for replica in replicas))
        assert client.get("/metrics/online").json()["trial"]["verdict"] == "too early"
        run_of, lists, clicks = {}, Counter(), Counter()

        def visit(users, number):
            for user in users:
                served, events = audience.visit(client, user, number)
                assert run_of.setdefault(user, served["run"]) == served["run"]
                lists[served["run"]] += 1
                clicks[served["run"]] += len(events)

        def settled():
            """Only lists from before the death may be lost."""
            trial = client.get("/metrics/online").json()["trial"]
            users = {side["run"]: side["users"] for side in trial["sides"]}
            lost = lists.total() - sum(side["lists"] for side in trial["sides"])
            return users == Counter(run_of.values()) and lost <= USERS // 2 and trial

        visit(range(USERS // 2), 0)
        replicas[1].kill()
        visit(range(USERS), 1)
        replicas[1] = stack.enter_context(serve(url, env=envs[1], port=replicas[1].port))
        visit(range(USERS // 2, USERS), 2)
        trial = eventually(settled, 15)
        assert (trial["verdict"], trial["warnings"]) == (verdict, []), trial["summary"]
        for side in trial["sides"]:
            assert side["events"] == {"click": clicks[side["run"]]}
            assert side["lists"] <= lists[side["run"]]
        command("runs", "activate", 2, "--db", url)
        eventually(lambda: {audience.visit(client, n, 3)[0]["run"] for n in range(40)} == {2})
        eventually(lambda: client.get("/metrics/online").json()["past_trials"])
