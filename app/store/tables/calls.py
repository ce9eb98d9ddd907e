"""The call queue."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    text,
)

from app.store.tables.base import Serial, metadata, partial_index

# An alert with no promise comes last. A query uses the index only if it has this very expression.
DEADLINE = f"coalesce(promised_at, {2**62})"
EXPIRED = "closed_reason = 'expired'"
_HAS_AGENT = "agent IS NOT NULL"

alerts = Table(
    "alerts",
    metadata,
    Column("id", Serial, primary_key=True),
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
    Column("call_back_at", BigInteger),
    Column("reached_at", BigInteger),
    Column("shared_attempts", Integer, nullable=False, server_default="0"),
    Column("by_hand", Boolean, nullable=False, server_default=false()),
    Column("unanswered", Integer, nullable=False, server_default="0"),
    Column("desk", Text),
    Column("wrap_up_until", BigInteger),
    # A related alert that was found held. While it is, claims skip this one without looking again.
    Column("held_with", Text),
    # The model's inputs at checkout, which the reasons explain. Empty for a later alert.
    Column("features", LargeBinary, nullable=False),
    CheckConstraint(
        "(status = 'claimed') = (lease_expires_at IS NOT NULL)", name="claimed_means_leased"
    ),
    # With these sort keys, so that a period's alerts are sorted without reading the table.
    Index("alerts_by_time", "ordered_at", "id", "updated_at", "expected_saving"),
    Index("alerts_by_change", "updated_at", "id"),
    # Status first: checkout and the queue then touch only the small part that is open.
    Index("alerts_by_saving", "status", "expected_saving", "id"),
    Index("alerts_by_promise", "status", text(DEADLINE), "id"),
    partial_index("alerts_by_lease", "lease_expires_at", where="lease_expires_at IS NOT NULL"),
    partial_index("alerts_by_agent", "agent", "id", where=_HAS_AGENT),
    partial_index("alerts_by_agent_change", "agent", "updated_at", "id", where=_HAS_AGENT),
    partial_index("alerts_by_agent_saving", "agent", "expected_saving", "id", where=_HAS_AGENT),
    partial_index("alerts_by_agent_promise", "agent", text(DEADLINE), "id", where=_HAS_AGENT),
    partial_index("alerts_by_wrap_up", "wrap_up_until", where="wrap_up_until IS NOT NULL"),
    partial_index("alerts_by_call_back", "call_back_at", where="call_back_at IS NOT NULL"),
    partial_index("alerts_expired", "promised_at", where=EXPIRED),
)

# An order with no alert has rows here too, if an agent has added a note.
alert_events = Table(
    "alert_events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", Text, nullable=False),
    # Its order's, so that notes old enough to erase are found without reading the newer ones.
    Column("ordered_at", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("action", Text, nullable=False),
    Column("agent", Text),
    Column("note", Text),
    Column("call_back_at", BigInteger),
    Column("before", Text),
    Index("events_by_order", "order_id"),
    partial_index("events_with_note", "ordered_at", where="note IS NOT NULL"),
)

# The last digits of each order's phone numbers: see `domain.phones.tails`.
phones = Table(
    "phones",
    metadata,
    Column("tail", Integer, primary_key=True, autoincrement=False),
    Column("ordered_at", BigInteger, primary_key=True, autoincrement=False),
    Column("order_id", Text, primary_key=True),
    Index("phones_by_order", "ordered_at", "order_id"),
    sqlite_with_rowid=False,
)

# Checkout only appends here, because an index on random numbers would slow every order. The rows
# move to `phones` within seconds, and a search reads both tables.
new_phones = Table(
    "new_phones",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("tail", Integer, nullable=False),
    Column("ordered_at", BigInteger, nullable=False),
    Column("order_id", Text, nullable=False),
)

labels = Table(
    "labels",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("label", Text, nullable=False),
)
