"""The first release's tables."""

import secrets
import time

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "activations",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("activated_by", sa.Text(), nullable=False),
        sa.Column("activated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "alert_events",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.Column("ordered_at", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_order", "alert_events", ["order_id"])
    op.create_index(
        "events_with_note",
        "alert_events",
        ["ordered_at"],
        sqlite_where=sa.text("note IS NOT NULL"),
        postgresql_where=sa.text("note IS NOT NULL"),
    )
    op.create_table(
        "alerts",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.Column("late_probability", sa.Double(), nullable=False),
        sa.Column("expected_saving", sa.Double(), nullable=False),
        sa.Column("ordered_at", sa.BigInteger(), nullable=False),
        sa.Column("promised_at", sa.BigInteger()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("lease_expires_at", sa.BigInteger()),
        sa.Column("retry_at", sa.BigInteger()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.Column("closed_reason", sa.Text()),
        sa.Column("phone", sa.Text()),
        sa.Column("features", sa.LargeBinary(), nullable=False),
        sa.CheckConstraint(
            "(status = 'claimed') = (lease_expires_at IS NOT NULL)", name="claimed_means_leased"
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("order_id"),
    )
    op.create_index("alerts_by_change", "alerts", ["updated_at", "id"])
    op.create_index(
        "alerts_by_lease",
        "alerts",
        ["lease_expires_at"],
        sqlite_where=sa.text("lease_expires_at IS NOT NULL"),
        postgresql_where=sa.text("lease_expires_at IS NOT NULL"),
    )
    op.create_index(
        "alerts_by_phone",
        "alerts",
        ["phone"],
        sqlite_where=sa.text("phone IS NOT NULL"),
        postgresql_where=sa.text("phone IS NOT NULL"),
    )
    op.create_index(
        "alerts_by_agent",
        "alerts",
        ["agent", "id"],
        sqlite_where=sa.text("agent IS NOT NULL"),
        postgresql_where=sa.text("agent IS NOT NULL"),
    )
    op.create_index("alerts_by_time", "alerts", ["ordered_at", "id"])
    op.create_index("alerts_by_saving", "alerts", ["status", "expected_saving", "id"])
    op.create_index(
        "alerts_by_promise", "alerts", ["status", sa.text(f"coalesce(promised_at, {2**62})"), "id"]
    )
    op.create_table(
        "keys",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("fingerprint"),
    )
    op.create_table(
        "orders",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.Column("ordered_at", sa.BigInteger()),
        sa.Column("promised_at", sa.BigInteger()),
        sa.Column("delivered_at", sa.BigInteger()),
        sa.Column("cancelled_at", sa.BigInteger()),
        sa.Column("known_through", sa.BigInteger()),
        sa.Column("moved_promise", sa.BigInteger()),
        sa.Column("moved_by_customer_at", sa.BigInteger()),
        sa.Column("decided_at", sa.BigInteger()),
        sa.Column("late_probability", sa.Double()),
        sa.Column("threshold", sa.Double()),
        sa.Column("held_back", sa.Text()),
        sa.Column("policy_version", sa.Integer()),
        sa.Column("model_version", sa.Text()),
        sa.Column("warnings", sa.Text()),
        sa.Column("fields", sa.Text()),
        sa.Column("contact", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("order_id"),
    )
    op.create_index("orders_by_time", "orders", ["ordered_at"])
    op.create_index(
        "orders_with_contact",
        "orders",
        ["ordered_at"],
        sqlite_where=sa.text("contact IS NOT NULL"),
        postgresql_where=sa.text("contact IS NOT NULL"),
    )
    op.create_table(
        "outbox",
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("message_id"),
    )
    op.create_index("outbox_by_due", "outbox", ["webhook_id", "due_at"])
    op.create_table(
        "policies",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("changed_by", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "refusals",
        sa.Column("hour", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("orders", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("hour", "field"),
    )
    op.create_table(
        "sessions",
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("key_fingerprint", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint"),
    )
    op.create_table(
        "snapshots",
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("as_of", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("conditions", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model_version", "as_of"),
    )
    op.create_table(
        "state",
        sa.Column("id", sa.Integer(), sa.CheckConstraint("id = 1", name="one_row"), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("salt", sa.LargeBinary(), nullable=False),
        sa.Column("watermark", sa.BigInteger()),
        sa.Column("watermark_stride", sa.BigInteger()),
        sa.Column("latest_outcome", sa.BigInteger()),
        sa.Column("history_watermark", sa.BigInteger()),
        sa.Column("history_followed", sa.Boolean(), nullable=False),
        sa.Column("health", sa.Text(), nullable=False),
        sa.Column("health_checked_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("events", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("paused_until", sa.BigInteger(), nullable=False),
        sa.Column("last_error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.execute(
        sa.text(
            "INSERT INTO state VALUES (1, 0, :salt, NULL, NULL, NULL, NULL, false, 'ok', 0)"
        ).bindparams(salt=secrets.token_bytes(32))
    )
    op.execute(
        sa.text("INSERT INTO policies VALUES (1, '{}', 'defaults', :now)").bindparams(
            sa.bindparam("now", time.time_ns() // 1000, sa.BigInteger)
        )
    )
