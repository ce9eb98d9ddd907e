"""The pools of connections that a process keeps."""

from typing import Any

from sqlalchemy import URL, Engine, create_engine


def pool(url: str | URL, *, size: int, most: int, patience: int, **options: Any) -> Engine:
    return create_engine(
        url,
        pool_size=size,
        max_overflow=most - size,
        pool_timeout=patience,
        # Parameters hold contact details, and errors reach the log.
        hide_parameters=True,
        **options,
    )
