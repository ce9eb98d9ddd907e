"""Request bodies: JSON and uploaded tables. A large one waits in a file, not in memory."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import orjson
import polars as pl
from pydantic import BaseModel, Field, ValidationError

from app.domain import times
from app.domain.text import Name
from app.domain.times import TimeZone
from app.errors import BadInput, TooLarge
from app.files.options import DurationUnit, FileOptions
from app.files.table import Table, read_table

Body = TypeVar("Body", bound=BaseModel)

MOST_ROWS = 5_000_000
MOST_ROWS_IN_A_FILE = 10_000_000
MOST_UPLOAD_BYTES = 100 * 2**20


def read_json(body: bytes, name: str = "body") -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    # orjson refuses a whole body for one NaN or one broken character. The slower standard parser
    # lets them through, so that validation names the field and the rest of a batch is still scored.
    return _parse(_decoded(body), name)


def _decoded(body: bytes) -> str:
    return body.decode("utf-8-sig", errors="surrogateescape")


def _parse(text: str, name: str, object_hook: Callable[[Any], Any] | None = None) -> Any:
    try:
        return json.loads(text, object_hook=object_hook)
    except RecursionError:
        raise BadInput.at(name, "is nested too deeply") from None
    except ValueError as error:
        raise BadInput.at(name, f"is not JSON: {error}") from None


def read_large_json(body: bytes, most_bytes: int) -> Any:
    return read_json(_with_few_values(body, most_bytes))


def _with_few_values(body: bytes, most_bytes: int) -> bytes:
    """Limits the number of values, because `[{},{},…]` takes 25 times its size when parsed.

    A real body has six bytes or more for each value, so the limit does not affect it.
    """
    most = most_bytes // 6
    if len(body) > most and sum(map(body.count, (b",", b"{", b"["))) + body.count(b'"') // 2 > most:
        raise TooLarge(f"The body has over {most:,} names and values. Send less at a time.")
    return body


def parse_by_object(body: Path, take: Callable[[dict[str, Any]], Any]) -> Any:
    """Each JSON object is replaced by what `take` makes of it, as soon as it has been parsed."""
    return _parse(_decoded(_with_few_values(body.read_bytes(), MOST_UPLOAD_BYTES)), "body", take)


def read_body(model: type[Body], body: Path) -> Body:
    return validated(model, read_large_json(body.read_bytes(), MOST_UPLOAD_BYTES))


def validated(model: type[Body], values: Any) -> Body:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise BadInput.of(error.errors(include_input=False)) from None


class UploadOptions(BaseModel, extra="forbid"):
    """What a file cannot say itself: the command line's file options, as form fields."""

    timezone: TimeZone | None = None
    column: list[Name] = Field(default=[], description="Renames a header: ordered_at=Ngày đặt")
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: Name | None = None
    as_of: str | None = None
    skip_bad_rows: bool = False
    category: list[Name] = Field(default=[], description="Reads a column as a category")
    durations: DurationUnit | None = Field(
        default=None, description="promised_at and delivered_at hold the time since ordered_at"
    )

    def for_files(self, usual_zone: str) -> FileOptions:
        zone = self.timezone or usual_zone
        renames = [rename.partition("=") for rename in self.column]
        if not all(ours and theirs for ours, _, theirs in renames):
            raise BadInput.at("column", 'must be NAME=HEADER, such as ordered_at="Ngày đặt"')
        with BadInput.naming("as_of"):
            as_of = times.parse_past(self.as_of, zone, times.now()) if self.as_of else None
        return FileOptions(
            timezone=zone,
            columns={ours.strip(): theirs for ours, _, theirs in renames},
            date_order=self.date_order,
            decimal=self.decimal,
            encoding=self.encoding,
            as_of=as_of,
            skip_bad_rows=self.skip_bad_rows,
            categories=self.category,
            durations=self.durations,
        )


@dataclass(frozen=True)
class Upload:
    """A user's table, sent over HTTP or named on the command line."""

    path: Path
    name: str | None
    options: UploadOptions
    most_rows: int = MOST_ROWS
    id_headers: tuple[str, ...] = ()

    def table(self, usual_zone: str) -> Table:
        options = replace(self.options.for_files(usual_zone), id_headers=self.id_headers)
        return read_table(self.path, options, name=self.name, max_rows=self.most_rows)

    def rows(
        self, usual_zone: str, read: Callable[[Table], pl.DataFrame]
    ) -> tuple[pl.DataFrame, list[str]]:
        """What `read` makes of the table, and the notes. The table's text is then freed."""
        table = self.table(usual_zone)
        return read(table), table.notes
