import polars as pl
import pytest

from app.domain.labels import from_header
from app.errors import TooLarge
from app.services.calls import labels
from app.services.calls.labels import LabelChanges
from tests.support.orders import as_file, recent_orders


@pytest.mark.parametrize(
    ("header", "label"),
    [("distance_km", "distance (km)"), ("pickedUpAt", "picked up at"), ("Kho đi", "Kho đi")],
)
def test_a_header_is_made_readable_unless_it_already_is(header, label):
    assert from_header(header) == label


def test_a_label_is_the_files_own_header_until_operations_changes_it(business):
    path = as_file(recent_orders(7, orders_a_day=150), business.folder / "history.parquet")
    pl.read_parquet(path).rename({"distance_km": "Quãng đường (km)"}).write_parquet(path)
    business.run("train", path)

    def shown():
        return {each.label for each in labels.listing(business.installation).fields}

    assert "Quãng đường (km)" in shown()
    labels.change(business.installation, LabelChanges(fields={"Quãng đường (km)": "đường đi"}))
    assert shown() & {"Quãng đường (km)", "đường đi"} == {"đường đi"}
    too_many = LabelChanges(events={f"e{n}": "x" for n in range(labels.MOST_LABELS)})
    with pytest.raises(TooLarge):
        labels.change(business.installation, too_many)
    assert labels.listing(business.installation).events == []
