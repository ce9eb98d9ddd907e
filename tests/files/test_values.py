import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.errors import BadInput


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["8.000", "1.250.000"], [8000, 1_250_000]),
        (["8,000", "1,250,000"], [8000, 1_250_000]),
        (["8.000", "0.5"], [8, 0.5]),
        (["8,000", "0,35"], [8, 0.35]),
        (["8.000", "12,5"], [8000, 12.5]),
        (["8,000", "1,234.5"], [8000, 1234.5]),
        (["1\xa0234,5", "7"], [1234.5, 7]),
        (["15.000 ₫", "22.000đ", "0"], [15_000, 22_000, 0]),
        (["$3.50", "(2.25)", "−1.5"], [3.5, -2.25, -1.5]),
        (["35%", "13.79 %"], [0.35, 0.1379]),
        (["1.5E+03", "１２"], [1500, 12]),
        (["2.5 kg", "3kg", "500 g"], [2.5, 3, None]),
        (["NaN", "inf", "1e999", "2"], [None, None, None, 2]),
    ],
)
def test_a_number_is_read_as_its_whole_column_shows(column, cells, numbers):
    assert column(*cells).numbers("x").to_list() == numbers


@pytest.mark.parametrize(("cell", "decimal"), [("8.000", "comma"), ("8,000", "point")])
def test_eight_or_eight_thousand_is_never_guessed(column, cell, decimal):
    with pytest.raises(BadInput, match=rf"Row 3, x: '{cell}'.*--decimal"):
        column("500", cell).numbers("x")
    assert column("500", cell, decimal=decimal).numbers("x").to_list() == [500, 8000]


def test_other_columns_settle_the_decimal_mark_unless_the_amounts_are_round(read):
    assert read("km;fee\n3,5;15.000\n").numbers("fee").to_list() == [15_000]
    assert read("km,kg\n3.5,1.234\n").numbers("kg").to_list() == [1.234]
    with pytest.raises(BadInput, match="--decimal"):
        read("km,fee\n3.5,15.000\n").numbers("fee")


def test_one_slip_does_not_make_decimals_of_a_column_of_thousands(column):
    with pytest.raises(BadInput, match="--decimal"):
        column(*["15.000"] * 30, "15.00").numbers("x")


def test_amounts_whose_thousands_a_spreadsheet_cut_off_are_refused(column):
    with pytest.raises(BadInput, match=r"Row 4.*another region"):
        column("250", "99.5", "1.250.000", "480", "75", "120").numbers("x")


def test_notes_in_number_cells_are_unknown_and_reported_with_their_rows(column):
    table = column("1.5", "N/A", "", "see note", "about 3")
    assert table.numbers("x").to_list() == [1.5, None, None, None, None]
    assert table.notes == [
        "x: 3 read as unknown for not being a number, such as 'N/A' (rows 3, 5, 6)."
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from([1, 2, 4]),
)
def test_amounts_read_back_in_any_regions_spelling(column, amounts, marks, decimals):
    numbers = [amount / 10**decimals for amount in amounts]
    cells = [f"{number:,.{decimals}f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert column(*cells).numbers("x").to_list() == numbers


def test_probabilities_are_read_in_any_spelling(column):
    table = column("0.35", "0,35", "35%", "3.5e-1", "1.000", "0")
    assert table.probabilities("x").to_list() == [0.35, 0.35, 0.35, 0.35, 1, 0]


@pytest.mark.parametrize("cell", ["", "35", "-0.1", "high", "NaN", "135%"])
def test_anything_else_is_no_probability_and_is_named_with_its_row(column, cell):
    with pytest.raises(BadInput, match=r"Row 3, x: .* is not a probability"):
        column("0.5", cell).probabilities("x")


def test_labels_are_read_in_english_and_vietnamese_and_a_blank_is_pending(column):
    late, on_time = ["TRUE", "Yes", "1.0", "có", "Trễ"], ["false", "NO", "0,0", "không", "đúng hạn"]
    assert column(*late, *on_time, "").labels("x").to_list() == [True] * 5 + [False] * 5 + [None]


@pytest.mark.parametrize("cell", ["maybe", "2", "-1", "N/A"])
def test_any_other_label_is_named_with_its_row(column, cell):
    with pytest.raises(BadInput, match=f"Row 3, x: '{cell}' is not a label"):
        column("1", cell).labels("x")


def test_probabilities_given_as_labels_point_to_y_score(column):
    with pytest.raises(BadInput, match="y_score"):
        column("0", "0.35").labels("x")


def test_a_category_has_one_spelling(column):
    table = column("7", "7.0", "007", " QUẬN  1", "Qua\u0323\u0302n 1")
    assert table.categories("x", 3).to_list() == ["007"] * 3 + ["quận 1"] * 2


def test_identifiers_keep_their_case_and_zeros(column):
    table = column(" SO/2027/001 ", "007", "đo\u031bn 1")
    assert table.identifiers("x").to_list() == ["SO/2027/001", "007", "đơn 1"]
    assert column("1001.0", "1002.0").identifiers("x").to_list() == ["1001", "1002"]


def test_an_identifier_that_a_spreadsheet_rounded_is_refused(column):
    with pytest.raises(BadInput, match=r"Row 2.*lost"):
        column("2.61231E+13").identifiers("x")
