"""Watched orders, their final decisions and tracking events, and each order's own prices."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("state", sa.Column("events_watermark", sa.BigInteger))
    op.add_column("state", sa.Column("scheduled_under", sa.Integer))
    for column in (
        sa.Column("alert", sa.Boolean),
        sa.Column("cost_fp", sa.Double),
        sa.Column("cost_fn", sa.Double),
        sa.Column("cost_tp", sa.Double),
        sa.Column("watch", sa.Text),
        sa.Column("look_at", sa.BigInteger),
        sa.Column("in_control", sa.Boolean),
    ):
        op.add_column("orders", column)
    op.execute(
        "UPDATE orders SET alert = (late_probability >= threshold AND held_back IS NULL) "
        "WHERE decided_at IS NOT NULL"
    )
    _index_where_set("orders_by_look", "orders", "look_at")

    op.create_table(
        "final_decisions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("order_id", sa.Text, nullable=False),
        sa.Column("ordered_at", sa.BigInteger, nullable=False),
        sa.Column("decided_at", sa.BigInteger, nullable=False),
        sa.Column("counts_at", sa.BigInteger),
        sa.Column("late_probability", sa.Double, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("alert", sa.Boolean, nullable=False),
        sa.Column("held_back", sa.Text),
        sa.Column("short_notice", sa.Boolean, nullable=False),
        sa.Column("policy_version", sa.Integer, nullable=False),
        sa.Column("model_version", sa.Text, nullable=False),
    )
    op.create_index("decisions_by_order", "final_decisions", ["order_id"])
    op.create_index("decisions_by_time", "final_decisions", ["ordered_at"])
    _index_where_set("decisions_by_count", "final_decisions", "counts_at")

    op.create_table(
        "tracking_events",
        sa.Column("order_id", sa.Text, primary_key=True),
        sa.Column("event", sa.Text, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True, autoincrement=False),
        sqlite_with_rowid=False,
    )
    op.create_index("tracking_events_by_time", "tracking_events", ["at"])


def _index_where_set(name: str, table: str, column: str) -> None:
    is_set = sa.text(f"{column} IS NOT NULL")
    op.create_index(name, table, [column], sqlite_where=is_set, postgresql_where=is_set)
