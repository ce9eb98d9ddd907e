"""What the serving processes have seen of their clocks."""

from sqlalchemy import BigInteger, Column, Integer, Table

from app.store.tables.base import metadata

# One row, from the first start of a server. Its columns are those of `domain.clock.ClockRecord`.
clock = Table(
    "clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("trusted_at", BigInteger, nullable=False),
    Column("read_at", BigInteger, nullable=False),
    Column("steady_since", BigInteger, nullable=False),
    Column("reached", BigInteger, nullable=False),
)
