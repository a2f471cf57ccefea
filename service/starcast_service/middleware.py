"""What every request passes: admission, limits, an id, errors as JSON, timing and the log."""

import itertools
import logging
import re
import secrets
from time import perf_counter
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from starcast_core.errors import StarcastError
from starcast_service.access import SAFE_METHODS, Access, AccessControl
from starcast_service.metrics import Metrics
from starcast_service.replies import send_error, send_json
from starcast_service.settings import Settings

MAX_BODY = 4 * 2**20
"""In bytes, unless a direct route has a `max_body_size`. Starlette's own limit answers no JSON."""

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
"""A caller's own id is kept if it is like this, and so safe in a header and in the log."""

_SLOW = 1.0
"""Seconds, over which a request is logged."""

_STREAM = "POST /events"
"""Other requests that need a full key are logged, but these would flood the log."""

_logger = logging.getLogger("starcast")


class RequestMiddleware:
    """Sets `scope["caller"]`. A route may then put the `Access` it needs in `scope["needs"]`."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self.app, self._access_control, self._metrics = app, AccessControl(settings), metrics
        self._log_all, self._root_path = settings.log_requests == "all", settings.root_path
        self._ids = map((secrets.token_hex(4).encode() + b"-%d").__mod__, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, headers = perf_counter(), 0, dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = next(self._ids)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            scope["caller"] = self._access_control.admit(scope, headers)
            if self._root_path:  # The router takes it off each path that has it.
                scope["root_path"] = self._root_path
            if b"%" in (raw := scope.get("raw_path") or b""):
                scope["path"] = _keep_slashes(raw)
            if scope["method"] not in SAFE_METHODS:
                receive = _limited(scope, receive, int(headers.get(b"content-length", 0)))
            await self.app(scope, receive, send_with_id)
        except (HTTPException, StarcastError, ValidationError) as error:
            await send_error(send_with_id, error)
        except Exception:
            _logger.exception("A request failed.", extra={"request_id": request_id.decode()})
            if not status:
                detail = f"Starcast failed. The log has the cause, under {request_id.decode()}."
                await send_json(send_with_id, 500, {"detail": detail})
        self._record(scope, request_id, status, perf_counter() - started)
        return None

    def _record(self, scope: Scope, request_id: bytes, status: int, seconds: float) -> None:
        """Count the request and perhaps log it, under its route: a path may hold a user's id."""
        route = scope.get("route")
        name = f"{min(route.methods)} {route.path}" if route else "other"
        self._metrics.observe(name, status, seconds)
        is_audited = scope.get("needs") is Access.FULL and name != _STREAM
        if status >= 400 or seconds > _SLOW or self._log_all or is_audited:
            fields = {"route": name, "status": status, "ms": round(1000 * seconds, 2)}
            _logger.info("request", extra={"request_id": request_id.decode(), **fields})


def _limited(scope: Scope, receive: Receive, declared_size: int) -> Receive:
    """`receive`, but raising HTTPException at a body that is too large, or comes with no key.

    FastAPI reads and parses a body before it runs the dependency that checks the key.
    """
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        scope["caller"].require(Access.READ)
        limit = getattr(scope.get("route"), "max_body_size", None) or MAX_BODY
        if declared_size <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise HTTPException(413, f"The body is over the limit of {limit // 2**20} MB.")

    return receive_within_limit


def _keep_slashes(raw: bytes) -> str:
    """Decode a path, but for the slashes and percent signs inside a segment: `PathId` does those.

    Otherwise erasing the user `a%2Fratings%2F31` would delete a rating of the user `a`.
    """
    try:
        segments = [unquote(segment, errors="strict") for segment in raw.split(b"/")]
    except UnicodeError:
        raise HTTPException(422, "The path is not percent-encoded UTF-8.") from None
    return "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)
