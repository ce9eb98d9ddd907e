"""Which of an order's own fields must be treated as personal.

A name can only suggest that. So the question is turned round: a field that no model uses, and that
none could learn from, is of no use to latecall, and nothing is lost by treating it as personal.
"""

from collections.abc import Iterable
from functools import lru_cache

from app.domain.contacts import may_be_personal
from app.domain.costs import PRICES
from app.errors import ModelRefused, NotFound
from app.ml.data.schema import CORE
from app.ml.reading.learnable import learnable
from app.ml.reading.stored_json import StoredFields
from app.services.shared.installation import Installation
from app.services.shared.models import Models
from app.store import periods

_JUDGED_BY_ORDERS = 2000


def of_no_use(installation: Installation, names: Iterable[str]) -> set[str]:
    """Those that are no price, and that no model uses or could learn from in the latest orders."""
    doubtful, models = set(names) - {*CORE, *PRICES, "costs"}, installation.models
    for version in models.versions() if doubtful else ():
        doubtful -= _fields_of(models, version)
    if not doubtful:
        return doubtful
    with installation.database.read() as connection:
        latest = periods.latest(connection, _JUDGED_BY_ORDERS, ["fields"])["fields"]
    return doubtful - learnable(StoredFields(latest), doubtful)


def personal(installation: Installation, names: Iterable[str]) -> set[str]:
    """Those of no use that have a contact word anywhere in their name."""
    return of_no_use(installation, filter(may_be_personal, names))


def _fields_of(models: Models, version: str) -> frozenset[str]:
    try:
        return _read_fields(models, version)
    except (ModelRefused, NotFound):
        return frozenset()


@lru_cache(maxsize=1024)
def _read_fields(models: Models, version: str) -> frozenset[str]:
    return frozenset(field.name for field in models.manifest(version).fields)
