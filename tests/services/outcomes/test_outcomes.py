import io

import polars as pl
import pytest

from tests.support.orders import at, past, risky, safe

COUNTS = ("new", "changed", "unchanged", "unmatched")


def post(api, *outcomes, through=None):
    answer = api.post("/outcomes", json={"outcomes": outcomes, "complete_through": through})
    assert answer.status_code == 200, answer.text
    return [answer.json()[name] for name in COUNTS]


def placed(api, *orders):
    api.post("/predict/batch", json={"orders": orders})
    return [order["order_id"] for order in orders]


def delivered(order_id, minutes):
    return {"order_id": order_id, "delivered_at": at(minutes)}


def calm(hours_ago):
    return past(safe(), hours_ago, promised_at=at(240 - 60 * hours_ago))


def test_outcomes_are_repeatable_and_correctable(api):
    a, b = placed(api, past(risky(), 5), past(risky(), 5))
    first = delivered(a, -10)
    assert post(api, first, delivered(b, -10), delivered("unheard of", -10)) == [2, 0, 0, 1]
    assert post(api, first, {"order_id": b, "cancelled_at": at(-290)}) == [0, 1, 1, 0]
    assert api.get(f"/orders/{b}").json()["outcome"]["delivered_at"] is None


def test_an_outcome_waits_for_its_order(api):
    order = risky(ordered_at=at(-20))
    post(api, early := delivered(order["order_id"], -1))
    assert api.get(f"/orders/{order['order_id']}").status_code == 404
    [order_id] = placed(api, order)
    assert api.get(f"/orders/{order_id}").json()["outcome"]["delivered_at"] == early["delivered_at"]
    assert api.get(f"/alerts/{order_id}").json()["closed_reason"] == "delivered"


def test_outcomes_can_be_a_file(api):
    [order_id] = placed(api, safe(ordered_at="2026-12-31T09:00:00", promised_at="2026-12-31"))
    file = {"file": f"Mã đơn;Delivered At\n{order_id};31/12/2026 14:05\n".encode()}
    form = {"column": "order_id=Mã đơn"}
    assert "complete_through" in api.post("/outcomes", files=file, data=form).json()["detail"]
    unmapped = api.post("/outcomes", files=file, data={"complete_through": "null"})
    assert "the form field column" in unmapped.json()["detail"]
    answer = api.post("/outcomes", files=file, data=form | {"complete_through": "null"}).json()
    assert (answer["new"], answer["complete_through"]) == (1, None)
    assert (
        api.get(f"/orders/{order_id}").json()["outcome"]["delivered_at"] == "2026-12-31T07:05:00Z"
    )


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"order_id": "B"}, "outcomes.1"),
        ({"order_id": "B", "delivered_at": "yesterday"}, "outcomes.1.delivered_at"),
        ({"order_id": "B", "delivered_at": "2199-01-01"}, "ahead of the clock"),
        ({"order_id": "B", "delivered_at": "2020-01-01"}, "before order B"),
        ({"order_id": "B", "delivered_at": at(0), "cancelled_at": at(0)}, "either"),
        ({"order_id": "A", "cancelled_at": at(0)}, "another outcome"),
    ],
)
def test_one_bad_outcome_stores_none(api, bad, named):
    placed(api, past(safe(order_id="A"), 9), past(safe(order_id="B"), 9))
    body = {"outcomes": [delivered("A", -1), bad], "complete_through": at(0)}
    answer = api.post("/outcomes", json=body)
    assert answer.status_code == 422
    assert named in answer.json()["detail"]
    assert api.get("/orders/A").json()["outcome"] is None
    assert api.get("/monitor").json()["watermark"] is None


def test_an_outcome_given_as_a_date_runs_to_its_end_unless_that_decides_the_matter(api):
    morning = "2026-12-30T09:00"
    parcel, meal = placed(
        api, *(safe(ordered_at=morning, promised_at=p) for p in ("2026-12-30", "2026-12-30T12:00"))
    )
    assert post(api, {"order_id": parcel, "delivered_at": "2026-12-30"}) == [1, 0, 0, 0]
    assert api.get("/report").json()["confusion"]["tn"] == 1
    body = {
        "outcomes": [{"order_id": meal, "delivered_at": "2026-12-30"}],
        "complete_through": None,
    }
    assert "add the time" in api.post("/outcomes", json=body).json()["detail"]


def test_the_watermark_must_be_given_and_never_goes_back(api):
    assert api.post("/outcomes", json={"outcomes": []}).status_code == 422
    assert (
        api.post("/outcomes", json={"outcomes": [], "complete_through": at(9)}).status_code == 422
    )
    post(api, through=(latest := at(-1)))
    answer = api.post("/outcomes", json={"outcomes": [], "complete_through": at(-60)})
    assert answer.json()["complete_through"] == latest


def test_silence_is_pending_until_the_watermark_passes_the_promise(api):
    placed(api, past(risky(), 5))
    for through, expected in ((None, (0, 1)), (at(-280), (0, 1)), (at(-200), (1, 0))):
        post(api, through=through)
        report = api.get("/report").json()
        assert (report["late"], report["pending"]) == expected


