"""Erasing customers' details: on request, and when they have been kept long enough."""

from app.domain import times
from app.services.calls import orders
from app.services.shared.installation import Installation
from app.store import erasure

_AT_ONCE = 500


def erase_on_request(installation: Installation, order_id: str) -> None:
    with installation.database.write() as connection:
        orders.find(connection, order_id)
        erasure.erase(connection, [order_id])
    installation.database.forget_old_pages()


def erase_expired_contacts(installation: Installation) -> None:
    cutoff = times.now() - round(installation.policy.contact_retention_days * times.DAY)
    while True:
        with installation.database.read() as connection:
            expired = erasure.ended_before(connection, cutoff, _AT_ONCE)
        if not expired:
            return
        with installation.database.write() as connection:
            erasure.erase(connection, expired)
        installation.database.forget_old_pages()
