"""What lists for many users are asked with: rules, which may be in a file, and users."""

import json
import os
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from starcast.arguments import AnyPath, Source, id_of, validated
from starcast_core.errors import InputError
from starcast_core.serving.requests import ListRequest

_MAX_RULES = 4 * 2**20
"""Bytes, as of a request's body."""


def request_of(
    rules: AnyPath | Mapping[str, Any] | None, options: Mapping[str, Any]
) -> ListRequest:
    """The request that has these rules, or those of a JSON file, with the `options` laid over."""
    given = _read(Path(rules).expanduser()) if isinstance(rules, str | os.PathLike) else rules
    return validated(ListRequest, **{**(given or {}), **options})


def user_ids_of(users: Source | Collection[Any]) -> list[str]:
    """The distinct ids, in order, of a list of them, or of any source that has a column of them."""
    from starcast_training.ingest.reading.user_ids import read_user_ids

    if isinstance(users, str | os.PathLike | Mapping) or hasattr(users, "columns"):
        return read_user_ids(users)
    return list(
        dict.fromkeys(map(id_of, users.to_pylist() if hasattr(users, "to_pylist") else users))
    )


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(_MAX_RULES + 1)
    if len(text) > _MAX_RULES:
        raise InputError(f"{path} is over the limit of {_MAX_RULES // 2**20} MB.")
    try:
        rules = json.loads(text, object_pairs_hook=_with_distinct_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(rules, dict):
        raise InputError(f'{path} must hold one object, such as {{"where": {{"in_stock": true}}}}.')
    return rules


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two conditions on one attribute, the first would otherwise be dropped in silence."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"one object has {key[:50]!r} twice")
    return dict(pairs)
