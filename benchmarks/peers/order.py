"""What every peer accepts, how it becomes features, and what the peer answers."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel

ZONE = ZoneInfo("America/Sao_Paulo")
THRESHOLD = 8_000 / (8_000 + 50_000)

CATEGORIES = [
    "seller_id",
    "origin_state",
    "destination_state",
    "product_category",
    "payment_method",
]
NUMBERS = [
    "destination_postcode",
    "distance_km",
    "weight_kg",
    "volume_l",
    "item_count",
    "seller_count",
    "order_value",
    "shipping_fee",
]
FEATURES = [*CATEGORIES, *NUMBERS, "promise_days", "hour", "weekday"]
UNKNOWN = -1


class Order(BaseModel):
    order_id: str
    ordered_at: AwareDatetime
    promised_at: date
    seller_id: str
    origin_state: str
    destination_state: str
    destination_postcode: int
    product_category: str | None
    payment_method: str | None
    distance_km: float | None
    weight_kg: float
    volume_l: float
    item_count: int
    seller_count: int
    order_value: float
    shipping_fee: float

    def categories(self) -> list[str]:
        return [getattr(self, name) or "" for name in CATEGORIES]

    def numbers(self) -> list[float | None]:
        local = self.ordered_at.astimezone(ZONE)
        promise_days = (self.promised_at - local.date()).days
        own = [getattr(self, name) for name in NUMBERS]
        return [*own, promise_days, local.hour, local.weekday()]


class Batch(BaseModel):
    orders: list[Order]


class Encoder:
    """The pipeline's first step as dictionary look-ups, for the peers that do without pandas."""

    def __init__(self, folder: Path) -> None:
        categories = json.loads((folder / "categories.json").read_text())
        self._codes = [{value: code for code, value in enumerate(known)} for known in categories]

    def __call__(self, orders: Sequence[Order]) -> NDArray[np.float32]:
        return np.array([self._row(order) for order in orders], dtype=np.float32)

    def _row(self, order: Order) -> list[float | None]:
        pairs = zip(self._codes, order.categories(), strict=True)
        return [*(codes.get(value, UNKNOWN) for codes, value in pairs), *order.numbers()]


def decisions(orders: Sequence[Order], probabilities: Sequence[float]) -> list[dict[str, Any]]:
    return [
        {"order_id": order.order_id, "late_probability": p, "alert": p >= THRESHOLD}
        for order, p in zip(orders, probabilities, strict=True)
    ]
