import socket
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import pairwise

import pytest
import standardwebhooks

from app.domain.times import HOUR, SECOND
from app.domain.webhooks import back_off, is_forbidden
from tests.support.installations import eventually, free_port
from tests.support.orders import at, risky, safe
from tests.support.receivers import DRIBBLE, Receiver
from tests.support.wire import problem


def subscribe(api, url, events=("alert.created", "alert.updated")):
    answer = api.post("/webhooks", json={"url": url, "events": events})
    assert answer.status_code == 201, answer.text
    return answer.json()


def alert(api, count=1):
    answer = api.post("/predict/batch", json={"orders": [risky() for _ in range(count)]})
    return [decision["order_id"] for decision in answer.json()["results"]]


def status(api, webhook):
    return next(one for one in api.get("/webhooks").json()["items"] if one["id"] == webhook["id"])


def drain(api, webhook):
    eventually(lambda: status(api, webhook)["backlog"] == 0, seconds=120)


def test_an_alerts_life_arrives_signed_in_order_and_without_personal_details(api):
    order = risky(contact={"name": "Mrs Lan", "phone": "0901234567"}, email="lan@example.com")
    order_id = order["order_id"]
    with Receiver() as receiver, Receiver() as only_new:
        webhook, other = (
            subscribe(api, receiver.url),
            subscribe(api, only_new.url, ["alert.created"]),
        )
        api.post("/predict/batch", json={"orders": [order, order, safe()]})
        api.post("/predict?dry_run=true", json=risky())
        api.post(f"/alerts/{order_id}/claim")
        api.post(
            f"/alerts/{order_id}/resolve", json={"result": "no_answer", "note": "at her aunt's"}
        )
        api.patch(f"/orders/{order_id}", json={"contact": {"phone": "0907654321"}})
        outcome = {"order_id": order_id, "delivered_at": at(0)}
        api.post("/outcomes", json={"outcomes": [outcome], "complete_through": None})
        drain(api, webhook)
        drain(api, other)

    verifier = standardwebhooks.Webhook(webhook["secret"])
    messages = [verifier.verify(body, headers) for headers, body in receiver.requests]
    assert [(m["type"], m["data"]["order_id"], m["data"]["status"]) for m in messages] == [
        ("alert.created", order_id, "open"),
        *(("alert.updated", order_id, state) for state in ("claimed", "open", "open", "closed")),
    ]
    for private in ("Mrs Lan", "901234567", "907654321", "example.com", "aunt"):
        assert private not in str(receiver.requests)
    [(headers, body)] = only_new.requests
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        verifier.verify(body, headers)
    assert webhook["secret"] not in api.get("/webhooks").text


def test_a_failed_message_comes_again_under_its_id_after_longer_and_longer(api):
    with Receiver(lambda n: (500 if n < 3 else 204, {})) as receiver:
        webhook = subscribe(api, receiver.url)
        alert(api)
        drain(api, webhook)
    assert len(receiver.ids) == 3
    assert len(set(receiver.ids)) == 1
    first, second = (later - earlier for earlier, later in pairwise(receiver.arrivals))
    assert (first >= 1, second >= 2) == (True, True)
    assert status(api, webhook)["last_error"] is None


def test_the_back_off_doubles_up_to_an_hour():
    assert [back_off(n) for n in (1, 2, 3, 12, 13, 999)] == [
        *(seconds * SECOND for seconds in (1, 2, 4, 2048)),
        *(HOUR, HOUR),
    ]


@pytest.mark.parametrize("form", [lambda: "3", lambda: formatdate(time.time() + 4, usegmt=True)])
def test_retry_after_holds_back_every_message_to_that_receiver(api, form):
    with Receiver(lambda n: (429, {"retry-after": form()}) if n == 1 else (204, {})) as receiver:
        webhook = subscribe(api, receiver.url)
        orders = alert(api, 3)
        drain(api, webhook)
    assert receiver.arrivals[1] - receiver.arrivals[0] >= 3
    assert set(receiver.by_order()) == set(orders)


