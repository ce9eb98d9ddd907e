import pytest

from app.domain.outcomes import Outcome, merge
from app.domain.times import HOUR

PLACED = 100 * HOUR
FIRST, SECOND, EXPORTED = PLACED + HOUR, PLACED + 2 * HOUR, PLACED + 9 * HOUR


@pytest.mark.parametrize(
    ("stored", "reported", "kept"),
    [
        (Outcome(), Outcome(FIRST), Outcome(FIRST)),
        (Outcome(FIRST), Outcome(None, SECOND), Outcome(None, SECOND)),
        (Outcome(FIRST), Outcome(), Outcome(FIRST)),
        (Outcome(), Outcome(PLACED - HOUR), Outcome()),
        (Outcome(FIRST), Outcome(SECOND, None, EXPORTED), Outcome(FIRST)),
        (Outcome(), Outcome(SECOND, None, EXPORTED), Outcome(SECOND)),
        (Outcome(FIRST, None, EXPORTED), Outcome(SECOND), Outcome(SECOND)),
        (Outcome(None, None, EXPORTED), Outcome(), Outcome()),
        (
            Outcome(FIRST, None, EXPORTED),
            Outcome(None, None, EXPORTED - 1),
            Outcome(FIRST, None, EXPORTED),
        ),
        (
            Outcome(FIRST, None, EXPORTED),
            Outcome(SECOND, None, EXPORTED + 1),
            Outcome(SECOND, None, EXPORTED + 1),
        ),
    ],
    ids=[
        "a first outcome is kept",
        "a later report corrects it",
        "a blank does not remove it",
        "one from before the order is ignored",
        "a file does not overrule the order system",
        "a file fills in what the order system has not said",
        "the order system overrules a file",
        "a blank puts an imported order under the live watermark",
        "an older file does not overrule a newer one",
        "a newer file overrules an older one",
    ],
)
def test_which_outcome_stands(stored, reported, kept):
    assert merge(stored, reported, ordered_at=PLACED) == kept


def test_the_order_system_can_retract_an_outcome():
    assert merge(Outcome(FIRST), Outcome(), ordered_at=PLACED, may_retract=True) == Outcome()
