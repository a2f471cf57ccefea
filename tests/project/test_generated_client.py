"""A client that is generated from the OpenAPI file can call every route."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

from harness.servers import serve

RULES = {
    "where": {"year": {"gte": 1990, "not": [1999]}, "genres": ["Sci-Fi", "Romance"]},
    "boost": [{"where": {"genres": "Comedy"}, "factor": 2}],
    "reserve": [{"where": {"count": {"lte": 50}}, "slots": 1}],
    "max_per": {"year": 1},
    "fields": ["count"],
    "context": ["m2"],
    "explain": True,
}
PAIR, USER, MOVIE = {"user_id": "u0", "movie_id": "m1"}, {"user_id": "u0"}, {"movie_id": "m1"}
RATED = {"ratings": [MOVIE | {"rating": 5}]}

CALLS = {
    "predict": ({}, PAIR),
    "predict_batch": ({}, {"pairs": [PAIR]}),
    "recommend": (USER | {"genre": ["Comedy"], "n": 3}, None),
    "recommend_by_rules": (USER, RULES),
    "recommend_to_visitor": ({}, RULES | RATED),
    "page": (USER, {"rows": [RULES, {"source": "trending"}]}),
    "page_for_visitor": ({}, RATED | {"rows": [RULES]}),
    "post_events": ({}, {"events": [PAIR | {"event": "view"}]}),
    "user_events": (USER, None),
    "post_ratings": ({}, {"ratings": [PAIR | {"rating": 4}]}),
    "user_ratings": (USER, None),
    "undo_rating": (PAIR, None),
    "put_user": (USER, {"attributes": {"age": 31}}),
    "user": (USER, None),
    "erase_user": (USER, None),
    "search": ({"q": "matirx"}, None),
    "put_movie": (MOVIE, {"title": "Amélie", "attributes": {"tags": ["a"]}}),
    "post_movies": ({}, {"movies": [{"movie_id": 7, "year": 2027}]}),
    "movie": (MOVIE, None),
    "similar": (MOVIE, None),
}
"""By operation: its parameters and its body. The other operations need neither."""


def test_it_calls_every_route(trained_sqlite, tmp_path, program, monkeypatch):
    with serve(trained_sqlite) as server:
        spec = server.client.get("/openapi.json")
        (tmp_path / "openapi.json").write_bytes(spec.content)
        command = [program("openapi-python-client"), "generate", "--path=openapi.json"]
        options = "--meta=none", "--output-path=generated", "--fail-on-warning"
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # It runs ruff.
        done = subprocess.run(
            [*command, *options], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        monkeypatch.syspath_prepend(tmp_path)
        client = importlib.import_module("generated").AuthenticatedClient(
            server.url, "no key is needed", httpx_args={"trust_env": False}
        )
        tags = {
            operation["operationId"]: operation["tags"][0].lower()
            for operations in spec.json()["paths"].values()
            for operation in operations.values()
        }
        assert set(CALLS) <= set(tags), set(tags)
        for name in CALLS | tags:
            call = importlib.import_module(f"generated.api.{tags[name]}.{name}").sync_detailed
            parameters, body = CALLS.get(name, ({}, None))
            if body is not None:
                parameters = parameters | {"body": call.__annotations__["body"].from_dict(body)}
            answer = call(client=client, **parameters)
            assert answer.status_code == 200, (name, answer.content)
            if hasattr(answer.parsed, "to_dict"):
                assert answer.parsed.to_dict() == json.loads(answer.content), name
