"""Keys, and the console's sessions that stand for them."""

from secrets import token_urlsafe

from pydantic import TypeAdapter, ValidationError

from app.domain import times
from app.domain.access import Caller, Role, fingerprint
from app.domain.text import Name
from app.domain.times import Instant
from app.errors import BadInput, Conflict, NotFound, Unauthenticated
from app.services.shared.installation import ADMIN, Installation, SharedState
from app.store import keys
from app.store.engine.database import Database
from app.store.keys import Key

SESSION_LENGTH = 12 * times.HOUR
_UNKNOWN_KEY = "Send a valid key as `Authorization: Bearer KEY`. `latecall keys create` makes one."


def authenticate(state: SharedState, key: str | None) -> Caller:
    return _caller(state, key and fingerprint(key))


def create_key(installation: Installation, *, name: str, role: Role) -> str:
    """The key itself is returned once and never stored."""
    try:
        name = TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise BadInput.of(error.errors(), within=["name"]) from None
    secret = _new_secret()
    with installation.database.write() as connection:
        taken = {key.name for key in keys.listing(connection)}
        if name in taken or (installation.settings.admin_key and name == ADMIN.name):
            raise Conflict(f"A key named {name!r} exists. Revoke it, or choose another name.")
        keys.add(connection, Key(name, role, times.now()), fingerprint(secret))
    return secret


def create_first_key(installation: Installation) -> str | None:
    """An ops key, if there is no way in without one. Of replicas that race, one makes it."""
    if any(caller.role is Role.OPS for caller in installation.state.callers.values()):
        return None
    try:
        return create_key(installation, name="first", role=Role.OPS)
    except Conflict:
        return None


def list_keys(database: Database) -> list[Key]:
    with database.read() as connection:
        return keys.listing(connection)


def revoke_key(database: Database, name: str) -> None:
    """Even the only ops key, because whoever can run this command can also make a new one."""
    with database.write() as connection:
        if not keys.remove(connection, name):
            raise NotFound(f"There is no key named {name!r}. `latecall keys list` shows them.")


def revoke_listed_key(installation: Installation, name: str, created_at: Instant | None) -> None:
    """Revokes the key that a page has listed, and never a newer key with the same name."""
    with installation.database.write() as connection:
        found = {key.name: key for key in keys.listing(connection)}
        key = found.pop(name, None)
        if key is None or created_at not in (None, key.created_at):
            raise NotFound(f"The key named {name!r} has already been revoked.")
        other_roles = {other.role for other in found.values()}
        if key.role is Role.OPS and not (
            Role.OPS in other_roles or installation.settings.admin_key
        ):
            raise Conflict("This is the only ops key. Make another one first.")
        keys.remove(connection, name)


def sign_in(installation: Installation, key: str) -> str:
    """A session's token. It is worth nothing once the key is revoked."""
    authenticate(installation.state, key)
    token = _new_secret()
    with installation.database.write() as connection:
        until = times.now() + SESSION_LENGTH
        keys.open_session(connection, fingerprint(token), fingerprint(key), until)
    return token


def signed_in(installation: Installation, token: str | None) -> Caller:
    with installation.database.read() as connection:
        key = keys.session_key(connection, fingerprint(token or ""), times.now())
    return _caller(installation.state, key)


def sign_out(database: Database, token: str) -> None:
    with database.write() as connection:
        keys.close_session(connection, fingerprint(token), times.now())


def _caller(state: SharedState, key_fingerprint: str | None) -> Caller:
    if not key_fingerprint or not (caller := state.callers.get(key_fingerprint)):
        raise Unauthenticated(_UNKNOWN_KEY)
    return caller


def _new_secret() -> str:
    return f"lc_{token_urlsafe(32)}"
