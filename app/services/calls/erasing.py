"""Erasing customers' details: on request, and when they have been kept long enough."""

import time
from collections.abc import Collection

import orjson
from sqlalchemy import Connection

from app.domain import times
from app.domain.contacts import contact_details
from app.domain.text import field_name
from app.domain.times import Instant
from app.services.calls import orders
from app.services.shared import personal_fields
from app.services.shared.installation import Installation
from app.store import clock, erasure, state
from app.store import orders as stored_orders

_AT_ONCE = 500
_SWEEPS_A_TURN = 20
# Between two turns with the write lock, so that checkout gets it.
_PAUSE_SECONDS = 0.02


def erase_on_request(installation: Installation, order_id: str) -> None:
    """Of the order's own fields, only prices and those that are of use to a model are kept."""
    with installation.database.read() as connection:
        sent = orjson.loads(orders.find(connection, order_id).fields or "{}")
    unwanted = personal_fields.of_no_use(installation, map(field_name, sent))
    with installation.database.write() as connection:
        _move_into_contact(connection, order_id, unwanted)
        erasure.erase(connection, [order_id])
    installation.database.forget_old_pages()


def erase_expired_contacts(installation: Installation) -> None:
    with installation.database.read() as connection:
        now = clock.settled(connection, times.now())
    cutoff = now - round(installation.policy.contact_retention_days * times.DAY)
    _sweep_personal_fields(installation, cutoff)
    while True:
        with installation.database.read() as connection:
            expired = erasure.ended_before(connection, cutoff, _AT_ONCE)
        if not expired:
            return
        with installation.database.write() as connection:
            erasure.erase(connection, expired)
        installation.database.forget_old_pages()


def _sweep_personal_fields(installation: Installation, cutoff: Instant) -> None:
    """Moves the personal fields of orders that old into their contact, to be erased with it."""
    database = installation.database
    for _ in range(_SWEEPS_A_TURN):
        with database.read() as connection:
            before = erasure.swept(connection)
            rows, after = erasure.next_to_sweep(connection, before, cutoff, _AT_ONCE)
        if after == before:
            return
        keys = {row.order_id: orjson.loads(row.fields).keys() for row in rows}
        name_of = {key: field_name(key) for key in set().union(*keys.values())}
        personal = personal_fields.personal(installation, name_of.values())
        with database.write() as connection:
            for order_id, theirs in keys.items() if personal else ():
                if any(name_of[key] in personal for key in theirs):
                    _move_into_contact(connection, order_id, personal)
            state.change(connection, swept_through=after.through, swept_id=after.last_id)
        time.sleep(_PAUSE_SECONDS)


def _move_into_contact(connection: Connection, order_id: str, names: Collection[str]) -> None:
    order = stored_orders.order_of(orders.find(connection, order_id))
    moved = {key: order.fields.pop(key) for key in list(order.fields) if field_name(key) in names}
    if moved:
        contact = stored_orders.as_json(contact_details(order.contact or {}, moved))
        fields = orjson.dumps(order.fields).decode()
        stored_orders.amend(connection, order_id, fields=fields, contact=contact)
