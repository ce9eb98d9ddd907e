"""Reading an order from checkout, by the schema of the model that will score it."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from app.domain import text, times
from app.domain.contacts import contact_details, is_personal
from app.domain.orders import Order
from app.domain.policy import Policy
from app.domain.times import Instant
from app.errors import BadInput, TooLarge
from app.ml.data.schema import Field
from app.ml.registry.manifest import Manifest
from app.services.shared.order_schema import MOST_BYTES, MOST_FIELDS, order_type

# Far past anything real, and small enough for the model's 32-bit arithmetic.
_LARGEST = 1e15


class Intake:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._validate = TypeAdapter(order_type(manifest)).validator.validate_python
        self._names = [field.name for field in manifest.fields]
        self._known = {"order_id", "ordered_at", "promised_at", "contact", "costs", *self._names}
        self._times = [field.name for field in manifest.fields if field.kind == "time"]
        self._spellings: dict[str, dict[Any, Any]] = {name: {} for name in self._names}
        """Known categories by the text that checkout has used for them."""
        self._ranges = {field.name: field.usual_range() for field in manifest.fields}

    def read(self, sent: Any, policy: Policy, now: Instant, *, needs_id: bool = True) -> Order:
        has_extras = isinstance(sent, dict) and not self._known.issuperset(sent)
        try:
            values = self._validate(self._renamed(sent) if has_extras else sent)
        except ValidationError as error:
            raise BadInput.of(error.errors(include_input=False)) from None

        sent_id = values.pop("order_id", None)
        order_id = "" if sent_id is None else text.order_id(sent_id)
        if needs_id and not order_id:
            raise BadInput.at("order_id", "Field required, unless this is a dry run")
        contact = values.pop("contact", None)
        prices = (
            _own_prices(values.pop("costs"), policy) if type(values.get("costs")) is dict else None
        )
        if contact or has_extras:
            contact = contact_details(contact or {}, self._take_personal(values))

        if len(orjson.dumps(values)) + (len(orjson.dumps(contact)) if contact else 0) > MOST_BYTES:
            raise TooLarge(f"An order may be at most {MOST_BYTES // 1024} KiB.")
        ordered_at, promised_at = self._read_times(values, policy.timezone, now)
        return Order(
            order_id=order_id,
            ordered_at=ordered_at,
            promised_at=promised_at,
            fields=values,
            contact=contact or None,
            prices=prices,
        )

    def columns(
        self, orders: Sequence[Order], zone: str
    ) -> tuple[dict[str, Any], dict[int, list[str]]]:
        """The orders as the model takes them, and their warnings by position.

        `zone` is the one that the orders were read in.
        """
        columns: dict[str, Any] = {
            "ordered_at": [order.ordered_at for order in orders],
            "promised_at": [order.promised_at for order in orders],
        }
        warnings: dict[int, list[str]] = {}
        rows = [order.fields for order in orders]
        for field in self._manifest.fields:
            name = field.name
            sent = map(itemgetter(name), rows)
            if field.kind == "category":
                seen = self._spellings[name]
                columns[name] = column = list(map(seen.get, sent))
                for n in [n for n, known in enumerate(column) if known is None]:
                    column[n] = spelt = field.canonical(value := rows[n][name])
                    if spelt is not None and spelt not in field.shares:
                        warnings.setdefault(n, []).append(
                            f"{name}: training never saw {value!r:.200}"
                        )
                    elif isinstance(value, str) and spelt and _is_worth_keeping(value, seen, field):
                        seen[value] = spelt
                continue
            if field.kind == "time":
                columns[name] = [value and times.parse_time(value, zone) for value in sent]
                continue
            columns[name] = numbers = list(sent)
            least, greatest = self._ranges[name]
            for n, v in enumerate(numbers):
                if v is not None and not least <= v <= greatest:
                    numbers[n] = max(-_LARGEST, min(v, _LARGEST))
                    seen_range = f"{field.percentiles[0]:g} to {field.percentiles[-1]:g}"
                    warning = f"{name}: {v:g} is far outside what training saw ({seen_range})"
                    warnings.setdefault(n, []).append(warning)
        return columns, warnings

    def row(self, order: Order, zone: str) -> dict[str, Any]:
        """One order as the model takes it."""
        return {name: column[0] for name, column in self.columns([order], zone)[0].items()}

    def _renamed(self, sent: dict[str, Any]) -> dict[str, Any]:
        """`Distance KM` is `distance_km` here as it is in a file."""
        if len(sent) > MOST_FIELDS:
            raise TooLarge(f"An order may have at most {MOST_FIELDS} fields; this has {len(sent)}.")
        renamed = dict(sent)
        for key in sent.keys() - self._known:
            if len(key) > text.LONGEST_NAME or not key.isprintable():
                raise BadInput.at(
                    ascii(key[:50]), "a field's name must be short, printable UTF-8 text"
                )
            if (name := text.field_name(key)) in self._known and name not in renamed:
                renamed[name] = renamed.pop(key)
        return renamed

    def _take_personal(self, values: dict[str, Any]) -> dict[str, Any]:
        extras = [name for name in values if name not in self._known]
        return {name: values.pop(name) for name in extras if is_personal(name, values[name])}

    def _read_times(
        self, values: dict[str, Any], zone: str, now: Instant
    ) -> tuple[Instant, Instant | None]:
        ordered_at, promised_at = now, None
        try:
            if (sent := values.get(name := "ordered_at")) is not None:
                ordered_at = times.parse_past(sent, zone, now)
            if (sent := values.get(name := "promised_at")) is not None:
                promised_at = times.parse_promise(
                    sent, zone, ordered_at, midnight_is_date=self._manifest.date_promises
                )
            for name in self._times:
                if values[name] is not None:
                    times.parse_time(values[name], zone)
        except ValueError as error:
            raise BadInput.at(name, str(error)) from None
        return ordered_at, promised_at


def _own_prices(sent: dict[str, float | None], policy: Policy) -> dict[str, float] | None:
    prices = {name: price for name, price in sent.items() if price is not None}
    own = policy.with_prices(prices)
    if own.cost_fn <= own.cost_tp:
        raise BadInput.at("costs", "cost_fn must exceed cost_tp, or no alert could ever pay")
    return prices or None


def _is_worth_keeping(spelling: str, kept: dict[Any, Any], field: Field) -> bool:
    """Only a few spellings of each category are kept, so that no caller can fill the memory."""
    return len(spelling) <= text.LONGEST_NAME and len(kept) < 3 * len(field.shares)
