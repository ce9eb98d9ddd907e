"""Pages of alerts, at a cost that follows what is asked for and not what is stored.

Neither database can tell which index suits a search, so each query leaves it only one.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from sqlalchemy import ColumnElement, Connection, Select, Text, func, select, tuple_, union_all

from app.domain.alerts import IN_QUEUE, Alert, Status
from app.domain.period import Period
from app.domain.times import Instant
from app.store import phones
from app.store.alerts import COLUMNS, DEADLINE
from app.store.periods import within
from app.store.tables.calls import alerts
from app.store.tables.orders import orders

Sort: TypeAlias = Literal[
    "created_at", "-created_at", "updated_at", "promised_at", "expected_saving"
]
Position: TypeAlias = tuple[float, int]
_Query: TypeAlias = Select[*tuple[Any, ...]]
_Condition: TypeAlias = ColumnElement[bool]

# A broad filter fills its page soonest from the alerts that come next in the sort's own order.
_LOOK_AHEAD = {"ordered_at": 1000, "updated_at": 1000}


class Listed(NamedTuple):
    alert: Alert
    contact: str | None
    position: Position


@dataclass(frozen=True)
class Search:
    status: Status | None = None
    order_id: str | None = None
    phone_tail: int | None = None
    period: Period = Period()  # noqa: RUF009
    updated_since: Instant | None = None
    agent: str | None = None


class _Order(NamedTuple):
    key: ColumnElement[Any]
    descending: bool = False
    indexed_by_status: bool = False

    def first(self, limit: int, after: Position | None, *conditions: _Condition) -> _Query:
        """Their ids and keys."""
        query = select(alerts.c.id, self.key.label("key")).where(*conditions)
        if after is not None:
            position, last = tuple_(self.key, alerts.c.id), tuple_(*after)
            if self.descending:
                query = query.where(self.key <= after[0], position < last)
            else:
                query = query.where(self.key >= after[0], position > last)
        return query.order_by(*self.by(self.key, alerts.c.id)).limit(limit)

    def by(self, *columns: ColumnElement[Any]) -> list[ColumnElement[Any]]:
        return [column.desc() if self.descending else column for column in columns]

    def unindexed(self) -> "_Order":
        return self._replace(key=_unindexed(self.key))


# Ids rise in the order in which alerts were created.
_ORDERS: dict[Sort, _Order] = {
    "created_at": _Order(alerts.c.id),
    "-created_at": _Order(alerts.c.id, descending=True),
    "updated_at": _Order(alerts.c.updated_at),
    "promised_at": _Order(DEADLINE, indexed_by_status=True),
    "expected_saving": _Order(alerts.c.expected_saving, descending=True, indexed_by_status=True),
}


def page(
    connection: Connection, search: Search, sort: Sort, after: Position | None, limit: int
) -> list[Listed]:
    order = _ORDERS[sort]
    if sort == "updated_at" and search.updated_since is not None:
        after = after or (search.updated_since, 0)
    if sort == "promised_at" and not search.period.is_everything:
        # No promise comes before its order.
        after = after or (search.period.start, 0)

    def sorted_from(*conditions: _Condition) -> list[Listed]:
        return _listed(connection, order, order.unindexed().first(limit, after, *conditions))

    if search == Search(search.status):
        return _listed(connection, order, _in_order(order, search.status, after, limit))
    narrowest, *_ = _filters(search)
    if narrowest == "agent":
        # An agent's alerts have an index in the order of each sort.
        theirs = _filters(search, indexed=narrowest).values()
        return _listed(connection, order, order.first(limit, after, *theirs))
    if further := _LOOK_AHEAD.get(narrowest):
        if narrowest == "ordered_at" and after is None and not order.indexed_by_status:
            after = _before_period(connection, order, search.period)
        ahead = _in_order(order, search.status, after, limit + further).subquery()
        found = sorted_from(alerts.c.id.in_(select(ahead.c.id)), *_filters(search).values())
        if len(found) == limit:
            return found
    return sorted_from(*_filters(search, indexed=narrowest).values())


def _before_period(connection: Connection, order: _Order, period: Period) -> Position:
    """Where a period's alerts start in this order. Finding it is quicker than sorting them."""
    edge = (func.max if order.descending else func.min)(_unindexed(order.key))
    key = connection.scalar(select(edge).where(within(alerts.c.ordered_at, period))) or 0
    return (key + 1, 0) if order.descending else (key, 0)


def _in_order(order: _Order, status: Status | None, after: Position | None, limit: int) -> _Query:
    if order.indexed_by_status:
        statuses = [status] if status else get_args(Status)
        heads = (order.first(limit, after, alerts.c.status == each) for each in statuses)
        merged = union_all(*(select(head.subquery()) for head in heads)).subquery()
        return select(merged).order_by(*order.by(merged.c.key, merged.c.id)).limit(limit)
    if status in IN_QUEUE:
        return order.unindexed().first(limit, after, alerts.c.status == status)
    return order.first(limit, after, *_filters(Search(status)).values())


def _filters(search: Search, *, indexed: str | None = None) -> dict[str, _Condition]:
    """By column, the one that usually leaves the fewest alerts first."""

    def column(name: str) -> ColumnElement[Any]:
        return alerts.c[name] if name == indexed else _unindexed(alerts.c[name])

    def equal(*names: str) -> dict[str, _Condition]:
        wanted = {name: getattr(search, name) for name in names}
        return {name: column(name) == value for name, value in wanted.items() if value is not None}

    filters = equal("order_id")
    if search.phone_tail is not None:
        order_id = alerts.c.order_id if indexed == "phone" else column("order_id")
        filters["phone"] = order_id.in_(phones.order_ids(search.phone_tail))
    if search.status in IN_QUEUE:
        filters |= equal("status")
    if not search.period.is_everything:
        filters["ordered_at"] = within(column("ordered_at"), search.period)
    if search.updated_since is not None:
        filters["updated_at"] = column("updated_at") >= search.updated_since
    return filters | equal("agent", "status")


def _unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """The same values, as an expression that no index holds."""
    return column + ("" if isinstance(column.type, Text) else 0)


def _listed(connection: Connection, order: _Order, chosen: _Query) -> list[Listed]:
    ids = chosen.subquery()
    contact = select(orders.c.contact).where(orders.c.order_id == alerts.c.order_id)
    query = select(*alerts.c[*COLUMNS], contact.scalar_subquery(), ids.c.key, ids.c.id)
    query = query.join_from(ids, alerts, alerts.c.id == ids.c.id)
    rows = connection.execute(query.order_by(*order.by(ids.c.key, ids.c.id)))
    return [Listed(Alert(*row[:-3]), row[-3], (row[-2], row[-1])) for row in rows]
