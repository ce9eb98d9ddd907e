"""Sending a history's orders, events and outcomes to a running service, in their own order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from app.client.order_system import OrderSystem
from app.domain import times
from app.domain.lateness import ENDED
from app.domain.period import Period
from app.domain.progress import Progress
from app.errors import BadInput, NoModel
from app.files.events import read_events
from app.ml.data.history import History
from app.ml.data.schema import CORE, Field
from app.ml.reading.event_columns import events_in_columns
from app.ml.reading.histories import read_orders
from app.services.shared.bodies import Upload
from app.services.shared.installation import NO_MODEL

_LONGEST_TICK = times.HOUR
_ROWS_A_REQUEST = 100_000


class FeedSender:
    """Posts each outcome and event once, when its time has come."""

    def __init__(
        self, service: OrderSystem, orders: pl.DataFrame, events: pl.DataFrame | None
    ) -> None:
        """With no `events`, the events' watermark is left alone."""
        self._service = service
        self._outcomes = orders.with_columns(at=ENDED).drop_nulls("at").sort("at")
        self._events = None if events is None else events.sort("at")

    def add(self, orders: pl.DataFrame, events: pl.DataFrame) -> None:
        more = FeedSender(self._service, orders, events)
        self._outcomes = pl.concat([self._outcomes, more._outcomes]).sort("at")
        self._events = pl.concat(
            [each for each in (self._events, events) if each is not None]
        ).sort("at")

    def post_through(self, now: times.Instant) -> None:
        """Events go first, because the outcomes' watermark takes the next snapshot."""
        if self._events is not None:
            due, self._events = _split(self._events, now)
            for some, watermark in _requests(due, now):
                sent = some.with_columns(Field(name="at", kind="time").as_sent())
                self._service.post_events(sent.to_dicts(), watermark)
        due, self._outcomes = _split(self._outcomes, now)
        for some, watermark in _requests(due, now):
            self._service.post_outcomes(outcomes_of(some), watermark)


def _split(rows: pl.DataFrame, now: times.Instant) -> tuple[pl.DataFrame, pl.DataFrame]:
    count = rows["at"].search_sorted(now, side="right")
    return rows[:count], rows[count:]


def _requests(
    rows: pl.DataFrame, now: times.Instant
) -> Iterator[tuple[pl.DataFrame, times.Instant | None]]:
    """The rows in parts, of which only the last moves the watermark."""
    for start in range(0, max(rows.height, 1), _ROWS_A_REQUEST):
        is_last = start + _ROWS_A_REQUEST >= rows.height
        yield rows.slice(start, _ROWS_A_REQUEST), now if is_last else None


def replay_file(
    service: OrderSystem,
    upload: Upload,
    events: Upload | None,
    start: str | None,
    until: str | None,
    progress: Progress,
) -> pl.DataFrame:
    """The file is read as the service's model needs it, by default in the service's time zone."""
    schema = service.order_schema()
    if "x-fields" not in schema:
        raise NoModel(NO_MODEL)
    table = upload.table(schema["x-timezone"])
    table.require(CORE[:4], "A replay needs the times of each order.")
    fields = [Field(name=name, **form) for name, form in schema["x-fields"].items()]
    dates = schema["x-date-promises"]
    history = read_orders(table, fields, table.options, date_promises=dates, needs_promise=True)
    history = replace(history, events=events_in_columns(table, history))
    if events:
        added = read_events(events.table(history.timezone))
        history = replace(history, events=pl.concat([history.events, added]))
    # Orders between two snapshots cannot learn from each other, so they may go as one batch.
    tick = min(schema["x-snapshot-step"] or _LONGEST_TICK, _LONGEST_TICK)
    return _replay(service, history, Period.until(start, until, history.timezone), tick, progress)


def _replay(
    service: OrderSystem,
    history: History,
    period: Period,
    tick_length: int,
    progress: Progress,
) -> pl.DataFrame:
    """Returns each order's `order_id`, `late_probability` and `alert`."""
    frame = history.frame.sort("ordered_at", maintain_order=True)
    placed = frame.filter(pl.col("ordered_at").is_between(period.start, period.end, closed="left"))
    if placed.is_empty() or history.watermark is None:
        raise BadInput("No order was placed in that period; choose another --from or --until.")
    end = min(period.end, history.watermark, times.now())
    earlier = frame.filter(pl.col("ordered_at") < period.start)
    still_open = earlier.filter(ENDED.is_null() | (period.start < ENDED))
    ending = pl.concat([still_open, placed])

    # Post an empty outcome for each, so that the live watermark applies to it.
    news = [{"order_id": order_id, "delivered_at": None} for order_id in still_open["order_id"]]
    service.post_outcomes(news, complete_through=None)
    theirs = history.events.join(pl.concat([still_open, placed]), on="order_id", how="semi")
    feed, results = FeedSender(service, ending, theirs if history.events.height else None), []
    for tick, orders in _by_tick(placed, history.fields, tick_length):
        feed.post_through(min(tick, end))
        for order, result in zip(orders, service.predict(orders), strict=True):
            if "error" in result:
                raise BadInput(
                    f"Order {order['order_id']} was refused: {result['error']['detail']}"
                )
            results.append((result["order_id"], result["late_probability"], result["alert"]))
        progress("Replaying", len(results) / placed.height)
    feed.post_through(end)
    return pl.DataFrame(results, ["order_id", "late_probability", "alert"], orient="row")


def orders_of(frame: pl.DataFrame, fields: Sequence[Field]) -> list[dict[str, Any]]:
    """As checkout would send them."""
    core = [Field(name=name, kind="time") for name in ("ordered_at", "promised_at")]
    return frame.select("order_id", *(field.as_sent() for field in (*core, *fields))).to_dicts()


def outcomes_of(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return [
        {"order_id": order_id, "delivered_at": times.to_text(delivered_at)}
        if delivered_at
        else {"order_id": order_id, "cancelled_at": times.to_text(cancelled_at)}
        for order_id, delivered_at, cancelled_at in zip(
            frame["order_id"], frame["delivered_at"], frame["cancelled_at"], strict=True
        )
    ]


def _by_tick(
    frame: pl.DataFrame, fields: Sequence[Field], length: int
) -> Iterator[tuple[int, list[Any]]]:
    for some in frame.iter_slices():
        ticks = defaultdict(list)
        for ordered_at, order in zip(some["ordered_at"], orders_of(some, fields), strict=True):
            ticks[ordered_at - ordered_at % length].append(order)
        yield from ticks.items()
