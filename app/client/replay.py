"""Sending a history's orders and outcomes to a running service, in the order that they happened."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from app.client.order_system import OrderSystem
from app.domain import times
from app.domain.lateness import ENDED
from app.domain.period import Period
from app.domain.progress import Progress
from app.errors import BadInput, NoModel
from app.ml.data.history import History
from app.ml.data.schema import CORE, Field
from app.ml.reading.histories import read_orders
from app.services.shared.bodies import Upload
from app.services.shared.installation import NO_MODEL

_LONGEST_TICK = times.HOUR
_OUTCOMES_A_REQUEST = 100_000


def replay_file(
    service: OrderSystem, upload: Upload, start: str | None, until: str | None, progress: Progress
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
    ending = pl.concat([still_open, placed]).filter(end >= ENDED).sort(ENDED)

    # Post an empty outcome for each, so that the live watermark applies to it.
    news = [{"order_id": order_id, "delivered_at": None} for order_id in still_open["order_id"]]
    service.post_outcomes(news, complete_through=None)
    sent, results = 0, []
    ended_at = ending.select(ENDED).to_series()
    for tick, orders in _by_tick(placed, history.fields, tick_length):
        known = ended_at.search_sorted(tick, side="right")
        service.post_outcomes(outcomes_of(ending[sent:known]), complete_through=min(tick, end))
        sent = known
        for order, result in zip(orders, service.predict(orders), strict=True):
            if "error" in result:
                raise BadInput(
                    f"Order {order['order_id']} was refused: {result['error']['detail']}"
                )
            results.append((result["order_id"], result["late_probability"], result["alert"]))
        progress("Replaying", len(results) / placed.height)
    for some in ending[sent:].iter_slices(_OUTCOMES_A_REQUEST):
        service.post_outcomes(outcomes_of(some), complete_through=None)
    service.post_outcomes([], complete_through=end)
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
