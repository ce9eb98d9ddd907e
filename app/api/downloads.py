"""Files that are made for one answer."""

import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import mkdtemp

from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send

from app.files.export import MEDIA_TYPES, Format


async def download(
    name: str, file_format: Format, write: Callable[[Path], Awaitable[None]]
) -> FileResponse:
    out = Path(mkdtemp(prefix="latecall-"), f"{name}.{file_format}")
    try:
        await write(out)
    except BaseException:
        shutil.rmtree(out.parent)
        raise
    return _TemporaryFileResponse(out, filename=out.name, media_type=MEDIA_TYPES[file_format])


class _TemporaryFileResponse(FileResponse):
    """The file may hold contact details, so it is deleted even if sending it fails."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            shutil.rmtree(Path(self.path).parent)
