"""The file reader's notes and its most usual refusals, in the page's language.

The reader writes English, and its notes are stored as text with a model. So each is recognised
here by its wording, and a test reads real files to keep these sentences the same as the reader's.
"""

import re
from collections.abc import Callable
from functools import cache

from app.console.language import N_
from app.console.questions import SENTENCE_END

_NOTES = (
    N_("Left out {rows}: {phrase}."),
    N_("Read the cells missing at the end of {rows} as blank."),
    N_("Two columns are called {name}. The later one is read as {other}."),
    N_("{name}: the decimal mark is taken to be a point, as in the other columns."),
    N_("{name}: the decimal mark is taken to be a comma, as in the other columns."),
    N_("{name}: {count} read as unknown for not being {phrase}, such as {example} ({rows})."),
    N_("{name} has dates without times. Each is read as the end of its day."),
    N_("Each order counts once, though it comes again in {rows}."),
    N_("Where the rows of one order differ, the first is used. Orders: {name}."),
    N_("Skipped {count} of {total} rows."),
    N_("ordered_at has dates without times, so the hour of an order is not known."),
    N_(
        "There is no order_id, so the orders are named by their times, and match no live order or "
        "event."
    ),
    N_("All but {count} promises are midnights, which are read as dates."),
    N_(
        "Of {total} promises, {count} at midnight are read as the start of their day. If they mean "
        "the whole day, write them as dates or as 23:59:59."
    ),
    N_("Row {numbers}, {name}: {phrase} is not a date or time."),
    N_("Row {numbers}, {name}: {phrase} is before the order was placed."),
    N_("Row {numbers}, {name}: {phrase} does not name an order."),
    N_("Write it as {example}."),
    N_("Fill it in."),
    N_("Likewise {rows}."),
    N_("The file is empty. Export it again."),
    N_(
        "Training needs at least {total} orders whose outcome is known and whose promise has "
        "passed, with {late} late and {on_time} on time among them."
    ),
    N_("This history has {total}: {late} late and {on_time} on time."),
)
_PARTS = (
    N_("a blank cell"),
    N_("{rows} of {name}"),
    N_("rows {numbers} and {count} more"),
    N_("rows {numbers}"),
    N_("row {numbers}"),
    N_("the header again"),
    N_("units under the header"),
    N_("totals or remarks under the table"),
    N_("more or fewer cells than the header"),
    N_("a number"),
    N_("a time"),
)


def translated(note: str, gettext: Callable[[str], str], figure: Callable[[str], str]) -> str:
    """`figure` writes an English number with the language's marks. An unknown note is unchanged."""

    def filled(text: str, wordings: tuple[str, ...]) -> str:
        for wording in wordings:
            if match := _pattern(wording).fullmatch(text):
                places = {name: part(name, value) for name, value in match.groupdict().items()}
                return gettext(wording).format_map(places)
        return text

    def part(name: str, text: str) -> str:
        if name in ("rows", "phrase"):
            return filled(text, _PARTS)
        return figure(text) if name in ("count", "total", "late", "on_time") else text

    # A place must not swallow several sentences, so they are first tried one at a time.
    sentences = SENTENCE_END.split(note)
    if (by_sentence := [filled(sentence, _NOTES) for sentence in sentences]) != sentences:
        return " ".join(by_sentence)
    return filled(note, _NOTES)


@cache
def _pattern(wording: str) -> re.Pattern[str]:
    def place(match: re.Match[str]) -> str:
        return f"(?P<{match[1]}>{'rows? [0-9][^:()]*?' if match[1] == 'rows' else '.+?'})"

    return re.compile(re.sub(r"\\\{(\w+)\\\}", place, re.escape(wording)), re.DOTALL)
