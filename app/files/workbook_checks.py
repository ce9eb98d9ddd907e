"""What must be known of a workbook before it is parsed: that it fits, and where its errors are."""

import io
import json
import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol

from app.errors import BadInput, TooLarge
from app.files import workbook_trial
from app.files.sheet import HEADER_WITHIN, check_height

_MOST_UNPACKED = 2**30
_MOST_CELLS = 30_000_000
_TRIAL_SECONDS = 60
_CHUNK = 2**22
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c(?=[^<>]* t="e")[^<>]* r="([A-Z]{1,3}\d{1,7})"')
_ODS_ERROR_CELL = b'calcext:value-type="error"'
_TRIM_IT = "Delete the rows and columns beyond the table, or save it as CSV."

Place = tuple[int, int]
"""A cell's row and column, from 0."""


def damaged() -> BadInput:
    return BadInput(
        "The file is not a workbook that can be opened: it is damaged, has a password, or is "
        "another kind of file, such as a ZIP archive. Save the table again as .xlsx or CSV."
    )


def inspect(content: bytes, max_rows: int) -> dict[str, list[Place]]:
    """The sheets that are shown and not empty, each with the places of its error cells.

    The workbook library gives an error such as #N/A as a blank. In delivered_at, that would mean
    that the order never arrived.
    """
    errors = _errors_in_archive(content) if content.startswith(b"PK") else {}
    command = [sys.executable, "-P", workbook_trial.__file__]
    try:
        trial = subprocess.run(command, input=content, capture_output=True, timeout=_TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLarge(f"The workbook takes too long to open. {_TRIM_IT}") from None
    if trial.returncode == workbook_trial.DAMAGED:
        raise damaged()
    if trial.returncode:
        raise TooLarge(f"A sheet spans too many cells to open. {_TRIM_IT}")
    found = json.loads(trial.stdout)
    sizes, errors = found["sizes"], errors | found["errors"]
    if not sizes:
        raise BadInput("The workbook is empty. Export it again.")
    if sum(rows * columns for rows, columns in sizes.values()) > _MOST_CELLS:
        raise TooLarge(f"The workbook spans over {_MOST_CELLS:,} cells, the limit. {_TRIM_IT}")
    check_height(max(rows for rows, _ in sizes.values()) - HEADER_WITHIN, max_rows)
    return {name: errors.get(name, []) for name in sizes}


def _errors_in_archive(content: bytes) -> dict[str, list[Place]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
                raise TooLarge("The workbook unpacks to over 1 GiB, the limit. Save it as CSV.")
            if "xl/workbook.bin" in archive.namelist():
                raise BadInput("The workbook is in the binary .xlsb format. Save it as .xlsx.")
            errors = {
                PurePosixPath(name).name: found
                for name in archive.namelist()
                if (found := list(_scan(archive, name)))
            }
            parts = _sheet_parts(archive) if errors else {}
            return {sheet: errors.get(part, []) for sheet, part in parts.items()}
    except (
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        ValueError,
    ):
        raise damaged() from None


def _scan(archive: zipfile.ZipFile, name: str) -> Iterator[Place]:
    """Reading a part to its end also shows that it is no larger than it claims."""
    with archive.open(name) as part:
        chunk = part.read(_CHUNK)
        while chunk:
            if _ODS_ERROR_CELL in chunk:
                raise BadInput(
                    "The workbook has error cells such as #N/A, which cannot be told from blanks "
                    "in an .ods file. Correct them, or save it as .xlsx or CSV."
                )
            if b't="e"' in chunk:
                yield from (xl_cell_to_rowcol(cell.decode()) for cell in _ERROR_CELL.findall(chunk))
            # The overlap keeps whole a tag that lies across two chunks.
            more = part.read(_CHUNK)
            chunk = more and chunk[-200:] + more


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    def elements(name: str) -> list[ElementTree.Element]:
        with archive.open(name) as part:
            return list(ElementTree.fromstring(part.read(_CHUNK)).iter())

    targets = {
        link.get("Id"): link.get("Target", "") for link in elements("xl/_rels/workbook.xml.rels")
    }
    return {
        sheet.attrib["name"]: PurePosixPath(targets[link]).name
        for sheet in elements("xl/workbook.xml")
        for attribute, link in sheet.items()
        if sheet.tag.endswith("}sheet") and attribute.endswith("}id")
    }
