"""What the commands share: their file options, and the installation that they act on."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from app.services.bodies import Upload
    from app.services.installation import Installation
    from app.settings import Settings


def option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


File = Annotated[Path, typer.Argument(help="CSV, TSV, Excel, Parquet or JSON Lines.")]
Json = Annotated[bool, option("Print one JSON document and nothing else.", "--json")]
Until = Annotated[str | None, option("Stop before this date or time.", metavar="DATE")]
Predictions = Annotated[Path | None, option("Write each order's probability here.", metavar="OUT")]
Drop = Annotated[list[str] | None, option("Leave a column out. Repeatable.", metavar="COLUMN")]

Timezone = Annotated[
    str | None, option("Business time zone. Default: the policy's.", metavar="NAME")
]
Column = Annotated[
    list[str] | None, option('Rename a header: ordered_at="Ngày đặt".', metavar="NAME=HEADER")
]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, option("How to read 03/04/2026.")]
Decimal = Annotated[Literal["point", "comma"] | None, option("The decimal mark, to read 8.000.")]
Encoding = Annotated[
    str | None, option("If the text is not UTF-8, such as cp1258.", metavar="NAME")
]
AsOf = Annotated[str | None, option("When the file was exported.", metavar="TIME")]
SkipBadRows = Annotated[bool, option("Count bad rows, in place of stopping.", "--skip-bad-rows")]


def upload(path: Path, given: Mapping[str, Any]) -> "Upload":
    """The file, with the file options among a command's parameters."""
    from app.services.bodies import MOST_ROWS_IN_A_FILE, Upload, UploadOptions, validated

    options = {name: given[name] for name in UploadOptions.model_fields if given.get(name)}
    return Upload(path, None, validated(UploadOptions, options), MOST_ROWS_IN_A_FILE)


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
    from app.services.installation import Installation

    return Installation(settings()) if create else Installation.to_read(settings())


def user() -> str:
    import getpass

    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        return "command line"
