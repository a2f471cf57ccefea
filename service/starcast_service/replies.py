"""Answers and errors as JSON."""

from typing import Any

import msgspec
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import Send

from starcast_core.errors import InputError, NoRatingsError, NotFoundError, StarcastError, causes_of

encode = msgspec.json.Encoder().encode


class Problem(BaseModel):
    """Every error's body."""

    detail: str


class JsonResponse(JSONResponse):
    """Return one of these to skip FastAPI's check of a large answer against its schema."""

    def render(self, content: Any) -> bytes:
        return encode(content)


async def send_json(send: Send, status: int, body: Any, *headers: tuple[bytes, bytes]) -> None:
    """Send a whole reply over ASGI. `body` is anything that msgspec can encode, or JSON bytes."""
    data = body if isinstance(body, bytes) else encode(body)
    head = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(data))]
    await send({"type": "http.response.start", "status": status, "headers": [*head, *headers]})
    await send({"type": "http.response.body", "body": data})


async def send_error(send: Send, error: HTTPException | StarcastError | ValidationError) -> None:
    """Send a `Problem`, with the status that this kind of error has."""
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, ValidationError):
        status, detail = 422, causes_of(error)
    else:
        status = {InputError: 422, NotFoundError: 404, NoRatingsError: 409}.get(type(error), 503)
        detail = str(error)
    if status in (429, 503):
        headers["retry-after"] = "1"
    pairs = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send_json(send, status, {"detail": detail.encode(errors="replace").decode()}, *pairs)
