"""What agents read in place of the names of fields and events."""

from contextlib import suppress

import orjson
from pydantic import BaseModel, Field

from app.domain.labels import Labels, from_header
from app.domain.text import Name, field_name
from app.errors import LatecallError, TooLarge
from app.ml.data.schema import CORE
from app.ml.registry.manifest import Manifest
from app.services.shared.installation import Installation
from app.store import labels, periods

MOST_LABELS = 1000

_MOST_EVENT_NAMES = 100
_RECENT_ORDERS = 100


class LabelChanges(BaseModel, extra="forbid"):
    """By name. Null returns to the file's own header."""

    fields: dict[Name, Name | None] = Field(default={}, max_length=MOST_LABELS)
    events: dict[Name, Name | None] = Field(default={}, max_length=MOST_LABELS)


class Label(BaseModel):
    name: str
    label: str
    default: str = Field(description="The file's own header, or else the name")


class AllLabels(BaseModel):
    fields: list[Label]
    events: list[Label]


def current(installation: Installation) -> Labels:
    with installation.database.read() as connection:
        chosen = labels.read(connection)
    return Labels(_headers(_manifest(installation)), chosen)


def listing(installation: Installation) -> AllLabels:
    """For the names in the active model, in recent orders and events, and in any label."""
    manifest, now = _manifest(installation), current(installation)
    with installation.database.read() as connection:
        recent = periods.latest(connection, _RECENT_ORDERS, ["fields"])["fields"]
        events = labels.recent_event_names(connection, _MOST_EVENT_NAMES)
    keys = dict.fromkeys(key for sent in recent for key in orjson.loads(sent))
    fields = [field_name(key) for key in keys if key not in CORE]
    if manifest:
        fields = [*(field.name for field in manifest.fields), *fields]
        events += [column.name for column in manifest.columns if column.read_as == "event"]

    def rows(kind: str, names: list[str]) -> list[Label]:
        named = dict.fromkeys([*names, *(name for of, name in now.chosen if of == kind)])
        return [Label(name=n, label=now.of(kind, n), default=now.default(n)) for n in named]

    return AllLabels(fields=rows("field", fields), events=rows("event", events))


def change(installation: Installation, changes: LabelChanges) -> None:
    with installation.database.write() as connection:
        for kind, named in (("field", changes.fields), ("event", changes.events)):
            labels.put(connection, kind, {field_name(name): new for name, new in named.items()})
        if len(labels.read(connection)) > MOST_LABELS:
            raise TooLarge(f"There may be at most {MOST_LABELS:,} labels. Set some to null.")


def _manifest(installation: Installation) -> Manifest | None:
    with suppress(LatecallError):
        return installation.active_model().manifest
    return None


def _headers(manifest: Manifest | None) -> dict[str, str]:
    columns = manifest.columns if manifest else []
    return {each.name: from_header(each.header or each.name) for each in columns}
