"""The service behind real nginx."""

from contextlib import ExitStack

import pytest

from harness.servers import eventually, serve
from starcast import Starcast
from tests.operations.load import KEY, KEYED, Writers, rate
from tests.operations.proxies import nginx, our_site


def test_two_replicas_outlast_a_rolling_restart_and_a_death(
    postgres, postgres_template, program, tmp_path
):
    url = postgres.new_database(postgres_template)
    envs = [{"STARCAST_CACHE_DIR": str(tmp_path / name), **KEYED} for name in "ab"]
    with ExitStack() as stack, Starcast(url) as own:
        replicas = [stack.enter_context(serve(url, env=env)) for env in envs]
        site = our_site(*(replica.port for replica in replicas))

        def go_on():
            so_far = len(writers.acknowledged)
            eventually(lambda: len(writers.acknowledged) > so_far + 20)

        def revive(at):
            replicas[at] = stack.enter_context(serve(url, env=envs[at], port=replicas[at].port))

        with nginx(program, site, tmp_path) as proxy, Writers(proxy.url, pause=0.02) as writers:
            assert proxy.client.get("/metrics", headers=KEY).status_code == 404
            long = ",".join(f"m{n}" for n in range(1, 10_000))
            listed = proxy.client.get(f"/users/a%2Fb/recommendations?exclude={long}", headers=KEY)
            assert listed.json()["user_id"] == "a/b"
            assert [item["movie_id"] for item in listed.json()["items"]] == ["m0"]
            for at in 0, 1:
                replicas[at].process.terminate()
                replicas[at].process.wait()
                revive(at)
            own.train(preset="fast", models=["bayesian"])
            replicas[1].kill()
            go_on()
        assert writers.failures == []
        revive(1)
        pairs = {"pairs": [{"user_id": user, "movie_id": "m1"} for user in writers.acknowledged]}

        def answers(replica):
            return replica.client.post("/predict/batch", json=pairs, headers=KEY).json()

        eventually(lambda: answers(replicas[0]) == answers(replicas[1]))
        assert all(p["user_known"] and p["run"] == 2 for p in answers(replicas[1])["predictions"])


@pytest.mark.parametrize("ours", [False, True], ids=["a bare proxy_pass", "deploy/nginx.conf"])
def test_with_no_keys_no_proxy_can_erase(trained_sqlite, program, tmp_path, ours):
    with serve(trained_sqlite) as server:
        bare = f"server {{ listen 127.0.0.1:8080; location / {{ proxy_pass {server.url}; }} }}"
        with nginx(
            program, our_site(server.port, server.port) if ours else bare, tmp_path
        ) as proxy:
            for refused in (
                proxy.client.delete("/users/u0"),
                proxy.client.get("/users/u0/ratings"),
                proxy.client.get("/users/u0/recommendations?explain=true"),
                rate(proxy.client, "u0"),
            ):
                assert refused.status_code == 403 and "STARCAST_API_KEYS" in refused.text
            assert proxy.client.get("/charts/top").is_success != ours
        assert server.client.delete("/users/u0").json()["deleted"] > 0


def test_under_a_sub_path_an_id_with_slashes_stays_one_id(trained_sqlite, program, tmp_path):
    with serve(trained_sqlite, env={"STARCAST_ROOT_PATH": "/recs/", **KEYED}) as server:
        site = our_site(server.port, server.port)
        site = site.replace("location /", "location /recs/").replace("= /", "= /recs/")
        with nginx(program, site, tmp_path, probe="/recs/health/ready") as proxy:
            server.client.headers.update(KEY), proxy.client.headers.update(KEY)
            rate(server.client, "a"), rate(server.client, "a/ratings/m0")
            assert proxy.client.delete("/recs/users/a%2Fratings%2Fm0").json() == {"deleted": 1}
            assert len(proxy.client.get("/recs/users/a/ratings").json()["ratings"]) == 1
            assert proxy.client.get("/recs/openapi.json").json()["servers"] == [{"url": "/recs"}]
            for path in "", "docs", "static/style.css", "analysis", "metrics/rmse":
                assert proxy.client.get(f"/recs/{path}").is_success
