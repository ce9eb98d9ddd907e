"""Many rows in and out, by each database's quickest way."""

import time
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any, cast

import polars as pl
from sqlalchemy import ColumnElement, Connection, Select, Table

from app.store.engine.database import run

_ROWS_A_STATEMENT = 64
_IDS_A_QUERY = 1024
_ROWS_A_TRANSACTION = 1000
_ROWS_A_FETCH = 3000
_DTYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bool: pl.Boolean}


def append(
    connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> None:
    if not rows:
        return
    target = f"{table.name} ({', '.join(columns)})"
    if connection.dialect.name == "postgresql":
        with cast(Any, connection.connection.cursor()).copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    # One statement for many rows: `executemany` would hand over the interpreter after each.
    # OR ROLLBACK: a failure ends the transaction anyway, so SQLite need keep no undo for less.
    places = f"({', '.join('?' * len(columns))})"
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        run(
            connection,
            f"INSERT OR ROLLBACK INTO {target} VALUES {', '.join([places] * len(some))}",
            tuple(chain.from_iterable(some)),
        )


def by_order_id(
    connection: Connection, table: Table, columns: Sequence[str], order_ids: Sequence[str]
) -> list[Any]:
    """The rows that exist for these orders."""
    query = f"SELECT {', '.join(columns)} FROM {table.name} WHERE order_id"
    found: list[Any] = []
    if connection.dialect.name == "postgresql":
        found += connection.exec_driver_sql(f"{query} = ANY(%b::text[])", (list(order_ids),)).all()
    else:
        for start in range(0, len(order_ids), _IDS_A_QUERY):
            some = tuple(order_ids[start : start + _IDS_A_QUERY])
            found += run(connection, f"{query} IN ({', '.join('?' * len(some))})", some)
    return list(map(_row_type(tuple(columns))._make, found))


@cache
def _row_type(columns: tuple[str, ...]) -> Any:
    return namedtuple("Row", columns)


def update_by_order_id(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]
) -> None:
    """Each row has `order_id`, and the same other columns, which are the ones to set."""
    if not rows:
        return
    names = [name for name in rows[0] if name != "order_id"]
    columns = tuple([row[name] for row in rows] for name in (*names, "order_id"))
    if connection.dialect.name == "postgresql":
        # One statement for all rows, which shortens the time that the write lock is held.
        types = (table.c[name].type.compile(connection.dialect) for name in (*names, "order_id"))
        arrays = ", ".join(f"%b::{each}[]" for each in types)
        connection.exec_driver_sql(
            f"UPDATE {table.name} SET {', '.join(f'{name} = sent.{name}' for name in names)} "
            f"FROM unnest({arrays}) AS sent({', '.join(names)}, key) WHERE order_id = sent.key",
            columns,
        )
        return
    connection.exec_driver_sql(
        f"UPDATE {table.name} SET {', '.join(f'{name} = ?' for name in names)} WHERE order_id = ?",
        list(zip(*columns, strict=True)),
    )


def schema_of(columns: Iterable[ColumnElement[Any]]) -> dict[str, Any]:
    return {str(column.name): _DTYPES[column.type.python_type] for column in columns}


def frame(connection: Connection, query: Select[*tuple[Any, ...]]) -> pl.DataFrame:
    schema = schema_of(query.selected_columns)
    result = connection.execute(query)
    pieces = [
        pl.DataFrame(list(zip(*rows, strict=True)), schema=schema, orient="col")
        for rows in result.partitions(_ROWS_A_FETCH)
    ]
    return pl.concat(pieces, rechunk=True) if pieces else pl.DataFrame(schema=schema)


def in_turns(rows: pl.DataFrame, size: int = _ROWS_A_TRANSACTION) -> Iterator[pl.DataFrame]:
    """A big write as short transactions, with a gap after each in which checkout gets the lock."""
    for turn, some in enumerate(rows.iter_slices(size)):
        if turn:
            time.sleep(0.002)
        yield some
