"""What is left of a customer after an erasure, and in an export."""

import orjson
import polars as pl

from app.domain.times import DAY
from app.services.calls import erasing, orders
from tests.support.orders import safe

USEFUL = {"lane", "address_district"}


def extras(n):
    return {
        "lane": n % 3,
        "address_district": f"Quận {n % 4}",
        "voucher": f"V-{n * 7919}x",
        "note": "Lan",
        "customer_full_name_local": f"Khách {n // 2}",
        "phoneOfCustomerAsTyped": 901_000_000 + n * 7,
    }


def place(api):
    placed = [safe(order_id=f"A{n}", costs={"cost_fn": 60_000}, **extras(n)) for n in range(60)]
    named = {"phone_primary": "901234567", "phone_e164": 84901234568, "address_formatted": "1 Thử"}
    placed[0] |= named | {"customer_full_name_vi": "Lan", "street_of_the_gift": "Thử", "gift": 1}
    api.post("/predict/batch", json={"orders": placed}).raise_for_status()
    return placed[0]


def test_an_erasure_keeps_only_prices_and_what_a_model_could_learn_from(server, api):
    sent = place(api)
    decision = api.get("/orders/A0").json()["decision"]
    api.delete("/orders/A0/contact").raise_for_status()
    left = api.get("/orders/A0").json()
    assert left["order"].keys() == safe().keys() | USEFUL
    assert (left["contact"], left["costs"]) == (None, {"cost_fn": 60_000})
    assert api.post("/predict", json=sent).json() == decision
    assert api.get("/orders/A0").json()["order"] == left["order"]


def test_an_export_leaves_out_contact_words_unless_a_model_could_learn_from_them(sqlite_server):
    place(api := sqlite_server.ops)
    rows = pl.read_parquet(api.get("/orders?format=parquet").content)
    assert set(rows.columns) & {*extras(0), "phoneofcustomerastyped"} == USEFUL | {"voucher"}
    assert [orjson.loads(others) for others in rows["other_fields"].drop_nulls()] == [{"gift": 1}]


def test_retention_erases_personal_fields_of_orders_with_no_contact_too(centre, monkeypatch):
    monkeypatch.setattr(erasing, "_AT_ONCE", 7)

    def left(order_id):
        order = orders.look_up(centre.installation, order_id)
        return {*order.order, *(order.contact or ())} - {"order_id"}

    old = []
    for n in range(60):
        old.append(centre.place(0.01, fields=extras(n)))
        centre.wait(1)
    under_way = centre.place(0.01, hours=24 * 10, fields={"note": "Lan"})
    centre.clock.advance(31 * DAY)
    recent = centre.place(0.01, fields=extras(60))
    erasing.erase_expired_contacts(centre.installation)
    assert [left(each) for each in old] == [USEFUL | {"voucher"}] * 60
    assert (left(under_way), left(recent)) == ({"note"}, set(extras(0)))

    centre.clock.advance(-31 * DAY)
    stored_late = centre.place(0.01, fields={"note": "Lan"})
    centre.clock.advance(31 * DAY)
    erasing.erase_expired_contacts(centre.installation)
    assert left(stored_late) == set()
    centre.clock.advance(10 * DAY)
    erasing.erase_expired_contacts(centre.installation)
    assert left(under_way) == set()
