"""What keeps a signed-in browser safe from other sites."""

from hmac import compare_digest
from urllib.parse import quote, unquote

from fastapi import Request, Response

from app.console.language import N_
from app.domain.access import fingerprint
from app.errors import Forbidden

HOME = "/console"
SESSION, AGENT, LANGUAGE = "latecall_session", "latecall_agent", "latecall_language"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_FORGED = N_("This form is out of date, or came from another site. Reload the page and try again.")


class Forged(Forbidden):
    slug = "forged-request"


def cookie(request: Request, name: str) -> str:
    return unquote(request.cookies.get(name, ""))


def set_cookie(
    request: Request, response: Response, name: str, value: str, *, seconds: int | None = None
) -> None:
    """An empty value removes it. The path keeps it away from the API, which takes only keys."""
    response.set_cookie(
        name,
        quote(value),
        max_age=seconds if value else 0,
        path=HOME,
        secure=_is_https(request),
        httponly=True,
        samesite="lax",
    )


def form_token(request: Request) -> str:
    """Bound to the session, and so the same on every replica with nothing more to store."""
    return fingerprint(f"form:{cookie(request, SESSION)}")


async def require_form_token(request: Request) -> None:
    # A script sends it as a header, so that an upload is refused before its body is read.
    sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
    if not compare_digest(str(sent).encode(errors="replace"), form_token(request).encode()):
        raise Forged(_FORGED)


def require_same_origin(request: Request) -> None:
    """By what the browser says of the request. This also covers signing in, which has no token."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    elif origin := headers.get("origin"):
        is_ours = origin.partition("://")[2] in (
            headers.get("host"),
            headers.get("x-forwarded-host"),
        )
    else:
        return
    if not is_ours:
        raise Forged(_FORGED)


def _is_https(request: Request) -> bool:
    """A proxy's word needs no proof here: a false one only makes the sender's cookie stricter."""
    headers = request.headers
    return (
        request.url.scheme == "https"
        or headers.get("x-forwarded-proto", "").lower().startswith("https")
        or "proto=https" in headers.get("forwarded", "").lower().replace('"', "")
        or headers.get("origin", "").startswith("https:")
    )
