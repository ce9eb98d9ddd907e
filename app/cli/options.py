"""What the commands share: their file options, and the installation that they act on."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

if TYPE_CHECKING:
    from app.services.shared.bodies import Upload
    from app.services.shared.installation import Installation
    from app.settings import Settings


def option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


File = Annotated[Path, typer.Argument(help="CSV, TSV, Excel, Parquet or JSON Lines.")]
Json = Annotated[bool, option("Print one JSON document and nothing else.", "--json")]
Until = Annotated[str | None, option("Stop before this date or time.", metavar="DATE")]
Predictions = Annotated[Path | None, option("Write each order's probability here.", metavar="OUT")]
Drop = Annotated[list[str] | None, option("Leave a column out. Repeatable.", metavar="COLUMN")]

Command = TypeVar("Command", bound=Callable[..., None])


def _file_options(
    *,
    timezone: Annotated[
        str | None, option("Business time zone. Default: the policy's.", metavar="NAME")
    ] = None,
    column: Annotated[
        list[str] | None, option('Rename a header: ordered_at="Ngày đặt".', metavar="NAME=HEADER")
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, option("How to read 03/04/2026.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, option("The decimal mark, to read 8.000.")
    ] = None,
    encoding: Annotated[
        str | None, option("If the text is not UTF-8, such as cp1258.", metavar="NAME")
    ] = None,
    as_of: Annotated[str | None, option("When the file was exported.", metavar="TIME")] = None,
    skip_bad_rows: Annotated[
        bool, option("Count bad rows, in place of stopping.", "--skip-bad-rows")
    ] = False,
    category: Annotated[
        list[str] | None,
        option("Read a column as a category, whatever its name. Repeatable.", metavar="COLUMN"),
    ] = None,
    durations: Annotated[
        Literal["minutes", "hours", "days"] | None,
        option("promised_at and delivered_at hold the time since ordered_at."),
    ] = None,
) -> None:
    """Only its signature is used."""


def reads_a_file(command: Command) -> Command:
    """Gives the command the file options, which it receives in its last parameter, a `**`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_file_options).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= _file_options.__annotations__
    return command


def upload(path: Path, file_options: Mapping[str, Any]) -> "Upload":
    from app.services.shared.bodies import MOST_ROWS_IN_A_FILE, Upload, UploadOptions, validated

    given = {name: value for name, value in file_options.items() if value}
    return Upload(path, None, validated(UploadOptions, given), MOST_ROWS_IN_A_FILE)


def history_upload(path: Path, events: Path | None, file_options: Mapping[str, Any]) -> "Upload":
    return (
        _one_of_two(path, file_options, is_events=False) if events else upload(path, file_options)
    )


def events_upload(path: Path | None, file_options: Mapping[str, Any]) -> "Upload | None":
    return _one_of_two(path, file_options, is_events=True) if path else None


def _one_of_two(path: Path, file_options: Mapping[str, Any], *, is_events: bool) -> "Upload":
    """`--column` for `event` or `at` is for the events, and for `order_id` is for either file."""
    from app.domain.text import field_name

    renames, ids = [], []
    for rename in file_options["column"] or ():
        name, _, header = rename.partition("=")
        if field_name(name) == "order_id" and header:
            ids.append(header)
        elif (field_name(name) in ("event", "at")) == is_events:
            renames.append(rename)
    return replace(upload(path, {**file_options, "column": renames}), id_headers=tuple(ids))


def settings() -> "Settings":
    from pydantic import ValidationError

    from app.errors import BadInput
    from app.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        raise BadInput.of(error.errors(), within=["settings"]) from None


def installation(*, create: bool = True) -> "Installation":
    """A command that only reads leaves no new database behind in the folder where it ran."""
    from app.services.shared.installation import Installation

    return Installation.open(settings()) if create else Installation.open_to_read(settings())


def user() -> str:
    import getpass

    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        return "command line"
