"""Which kind of file this is, going by its content."""

import re
from pathlib import Path

from app.errors import BadInput
from app.files import questions
from app.files.delimited import read_delimited
from app.files.options import FileOptions
from app.files.parquet import read_parquet
from app.files.records import read_json
from app.files.sheet import Sheet
from app.files.workbook import read_workbook

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_KINDS = {
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x1f\x8b": "a compressed file",
    b"Rar!": "a compressed file",
    b"7z\xbc\xaf": "a compressed file",
    b"SQLite format": "a database",
    **{bytes([0x80, protocol]): "a pickle, such as a saved model" for protocol in range(2, 6)},
}
# JSON under one or two stray lines is still taken for JSON, so that the error names those lines.
_JSON = re.compile(r'\s*(?:\{|\[\s*[{\]])|(?:.*\n){1,2}\{"')
_WANTED = "Save the table as CSV, TSV, Excel, Parquet or JSON Lines."


def read_sheet(path: Path, options: FileOptions, max_rows: int) -> Sheet:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1"):
        return read_parquet(path, max_rows)
    if start.startswith(_WORKBOOKS):
        return read_workbook(path.read_bytes(), options, max_rows)
    for signature, kind in _OTHER_KINDS.items():
        if start.startswith(signature):
            raise BadInput(f"The file is {kind}. {_WANTED}")
    text = _read_text(path, options.encoding or "utf-8")
    if not re.search(r"\S", text):
        raise BadInput("The file is empty. Export it again.")
    if re.match(r"\s*<[!?a-zA-Z]", text):
        raise BadInput(f"The file is a web page or XML, whatever its name says. {_WANTED}")
    if _JSON.match(text):
        return read_json(text, max_rows)
    return read_delimited(text, options, max_rows)


def _read_text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise _wrong_encoding(f"There is no encoding called {encoding!r}") from None
    except UnicodeError as error:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            where = f" (see line {len((error.object[: error.start] + b'.').splitlines())})"
        raise _wrong_encoding(f"The file is not {encoding} text{where}") from None
    if "\x00" in text[:8]:
        raise _wrong_encoding(f"The file is not {encoding} text")
    return text


def _wrong_encoding(cause: str) -> BadInput:
    return BadInput(
        f"{cause}. Save it as CSV UTF-8. Or name its encoding, such as --encoding cp1258 "
        "(Vietnamese Windows), --encoding cp1252 or --encoding utf-16.",
        question=questions.ENCODING,
    )
