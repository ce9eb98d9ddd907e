from tests.support.orders import at, past, safe


def post_both(api, through):
    for feed in ("outcomes", "events"):
        api.post(f"/{feed}", json={feed: [], "complete_through": through}).raise_for_status()


def test_a_watermark_that_was_sent_by_mistake_can_be_moved_back(api):
    api.post("/predict", json=past(safe(), 2))
    post_both(api, now := at(0))
    assert api.get("/report").json()["late"] == 1
    corrected = api.patch("/watermarks", json={"outcomes": (earlier := at(-100))}).json()
    assert corrected == api.get("/watermarks").json() == {"outcomes": earlier, "events": now}
    assert api.get("/report").json()["pending"] == 1
    assert api.patch("/watermarks", json={"events": None}).json()["events"] is None
    post_both(api, later := at(-50))
    assert api.get("/watermarks").json() == {"outcomes": later, "events": later}


def test_a_bad_correction_is_named_and_changes_neither(sqlite_server):
    api = sqlite_server.ops
    answer = api.patch("/watermarks", json={"outcomes": at(-1), "events": at(120)})
    assert answer.json()["errors"][0]["loc"] == ["events"]
    assert api.get("/watermarks").json() == {"outcomes": None, "events": None}


def test_the_command_shows_and_corrects_them(sqlite_server):
    business = sqlite_server.business
    post_both(sqlite_server.ops, now := at(0))
    assert business.json("watermarks") == {"outcomes": now, "events": now}
    said = business.run("watermarks", "--outcomes", "2026-12-30T19:00", "--events", "null").stdout
    assert said.splitlines() == [
        "Outcomes are complete through 2026-12-30T12:00:00Z.",
        "Events have no watermark.",
    ]
    assert "ISO 8601" in business.run("watermarks", "--events", "soon", status=2).stderr
