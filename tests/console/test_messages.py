"""The services' messages, as the console shows them."""

import re
from datetime import date

import pytest

from app.console.formats import Formats
from app.console.questions import without_options
from app.demo import simulation
from app.domain.costs import Costs
from app.errors import BadInput
from app.files.events import read_events
from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.reading.histories import read_history
from app.ml.training.fitting import fit
from tests.console.sentences import sentences

HEADER = "order_id,ordered_at,promised_at,delivered_at,km\n"
GOOD = "".join(f"A{n},2026-03-01 08:00,2026-03-02,2026-03-02,{n % 7}.5\n" for n in range(1200))
BAD = [
    ",2026-03-01 08:00,2026-03-02,,1\n",
    "B,2026-03-01 08:00,2026-02-02,,1\n" * 2,
    "C,,2026-03-02,,1\n" * 7,
    "D,2026-03-01 08:00,2026-03-02,,far\n",
    "Total,,,,99\n",
]


def test_the_usual_faults_of_a_file_are_wholly_translated(tmp_path):
    (path := tmp_path / "orders.csv").write_text(HEADER + GOOD + "".join(BAD))
    options = FileOptions(timezone="UTC", skip_bad_rows=True)
    said = read_history(read_table(path, options), options).notes
    path.write_text("order_id,event,at\nA1,packed,2026-03-01\n")
    read_events(events := read_table(path, options))
    said += events.notes
    path.write_text("")
    few = simulation.as_history(simulation.simulate(date(2026, 3, 1), 1, orders_a_day=20))
    for refused in (lambda: read_table(path, options), lambda: fit(few, Costs())):
        with pytest.raises(BadInput) as refusal:
            refused()
        said.append(refusal.value.detail)

    shown = " ".join(Formats("vi", "UTC", "VND").file_note(message) for message in said)
    assert "Đã bỏ qua 10 trên 1.211 dòng." in shown
    assert re.findall(r"\b(?:[Rr]ows?|the|is|a|it|and)\b", shown) == []


def test_no_sentence_of_the_console_names_a_command_line_option():
    assert [sentence for sentence in sentences() if re.search(r"--[a-z]", sentence)] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Row 4: 'x' is no time. To leave it out, use --skip-bad-rows.", "Row 4: 'x' is no time."),
        ("There is no model. `latecall models list` shows them.", "There is no model."),
        ("Row 2: '--n/a' is no number.", "Row 2: '--n/a' is no number."),
        ("Use --drop.", ""),
    ],
)
def test_only_the_advice_for_the_command_line_is_left_out(message, shown):
    assert without_options(message) == shown
