"""The Jinja environment that every page is rendered in."""

from pathlib import Path
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(request: Request, template: str, /, status: int = 200, **context: Any) -> HTMLResponse:
    """Templates also get `request`, and `user`: the Caller, or None for a stranger."""
    user = getattr(request.state, "caller", None)
    page = templates.get_template(template).render({"request": request, "user": user, **context})
    return HTMLResponse(page.encode(errors="replace"), status)


def redirect(path: str) -> RedirectResponse:
    """After a form. Only paths of this site are followed, so `path` may come from the request."""
    local = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()
    return RedirectResponse(path if local else "/", 303)
