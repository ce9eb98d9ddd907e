"""The record of the clocks, watermarks to go back to, and a life for unmatched outcomes."""

import sqlalchemy as sa
from alembic import op

from app.domain import times

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("state", sa.Column("settled_watermark", sa.BigInteger))
    op.add_column("state", sa.Column("settled_events_watermark", sa.BigInteger))
    op.add_column("state", sa.Column("rewinds", sa.Integer, nullable=False, server_default="0"))
    op.execute(
        "UPDATE state SET settled_watermark = watermark, "
        "settled_events_watermark = events_watermark"
    )
    op.create_table(
        "clock",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("trusted_at", sa.BigInteger, nullable=False),
        sa.Column("read_at", sa.BigInteger, nullable=False),
        sa.Column("steady_since", sa.BigInteger, nullable=False),
        sa.Column("reached", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "unmatched",
        sa.Column("order_id", sa.Text, primary_key=True),
        sa.Column("heard_at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("unmatched_by_time", "unmatched", ["heard_at"])
    op.execute(
        f"INSERT INTO unmatched SELECT order_id, {times.now()} FROM orders WHERE ordered_at IS NULL"
    )
