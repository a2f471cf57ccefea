"""What an endpoint can take as an argument, and the checks that run before it."""

from collections.abc import Container
from typing import Annotated, Any
from urllib.parse import parse_qsl, unquote

from fastapi import Depends, Path, Request, Security
from fastapi.security import HTTPBearer
from pydantic import AfterValidator, TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from starcast_core.errors import InputError
from starcast_core.serving.fields import CommaSeparated, Id, StrictModel
from starcast_service.access import Access, Caller
from starcast_service.service import Service

MAX_QUERY_FIELDS = 1000

_check_id = TypeAdapter[str](Id).validator.validate_python


async def _service(request: Request) -> Any:
    return request.state.service


async def _caller(request: Request) -> Any:
    return request.scope["caller"]


TheService = Annotated[Service, Depends(_service)]
TheCaller = Annotated[Caller, Depends(_caller)]
PathId = Annotated[
    str,
    Path(min_length=1, examples=["1"], description="Write a slash as %2F."),
    AfterValidator(lambda text: _check_id(unquote(text))),
]


class RequiresKey(HTTPBearer):
    """A dependency that refuses callers with less access, and that shows the key in /docs."""

    def __init__(self, access: Access) -> None:
        super().__init__(scheme_name="key")
        self.access = access

    async def __call__(self, request: HTTPConnection) -> None:
        request.scope["needs"] = self.access
        request.scope["caller"].require(self.access)


async def check_query(request: Request) -> None:
    """Refuse what FastAPI ignores: two values for a parameter, or any on a route that takes none.

    A route that takes some declares them in one `StrictModel`, which refuses all others.
    """
    if text := request.scope["query_string"]:
        fields = parse_query(text)
        if not request.scope["route"].dependant.query_params:
            StrictModel.model_validate(fields)


async def check_content_type(request: HTTPConnection) -> None:
    """Refuse a write that is not JSON, which is all that another site's form could send."""
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise HTTPException(415, "Send the header `Content-Type: application/json`.")


def parse_query(text: bytes, list_names: Container[str] = ()) -> dict[str, Any]:
    """A query string's values by name. Only `list_names` may have several that differ."""
    try:
        pairs = parse_qsl(text.decode(), True, errors="strict", max_num_fields=MAX_QUERY_FIELDS)
    except ValueError:
        raise InputError(f"A query is UTF-8, with at most {MAX_QUERY_FIELDS} values.") from None
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in list_names:
            fields.setdefault(name, []).extend([CommaSeparated(value)] if value else [])
        elif fields.setdefault(name, value) != value:
            raise InputError(f"{name[:50]}: given twice.")
    return fields


CHECKS = {
    Access.PUBLIC: [Depends(check_query)],
    Access.READ: [Security(RequiresKey(Access.READ)), Depends(check_query)],
    Access.FULL: [Security(RequiresKey(Access.FULL)), Depends(check_query)],
}
"""The dependencies of every route that needs this access."""

JSON_ONLY = Depends(check_content_type)
