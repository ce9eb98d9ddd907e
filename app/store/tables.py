"""The schema. Every time is an instant: UTC microseconds in a BIGINT."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column declared exactly INTEGER.
_Serial = BigInteger().with_variant(Integer(), "sqlite")

# An alert with no promise comes last. A query uses the index only if it has this very expression.
DEADLINE = f"coalesce(promised_at, {2**62})"


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


state = Table(
    "state",
    metadata,
    Column("id", Integer, CheckConstraint("id = 1", name="one_row"), primary_key=True),
    # Rises with every change that other processes must follow.
    Column("revision", BigInteger, nullable=False),
    Column("salt", LargeBinary, nullable=False),
    Column("watermark", BigInteger),
    # How far it moved last time: the feed's rhythm, by which the monitor judges its silence.
    Column("watermark_stride", BigInteger),
    Column("latest_outcome", BigInteger),
    Column("history_watermark", BigInteger),
    # The outcome feed has spoken of imported orders, so its silence about them means something.
    Column("history_followed", Boolean, nullable=False),
    Column("health", Text, nullable=False),
    Column("health_checked_at", BigInteger, nullable=False),
    Column("events_watermark", BigInteger),
    # The policy version that every watched order's `look_at` follows.
    Column("scheduled_under", Integer),
)

policies = Table(
    "policies",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("policy", Text, nullable=False),
    Column("changed_by", Text, nullable=False),
    Column("changed_at", BigInteger, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("fingerprint", Text, nullable=False, unique=True),
    Column("created_at", BigInteger, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("key_fingerprint", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

activations = Table(
    "activations",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("model_version", Text, nullable=False),
    Column("activated_by", Text, nullable=False),
    Column("activated_at", BigInteger, nullable=False),
)

# One row an order_id, however we heard of it. A live order has `decided_at`; an imported one has
# only `ordered_at`; an outcome that is waiting for its order has neither.
orders = Table(
    "orders",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("order_id", Text, nullable=False, unique=True),
    Column("ordered_at", BigInteger),
    Column("promised_at", BigInteger),
    Column("delivered_at", BigInteger),
    Column("cancelled_at", BigInteger),
    # The watermark of the file that it was imported from, until a live outcome comes.
    Column("known_through", BigInteger),
    Column("moved_promise", BigInteger),
    Column("moved_by_customer_at", BigInteger),
    Column("decided_at", BigInteger),
    Column("late_probability", Double),
    Column("threshold", Double),
    Column("held_back", Text),
    Column("policy_version", Integer),
    Column("model_version", Text),
    Column("warnings", Text),
    Column("fields", Text),
    Column("contact", Text),
    Column("alert", Boolean),
    # The order's own prices.
    Column("cost_fp", Double),
    Column("cost_fn", Double),
    Column("cost_tp", Double),
    # Null unless the order is watched. Its final decision is then in `final_decisions`.
    Column("watch", Text),
    Column("look_at", BigInteger),
    Column("in_control", Boolean),
    _partial("orders_by_look", "look_at", where="look_at IS NOT NULL"),
    Index("orders_by_time", "ordered_at"),
    _partial("orders_with_contact", "ordered_at", where="contact IS NOT NULL"),
)

# A watched order has a second row if it was under the threshold at first, and alerted later.
final_decisions = Table(
    "final_decisions",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("order_id", Text, nullable=False),
    Column("ordered_at", BigInteger, nullable=False),
    Column("decided_at", BigInteger, nullable=False),
    Column("counts_at", BigInteger),
    Column("late_probability", Double, nullable=False),
    Column("threshold", Double, nullable=False),
    Column("alert", Boolean, nullable=False),
    Column("held_back", Text),
    Column("short_notice", Boolean, nullable=False),
    Column("policy_version", Integer, nullable=False),
    Column("model_version", Text, nullable=False),
    Index("decisions_by_order", "order_id"),
    Index("decisions_by_time", "ordered_at"),
    _partial("decisions_by_count", "counts_at", where="counts_at IS NOT NULL"),
)

# An event may come before its order, so `order_id` is no foreign key.
tracking_events = Table(
    "tracking_events",
    metadata,
    Column("order_id", Text, primary_key=True),
    Column("event", Text, primary_key=True),
    Column("at", BigInteger, primary_key=True, autoincrement=False),
    Index("tracking_events_by_time", "at"),
    sqlite_with_rowid=False,
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("order_id", Text, nullable=False, unique=True),
    Column("late_probability", Double, nullable=False),
    Column("expected_saving", Double, nullable=False),
    Column("ordered_at", BigInteger, nullable=False),
    Column("promised_at", BigInteger),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("agent", Text),
    Column("lease_expires_at", BigInteger),
    Column("retry_at", BigInteger),
    Column("attempts", Integer, nullable=False),
    Column("result", Text),
    Column("closed_reason", Text),
    Column("phone", Text),
    # The model's inputs at checkout, which the reasons explain. Empty for a later alert.
    Column("features", LargeBinary, nullable=False),
    CheckConstraint(
        "(status = 'claimed') = (lease_expires_at IS NOT NULL)", name="claimed_means_leased"
    ),
    Index("alerts_by_time", "ordered_at", "id"),
    Index("alerts_by_change", "updated_at", "id"),
    # Status first: checkout and the queue then touch only the small part that is open.
    Index("alerts_by_saving", "status", "expected_saving", "id"),
    Index("alerts_by_promise", "status", text(DEADLINE), "id"),
    _partial("alerts_by_lease", "lease_expires_at", where="lease_expires_at IS NOT NULL"),
    _partial("alerts_by_agent", "agent", "id", where="agent IS NOT NULL"),
    _partial("alerts_by_phone", "phone", where="phone IS NOT NULL"),
)

alert_events = Table(
    "alert_events",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("order_id", Text, nullable=False),
    # Its order's, so that notes old enough to erase are found without reading the newer ones.
    Column("ordered_at", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("action", Text, nullable=False),
    Column("agent", Text),
    Column("note", Text),
    Index("events_by_order", "order_id"),
    _partial("events_with_note", "ordered_at", where="note IS NOT NULL"),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("events", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("paused_until", BigInteger, nullable=False),
    Column("last_error", Text),
)

outbox = Table(
    "outbox",
    metadata,
    Column("message_id", Text, primary_key=True),
    Column("webhook_id", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("due_at", BigInteger, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("body", Text, nullable=False),
    Index("outbox_by_due", "webhook_id", "due_at"),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("model_version", Text, primary_key=True),
    Column("as_of", BigInteger, primary_key=True, autoincrement=False),
    Column("conditions", LargeBinary, nullable=False),
)

refusals = Table(
    "refusals",
    metadata,
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("field", Text, primary_key=True),
    Column("orders", BigInteger, nullable=False),
)
