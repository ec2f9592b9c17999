"""Templates, and the policy under which a browser runs nothing but our one script."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from . import wording

_STYLE, _SCRIPT = (
    files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
    for name in ("style.css", "live.js")
)


def _allowing(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {_allowing(_STYLE)}; script-src {_allowing(_SCRIPT)}; img-src data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_templates = Environment(
    loader=PackageLoader(str(__package__)),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(style=Markup(_STYLE), live_script=Markup(_SCRIPT))
_templates.filters.update(
    number=wording.number,
    words=wording.words,
    label=wording.label,
    ago=wording.ago,
    headline=wording.headline,
)


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """A template that extends `base.html`."""
    return HTMLResponse(_templates.get_template(template).render(values), status, _HEADERS)
