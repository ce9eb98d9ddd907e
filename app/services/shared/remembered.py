"""The options that a file has needed, for the next file with the same headers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import TypeVar

from pydantic import BaseModel

from app.domain import times
from app.domain.text import field_name
from app.errors import BadInput
from app.files.table import Table
from app.services.shared.bodies import Upload, UploadOptions
from app.services.shared.installation import Installation
from app.store import file_options

Argument = TypeVar("Argument")
Result = TypeVar("Result")

# These say something of one export only. Bad rows must never be left out without a fresh yes.
_NOT_REMEMBERED = {"as_of": None, "skip_bad_rows": False}


class Remembered(BaseModel):
    options: UploadOptions = UploadOptions()
    drop: list[str] = []
    is_confirmed: bool = False
    """Whether a person has checked every core column, and not only those that were missing."""


def open_table(installation: Installation, upload: Upload) -> tuple[Table, Remembered | None]:
    """The table under its own headers, and what is remembered of such files.

    Headers cannot be read without the right encoding, so the remembered encodings are tried too.
    """
    with installation.database.read() as connection:
        stored = file_options.everything(connection)
    known = {headers: Remembered.model_validate_json(text) for headers, text in stored.items()}

    def read(encoding: str | None) -> tuple[Table, Remembered | None]:
        options = UploadOptions(encoding=encoding, skip_bad_rows=upload.options.skip_bad_rows)
        table = replace(upload, options=options).table(installation.policy.timezone)
        return table, known.get(_hash_of(headers_of(table)))

    try:
        return read(upload.options.encoding)
    except BadInput as error:
        if error.extras.get("question", {}).get("option") != "encoding" or upload.options.encoding:
            raise
        for encoding in {each.options.encoding for each in known.values()} - {None}:
            with suppress(BadInput):
                table, found = read(encoding)
                if found and found.options.encoding == encoding:
                    return table, found
        raise


def remember(installation: Installation, headers: list[str], choices: Remembered) -> None:
    """Call this once the file has been read with these choices."""
    lasting = Remembered(
        options=choices.options.model_copy(update=_NOT_REMEMBERED),
        drop=choices.drop,
        is_confirmed=choices.is_confirmed,
    )
    with installation.database.write() as connection:
        file_options.put(connection, _hash_of(headers), lasting.model_dump_json(), times.now())


def using_memory(
    installation: Installation,
    use_case: Callable[[Installation, Upload, Argument], Result],
    upload: Upload,
    argument: Argument,
) -> tuple[Result, UploadOptions]:
    """Runs a use case on a file, and also returns the options that the file was read with.

    Remembered options are tried before a question is asked, and first answers are remembered.
    """
    has_answers = upload.options != UploadOptions()
    try:
        result = use_case(installation, upload, argument)
    except BadInput as error:
        may_help = "question" in error.extras and not has_answers
        if not (known := open_table(installation, upload)[1] if may_help else None):
            raise
        upload = replace(upload, options=known.options)
        return use_case(installation, upload, argument), known.options
    if has_answers:
        table, known = open_table(installation, upload)
        if known is None:
            remember(installation, headers_of(table), Remembered(options=upload.options))
    return result, upload.options


def headers_of(table: Table) -> list[str]:
    return list(dict.fromkeys(filter(None, map(table.header, table.names))))


def _hash_of(headers: list[str]) -> str:
    """The same for headers in another order, or in another letter case."""
    return sha256("\n".join(sorted(map(field_name, headers))).encode()).hexdigest()
