"""Fetching a MovieLens edition from GroupLens, once."""

import hashlib
import os
import re
import zipfile
from pathlib import Path

from starcast_core.errors import UnavailableError
from starcast_core.files import replacing
from starcast_core.progress import Progress
from starcast_core.store.database import user_cache

EDITIONS = (
    "ml-100k",
    "ml-1m",
    "ml-10m",
    "ml-20m",
    "ml-25m",
    "ml-32m",
    "ml-latest-small",
    "ml-latest",
)
GROUPLENS = "https://files.grouplens.org/datasets/movielens"


def fetch(edition: str, progress: Progress) -> Path:
    """The path of the edition's zip. It is downloaded, and its MD5 checked, unless cached."""
    import httpx

    path = user_cache() / "downloads" / f"{edition}.zip"
    if zipfile.is_zipfile(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    url = f"{os.environ.get('STARCAST_MOVIELENS_URL', GROUPLENS).rstrip('/')}/{edition}.zip"
    advice = (
        f"Try again, set STARCAST_MOVIELENS_URL to a mirror, or download {edition}.zip yourself "
        "and import that file."
    )
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with httpx.Client(follow_redirects=True, timeout=30) as client, replacing(path) as file:
            published = client.get(f"{url}.md5")
            with client.stream("GET", url) as response:
                total = int(response.raise_for_status().headers.get("content-length", 0)) or None
                for data in response.iter_bytes():
                    file.write(data)
                    digest.update(data)
                    progress(f"Downloading {edition}", file.tell(), total)
            # With no published sum, the zip's own CRCs, which unpacking checks, have to do.
            expected = published.is_success and re.search(r"\b[0-9a-f]{32}\b", published.text)
            if expected and expected[0] != digest.hexdigest():
                raise UnavailableError(f"The download of {edition} fails its checksum. {advice}")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).rstrip(".")
        if isinstance(error, httpx.HTTPStatusError):  # Its text would show a mirror's password.
            cause = f"the server answered {error.response.status_code}"
        raise UnavailableError(f"Cannot download {edition}: {cause}. {advice}") from None
    return path
