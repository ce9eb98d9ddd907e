"""From a file's headers to our names."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from app.domain.text import field_name
from app.errors import BadInput

_HEADERS_LISTED = 40


def name_columns(headers: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    """One name for each header. Two headers may come to the same name."""
    own = [field_name(header.replace("\x00", "")) for header in headers]
    ours: dict[str, str] = {}
    for name, header in renames.items():
        if field_name(header) not in own:
            raise BadInput.at(
                "column",
                f'--column {name}="{header}" names a header that the file does not have. '
                + _listing(headers),
            )
        if ours.setdefault(field_name(header), field_name(name)) != field_name(name):
            raise BadInput.at("column", f'--column gives "{header}" two names. Give it one.')
    # A renamed column wins over one that already had the name.
    displaced = {name: f"original_{name}" for name in ours.values()}
    return [
        (displaced | ours).get(name, name) or f"column_{place}" for place, name in enumerate(own, 1)
    ]


def unused(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(free for free in (name, *numbered) if free not in taken)


def missing_columns(missing: Sequence[str], headers: Sequence[str], advice: str = "") -> BadInput:
    by_name = {field_name(header): header.strip() for header in headers}
    likely = get_close_matches(missing[0], by_name, n=1, cutoff=0.8)
    example = by_name[likely[0]] if likely else "its header"
    return BadInput(
        f"There is no column {', '.join(missing)}. {_listing(headers)} If it has another name, "
        f'say so: --column {missing[0]}="{example}". {advice}'.strip(),
        errors=[{"loc": [name], "msg": "this column is missing"} for name in missing],
    )


def _listing(headers: Sequence[str]) -> str:
    named = [repr(header.strip()[:60]) for header in headers if header.strip()]
    more = " and more" if len(named) > _HEADERS_LISTED else ""
    return f"The columns are: {', '.join(named[:_HEADERS_LISTED]) or 'none'}{more}."
