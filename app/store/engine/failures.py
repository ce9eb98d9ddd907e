"""Why a database cannot be used, as opposed to a fault in one statement."""

from app.errors import LatecallError, Unavailable


class Locked(Unavailable):
    """Another process has held the write lock for longer than we wait."""


class Misconfigured(LatecallError):
    """Trying again will not help: an administrator has to act."""


def passing(error: BaseException, kind: type[Unavailable] = Unavailable) -> Unavailable:
    return kind(f"The database cannot be used at the moment ({_cause(error)}). Try again shortly.")


def lasting(error: BaseException, advice: str) -> Misconfigured:
    return Misconfigured(f"The database cannot be used ({_cause(error)}). {advice}")


def _cause(error: BaseException) -> str:
    """Only the first line, because later ones may quote a row."""
    return str(error).partition("\n")[0]
