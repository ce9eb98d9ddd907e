"""Receiving large bodies into files, which worker processes then read."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Request
from starlette.datastructures import FormData, UploadFile

from app.api import guards
from app.errors import BadInput
from app.services.shared.bodies import MOST_UPLOAD_BYTES, Upload, UploadOptions, validated

_AN_OPTION = "--(" + "|".join(UploadOptions.model_fields).replace("_", "-") + ")"


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@asynccontextmanager
async def json_file(request: Request) -> AsyncIterator[Path]:
    async with _scratch(request) as path:
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        yield path


@asynccontextmanager
async def table_file(request: Request) -> AsyncIterator[tuple[Upload, dict[str, Any]]]:
    """The form's `file` with its file options, and the form's other fields."""
    async with _scratch(request) as path, request.form(max_files=1, max_fields=2100) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise BadInput.at("file", "Field required: the table, as a file named `file`")
        fields = _fields(form)
        options = {name: fields.pop(name) for name in UploadOptions.model_fields if name in fields}
        with path.open("wb") as copy:
            await asyncio.to_thread(shutil.copyfileobj, file.file, copy)
        given = {name: value for name, value in options.items() if value}
        try:
            yield Upload(path, file.filename or "The file", validated(UploadOptions, given)), fields
        except BadInput as error:
            if option := re.search(_AN_OPTION, error.detail):
                name = option[1].replace("-", "_")
                error.detail += f" In an upload, {option[0]} is the form field {name}."
            raise


@asynccontextmanager
async def _scratch(request: Request) -> AsyncIterator[Path]:
    guards.allow(request, MOST_UPLOAD_BYTES)
    with TemporaryDirectory(prefix="latecall-") as folder:
        yield Path(folder, "body")


def _fields(form: FormData) -> dict[str, Any]:
    """A blank field is as good as null. A list may be repeated fields, or one with commas."""
    fields: dict[str, Any] = {
        name: None if value in ("", "null") else value
        for name, value in form.items()
        if name != "file"
    }
    for name in fields.keys() & {"column", "category"}:
        fields[name] = [value for value in form.getlist(name) if value]
    if fields.get("thresholds"):
        fields["thresholds"] = split_list(form.getlist("thresholds"))
    return fields


def split_list(values: list[Any]) -> list[str]:
    return [part.strip() for value in values for part in str(value).strip("[] ").split(",") if part]
