"""A direct route does what it is told, or refuses to be made."""

import asyncio
import contextlib
import re
from typing import Annotated

import pytest
from fastapi import Depends, Header, Query, Request
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from starcast_core.serving.requests import Filter, MovieEdit
from starcast_service.access import Access, Caller
from starcast_service.dependencies import PathId, TheCaller, TheService
from starcast_service.direct_route import DirectDispatch, DirectRoute
from starcast_service.routers import direct_router
from starcast_service.routes import ROUTERS


def audit():
    pass


async def supported(
    service: TheService,
    caller: TheCaller,
    movie_id: PathId,
    query: Annotated[Filter, Query()],
    body: MovieEdit,
): ...


def test_the_supported_arguments_and_documentation_are_accepted():
    router = direct_router("Test")
    router.post("/{movie_id}", summary="A test", response_model=int, max_body_size=10)(supported)
    assert [route.path for route in router.routes] == ["/{movie_id}"]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("dependencies", [Depends(audit)]),
        ("status_code", 201),
        ("response_class", HTMLResponse),
        ("response_model_exclude_none", True),
        ("response_model_by_alias", False),
    ],
)
def test_an_option_that_it_would_ignore_is_refused(option, value):
    with pytest.raises(TypeError, match=f"does not support {option}=:"):
        direct_router("Test").post("/{movie_id}", **{option: value})(supported)


async def with_a_dependency(movie_id: PathId, audited: Annotated[None, Depends(audit)]): ...
async def with_another_service(movie_id: PathId, service: Annotated[None, Depends(audit)]): ...
async def with_a_header(movie_id: PathId, accept: Annotated[str, Header()]): ...
async def with_the_request(movie_id: PathId, request: Request): ...
async def with_a_loose_parameter(movie_id: PathId, n: int = 3): ...
async def with_a_query_that_is_a_body(movie_id: PathId, query: Filter): ...
async def with_a_number_in_the_path(movie_id: int): ...
async def without_the_id(): ...
def in_a_thread(movie_id: PathId): ...


@pytest.mark.parametrize(
    ("endpoint", "cause"),
    [
        (with_a_dependency, "the argument audited"),
        (with_another_service, "the argument service"),
        (with_a_header, "the argument accept"),
        (with_the_request, "the argument request"),
        (with_a_loose_parameter, "the argument n"),
        (with_a_query_that_is_a_body, "the argument query"),
        (with_a_number_in_the_path, "the argument movie_id"),
        (without_the_id, "leaving out movie_id"),
        (in_a_thread, "an endpoint that is not async"),
    ],
)
def test_an_endpoint_that_it_would_call_wrongly_is_refused(endpoint, cause):
    with pytest.raises(TypeError, match=f"does not support {cause}:"):
        direct_router("Test").post("/{movie_id}")(endpoint)


async def passed_on(scope, receive, send):
    scope["route"] = None


def dispatched(method, path, **more):
    """The route that is called past the router, if any. It stops at the check of the key."""
    routes = [route for router in ROUTERS for route in router.routes]
    scope = {"type": "http", "method": method, "path": path, "caller": Caller(Access.PUBLIC)} | more
    with contextlib.suppress(HTTPException):
        asyncio.run(DirectDispatch(passed_on, routes)(scope, None, None))
    return scope["route"]


@pytest.mark.parametrize("root", ["", "/movies"])
def test_dispatch_takes_the_direct_routes_and_no_call_of_another(root):
    for route in (route for router in ROUTERS for route in router.routes):
        for method in route.methods:
            found = dispatched(method, root + re.sub("{.*?}", "1", route.path), root_path=root)
            assert found is (route if isinstance(route, DirectRoute) else None)


def test_a_traced_request_goes_through_the_router():
    assert dispatched("POST", "/predict", **{"fastapi.telemetry": object()}) is None
