"""Where a webhook's address leads."""

import socket

import httpx

from app.domain.webhooks import is_forbidden


def safe_addresses(url: str) -> list[str]:
    """What the URL's host resolves to. It makes no connection.

    Raises ValueError for an address that is not allowed, and OSError for a name that is unknown.
    """
    try:
        host = httpx.URL(url).raw_host.decode()
    except httpx.InvalidURL as error:
        raise ValueError(str(error)) from None
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        raise OSError(f"the name {host} does not resolve ({error.strerror})") from None
    addresses = list(dict.fromkeys(str(info[4][0]) for info in found))
    if forbidden := next(filter(is_forbidden, addresses), None):
        raise ValueError(f"{forbidden} is a link-local or reserved address, which is not allowed")
    return addresses


def are_the_same(one: str, other: str) -> bool:
    """A password does not make another receiver, and a fragment is never sent."""
    a, b = (httpx.URL(url).copy_with(userinfo=b"", fragment=None) for url in (one, other))
    return a == b


def without_secret(url: str) -> str:
    """A user name with no password is usually a token, so then that is hidden."""
    parsed = httpx.URL(url)
    if not parsed.userinfo:
        return url
    user = parsed.userinfo.partition(b":")[0] + b":" if parsed.password else b""
    return str(parsed.copy_with(userinfo=user + b"***"))