def test_a_quick_delivery_counts_only_once_its_promise_has_passed(api):
    quick, _ = placed(api, calm(3), calm(3))
    post(api, delivered(quick, -150), through=at(0))
    assert api.get("/report").json()["pending"] == 2


def test_the_report_prices_the_decisions_and_the_calls_that_were_made(api):
    api.patch("/policy", json={"retry_minutes": 0})
    queued = [risky(ordered_at=at(-9), promised_at=at(2)) for _ in range(4)]
    warned, unanswered, needless, _unworked = placed(api, *queued)
    missed, fine, cancelled, postponed = placed(api, calm(30), calm(30), calm(30), calm(30))
    results = {warned: ["no_answer", "reached"], unanswered: ["no_answer"], needless: ["dismissed"]}
    for order_id, result in ((key, each) for key in results for each in results[key]):
        api.post(f"/alerts/{order_id}/resolve", json={"result": result})
    api.patch(f"/orders/{missed}", json={"promised_at": at(0)})
    api.patch(f"/orders/{postponed}", json={"promised_at": at(0), "at_customer_request": True})
    outcomes = [delivered(needless, 0), delivered(fine, -1700), delivered(missed, -5)]
    post(api, *outcomes, {"order_id": cancelled, "cancelled_at": at(-1790)}, through=at(4))

    report = api.get("/report").json()
    assert report["confusion"] == {"tp": 3, "fp": 1, "fn": 1, "tn": 1}
    assert (report["cost"], report["pending"], report["cancelled"]) == (58_000, 0, 2)
    calls = {"attempts": 3, "reached": 1, "no_answer": 2, "dismissed": 1, "unworked": 1}
    assert (report["calls"], report["late_unwarned"]) == (calls, 3)
    assert report["realised_cost"] == 3 * 8000 + 3 * 50_000
    assert [(day["orders"], day["cost"]) for day in report["by_day"]] == [(2, 50_000), (4, 8000)]
    assert api.get("/report", params={"threshold": 0}).json()["alerts"] == 6


def test_each_decision_keeps_the_prices_of_its_time(api):
    placed(api, calm(30))
    api.patch("/policy", json={"cost_fn": 70_000})
    placed(api, calm(30))
    post(api, through=at(0))
    assert api.get("/report").json()["cost"] == 120_000
    assert api.get("/report", params={"cost_fn": 10, "thresholds": "1,0"}).json()["cost"] == 20


def test_days_are_the_businesss_days_and_to_includes_its_date(api):
    times = ["2026-05-01T16:30:00Z", "2026-05-01T17:30:00Z", "2026-05-02T17:30:00Z"]
    placed(api, *(safe(ordered_at=time, promised_at="2026-05-04") for time in times))
    report = api.get("/report", params={"from": "2026-05-02", "to": "2026-05-02"}).json()
    assert [(day["day"], day["pending"]) for day in report["by_day"]] == [("2026-05-02", 1)]
    assert api.get("/report", params={"from": "2030-01-01"}).json()["by_day"] == []


@pytest.mark.parametrize(
    ("name", "read"), [("csv", pl.read_csv), ("xlsx", pl.read_excel), ("parquet", pl.read_parquet)]
)
def test_the_export_has_the_rows_behind_the_report_and_no_contact_details(api, name, read):
    placed(api, past(risky(contact={"phone": "0901234567"}, email="a@example.com"), 5), calm(1))
    post(api, through=at(0))
    rows = read(io.BytesIO(api.get("/orders", params={"format": name}).content))
    assert rows.select("alert", "is_late", "hub", "distance_km").rows() == [
        (True, True, "Tân Bình", 18),
        (False, None, "Tân Bình", 2),
    ]
    assert not {"contact", "email", "phone"} & set(rows.columns)


def test_a_mistaken_delivery_can_be_taken_back(api):
    [order_id] = placed(api, risky())
    post(api, delivered(order_id, 0))
    blank = {"file": f"order_id,delivered_at\n{order_id},\n".encode()}
    assert (
        api.post("/outcomes", files=blank, data={"complete_through": ""}).json()["unchanged"] == 1
    )
    assert post(api, {"order_id": order_id, "delivered_at": None}) == [0, 1, 0, 0]
    assert api.get(f"/orders/{order_id}").json()["outcome"] is None
    assert api.post("/alerts/claim").json()["order_id"] == order_id


def test_a_days_figures_do_not_depend_on_the_period_asked_for(api):
    first, later = placed(api, calm(60), calm(10))
    post(api, through=at(-70 * 60))
    post(api, delivered(first, -59 * 60), delivered(later, -9 * 60))
    alone, together = (api.get("/report", params=p).json() for p in ({"to": at(-30 * 60)}, {}))
    assert alone["by_day"][0]["orders"] == together["by_day"][0]["orders"] == 1


def test_an_order_that_the_customer_moved_is_exported_as_it_happened(api):
    [order_id] = placed(api, calm(30))
    api.patch(f"/orders/{order_id}", json={"promised_at": at(0), "at_customer_request": True})
    post(api, delivered(order_id, -5), through=at(0))
    [row] = pl.read_csv(api.get("/orders").content).to_dicts()
    assert (row["cancelled_at"], row["is_late"], row["moved_at_customer_request"]) == (
        None,
        None,
        True,
    )
    assert row["delivered_at"]
