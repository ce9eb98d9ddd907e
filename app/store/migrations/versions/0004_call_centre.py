"""Call-backs, related alerts, labels, and an index of every order's phone numbers."""

import orjson
import sqlalchemy as sa
from alembic import op

from app.domain.phones import tails
from app.store.engine import bulk

revision = "0004"
down_revision = "0003"

_ORDERS_AT_ONCE = 20_000


def upgrade() -> None:
    op.add_column("state", sa.Column("priced_under", sa.Integer))
    _alerts()
    op.add_column("alert_events", sa.Column("call_back_at", sa.BigInteger))
    op.add_column("alert_events", sa.Column("before", sa.Text))
    op.create_table(
        "labels",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, nullable=False),
    )
    _phones()


def _alerts() -> None:
    op.drop_index("alerts_by_phone", "alerts")
    # Emptied first, because PostgreSQL only hides a column that is dropped.
    op.execute("UPDATE alerts SET phone = NULL WHERE phone IS NOT NULL")
    op.execute("ALTER TABLE alerts DROP COLUMN phone")
    for column in (
        sa.Column("call_back_at", sa.BigInteger),
        sa.Column("reached_at", sa.BigInteger),
        sa.Column("shared_attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Column("by_hand", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("unanswered", sa.Integer, nullable=False, server_default="0"),
        sa.Column("desk", sa.Text),
        sa.Column("wrap_up_until", sa.BigInteger),
    ):
        op.add_column("alerts", column)
    op.execute("UPDATE alerts SET unanswered = attempts WHERE result = 'no_answer'")
    op.execute(
        "UPDATE alerts SET reached_at = (SELECT min(at) FROM alert_events "
        "WHERE order_id = alerts.order_id AND action = 'reached') WHERE result = 'reached'"
    )
    op.drop_index("alerts_by_time", "alerts")
    op.create_index(
        "alerts_by_time", "alerts", ["ordered_at", "id", "updated_at", "expected_saving"]
    )
    for name, columns, condition in (
        ("alerts_by_wrap_up", "wrap_up_until", "wrap_up_until IS NOT NULL"),
        ("alerts_by_call_back", "call_back_at", "call_back_at IS NOT NULL"),
        ("alerts_expired", "promised_at", "closed_reason = 'expired'"),
        ("alerts_by_agent_change", "agent, updated_at, id", "agent IS NOT NULL"),
        ("alerts_by_agent_saving", "agent, expected_saving, id", "agent IS NOT NULL"),
        (
            "alerts_by_agent_promise",
            f"agent, coalesce(promised_at, {2**62}), id",
            "agent IS NOT NULL",
        ),
    ):
        op.execute(f"CREATE INDEX {name} ON alerts ({columns}) WHERE {condition}")


def _phones() -> None:
    op.create_table(
        "phones",
        sa.Column("tail", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("ordered_at", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("order_id", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    new = _create_new_phones()
    connection, last = op.get_bind(), 0
    some = sa.text(
        "SELECT id, ordered_at, order_id, contact FROM orders WHERE id > :last "
        f"AND contact || '' IS NOT NULL ORDER BY id LIMIT {_ORDERS_AT_ONCE}"
    )
    while orders := connection.execute(some, {"last": last}).all():
        last = orders[-1].id
        rows = [
            (tail, order.ordered_at, order.order_id)
            for order in orders
            for tail in tails(orjson.loads(order.contact))
        ]
        bulk.append(connection, new, ("tail", "ordered_at", "order_id"), rows)
    # In the index's own order, which is many times quicker.
    op.execute(
        "INSERT INTO phones SELECT tail, ordered_at, order_id FROM new_phones ORDER BY 1, 2, 3"
    )
    # A search reads this table whole, so it must not keep the space of deleted rows.
    op.drop_table("new_phones")
    _create_new_phones()
    op.create_index("phones_by_order", "phones", ["ordered_at", "order_id"])


def _create_new_phones() -> sa.Table:
    return op.create_table(
        "new_phones",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("tail", sa.Integer, nullable=False),
        sa.Column("ordered_at", sa.BigInteger, nullable=False),
        sa.Column("order_id", sa.Text, nullable=False),
    )
