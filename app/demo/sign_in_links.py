"""Tokens that sign in once, so that a link left in a browser's history is worth nothing."""

from secrets import token_urlsafe

from app.domain import times
from app.domain.access import fingerprint
from app.errors import Unauthenticated
from app.services.admin import access
from app.services.shared.installation import Installation
from app.store import keys
from app.store.engine.database import Database


def issue(installation: Installation, key: str) -> str:
    access.authenticate(installation.state, key)
    token = token_urlsafe(24)
    with installation.database.write() as connection:
        keys.open_session(connection, _stored(token), fingerprint(key), _end_of_session())
    return token


def redeem(database: Database, token: str) -> str:
    """A session's token, in exchange for the link's."""
    session = token_urlsafe(32)
    with database.write() as connection:
        if not (key := keys.session_key(connection, _stored(token), times.now())):
            raise Unauthenticated("This link has been used, or has run out. Sign in with a key.")
        keys.close_session(connection, _stored(token), times.now())
        keys.open_session(connection, fingerprint(session), key, _end_of_session())
    return session


def _stored(token: str) -> str:
    """No session's token has this fingerprint, nor the reverse, so neither passes for the other."""
    return f"link:{fingerprint(token)}"


def _end_of_session() -> times.Instant:
    return times.now() + access.SESSION_LENGTH
