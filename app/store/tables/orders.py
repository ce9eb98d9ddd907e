"""Orders, and what is known of them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from app.store.tables.base import Serial, metadata, partial_index

# One row an order_id, however we heard of it. A live order has `decided_at`; an imported one has
# only `ordered_at`; an outcome that is waiting for its order has neither.
orders = Table(
    "orders",
    metadata,
    Column("id", Serial, primary_key=True),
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
    partial_index("orders_by_look", "look_at", where="look_at IS NOT NULL"),
    Index("orders_by_time", "ordered_at"),
    partial_index("orders_with_contact", "ordered_at", where="contact IS NOT NULL"),
)

# A watched order has a second row if it was under the threshold at first, and alerted later.
final_decisions = Table(
    "final_decisions",
    metadata,
    Column("id", Serial, primary_key=True),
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
    partial_index("decisions_by_count", "counts_at", where="counts_at IS NOT NULL"),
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

# The ids of outcomes and events that came before their order. A row stays if the order comes.
unmatched = Table(
    "unmatched",
    metadata,
    Column("order_id", Text, primary_key=True),
    Column("heard_at", BigInteger, nullable=False),
    Index("unmatched_by_time", "heard_at"),
    sqlite_with_rowid=False,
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
