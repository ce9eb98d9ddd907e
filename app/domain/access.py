"""Who is calling, and what they may do."""

from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256

from app.errors import Forbidden


class Role(StrEnum):
    CHECKOUT = "checkout"
    AGENT = "agent"
    MONITOR = "monitor"
    OPS = "ops"


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    role: Role

    def require(self, *roles: Role) -> None:
        """Operations may do everything."""
        if self.role is not Role.OPS and self.role not in roles:
            allowed = " or ".join(dict.fromkeys([*roles, Role.OPS]))
            raise Forbidden(f"This key has the {self.role} role. Use a key of role {allowed}.")


def fingerprint(secret: str) -> str:
    """What is stored in place of a key. Keys are long and random, so a quick hash is enough."""
    return sha256(secret.encode()).hexdigest()
