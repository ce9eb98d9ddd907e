"""What the call centre's screens share: who is at the desk, and what they write."""

from typing import Annotated

from fastapi import Form
from pydantic import AfterValidator

from app.console.protection import cookie
from app.console.visit import Visit
from app.domain.calls import Seat
from app.domain.text import LONGEST_TEXT, Name
from app.services.calls import desk
from app.services.calls.desk import Receipt

DESK = "latecall_desk"
"""A cookie that tells one browser from another. It outlasts the session, as a held call does."""


def _as_typed(sent: str) -> str:
    """A browser sends each line break as two characters."""
    return sent.replace("\r\n", "\n").replace("\0", "").strip()


OrderId = Annotated[Name, Form()]
Note = Annotated[str, Form(), AfterValidator(_as_typed)]


def too_long(note: str) -> bool:
    """Screens check this themselves, so that they can show the note again."""
    return len(note) > LONGEST_TEXT


def seat_of(visit: Visit) -> Seat:
    browser = cookie(visit.request, DESK).replace("\0", "")[:64]
    return Seat(visit.agent or visit.key_name, browser or None)


def receipt(visit: Visit, order_id: str | None) -> Receipt | None:
    return desk.receipt(visit.installation, order_id, seat_of(visit)) if order_id else None