@pytest.mark.parametrize("nonsense", ["-1", "soon", "²", "Mon, 01 Jan 99999999999 00:00:00 GMT"])
def test_a_retry_after_that_makes_no_sense_is_ignored(server, api, nonsense):
    logged = len(server.log())
    with Receiver(lambda n: (503, {"retry-after": nonsense})) as receiver:
        webhook = subscribe(api, receiver.url)
        alert(api)
        assert eventually(lambda: status(api, webhook)["last_error"]) == "status 503"
    assert "Traceback" not in server.log()[logged:]


def test_410_stops_a_webhook_until_it_is_resumed(api):
    with Receiver(lambda n: (410 if n == 1 else 204, {})) as receiver:
        webhook = subscribe(api, receiver.url)
        alert(api, 3)
        eventually(lambda: status(api, webhook)["status"] == "stopped")
        alert(api)
        assert (status(api, webhook)["active"], status(api, webhook)["backlog"]) == (False, 0)
        assert len(receiver.requests) == 1

        assert api.post(f"/webhooks/{webhook['id']}/resume").json()["active"] is True
        [order] = alert(api)
        eventually(lambda: status(api, webhook)["status"] == "ok")
    headers, body = receiver.requests[1]
    assert (
        standardwebhooks.Webhook(webhook["secret"]).verify(body, headers)["data"]["order_id"]
        == order
    )


def test_the_latest_deliveries_are_listed_with_their_answers(api):
    with Receiver(lambda n: (500 if n == 59 else 202, {})) as receiver:
        webhook = subscribe(api, receiver.url)
        assert webhook["status"] == "untried"
        alert(api, 60)
        drain(api, webhook)
    listed = api.get(f"/webhooks/{webhook['id']}/deliveries").json()["items"]
    assert [each["message_id"] for each in listed] == receiver.ids[::-1][:50]
    assert [(each["topic"], each["status_code"], each["error"]) for each in listed[1:3]] == [
        ("alert.created", 202, None),
        ("alert.created", 500, "status 500"),
    ]
    assert status(api, webhook)["status"] == "ok"


def test_a_test_message_is_signed_answered_at_once_and_not_retried(api):
    with Receiver(lambda n: (403 if n == 1 else 200, {})) as receiver:
        webhook = subscribe(api, receiver.url)
        for code, verdict in ((403, "failing"), (200, "ok")):
            assert api.post(f"/webhooks/{webhook['id']}/test").json()["status_code"] == code
            assert (status(api, webhook)["status"], status(api, webhook)["backlog"]) == (verdict, 0)
    verifier = standardwebhooks.Webhook(webhook["secret"])
    topics = [verifier.verify(body, headers)["type"] for headers, body in receiver.requests]
    assert topics == ["webhook.test"] * 2


def test_an_address_is_subscribed_once_and_its_password_is_sent_but_never_shown(api):
    with Receiver() as receiver:
        webhook = subscribe(api, receiver.url.replace("//", "//shop:s3cret@"))
        for again in (receiver.url, f"{receiver.url}#top", receiver.url.replace("http", "HTTP")):
            assert problem(api.post("/webhooks", json={"url": again})) == "conflict"
        with_token = subscribe(api, receiver.url.replace("//", "//s3cret@") + "?team=2")
        api.post(f"/webhooks/{webhook['id']}/test")
    assert webhook["url"] == receiver.url.replace("//", "//shop:***@")
    assert "s3cret" not in api.get("/webhooks").text + with_token["url"]
    assert receiver.requests[0][0]["Authorization"] == f"Basic {b64encode(b'shop:s3cret').decode()}"


def test_a_redirect_is_a_failure_and_is_not_followed(api):
    with Receiver() as elsewhere, Receiver(lambda n: (307, {"location": elsewhere.url})) as moved:
        webhook = subscribe(api, moved.url)
        alert(api)
        assert eventually(lambda: status(api, webhook)["last_error"]) == "status 307"
        assert elsewhere.requests == []


