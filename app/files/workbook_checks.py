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

_MOST_UNPACKED = 2**30
_MOST_CELLS = 30_000_000
# LibreOffice declares a million rows by 1,024 columns for a sheet that is merely formatted.
_MOST_DECLARED_CELLS = 2**30
_TRIAL_SECONDS = 60
_CHUNK = 2**22
_DECLARED_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3}\d{1,12})"')
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c(?=[^<>]* t="e")[^<>]* r="([A-Z]{1,3}\d{1,7})"')
_TRIM_IT = "Delete the rows and columns beyond the table, or save it as CSV."

Place = tuple[int, int]
"""A cell's row and column, from 0."""


def damaged() -> BadInput:
    return BadInput(
        "The file is not a workbook that can be opened: it is damaged, has a password, or is "
        "another kind of file, such as a ZIP archive. Save the table again as .xlsx or CSV."
    )


def inspect_archive(content: bytes) -> dict[str, list[Place]]:
    """Each sheet's cells such as #N/A, which the library would give as blanks."""
    if not content.startswith(b"PK"):
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
                raise TooLarge("The workbook unpacks to over 1 GiB, the limit. Save it as CSV.")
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


def sheet_heights(content: bytes) -> dict[str, int]:
    """The rows in each sheet that is shown and is not empty."""
    command = [sys.executable, "-P", workbook_trial.__file__]
    try:
        trial = subprocess.run(command, input=content, capture_output=True, timeout=_TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLarge(f"The workbook takes too long to open. {_TRIM_IT}") from None
    if re.search(rb"memory allocation|MemoryError|capacity overflow", trial.stderr):
        raise TooLarge(f"A sheet spans too many cells to open. {_TRIM_IT}")
    if trial.returncode:
        raise damaged()
    sizes = json.loads(trial.stdout)
    if sum(rows * columns for rows, columns in sizes.values()) > _MOST_CELLS:
        raise TooLarge(f"The workbook spans over {_MOST_CELLS:,} cells, the limit. {_TRIM_IT}")
    return {name: rows for name, (rows, _) in sizes.items()}


def _scan(archive: zipfile.ZipFile, name: str) -> Iterator[Place]:
    """Reading a part to its end also shows that it is no larger than it claims."""
    with archive.open(name) as part:
        chunk = part.read(_CHUNK)
        if declared := _DECLARED_RANGE.search(chunk, 0, 8192):
            row, column = xl_cell_to_rowcol(declared[1].decode())
            if (row + 1) * (column + 1) > _MOST_DECLARED_CELLS:
                raise TooLarge(f"A sheet reaches to cell {declared[1].decode()}. {_TRIM_IT}")
        while chunk:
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
