"""A FastAPI route that skips dependency injection, which costs more than a prediction does.

FastAPI still routes it and documents it. Its endpoint is async, and takes any of these by name:
`service`, `caller` (what they may do), `sent` (the headers), `query` and `body` (pydantic types),
and ids in the path.
"""

import typing
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Depends, Path
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from starcast_core.errors import InputError
from starcast_core.serving.fields import Checked, CommaSeparated, Id
from starcast_service.access import Access, Caller
from starcast_service.replies import Problem, read_body, send_json
from starcast_service.state import Service

MAX_BODY = 4 * 2**20
MAX_QUERY_FIELDS = 1000

_GIVEN = Depends(lambda: None)
TheService = Annotated[Service, _GIVEN]
TheCaller = Annotated[Caller, _GIVEN]
Sent = Annotated[dict[bytes, bytes], _GIVEN]
PathId = Annotated[str, Path(min_length=1, examples=["1"], description="Write a slash as %2F.")]

_check_ids = TypeAdapter(dict[str, Id]).validator.validate_python
_ERRORS = {
    400: "The request is cut short or not valid HTTP, or its URL is over 64 KB.",
    401: "The key is missing or wrong.",
    403: "The key, host or origin is not allowed to do this.",
    404: "There is no such movie, rating or run.",
    413: "The body is too large.",
    415: "A write must be sent as application/json.",
    422: "The request is not valid.",
    429: "Too many writes are waiting.",
    503: "There is no run yet, or the database cannot be used.",
}


def needs(access: Access) -> dict[str, Any]:
    """A route's `openapi_extra`. A route that gives none needs a read key."""
    return {"x-access": access.name.lower(), "security": [{"key": []}] if access else []}


def lean_router(tag: str) -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem, "description": text} for status, text in _ERRORS.items()
    }
    errors[400]["content"] = {"text/plain": {}}  # uvicorn answers these before we see them.
    return APIRouter(
        route_class=LeanRoute,
        tags=[tag],
        responses=errors,
        generate_unique_id_function=lambda route: route.name,
    )


class LeanRoute(APIRoute):
    """An endpoint returns what msgspec can encode, JSON as bytes, or a `Response`.

    A body's type may have `from_bytes` and `max_bytes`, to read itself in its own way.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        extra = options["openapi_extra"] = options.get("openapi_extra") or needs(Access.READ)
        super().__init__(path, endpoint, **options)
        hints = typing.get_type_hints(endpoint)
        self.label = f"{min(self.methods or ())} {path}"
        self._needs, self._takes = Access[extra["x-access"].upper()], set(hints)
        self._query = hints.get("query", Checked)
        self._no_query = self._query()
        self._lists = {
            name
            for name, field in self._query.model_fields.items()
            if "tuple" in str(field.annotation)
        }
        if kind := hints.get("body"):
            validator = TypeAdapter(kind).validator
            self._parse = getattr(kind, "from_bytes", validator.validate_json)
            self._limit = getattr(kind, "max_bytes", MAX_BODY)
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["needs"] = self._needs
        scope["caller"].require(self._needs)
        takes, given = self._takes, scope["path_params"]
        arguments = _check_ids({k: unquote(v) for k, v in given.items()}) if given else {}
        query = self._read_query(scope["query_string"]) if scope["query_string"] else self._no_query
        if "query" in takes:
            arguments["query"] = query
        if "body" in takes:
            if self._needs is Access.FULL and not _is_json(scope["sent"].get(b"content-type", b"")):
                raise HTTPException(415, "Send the header `Content-Type: application/json`.")
            arguments["body"] = self._parse(await read_body(scope, receive, self._limit))
        if "service" in takes:
            arguments["service"] = scope["state"]["service"]
        if "caller" in takes:
            arguments["caller"] = scope["caller"]
        if "sent" in takes:
            arguments["sent"] = scope["sent"]
        result = await self.endpoint(**arguments)
        if isinstance(result, Response):
            await result(scope, receive, send)
        else:
            await send_json(send, 200, result)

    def _read_query(self, text: bytes) -> Any:
        try:
            pairs = parse_qsl(text.decode(), True, errors="strict", max_num_fields=MAX_QUERY_FIELDS)
        except ValueError:
            raise InputError(f"A query is UTF-8, with at most {MAX_QUERY_FIELDS} values.") from None
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in self._lists:
                fields.setdefault(name, []).extend([CommaSeparated(value)] * bool(value))
            elif fields.setdefault(name, value) != value:
                raise InputError(f"{name[:50]}: given twice.")
        return self._query.__pydantic_validator__.validate_python(fields)


def _is_json(content_type: bytes) -> bool:
    return content_type.partition(b";")[0].strip().lower() == b"application/json"