def test_a_receiver_that_was_down_gets_everything_in_order_once_it_is_up(api):
    port = free_port()
    webhook = subscribe(api, f"http://127.0.0.1:{port}/hook")
    orders = [order for _ in range(20) for order in alert(api)]
    eventually(lambda: status(api, webhook)["last_error"])
    with Receiver(port=port) as receiver:
        drain(api, webhook)
    assert [message["data"]["order_id"] for message in receiver.messages] == orders


def test_receivers_that_hang_or_dribble_time_out_and_hold_up_nobody(api):
    with (
        socket.create_server(("127.0.0.1", 0)) as hanging,
        Receiver(lambda n: DRIBBLE) as dribbling,
        Receiver() as healthy,
    ):
        hanging_url = f"http://127.0.0.1:{hanging.getsockname()[1]}/hook"
        *stuck, working = (subscribe(api, url) for url in (hanging_url, dribbling.url, healthy.url))
        orders = alert(api)
        eventually(lambda: dribbling.requests)
        orders += alert(api, 50)
        drain(api, working)
        assert set(healthy.by_order()) == set(orders)
        for webhook in stuck:
            assert "no answer" in eventually(lambda w=webhook: status(api, w)["last_error"])
            assert status(api, webhook)["backlog"] == 51


def test_a_receiver_that_rejects_everything_is_not_hammered(api):
    with Receiver(lambda n: (500, {})) as receiver:
        subscribe(api, receiver.url)
        alert(api, 200)
        eventually(lambda: len(receiver.requests) > 20)
    assert receiver.arrivals[20] - receiver.arrivals[0] >= 2


def test_a_message_that_is_always_rejected_blocks_no_other_and_is_dropped_in_the_end(server, api):
    with Receiver(
        lambda n: (400 if receiver.ids[n - 1] == receiver.ids[0] else 204, {})
    ) as receiver:
        webhook = subscribe(api, receiver.url)
        alert(api, 5)
        eventually(lambda: status(api, webhook)["backlog"] == 1)
        alert(api)
        eventually(lambda: len(set(receiver.ids)) == 6 and status(api, webhook)["backlog"] == 1)
        assert status(api, webhook)["status"] == "failing"
        server.business.sql("UPDATE outbox SET created_at = created_at - :age", age=73 * HOUR)
        drain(api, webhook)
    assert "webhook messages dropped" in server.log()


def test_a_deleted_webhook_keeps_no_messages(server, api):
    webhook = subscribe(api, f"http://127.0.0.1:{free_port()}/hook")
    alert(api, 3)
    assert api.delete(f"/webhooks/{webhook['id']}").status_code == 204
    alert(api)
    assert server.business.sql("SELECT * FROM outbox") == []
    assert problem(api.delete(f"/webhooks/{webhook['id']}")) == "not-found"


def test_two_replicas_send_each_message_once(server, api):
    with Receiver() as receiver, server.business.serve() as second, ThreadPoolExecutor() as pool:
        webhook = subscribe(api, receiver.url)
        batches = list(pool.map(lambda replica: alert(replica, 50), [api, second.ops] * 3))
        drain(api, webhook)
    heard = sorted(message["data"]["order_id"] for message in receiver.messages)
    assert heard == sorted(order for batch in batches for order in batch)


@pytest.mark.parametrize("role", ["checkout", "agent", "monitor"])
def test_only_operations_may_subscribe(server, api, role):
    with Receiver() as receiver:
        client = server.client(server.business.key(role))
        assert problem(client.post("/webhooks", json={"url": receiver.url})) == "forbidden"
    assert api.get("/webhooks").json()["items"] == []


@pytest.mark.parametrize(
    "address",
    ["169.254.0.1", "fe80::1", "fe80::1%eth0", "::ffff:169.254.0.1", "64:ff9b::a9fe:1", "0.0.0.0"],
)
def test_link_local_addresses_are_forbidden_however_they_are_written(address):
    assert is_forbidden(address)


@pytest.mark.parametrize("address", ["127.0.0.1", "10.0.0.5", "192.0.2.1", "::1", "2001:db8::1"])
def test_private_and_public_addresses_are_allowed(address):
    assert not is_forbidden(address)
