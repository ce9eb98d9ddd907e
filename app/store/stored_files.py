"""Files that every replica must be able to read.

A file is written and deleted one part at a time, so that checkout never waits long for the write
lock. Its part 0 is written last and deleted first: a file exists only while it is whole.
"""

import os
import time
from typing import BinaryIO

from sqlalchemy import ColumnElement, delete, insert, select

from app.store.engine.database import Database
from app.store.tables.installation import stored_files

_PART_BYTES = 2**19
_GAP_SECONDS = 0.002


def put(database: Database, folder: str, name: str, file: BinaryIO) -> None:
    size = file.seek(0, os.SEEK_END)
    for part in reversed(range(size // _PART_BYTES + 1)):
        file.seek(part * _PART_BYTES)
        row = {"folder": folder, "name": name, "part": part, "content": file.read(_PART_BYTES)}
        with database.write() as connection:
            connection.execute(delete(stored_files).where(_is_part(folder, name, part)))
            connection.execute(insert(stored_files), row)
        time.sleep(_GAP_SECONDS)


def copy(database: Database, folder: str, name: str, into: BinaryIO) -> bool:
    """False if there is no such file, or if it was deleted while it was being read."""
    part = 0
    with database.read() as connection:
        query = select(stored_files.c.content)
        while (content := connection.scalar(query.where(_is_part(folder, name, part)))) is not None:
            into.write(content)
            # The last part is always shorter than the others, even if it has to be empty.
            if len(content) < _PART_BYTES:
                return True
            part += 1
    return False


def folders_with(database: Database, name: str) -> list[str]:
    whole = (stored_files.c.name == name) & (stored_files.c.part == 0)
    with database.read() as connection:
        return list(connection.scalars(select(stored_files.c.folder).where(whole)))


def folders(database: Database) -> list[str]:
    """Also those whose files are not whole."""
    with database.read() as connection:
        return list(connection.scalars(select(stored_files.c.folder).distinct()))


def remove(database: Database, folder: str, name: str | None = None) -> None:
    """One file, or with no name the whole folder."""
    query = select(stored_files.c.name, stored_files.c.part).where(stored_files.c.folder == folder)
    if name is not None:
        query = query.where(stored_files.c.name == name)
    with database.read() as connection:
        parts = connection.execute(query.order_by(stored_files.c.part)).all()
    for file, part in parts:
        with database.write() as connection:
            connection.execute(delete(stored_files).where(_is_part(folder, file, part)))
        time.sleep(_GAP_SECONDS)


def _is_part(folder: str, name: str, part: int) -> ColumnElement[bool]:
    columns = stored_files.c
    return (columns.folder == folder) & (columns.name == name) & (columns.part == part)
