"""One installation, as every use case sees it: its database, its models and its present state."""

import atexit
import shutil
from dataclasses import dataclass
from tempfile import mkdtemp
from threading import Lock
from typing import TYPE_CHECKING, Self

from sqlalchemy import Connection

from app.domain.access import Caller, Role, fingerprint
from app.domain.policy import Policy
from app.domain.times import Instant
from app.domain.webhooks import Webhook
from app.errors import NoModel
from app.ml.registry.folder import ModelFolder
from app.settings import Settings
from app.store import keys, policies, state, webhooks
from app.store.engine.database import Database
from app.store.engine.upgrade import upgrade

if TYPE_CHECKING:
    from app.ml.registry.model import Model

ADMIN = Caller("admin", Role.OPS)
NO_MODEL = "No model is active. Train one with `latecall train HISTORY_FILE`."


@dataclass(frozen=True)
class Current:
    """What all processes share and seldom change."""

    revision: tuple[int, Instant | None]
    policy: Policy
    policy_version: int
    model_version: str | None
    watermark: Instant | None
    """As the order system has stated it."""
    conditions_watermark: Instant | None
    """The later of that and the imported histories'."""
    history_followed: bool
    callers: dict[str, Caller]
    webhooks: list[Webhook]
    salt: bytes


class Installation:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database_url)
        self.models = ModelFolder(settings.models_dir)
        self._reading = Lock()
        upgrade(self.database)
        with self.database.read() as connection:
            self.current = self._read(connection)

    @classmethod
    def to_read(cls, settings: Settings) -> Self:
        """Where there is no SQLite file yet, a scratch one gives the defaults."""
        if not Database(settings.database_url).is_missing:
            return cls(settings)
        scratch = mkdtemp(prefix="latecall-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return cls(settings.model_copy(update={"database_url": f"sqlite:///{scratch}/empty.db"}))

    @property
    def policy(self) -> Policy:
        return self.current.policy

    def refresh(self) -> Current:
        """Catch up with other processes: one small query, unless something has changed."""
        with self.database.read() as connection:
            if state.revision(connection) != self.current.revision:
                with self._reading:
                    self.current = self._read(connection)
        return self.current

    def active_model(self) -> "Model":
        if self.current.model_version is None:
            raise NoModel(NO_MODEL)
        return self.models.load(self.current.model_version)

    def _read(self, connection: Connection) -> Current:
        # The revision first: a change that lands meanwhile is then read again, never missed.
        row = state.read(connection)
        policy = policies.latest(connection)
        callers = keys.callers(connection)
        if self.settings.admin_key:
            callers[fingerprint(self.settings.admin_key.get_secret_value())] = ADMIN
        return Current(
            revision=(row.revision, row.watermark),
            policy=policy.policy,
            policy_version=policy.version,
            model_version=state.active_model(connection),
            watermark=row.watermark,
            conditions_watermark=max(row.watermark or 0, row.history_watermark or 0) or None,
            history_followed=row.history_followed,
            callers=callers,
            webhooks=[hook for hook in webhooks.listing(connection) if hook.active],
            salt=bytes(row.salt),
        )
