"""Keys, and the console's sessions that stand for them."""

from secrets import token_urlsafe

from pydantic import TypeAdapter, ValidationError

from app.domain import times
from app.domain.access import Caller, Role, fingerprint
from app.domain.text import Name
from app.errors import BadInput, Conflict, NotFound, Unauthenticated
from app.services.shared.installation import ADMIN, Installation
from app.store import keys
from app.store.keys import Key

SESSION_LENGTH = 12 * times.HOUR
_UNKNOWN_KEY = "Send a valid key as `Authorization: Bearer KEY`. `latecall keys create` makes one."


def authenticate(site: Installation, key: str | None) -> Caller:
    return _caller(site, key and fingerprint(key))


def create_key(site: Installation, *, name: str, role: Role) -> str:
    """The key itself is returned once and never stored."""
    try:
        name = TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise BadInput.of(error.errors(), within=["name"]) from None
    secret = _new_secret()
    with site.database.write() as connection:
        taken = {key.name for key in keys.listing(connection)}
        if name in taken or (site.settings.admin_key and name == ADMIN.name):
            raise Conflict(f"A key named {name!r} exists. Revoke it, or choose another name.")
        keys.add(connection, Key(name, role, times.now()), fingerprint(secret))
    site.refresh()
    return secret


def create_first_key(site: Installation) -> str | None:
    """An ops key, if there is no way in without one. Of replicas that race, one makes it."""
    if any(caller.role is Role.OPS for caller in site.current.callers.values()):
        return None
    try:
        return create_key(site, name="first", role=Role.OPS)
    except Conflict:
        return None


def list_keys(site: Installation) -> list[Key]:
    with site.database.read() as connection:
        return keys.listing(connection)


def revoke_key(site: Installation, name: str) -> None:
    with site.database.write() as connection:
        if not keys.remove(connection, name):
            raise NotFound(f"There is no key named {name!r}. `latecall keys list` shows them.")
    site.refresh()


def sign_in(site: Installation, key: str) -> str:
    """A session's token. It is worth nothing once the key is revoked."""
    authenticate(site, key)
    token = _new_secret()
    with site.database.write() as connection:
        until = times.now() + SESSION_LENGTH
        keys.open_session(connection, fingerprint(token), fingerprint(key), until)
    return token


def signed_in(site: Installation, token: str | None) -> Caller:
    with site.database.read() as connection:
        key = keys.session_key(connection, fingerprint(token or ""), times.now())
    return _caller(site, key)


def sign_out(site: Installation, token: str) -> None:
    with site.database.write() as connection:
        keys.close_session(connection, fingerprint(token), times.now())


def _caller(site: Installation, key_fingerprint: str | None) -> Caller:
    if not key_fingerprint or not (caller := site.current.callers.get(key_fingerprint)):
        raise Unauthenticated(_UNKNOWN_KEY)
    return caller


def _new_secret() -> str:
    return f"lc_{token_urlsafe(32)}"
