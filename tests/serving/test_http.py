import json
import subprocess
import sys
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.servers import eventually
from starcast import Starcast
from tests import world

JSON = {"content-type": "application/json"}


def post(client, *ratings):
    keys = "user_id", "movie_id", "rating", "timestamp"
    return client.post(
        "/ratings", json={"ratings": [dict(zip(keys, r, strict=False)) for r in ratings]}
    )


def predict(client, user, movie="m0", **more):
    return client.post("/predict", json={"user_id": user, "movie_id": movie, **more}).json()


def test_predictions(client):
    answer = predict(client, "u0")
    assert list(answer) == [
        *("user_id", "movie_id", "rating", "interval", "chance_liked"),
        *("user_known", "movie_known", "model", "run"),
    ]
    assert 1 <= answer["interval"][0] < answer["rating"] <= answer["interval"][1] <= 5
    unknown = predict(client, "nobody", "nothing", model="global_mean")
    assert not unknown["user_known"] and not unknown["movie_known"] and 3 < unknown["rating"] < 4
    dated = [
        predict(client, "u0", model="bayesian_time", timestamp=t)
        for t in (world.START, "2014-05-13T16:53:20Z")
    ]
    assert dated[0] == dated[1] != predict(client, "u0", model="bayesian_time")


def test_a_batch_is_its_single_predictions_in_order(client):
    post(client, ("u1", "m0", 5), ("new", "m0", 5))
    pairs = [{"user_id": u, "movie_id": f"m{n}"} for n in range(85) for u in ("u0", "u1", "new", 7)]
    batch = client.post("/predict/batch", json={"pairs": pairs}).json()["predictions"]
    assert batch == [client.post("/predict", json=pair).json() for pair in pairs]
    assert client.post("/predict/batch", json={"pairs": []}).json() == {"predictions": []}


def test_ids_are_text(client):
    post(client, (42, 7, 5), ("a", "31", 5), ("a/ratings/31", "m0", 5), ("50%2F", "m0", 5))
    assert [predict(client, id_)["user_known"] for id_ in (42, "42", "042")] == [True, True, False]
    assert client.get("/users/a%2Fratings%2F31/recommendations").json()["user_known"]
    assert client.get("/users/50%252F/recommendations").json()["user_known"]
    assert client.delete("/users/a%2Fratings%2F31").json() == {"deleted": 1}
    assert len(client.get("/users/a/ratings").json()["ratings"]) == 1


def test_filters_in_a_query(client):
    def listed(query):
        return {
            item["movie_id"]
            for item in client.get(f"/users/x/recommendations?{query}").json()["items"]
        }

    assert listed("include=m1,m2&include=m3&exclude=m2") == {"m1", "m3"}
    assert listed("genre=comedy&year_from=1980&year_to=1981") == {"m0", "m3"}
    assert len(listed("n=100&include=" + ",".join(f"m{n}" for n in range(80)))) == 80


