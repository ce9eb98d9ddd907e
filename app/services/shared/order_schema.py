"""The type of an order for one model: what validates /predict, and what /docs shows."""

from collections.abc import Callable
from typing import Annotated, Any, NotRequired, cast

from pydantic import ConfigDict, Field, GetPydanticSchema, TypeAdapter, WrapValidator, with_config
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict

from app.domain import times
from app.domain.costs import Price
from app.domain.text import STORABLE
from app.errors import BadInput
from app.ml.registry.manifest import Manifest

MOST_BYTES = 64 * 1024
MOST_FIELDS = 256
MOST_IN_BATCH = 10_000


def one_of(*choices: CoreSchema, message: str) -> Any:
    """A union that fails with one plain message, in place of one for each of its members."""
    union = core_schema.union_schema(
        list(choices), mode="left_to_right", custom_error_type="value", custom_error_message=message
    )
    return Annotated[Any, GetPydanticSchema(lambda _type, _handler: union)]


_WHOLE = core_schema.int_schema(strict=True, gt=-(2**63), lt=2**63)
OrderId = one_of(
    core_schema.str_schema(
        strict=True, pattern=r"^\s*[^\s\x00-\x1f][^\x00-\x1f]*$", max_length=200
    ),
    _WHOLE,
    message="must be text of 1 to 200 characters with no control characters, or a whole number",
)
Scalar = one_of(
    core_schema.str_schema(strict=True, pattern=STORABLE),
    _WHOLE,
    core_schema.float_schema(strict=True, allow_inf_nan=False),
    core_schema.bool_schema(strict=True),
    core_schema.none_schema(),
    message="must be valid UTF-8 text with no NUL, a finite number, true, false or null",
)
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Time = Annotated[
    str, Field(strict=True, max_length=64, description="ISO 8601. With no offset, business time")
]
Key = Annotated[str, Field(pattern=STORABLE, max_length=200)]
Contact = Annotated[
    dict[Key, Scalar],  # type: ignore[valid-type]
    Field(max_length=32, description="For agents, such as name and phone. Never a feature"),
]


@with_config(ConfigDict(extra="forbid", strict=True))
class OwnPrices(TypedDict, total=False):
    """The order's own prices. Those that are missing are the policy's."""

    cost_fp: Price | None
    cost_fn: Price | None
    cost_tp: Price | None


def _prices_or_plain_field(sent: Any, as_prices: Callable[[Any], Any]) -> Any:
    """A business may have an ordinary field that is also called `costs`."""
    return as_prices(sent) if isinstance(sent, dict) else _SCALAR.validate_python(sent)


_SCALAR: TypeAdapter[Any] = TypeAdapter(Scalar)
_Costs = Annotated[OwnPrices | None, WrapValidator(_prices_or_plain_field)]
_TYPES: dict[str, Any] = {"number": Number | None, "category": Scalar, "time": Time | None}


def order_type(manifest: Manifest) -> Any:
    members = {
        "order_id": NotRequired[OrderId | None],
        "ordered_at": NotRequired[Time | None],
        "promised_at": Time if manifest.needs_promise else NotRequired[Time | None],
        "costs": NotRequired[_Costs],
        **{field.name: _TYPES[field.kind] for field in manifest.fields},
        "contact": NotRequired[Contact | None],
    }
    typed = cast(Any, TypedDict)("Order", members, extra_items=Scalar)
    typed.__doc__ = (
        "Flat JSON. Each of the model's fields must be present, with null for unknown. Other "
        "fields are stored for the next model. `order_id` is required unless it is a dry run."
    )
    return with_config(ConfigDict(extra="allow"))(typed)


def example_order(manifest: Manifest) -> dict[str, Any]:
    """A typical order, placed now."""
    promise = times.now() + (manifest.usual_window or times.DAY)
    return {
        "order_id": "A-1001",
        "promised_at": promise_text(promise - promise % times.MINUTE, manifest, manifest.timezone),
        **{field.name: field.example() for field in manifest.fields},
    }


def promise_text(promise: times.Instant, manifest: Manifest, zone: str) -> str:
    if manifest.date_promises:
        return times.local_day(promise, zone).isoformat()
    return times.to_text(promise)


def read_watermark(sent: str | None, zone: str) -> times.Instant | None:
    with BadInput.naming("complete_through"):
        return None if sent is None else times.parse_past(sent, zone, times.now())
