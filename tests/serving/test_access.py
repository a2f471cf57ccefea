import numpy as np
import pytest

from starcast import Starcast
from starcast_service.settings import Settings
from tests import world

RATING = {"ratings": [{"user_id": "a", "movie_id": "m0", "rating": 5}]}
PRIVATE = [
    ("POST", "/ratings"),
    ("GET", "/users/u0/ratings"),
    ("GET", "/users/u0/recommendations?explain=1"),
    ("DELETE", "/users/u0/ratings/m0"),
    ("DELETE", "/users/u0"),
    ("PUT", "/movies/m0"),
    ("POST", "/movies"),
    ("POST", "/events"),
    ("GET", "/users/u0/events"),
    ("GET", "/users/u0"),
    ("PUT", "/users/u0"),
]


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture
def keyed(client_of, trained_sqlite):
    return client_of(trained_sqlite, "192.0.2.1", api_keys="full, other", read_keys="read")


def test_every_route_with_data_needs_a_key(keyed):
    paths = keyed.get("/openapi.json").json()["paths"]
    assert {"/predict", "/ratings", "/analysis"} < set(paths)
    for path, operations in paths.items():
        for method in operations:
            for headers in {}, bearer("ful"), bearer(""), {"authorization": "Basic full"}:
                response = keyed.request(
                    method, path.format(user_id=1, movie_id=1), headers=headers
                )
                assert response.status_code == (200 if path.startswith("/health") else 401)
    assert all(keyed.get(path).is_success for path in ("/", "/docs", "/static/style.css"))


def test_no_body_is_parsed_without_a_key(keyed):
    for method, path in ("POST", "/ratings"), ("PUT", "/movies/m0"), ("POST", "/predict/batch"):
        sent = {"content": "{", "headers": {"content-type": "application/json"}}
        assert keyed.request(method, path, **sent).status_code == 401


def test_a_read_key_only_reads(keyed):
    for method, path in PRIVATE:
        assert keyed.request(method, path, headers=bearer("read")).status_code == 403
    assert keyed.get("/users/u0/recommendations", headers=bearer("read")).is_success
    assert keyed.post("/ratings", json=RATING, headers=bearer("other")).is_success


@pytest.mark.parametrize("published", [False, True])
def test_with_no_keys_web_pages_are_kept_out(client_of, trained_sqlite, published):
    client = client_of(trained_sqlite, published_on_loopback=published)
    for host, allowed in {"evil.example": 0, "localhost.evil.example:80": 0, "[::1]:80": 1}.items():
        assert client.get("/charts/top", headers={"host": host}).is_success == allowed
    for headers in (
        {"origin": "http://evil.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert client.post("/ratings", json=RATING, headers=headers).status_code == 403
    assert (
        client.post(
            "/ratings", content=str(RATING), headers={"content-type": "text/plain"}
        ).status_code
        == 415
    )
    assert client.post("/ratings", json=RATING, headers={"origin": "http://localhost"}).is_success
    remote = client_of(trained_sqlite, "192.0.2.1", published_on_loopback=published)
    assert remote.get("/charts/top").is_success == published


def test_cors_is_off_until_configured(client, client_of, trained_sqlite):
    shop = {"origin": "https://shop.example", "access-control-request-method": "POST"}
    assert "access-control-allow-origin" not in client.options("/ratings", headers=shop).headers
    allowed = client_of(trained_sqlite, cors_origins="https://shop.example")
    assert (
        allowed.options("/ratings", headers=shop).headers["access-control-allow-origin"]
        == shop["origin"]
    )
    assert allowed.post("/ratings", json=RATING, headers=shop).is_success


def test_listening_widely_needs_keys(command):
    assert "STARCAST_API_KEYS" in command("serve", "--host", "0.0.0.0", fails=True)


@pytest.mark.parametrize(
    "header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via"]
)
@pytest.mark.parametrize("published", [False, True])
def test_with_no_keys_a_proxy_gets_no_data(client_of, trained_sqlite, keyed, header, published):
    client, sent = client_of(trained_sqlite, published_on_loopback=published), {header: "127.0.0.1"}
    for method, path in *PRIVATE, ("GET", "/charts/top"), ("GET", "/analysis"):
        refused = client.request(method, path, headers=sent)
        assert refused.status_code == 403 and "proxy" in refused.text
    assert client.get("/health/ready", headers=sent).is_success
    assert keyed.get("/users/u0/ratings", headers=sent | bearer("full")).is_success


def test_a_container_that_is_published_widely_needs_keys(command):
    widely = {"STARCAST_PUBLISHED_ON_LOOPBACK": "0.0.0.0"}
    assert "STARCAST_API_KEYS" in command("serve", "--host", "0.0.0.0", env=widely, fails=True)
    assert Settings(published_on_loopback="127.0.0.1").published_on_loopback


@pytest.mark.parametrize("users", [3, 19, 45])
def test_the_analysis_shows_no_one_persons_ratings(client_of, db_url, users):
    """Each user gives every movie one value of their own, and only user 0 rates `rare`."""
    values = 1 + np.random.default_rng(0).permutation(400)[:users] / 100
    rows = [(f"u{n}", f"m{m}", value) for n, value in enumerate(values) for m in range(8)]
    with Starcast(db_url) as starcast:
        starcast.import_ratings(world.table_of([*rows, ("u0", "rare", 5)]), scale=(1, 5))
        starcast.train(models=["svd"], preset="fast")
    data = client_of(db_url).get("/analysis").json()["data"]
    pictured = data["pictured"]
    assert "rows" not in data and len(pictured["ratings"]) == len(pictured["svd"]) == users // 20
    for *means, rare in pictured["ratings"]:
        assert rare is None and means == [pytest.approx(values.mean(), abs=0.4)] * 8
