"""One customer's alerts: those that share a phone number."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from app.domain.alerts import Alert
from app.domain.calls import Seat
from app.domain.phones import SHARED_BY_A_PLACEHOLDER, Phone, country_of, phones_of
from app.domain.policy import Policy
from app.domain.times import Instant, to_text
from app.errors import Conflict
from app.store import alerts, orders, phones

_MOST_NUMBERS = 20


@dataclass(frozen=True)
class Customer:
    alert: Alert
    others: list[Alert]
    """Those that are live, or that closed during a call which is still under way."""

    @classmethod
    def of(cls, connection: Connection, policy: Policy, alert: Alert) -> Self:
        """An order with two numbers joins the alerts of both."""
        country, others = country_of(policy), {}
        contact = orders.contacts(connection, [alert.order_id]).get(alert.order_id)
        numbers = phones_of(contact, country)
        # The loop also visits the numbers that it appends.
        for place, phone in enumerate(numbers):
            if place == _MOST_NUMBERS:
                break
            near = [id_ for id_ in _sharing(connection, phone) if id_ != alert.order_id]
            found = alerts.of_orders(connection, near) if near else []
            at_hand = {each.order_id: each for each in found if each.is_live or each.held_until}
            for order_id, contact in orders.contacts(connection, list(at_hand)).items():
                theirs = phones_of(contact, country)
                if any(each.key == phone.key for each in theirs):
                    others[order_id] = at_hand[order_id]
                    known = {each.key for each in numbers}
                    numbers += [each for each in theirs if each.key not in known]
        return cls(
            alert, sorted(others.values(), key=lambda each: (each.ordered_at, each.order_id))
        )

    @property
    def related(self) -> list[Alert]:
        return [each for each in self.others if each.is_live]

    @property
    def order_ids(self) -> list[str]:
        return [each.order_id for each in (self.alert, *self.others)]

    def held_against(self, seat: Seat, now: Instant) -> Alert | None:
        """An alert by which another agent has this customer."""
        everything = (self.alert, *self.others)
        return next((each for each in everything if each.is_held_against(seat, now)), None)

    def must_be_free_for(self, seat: Seat, now: Instant) -> None:
        """A call that is under way goes on, even if a corrected number has joined two customers."""
        if self.alert.is_held_by(seat, now) or self.alert.is_overtaken(seat):
            return
        if (held := self.held_against(seat, now)) and held is not self.alert:
            raise Conflict(
                f"{held.agent} holds this customer's order {held.order_id!r} until "
                f"{to_text(held.held_until or now)}. Take the next one."
            )


def _sharing(connection: Connection, phone: Phone) -> list[str]:
    """The orders that may have this number. None, if it is a placeholder."""
    found = (
        [] if phone.is_filler else phones.newest(connection, phone.tail, SHARED_BY_A_PLACEHOLDER)
    )
    return [each.order_id for each in found] if len(found) < SHARED_BY_A_PLACEHOLDER else []
