"""What the tables share."""

from sqlalchemy import (
    BigInteger,
    Index,
    Integer,
    MetaData,
    TextClause,
    text,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column declared exactly INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def partial_index(name: str, *columns: str | TextClause, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))
