"""A draft training's files as the fields of a form, and those fields as choices."""

from collections.abc import Iterator
from typing import NamedTuple

from starlette.datastructures import FormData

from app.console.language import N_
from app.console.words.files import ANSWERS
from app.domain.text import field_name
from app.ml.data.schema import CORE
from app.services.models.trainings import File, Kind
from app.services.shared.bodies import UploadOptions, validated

MEANINGS_IN: dict[Kind, tuple[str, ...]] = {
    "history": (*CORE, "is_late"),
    "events": ("order_id", "event", "at"),
}
# A form may have only so many fields. Later columns are read as training finds best.
MOST_COLUMNS_SHOWN = 200

_TWICE = N_("One column is chosen for two meanings. Choose each column only once.")
_LACKING = {
    "history": N_(
        "Choose the columns for when each order was placed, promised and delivered. Without "
        "these times, choose the column that says whether it was late."
    ),
    "events": N_("Choose all three columns of the events."),
}


class OtherColumn(NamedTuple):
    place: int
    header: str
    use: str
    """`drop`, `category`, or empty to leave it to training."""
    name: str
    """Empty unless the user has given it another."""
    usual_name: str


def meanings(kind: Kind, file: File) -> dict[str, str]:
    """The header that is chosen for each meaning. Empty where none is."""
    headers = {field_name(header): header for header in _headers(file)}
    chosen = {name: headers.get(field_name(header), "") for name, header in _renames(file)}
    return {meaning: chosen.get(meaning, "") for meaning in MEANINGS_IN[kind]}


def other_columns(file: File) -> Iterator[OtherColumn]:
    names = {field_name(header): name for name, header in _renames(file)}
    uses = dict.fromkeys(map(field_name, file.options.category), "category")
    uses |= dict.fromkeys(map(field_name, file.drop), "drop")
    for place, header in enumerate(_headers(file)[:MOST_COLUMNS_SHOWN]):
        usual = field_name(header)
        if (name := names.get(usual, "")) not in MEANINGS_IN["history"]:
            yield OtherColumn(place, header, uses.get(usual, ""), name, usual)


def read(kind: Kind, file: File, form: FormData, timezone: str) -> File:
    """The file with the form's choices. If they cannot be used, its `problem` says why."""

    def given(name: str) -> str:
        return str(form.get(f"{kind}-{name}", "")).strip()

    chosen = {meaning: header for meaning in MEANINGS_IN[kind] if (header := given(meaning))}
    renames, categories, drop = [], [], []
    for place, header in enumerate(_headers(file)):
        if header in chosen.values():
            continue
        name, use = given(f"name-{place}"), given(f"use-{place}")
        is_the_leak = given("drop") and field_name(given("drop")) == field_name(name or header)
        if use == "drop" or is_the_leak:
            drop.append(header)
        elif use == "category":
            categories.append(header)
        if name:
            renames.append(f"{name}={header}")
    answers = {option: given(option) for option in ANSWERS if given(option)}
    renames += (f"{meaning}={header}" for meaning, header in chosen.items())
    options = answers | {"column": renames, "category": categories}
    if file.preview:
        options["timezone"] = timezone
    fault = file.preview and _fault(kind, chosen)
    return file.model_copy(
        update={
            "options": validated(UploadOptions, options),
            "drop": drop,
            "is_confirmed": True,
            "problem": {"detail": fault} if fault else None,
        }
    )


def _fault(kind: Kind, chosen: dict[str, str]) -> str | None:
    if len(set(chosen.values())) < len(chosen):
        return _TWICE
    needed = MEANINGS_IN[kind] if kind == "events" else () if "is_late" in chosen else CORE[1:4]
    return None if chosen.keys() >= set(needed) else _LACKING[kind]


def _headers(file: File) -> list[str]:
    return file.preview.headers if file.preview else []


def _renames(file: File) -> list[tuple[str, str]]:
    parts = (rename.partition("=") for rename in file.options.column)
    return [(name, header) for name, _, header in parts]
