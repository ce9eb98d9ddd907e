"""Why a column of a history was read as it was, or was left out."""

from typing import NamedTuple

_LEAK = "it gives the outcome away: "

# The console translates these, so each has named places for its values, and names no option.
SENTENCES = {
    "order_id": "it names the order",
    "ordered_at": "when the order was placed",
    "promised_at": "the promise",
    "promised_date": "the promise: a date, to the end of its day",
    "delivered_at": "the outcome: when it was delivered",
    "cancelled_at": "the outcome: when it was cancelled",
    "is_late": "the outcome",
    "is_late_unused": "the times say which orders were late",
    "price": "the order's own price: it counts in costs, and no model learns from it",
    "event": "filled in after checkout, so it is the tracking event {event}",
    "numbers": "numbers",
    "numbers_or_codes": "numbers, though they may be codes",
    "times": "dates or times",
    "code": "a code of {digits} digits",
    "values": "{count} different values",
    "known": "as in the current model",
    "dropped": "left out as you asked",
    "not_sent": "the sample order does not have it",
    "empty": "it is empty",
    "constant": "it is the same for every order",
    "only_unknown": "it holds only words for unknown",
    "unreadable": "none of its values can be read",
    "ambiguous": "its values can be read in more than one way",
    "contact": "contact details, which are never learnt from or stored",
    "identifier": "an identifier: nearly every order has its own",
    "row_number": "an identifier: it numbers the rows",
    "nested": "it holds lists or objects, not single values",
    "times_of_day": "times without a date",
    "free_text": "free text",
    "rare": "too few orders have it: {count}",
    "often_omitted": (
        "only {count} of the last {orders} orders have it; send it with every order, as null "
        "where it is unknown"
    ),
    "per_item": (
        "it differs between the rows of {count} orders; to use it, give one value for the whole "
        "order, such as the total"
    ),
    "later_by_name": "by its name, it is filled in after checkout",
    "later_times": "its times fall after checkout",
    "blank_until_delivered": _LEAK + "it is blank until an order is delivered",
    "blank_only_if_late": _LEAK + "it is blank only for late orders",
    "filled_only_if_late": _LEAK + "it is filled in only for late orders",
    "blank_if_late": _LEAK + "it is blank for every late order",
    "filled_if_late": _LEAK + "it is filled in for every late order",
    "blank_only_if_on_time": _LEAK + "it is blank only for orders that were on time",
    "filled_only_if_on_time": _LEAK + "it is filled in only for orders that were on time",
    "filled_if_cancelled": _LEAK + "it is filled in when an order is cancelled",
    "tells_late": _LEAK + "it alone tells which orders were late",
    "varies_only_if_late": _LEAK + "it has one value, except on late orders",
    "tells_delivered": _LEAK + "it tells which orders were delivered",
    "time_taken": _LEAK + "it is the time that delivery took",
    "delay": _LEAK + "it is the delay",
    "follows_time_taken": _LEAK + "it follows the time that delivery took",
    "time_of_delivery": _LEAK + "it is the time of delivery",
    "tells_beside_promise": _LEAK + "beside the promise, it alone tells which orders were late",
}
_FOR_THE_COMMAND_LINE = {
    "numbers_or_codes": '; if so, use --category "{name}"',
    "dropped": " with --drop",
    "not_sent": " (--like)",
    "later_by_name": "; if checkout sends it, keep it with --like or --category",
    "later_times": "; if checkout sends it, keep it with --like",
}


class Why(NamedTuple):
    code: str
    values: dict[str, str]

    def text(self, name: str) -> str:
        sentence = SENTENCES[self.code] + _FOR_THE_COMMAND_LINE.get(self.code, "")
        return sentence.format(name=name, **self.values)


def because(code: str, **values: str | int) -> Why:
    return Why(code, {key: v if isinstance(v, str) else f"{v:,}" for key, v in values.items()})
