"""The installation's own state, policy and keys."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from app.store.tables.base import Serial, metadata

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
    # The last watermarks that came while the clock was trusted.
    Column("settled_watermark", BigInteger),
    Column("settled_events_watermark", BigInteger),
    # Rises when a watermark is corrected, or decisions are taken back.
    Column("rewinds", Integer, nullable=False, server_default="0"),
    Column("latest_outcome", BigInteger),
    Column("history_watermark", BigInteger),
    # The outcome feed has spoken of imported orders, so its silence about them means something.
    Column("history_followed", Boolean, nullable=False),
    Column("health", Text, nullable=False),
    Column("health_checked_at", BigInteger, nullable=False),
    Column("events_watermark", BigInteger),
    # The policy version that every watched order's `look_at` follows.
    Column("scheduled_under", Integer),
    # The policy version that every live alert's `expected_saving` follows.
    Column("priced_under", Integer),
    # Orders placed before that time, with ids up to that one, have no personal field left.
    Column("swept_through", BigInteger),
    Column("swept_id", BigInteger),
    Column("events_watermark_stride", BigInteger),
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
    Column("id", Serial, primary_key=True),
    Column("model_version", Text, nullable=False),
    Column("activated_by", Text, nullable=False),
    Column("activated_at", BigInteger, nullable=False),
)

# Our own models, and uploads until they have been read. Each row holds one part of a file.
stored_files = Table(
    "stored_files",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)

trainings = Table(
    "trainings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("model_version", Text),
    Column("document", Text, nullable=False),
)

file_options = Table(
    "file_options",
    metadata,
    # A hash of a file's headers.
    Column("headers", Text, primary_key=True),
    Column("options", Text, nullable=False),
    Column("used_at", BigInteger, nullable=False),
)