def test_commas_separate_ids_only_where_there_is_no_list(client, trained_sqlite):
    def listed(**filters):
        answer = client.post("/recommendations", json={"ratings": [], **filters}).json()
        return answer.get("detail") or {item["movie_id"] for item in answer["items"]}

    client.put("/movies/m3,m4", json={"title": "Both"})
    assert listed(include=["m1,m2", "m3,m4"]) == listed(include="m3,m4") == {"m3,m4"}
    assert (
        listed(include="m1, m2,") == listed(include=["m1", "m2"], exclude=["m1,m2"]) == {"m1", "m2"}
    )
    assert "10,000" in listed(exclude="1," * 10_000)
    assert client.get("/charts/top?" + "&".join(["exclude=" + "," * 50] * 250)).status_code == 422
    assert client.get("/movies?include=m3,m4").json()["items"][0]["title"] == "Both"
    with Starcast(trained_sqlite) as starcast:
        assert starcast.recommend("x", include=["m1,m2"])["items"] == []
        assert len(starcast.recommend("x", include="m1,m2")["items"]) == 2


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/predict", '{"user_id": true, "movie_id": 1}', 422, "user_id: An id"),
        ("/predict", '{"user_id": 1.5, "movie_id": "\\u0000"}', 422, "movie_id: An id"),
        ("/predict", '{"user_id": "\\ud800", "movie_id": 1}', 422, "JSON"),
        ("/predict", json.dumps({"user_id": "x" * 257, "movie_id": 1}), 422, "256"),
        ("/predict", '{"user_id": 1}', 422, "movie_id: Field required"),
        ("/predict", '{"user_id": 1, "movie_id": 1, "modle": "x"}', 422, "modle: Unknown"),
        ("/predict", '{"user_id": 1, "movie_id": 1, "model": "x"}', 422, "It has: global_mean"),
        ("/predict", '{"user_id": 1, "movie_id": 1, "timestamp": 1700000000000}', 422, "millisec"),
        ("/predict", '{"user_id": 1, "movie_id": 1, "timestamp": NaN}', 422, "1900"),
        ("/predict?x=1", '{"user_id": 1, "movie_id": 1}', 422, "x: Unknown"),
        ("/predict", "[" * 100_000, 422, "recursion"),
        ("/predict", " " * 5_000_000, 413, "4 MB"),
        ("/predict/batch", '{"pairs": [' + "[" * 100_000, 422, "pairs"),
        ("/predict/batch", json.dumps({"pairs": [{}] * 100_001}), 413, "100,000"),
        (
            "/predict/batch",
            json.dumps({"pairs": [{"user_id": 1, "movie_id": 1}] * 300 + [{}]}),
            422,
            "pairs.300",
        ),
        ("/ratings", '{"ratings": [{"user_id": 1, "movie_id": 1, "rating": true}]}', 422, "number"),
        (
            "/ratings",
            '{"ratings": [{"user_id": 1, "movie_id": 1, "rating": 1e999}]}',
            422,
            "finite",
        ),
        ("/ratings", '{"ratings": [{"user_id": 1, "movie_id": 1, "rating": 6}]}', 422, "1 to 5"),
        ("/ratings", '{"ratings": [', 422, "Invalid JSON"),
        ("/ratings", "[" * 100_000, 422, "too deep"),
        ("/ratings", " " * 5_000_000, 413, "4 MB"),
        ("/ratings?dry_run=1", '{"ratings": []}', 422, "dry_run: Unknown"),
        ("/predict/batch", " " * 17_000_000, 413, "16 MB"),
        ("/metrics/rmse?run=1&run=2", None, 422, "twice"),
        ("/metrics/rmse?rnu=1", None, 422, "rnu: Unknown"),
        ("/users/%20a/ratings", None, 422, "user_id: An id"),
        ("/recommendations", '{"ratings": [{"movie_id": 1, "rating": 0}]}', 422, "1 to 5"),
        ("/users/u0/recommendations?n=1001", None, 422, "n: "),
        ("/users/u0/recommendations?n=1&n=2", None, 422, "twice"),
        ("/users/u0/recommendations?genres=x", None, 422, "genres: Unknown"),
        ("/users/%00/recommendations", None, 422, "An id"),
        ("/users/%ff/recommendations", None, 422, "UTF-8"),
        ("/movies/nothing", None, 404, "no movie"),
        ("/metrics/rmse?run=9", None, 404, "no run 9"),
        ("/static/..%2Fapp.py", None, 404, "no route GET"),
        ("/predict", None, 405, "no route GET"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_their_cause(client, path, body, status, cause):
    response = client.request("POST" if body else "GET", path, content=body, headers=JSON)
    assert response.status_code == status and cause in response.json()["detail"]


@pytest.mark.parametrize("path", ["/predict", "/ratings"])
def test_a_body_of_no_stated_length_is_limited_too(client, path):
    response = client.post(path, content=(b" " * 2**20 for _ in range(5)), headers=JSON)
    assert "content-length" not in response.request.headers
    assert response.status_code == 413 and "4 MB" in response.json()["detail"]


def test_static_files_are_compressed_and_revalidated(client_of, trained_sqlite):
    client = client_of(trained_sqlite, root_path="/recs")
    for path in "/recs/static/plotly.min.js", "/static/plotly.min.js":
        first = client.get(path)
        assert first.num_bytes_downloaded < len(first.content) / 2
        assert first.headers["x-content-type-options"] == "nosniff"
        assert client.get(path, headers={"if-none-match": first.headers["etag"]}).status_code == 304


def test_a_visitor_stores_nothing(client, trained_sqlite):
    answer = client.post(
        "/recommendations", json={"ratings": [{"movie_id": "m0", "rating": 5}], "n": 3}
    )
    assert len(answer.json()["items"]) == 3
    with Starcast(trained_sqlite) as starcast:
        assert len(list(starcast.engine.users.ids())) == world.USERS


def test_with_no_run_it_says_what_to_do_and_then_picks_one_up(client_of, db_url):
    client = client_of(db_url)
    assert client.get("/health/live").status_code == 200
    for response in client.get("/health/ready"), client.get("/users/1/recommendations"):
        assert response.status_code == 503 and "starcast train" in response.json()["detail"]
    with Starcast(db_url) as starcast:
        starcast.import_ratings(world.ratings())
        starcast.train(models=["movie"], preset="fast")
        eventually(lambda: client.get("/health/ready").is_success)
        assert client.get("/metrics/rmse").json() == starcast.rmse().model_dump(mode="json")
        assert client.get("/metrics/ranking?run=1").json() == starcast.ranking().model_dump(
            mode="json"
        )


def test_prometheus(client):
    expected = predict(client, "u0", "unseen")["rating"]
    predict(client, "nobody")
    post(client, ("u0", "unseen", 1))
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["starcast_request_seconds_count", "POST /predict"] == 2
    assert found["starcast_unknown_user_share",] == found["starcast_unknown_movie_share",] == 0.5
    assert found["starcast_live_rmse",] == pytest.approx(expected - 1)
    assert 0 <= found["starcast_run_age_seconds",] < time.time() - world.START


def test_every_example_in_the_spec_works(client):
    spec, tried = client.get("/openapi.json").json(), 0
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            if body := operation.get("requestBody"):
                name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                for example in spec["components"]["schemas"][name]["examples"]:
                    assert (
                        client.request(
                            method, path.format(movie_id=1, user_id=1), json=example
                        ).status_code
                        == 200
                    )
                    tried += 1
    assert tried == 11


def test_the_service_is_light(trained_sqlite):
    program = (
        "import sys, starcast.cli, starcast_service.server; from starcast_service.app import *;"
        f"service = Service(Settings(database_url={trained_sqlite!r})); service.follower.refresh();"
        "print(service.follower.engine.run_id, *sys.modules)"
    )
    run, *modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert run == "1" and not {"pandas", "pyarrow", "starcast_training"} & set(modules)
