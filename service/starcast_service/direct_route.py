"""A route that calls its endpoint directly, for the hot reads and the heavy writes.

FastAPI's handling of a request takes about as long as making a list: docs/benchmarks.md has the
figures. It still documents these calls, whose endpoints are written in the usual way.
"""

import inspect
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any

from fastapi import params
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from starcast_core.serving.fields import StrictModel
from starcast_service.access import Access
from starcast_service.dependencies import (
    CHECKS,
    JSON_ONLY,
    PathId,
    TheCaller,
    TheService,
    check_content_type,
    parse_query,
)
from starcast_service.replies import send_json

_FREE_OPTIONS = frozenset(
    {
        *("methods", "name", "tags", "summary", "description", "deprecated", "operation_id"),
        *("responses", "response_model", "response_description", "include_in_schema"),
        *("openapi_extra", "generate_unique_id_function", "max_body_size"),
    }
)
"""Those that only route or document a call, and the limit that `RequestMiddleware` applies."""

_WRITE_CHECKS = [*CHECKS[Access.FULL], JSON_ONLY]

_KEPT_BODIES, _LONGEST_KEPT = 512, 4096

_check_path = TypeAdapter(dict[str, PathId]).validator.validate_python


class DirectRoute(APIRoute):
    """Answers 200 with what the endpoint returns: JSON bytes, or data to encode.

    It needs a read key or, as a write, a full key and JSON_ONLY.

    The endpoint is async, and takes any of `service: TheService`, `caller: TheCaller`, `PathId`s,
    `query: Annotated[a StrictModel, Query()]` and `body`. A body is JSON, and its class
    may parse it by a `from_bytes`, or say that it `is_repeated`. Anything else that FastAPI offers,
    such as other dependencies, raises TypeError as the route is made.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        hints = typing.get_type_hints(endpoint, include_extras=True)
        if unsupported := [*_unsupported_options(options), *self._unsupported_arguments(hints)]:
            raise TypeError(f"A DirectRoute does not support {', '.join(unsupported)}: see {path}.")
        self._takes, self._is_write = set(hints), options.get("dependencies") == _WRITE_CHECKS
        self._query = typing.get_args(hints["query"])[0] if "query" in hints else StrictModel
        self._no_query = self._query()
        self._list_names = {
            name
            for name, field in self._query.model_fields.items()
            if "tuple" in str(field.annotation)
        }
        if kind := hints.get("body"):
            self._parse = getattr(kind, "from_bytes", TypeAdapter(kind).validator.validate_json)
            if getattr(kind, "is_repeated", False):
                self._parse = _parsing_once(self._parse)
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["caller"].require(Access.FULL if self._is_write else Access.READ)
        if self._is_write:
            scope["needs"] = Access.FULL
            await check_content_type(HTTPConnection(scope))
        arguments = _check_path(scope["path_params"]) if scope["path_params"] else {}
        takes, query = self._takes, self._no_query
        if scope["query_string"]:
            query = self._query.model_validate(parse_query(scope["query_string"], self._list_names))
        if "query" in takes:
            arguments["query"] = query
        if "body" in takes:
            arguments["body"] = self._parse(await _read_body(receive))
        if "service" in takes:
            arguments["service"] = scope["state"]["service"]
        if "caller" in takes:
            arguments["caller"] = scope["caller"]
        await send_json(send, 200, await self.endpoint(**arguments))

    def _unsupported_arguments(self, hints: dict[str, Any]) -> list[str]:
        expected: dict[str, Any] = dict.fromkeys(self.param_convertors, PathId)
        expected |= {"service": TheService, "caller": TheCaller}
        if _is_query_model(hints.get("query")):
            expected["query"] = hints["query"]
        if self.body_field and isinstance(hints.get("body"), type):
            expected["body"] = hints["body"]
        faults = [
            f"the argument {name}"
            for name, parameter in inspect.signature(self.endpoint).parameters.items()
            if name not in expected
            or hints.get(name) != expected[name]
            or parameter.default is not parameter.empty
        ]
        faults += [f"leaving out {name}" for name in self.param_convertors if name not in hints]
        if not inspect.iscoroutinefunction(self.endpoint):
            faults.append("an endpoint that is not async")
        return faults


class DirectDispatch:
    """Hands a request for a `DirectRoute` straight to it, past FastAPI's handlers and router.

    All else goes on to `app`. So does a request that OpenTelemetry traces, to get its route's name.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self.app, self._by_method = app, defaultdict[str, list[DirectRoute]](list)
        for route in routes:
            if isinstance(route, DirectRoute):
                for method in route.methods or ():
                    self._by_method[method].append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and "fastapi.telemetry" not in scope:
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            for route in self._by_method.get(scope["method"], ()):
                if found := route.path_regex.match(path):
                    scope["route"], scope["path_params"] = route, found.groupdict()
                    return await route.app(scope, receive, send)
        return await self.app(scope, receive, send)


def _unsupported_options(options: dict[str, Any]) -> list[str]:
    """The options that would change how a call is answered, and are not as a router has them."""
    defaults = {name: p.default for name, p in inspect.signature(APIRoute).parameters.items()}
    is_write = options.get("dependencies") == _WRITE_CHECKS  # `_serve` makes the checks itself.
    defaults["dependencies"] = _WRITE_CHECKS if is_write else CHECKS[Access.READ]
    return [
        f"{name}="
        for name, value in options.items()
        if name not in _FREE_OPTIONS and value != defaults[name] and (value or defaults[name])
    ]


def _parsing_once(parse: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
    """`parse`, which keeps its results for recent short bodies."""
    kept = lru_cache(_KEPT_BODIES)(parse)
    return lambda body: kept(body) if len(body) <= _LONGEST_KEPT else parse(body)


def _is_query_model(hint: Any) -> bool:
    kind, *marks = typing.get_args(hint) if typing.get_origin(hint) is Annotated else [None]
    is_model = isinstance(kind, type) and issubclass(kind, StrictModel)
    return is_model and [type(mark) for mark in marks] == [params.Query]


async def _read_body(receive: Receive) -> bytes:
    pieces = []
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The client left before it had sent the whole body.")
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
