"""What every request passes: admission, a request id, errors as JSON, timing and the log."""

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
from starcast_service.access import Access, Guard
from starcast_service.metrics import Metrics
from starcast_service.replies import send_error, send_json
from starcast_service.settings import Settings

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_SLOW = 1.0
_logger = logging.getLogger("starcast")


class Gate:
    """Adds to the scope `sent`, the request's headers, and `caller`, what they may do."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self.app, self.guard, self.metrics = app, Guard(settings), metrics
        self._log_all, self._root_path = settings.log_requests == "all", settings.root_path
        self._ids = map((secrets.token_hex(4).encode() + b"-%d").__mod__, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = perf_counter(), 0
        sent = scope["sent"] = dict(scope["headers"])
        request_id = sent.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = next(self._ids)

        async def stamped(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            scope["caller"] = self.guard.admit(scope, sent)
            if self._root_path:  # The router takes it off each path that has it.
                scope["root_path"] = self._root_path
            if b"%" in (raw := scope.get("raw_path") or b""):
                scope["path"] = _keep_slashes(raw)
            await self.app(scope, receive, stamped)
        except (HTTPException, StarcastError, ValidationError) as error:
            await send_error(stamped, error)
        except Exception:
            _logger.exception("A request failed.", extra={"request_id": request_id.decode()})
            if not status:
                detail = f"Starcast failed. The log has the cause, under {request_id.decode()}."
                await send_json(stamped, 500, {"detail": detail})
        seconds, route = perf_counter() - started, scope.get("route")
        name = getattr(route, "label", "other")
        self.metrics.observe(name, status, seconds)
        if status >= 400 or seconds > _SLOW or self._log_all or scope.get("needs") is Access.FULL:
            fields = {"route": name, "status": status, "ms": round(1000 * seconds, 2)}
            _logger.info("request", extra={"request_id": request_id.decode(), **fields})
        return None


def _keep_slashes(raw: bytes) -> str:
    """Decode a path but for the slashes and percent signs inside a segment.

    Otherwise erasing the user `a%2Fratings%2F31` would delete a rating of the user `a`.
    """
    try:
        segments = [unquote(segment, errors="strict") for segment in raw.split(b"/")]
    except UnicodeError:
        raise HTTPException(422, "The path is not percent-encoded UTF-8.") from None
    return "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)
