"""One installation as a use case sees it: its database, its models and its shared state."""

import atexit
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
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
from app.services.shared.models import Models
from app.services.shared.snapshot_cache import SnapshotCache
from app.settings import Settings
from app.store import keys, policies, state, webhooks
from app.store.engine.database import Database
from app.store.engine.upgrade import upgrade

if TYPE_CHECKING:
    from app.ml.registry.model import Model

ADMIN = Caller("admin", Role.OPS)
NO_MODEL = "No model is active. Train one with `latecall train HISTORY_FILE`."


class Outdated(Exception):
    """The policy or the watermark has changed since this view of the installation was read."""


@dataclass(frozen=True)
class SharedState:
    """What every process reads from the database. It changes seldom."""

    revision: tuple[int, Instant | None]
    policy: Policy
    policy_version: int
    policies: Mapping[int, Policy]
    """Every version, for orders that were decided under an earlier one."""
    model_version: str | None
    watermark: Instant | None
    """The order system has sent every outcome up to this time."""
    conditions_watermark: Instant | None
    """The later of that watermark and the watermark of the imported histories."""
    history_followed: bool
    rewinds: int
    """When it changes, what a process has remembered of snapshots and decisions may be false."""
    callers: dict[str, Caller]
    webhooks: list[Webhook]
    salt: bytes


@dataclass(frozen=True)
class Installation:
    """Its state never changes, so a use case works with one policy from start to end."""

    settings: Settings
    database: Database
    models: Models
    snapshots: SnapshotCache
    state: SharedState

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Creates or migrates the database if that is needed."""
        upgrade(database := Database(settings.database_url))
        with database.read() as connection:
            shared = _read_state(connection, settings)
        models = Models(ModelFolder(settings.models_dir), database)
        return cls(settings, database, models, SnapshotCache(), shared)

    @classmethod
    def open_to_read(cls, settings: Settings) -> Self:
        """Where there is no SQLite file yet, a temporary one gives the defaults."""
        if not Database(settings.database_url).is_missing:
            return cls.open(settings)
        scratch = mkdtemp(prefix="latecall-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        url = f"sqlite:///{scratch}/empty.db"
        return cls.open(settings.model_copy(update={"database_url": url}))

    @property
    def policy(self) -> Policy:
        return self.state.policy

    def refreshed(self) -> Self:
        """The installation as it is now. This is one small query, unless something has changed."""
        with self.database.read() as connection:
            return self.seen_through(connection)

    def seen_through(self, connection: Connection) -> Self:
        """Like `refreshed`. Under the write lock, the result is current until the commit."""
        if state.revision(connection) == self.state.revision:
            return self
        shared = _read_state(connection, self.settings)
        snapshots = self.snapshots if shared.rewinds == self.state.rewinds else SnapshotCache()
        return replace(self, state=shared, snapshots=snapshots)

    def policy_of(self, version: int) -> Policy:
        """Another process may have stored an order under a version that this view lacks."""
        return self.state.policies.get(version) or self.refreshed().state.policies[version]

    def zone_of(self, policy_version: int) -> str:
        """The zone that an order's times were read in. Its text means nothing in another one."""
        return self.policy_of(policy_version).timezone

    def require_current(self, connection: Connection) -> None:
        """Call this under the write lock, before storing a decision that was based on this view."""
        if state.revision(connection) != self.state.revision:
            raise Outdated

    def active_model(self) -> "Model":
        if self.state.model_version is None:
            raise NoModel(NO_MODEL)
        return self.models.load(self.state.model_version)


class LiveInstallation:
    """The latest view of an installation, for the parts of a process that run for long."""

    def __init__(self, settings: Settings) -> None:
        self.latest = Installation.open(settings)
        self.database = self.latest.database
        self._replacing = Lock()

    def refresh(self) -> Installation:
        with self.database.read() as connection:
            is_behind = state.revision(connection) != self.latest.state.revision
        if is_behind:
            # The lock keeps a slow thread from putting an older view back.
            with self._replacing:
                self.latest = self.latest.refreshed()
        return self.latest


def _read_state(connection: Connection, settings: Settings) -> SharedState:
    # The revision is read first. A change that is made meanwhile is then read again next time.
    row = state.read(connection)
    versions = policies.history(connection)
    callers = keys.callers(connection)
    if settings.admin_key:
        callers[fingerprint(settings.admin_key.get_secret_value())] = ADMIN
    return SharedState(
        revision=(row.revision, row.watermark),
        policy=versions[0].policy,
        policy_version=versions[0].version,
        policies={each.version: each.policy for each in versions},
        model_version=state.active_model(connection),
        watermark=row.watermark,
        conditions_watermark=max(row.watermark or 0, row.history_watermark or 0) or None,
        history_followed=row.history_followed,
        rewinds=row.rewinds,
        callers=callers,
        webhooks=[hook for hook in webhooks.listing(connection) if hook.active],
        salt=bytes(row.salt),
    )
