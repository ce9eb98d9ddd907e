"""Trainings that were started in the console, each as a JSON document."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from app.store.tables.installation import trainings

_DOCUMENTS = select(trainings.c.document).order_by(trainings.c.created_at)


def find(connection: Connection, training_id: str) -> str | None:
    return connection.scalars(_DOCUMENTS.where(trainings.c.id == training_id)).first()


def of_model(connection: Connection, version: str) -> str | None:
    return connection.scalars(_DOCUMENTS.where(trainings.c.model_version == version)).first()


def unfinished(connection: Connection) -> list[str]:
    return list(connection.scalars(_DOCUMENTS.where(trainings.c.state != "done")))


def put(connection: Connection, values: Mapping[str, Any], document: str) -> None:
    """`values` are the document's own, of which some are also columns."""
    remove(connection, values["id"])
    row = {name: values[name] for name in ("id", "created_at", "state", "model_version")}
    connection.execute(insert(trainings), row | {"document": document})


def remove(connection: Connection, training_id: str) -> None:
    connection.execute(delete(trainings).where(trainings.c.id == training_id))
