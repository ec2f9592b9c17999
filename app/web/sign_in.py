"""A browser trades a key for a cookie that no script can read."""

import re
from html import escape
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from ..errors import Unauthorized
from .bodies import receive_raw
from .keys import COOKIE, SESSION_SECONDS, Keys, session_cookie
from .policy import Access, open_to
from .routing import Use

router = APIRouter(include_in_schema=False)

_MAX_FORM_BYTES = 16 << 10
# A browser would take `//host` and `/\host` for another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Sign in · Comitia</title>
<style>
  form {{ display: grid; gap: .75rem; max-width: 22rem; margin: 20vh auto; font: 1rem system-ui }}
  input, button {{ font: inherit; padding: .5rem }}
</style>
<form method="post" action="/sign-in">
  <h1>Comitia</h1>
  <label for="key">API key</label>
  <input id="key" name="key" type="password" autocomplete="current-password" required autofocus>
  <input name="next" type="hidden" value="{destination}">
  <button>Sign in</button>
  <p role="alert">{complaint}</p>
</form>
"""


def sign_in_page(destination: str, complaint: str = "") -> Response:
    page = _PAGE.format(destination=escape(destination), complaint=complaint)
    return HTMLResponse(page, Unauthorized.status, Unauthorized.headers)


@router.post("/sign-in")
@open_to(Access.PUBLIC)
async def sign_in(request: Request, use: Use) -> Response:
    body = await receive_raw(request.receive, request.headers.get("content-length"), _MAX_FORM_BYTES)
    form = dict(parse_qsl(body.decode("latin-1")))
    destination = form["next"] if _OWN_PATH.fullmatch(form.get("next", "")) else "/"
    key = form.get("key", "").strip().encode()
    granted = Keys(use.settings).grant(key)
    if granted is None:
        return sign_in_page(destination, "This server does not know that key.")
    if granted is not Access.FULL:
        return sign_in_page(destination, "That key is limited. The pages need one with full access.")
    response = RedirectResponse(destination, 303)
    # TLS ends at a proxy, so only the browser knows which scheme it uses.
    is_secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, session_cookie(key), SESSION_SECONDS, secure=is_secure, httponly=True, samesite="strict"
    )
    return response


@router.get("/sign-in")
async def signed_in() -> Response:
    """Whoever has not signed in gets the form here, as on any other guarded page."""
    return RedirectResponse("/", 303)


@router.post("/sign-out")
@open_to(Access.PUBLIC)
async def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    return response
