"""Everything that latecall refuses or fails to do, each under a stable name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from typing_extensions import TypedDict


class Fault(TypedDict):
    """One wrong value: where it is, and what is wrong with it."""

    loc: list[str | int]
    msg: str


class LatecallError(Exception):
    """`detail` says what to do about it; `extras` are further members of the problem document."""

    slug: ClassVar[str] = "internal-error"
    status: ClassVar[int] = 500

    def __init__(self, detail: str, **extras: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.extras = extras

    def problem(self) -> dict[str, Any]:
        """The RFC 9457 document."""
        return {
            "type": f"urn:latecall:{self.slug}",
            "title": self.slug.replace("-", " ").capitalize(),
            "status": self.status,
            "detail": self.detail,
            **self.extras,
        }


class BadInput(LatecallError):
    slug, status = "invalid-input", 422

    @classmethod
    def at(cls, field: str, message: str) -> "BadInput":
        return cls.of([{"loc": [field], "msg": message}])

    @classmethod
    @contextmanager
    def naming(cls, field: str) -> Iterator[None]:
        """A ValueError in this block is that field's fault."""
        try:
            yield
        except ValueError as error:
            raise cls.at(field, str(error)) from None

    @classmethod
    def of(cls, faults: Sequence[Fault | Any], within: Sequence[str | int] = ()) -> "BadInput":
        """From our own faults, or from the `errors()` of a Pydantic validation."""
        errors = [
            Fault(
                loc=[_printable(part) for part in (*within, *fault["loc"])],
                msg=_printable(fault["msg"].removeprefix("Value error, ")),
            )
            for fault in faults[:_MOST_FAULTS]
        ]
        detail = "; ".join(
            f"{'.'.join(map(str, error['loc']))}: {error['msg']}".removeprefix(": ")
            for error in errors
        )
        return cls(detail, errors=errors)


class Unauthenticated(LatecallError):
    slug, status = "unauthenticated", 401


class Forbidden(LatecallError):
    slug, status = "forbidden", 403


class NotFound(LatecallError):
    slug, status = "not-found", 404


class MethodNotAllowed(LatecallError):
    slug, status = "method-not-allowed", 405


class TooSlow(LatecallError):
    slug, status = "request-too-slow", 408


class Conflict(LatecallError):
    slug, status = "conflict", 409


class OrderConflict(Conflict):
    slug = "order-conflict"


class ModelRefused(Conflict):
    slug = "model-refused"


class TooLarge(LatecallError):
    slug, status = "too-large", 413


class Unavailable(LatecallError):
    """Nothing was acknowledged, and the same request may be sent again."""

    slug, status = "storage-unavailable", 503


class Overloaded(Unavailable):
    slug = "overloaded"


class NoModel(Unavailable):
    slug = "no-model"


_MOST_FAULTS = 20


def _printable(part: Any) -> Any:
    """A message quotes the input, which may be huge or hold text that cannot be encoded."""
    return part[:300].encode(errors="backslashreplace").decode() if isinstance(part, str) else part
