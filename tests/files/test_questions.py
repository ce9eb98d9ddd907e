import pytest

from app.errors import BadInput
from app.files.outcomes import read_outcomes

OUTCOMES = "order_id,delivered_at\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (OUTCOMES + "A,03/04/2025", {"option": "date_order", "example": "'03/04/2025'"}),
        (OUTCOMES + "A,32\nB,", {"option": "durations", "column": "delivered_at"}),
        (OUTCOMES + "A,soon\nB,", {"option": "skip_bad_rows"}),
        (OUTCOMES + "A,,x\nB,", {"option": "skip_bad_rows"}),
        (b"order_id\nS\xe3o", {"option": "encoding"}),
        ("order_id,Giao\nA,", {"choices": ["order_id", "Giao"], "missing": ["delivered_at"]}),
    ],
)
def test_a_refusal_that_an_option_would_settle_says_what_to_ask(read, content, expected):
    with pytest.raises(BadInput) as refusal:
        read_outcomes(read(content))
    assert expected.items() <= refusal.value.problem()["question"].items()


def test_an_unclear_decimal_mark_is_asked_about(column):
    with pytest.raises(BadInput) as refusal:
        column("8.000").numbers("x")
    assert refusal.value.extras["question"]["choices"] == ["point", "comma"]
