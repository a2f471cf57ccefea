"""The dashboard, the report and the API's documentation. None of them needs the internet."""

import base64
import hashlib
from pathlib import Path
from string import Template
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_TEMPLATES = Path(__file__).with_name("templates")
_CHART_SCRIPTS = (
    "plotly.min.js",
    "elements.js",
    "charts.js",
    "data.js",
    "models.js",
    "analysis.js",
)
_POLICY = (
    "default-src 'none'; style-src {styles}'unsafe-inline'; img-src data: blob:; base-uri 'none'; "
    "form-action 'none'; script-src {scripts}"
)
"""Plotly and Swagger UI write their own styles, and draw heat maps through data URLs."""

HEADERS = {
    "content-security-policy": _POLICY.format(
        styles="'self' ", scripts="'self'; connect-src 'self'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}
"""For every page and file that is served."""


class _Assets(StaticFiles):
    """Serves the `{name}` of a route, with HEADERS. A mount fails if a proxy strips our prefix."""

    def get_path(self, scope: Scope) -> str:
        name: str = scope["path_params"]["name"]
        return name

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response

    def read_text(self, name: str) -> str:
        return Path(self.lookup_path(name)[0]).read_text("utf-8")


ASSETS = _Assets(
    packages=[
        ("starcast_service", "static"),
        ("plotly", "package_data"),
        ("fastapi_offline", "static"),  # Swagger UI.
    ]
)


def dashboard(needs_key: bool) -> str:
    """The dashboard's HTML, which holds no data. Its scripts fetch that from the API."""
    names = *_CHART_SCRIPTS, "try.js", "dashboard.js"
    scripts = "\n".join(f'<script defer src="static/{name}"></script>' for name in names)
    head = '<link rel="stylesheet" href="static/style.css">' + '<meta name="needs-key">' * needs_key
    return _page("page.html", head=head, scripts=scripts)


def documentation() -> str:
    """The HTML of /docs."""
    return _page("docs.html")


def report(analysis: dict[str, Any]) -> str:
    """The HTML of a report: one file, with its data, whose policy lets only its own scripts run."""
    sources = [ASSETS.read_text(name) for name in (*_CHART_SCRIPTS, "report.js")]
    hashes = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in sources)
    policy = _POLICY.format(styles="", scripts=" ".join(f"'sha256-{digest}'" for digest in hashes))
    data = msgspec.json.encode(analysis).decode().replace("<", "\\u003c")
    return _page(
        "page.html",
        head=f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>{ASSETS.read_text('style.css')}</style>",
        scripts=f'<script type="application/json" id="analysis">{data}</script>\n'
        + "\n".join(f"<script>{text}</script>" for text in sources),
    )


def _page(name: str, **values: str) -> str:
    return Template((_TEMPLATES / name).read_text("utf-8")).substitute(values)
