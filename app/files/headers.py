"""From a file's headers to our names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import polars as pl

from app.domain.text import field_name
from app.errors import BadInput
from app.files import questions
from app.files.cells import as_text
from app.files.options import FileOptions
from app.files.sheet import OUR_NAMES

_HEADERS_LISTED = 40


def name_columns(headers: Sequence[str], options: FileOptions) -> list[str]:
    """One name for each header. Two headers may come to the same name."""
    own = [field_name(header.replace("\x00", "")) for header in headers]
    renames = dict(options.columns)
    if options.id_headers:
        present = (
            header for header in (*options.id_headers, "order_id") if field_name(header) in own
        )
        renames["order_id"] = next(present, options.id_headers[0])
    ours: dict[str, str] = {}
    for name, header in renames.items():
        if field_name(header) not in own:
            raise BadInput.at(
                "column",
                f'the file has no header "{header}" to read as {name}. Check --column. '
                + _listing(headers),
            )
        if ours.setdefault(field_name(header), field_name(name)) != field_name(name):
            raise BadInput.at("column", f'--column gives "{header}" two names. Give it one.')
    # A renamed column wins over one that already had the name.
    displaced = {name: f"original_{name}" for name in ours.values()}
    return [usable((displaced | ours).get(name, name), place) for place, name in enumerate(own)]


def usable(name: str, place: int) -> str:
    """A column goes by its place if it has no name, or one that polars takes for a pattern."""
    return f"column_{place + 1}" if re.fullmatch(r"|\*|\^.*\$", name, re.DOTALL) else name


def by_name(columns: Iterable[tuple[str, pl.Series]], notes: list[str]) -> dict[str, pl.Series]:
    """Two columns of one name are one if they never disagree, as a JSON key spelt in two ways."""
    named: dict[str, pl.Series] = {}
    for name, column in columns:
        first = named.setdefault(name, column)
        if first is column:
            continue
        ours, theirs = as_text(first), as_text(column)
        if not (ours != theirs).any():
            is_alike = first.dtype == column.dtype != pl.String
            named[name] = first.fill_null(column) if is_alike else ours.fill_null(theirs)
        elif name in OUR_NAMES:
            raise BadInput(f"Two columns are called {name}, and they differ. Remove or rename one.")
        else:
            other = unused(name, named)
            named[other] = column
            notes.append(f"Two columns are called {name}. The later one is read as {other}.")
    return named


def unused(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(free for free in (name, *numbered) if free not in taken)


def missing_columns(missing: Sequence[str], headers: Sequence[str], advice: str = "") -> BadInput:
    spelt = {field_name(header): header.strip() for header in headers}
    likely = get_close_matches(missing[0], spelt, n=1, cutoff=0.8)
    example = spelt[likely[0]] if likely else "its header"
    return BadInput(
        f"There is no column {', '.join(missing)}. {_listing(headers)} If it has another name, "
        f'say so: --column {missing[0]}="{example}". {advice}'.strip(),
        errors=[{"loc": [name], "msg": "this column is missing"} for name in missing],
        question=questions.question("column", list(filter(None, spelt.values())), missing=missing),
    )


def _listing(headers: Sequence[str]) -> str:
    named = [repr(header.strip()[:60]) for header in headers if header.strip()]
    more = " and more" if len(named) > _HEADERS_LISTED else ""
    return f"The columns are: {', '.join(named[:_HEADERS_LISTED]) or 'none'}{more}."
