"""Plain checkouts skip the route, so HTTP's finer points are checked on the wire."""

import json
import socket
from http.client import HTTPResponse

import httpx
import pytest

from tests.support.orders import at, safe


@pytest.fixture
def wire(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 30) as connection:
        yield connection


def request(server, order, *headers, version="1.1"):
    body = json.dumps(order).encode()
    head = [
        f"POST /predict HTTP/{version}",
        f"Authorization: Bearer {server.business.admin_key}",
        f"Content-Length: {len(body)}",
        *headers,
    ]
    return "\r\n".join([*head, "", ""]).encode() + body


def answer(wire):
    response = HTTPResponse(wire)
    response.begin()
    return response, json.loads(response.read())


def until_closed(wire):
    return b"".join(iter(lambda: wire.recv(65536), b""))


def test_the_lane_and_the_route_answer_alike(api):
    for order in (safe(ordered_at=at(0)), safe(distance_km="far")):
        lane, route = (api.post(path, json=order) for path in ("/predict", "/predict?dry_run=0"))
        assert (lane.status_code, lane.json()) == (route.status_code, route.json())
        assert lane.headers["content-type"] == route.headers["content-type"]
        assert lane.headers["x-request-id"] != route.headers["x-request-id"]


def test_pipelined_requests_are_answered_in_their_order(server, wire):
    orders = [safe(order_id=f"pipelined-{n}") for n in range(3)]
    last = request(server, orders[2], "Connection: close")
    wire.sendall(request(server, orders[0]) + request(server, orders[1]) + last)
    answers = until_closed(wire)
    places = [answers.index(order["order_id"].encode()) for order in orders]
    assert places == sorted(places)


def test_a_request_may_come_a_byte_at_a_time_and_the_connection_serves_on(server, wire):
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in request(server, order := safe(), "X-Request-ID: mine"):
        wire.send(bytes([byte]))
    response, decision = answer(wire)
    assert (response.getheader("x-request-id"), decision["order_id"]) == ("mine", order["order_id"])
    wire.sendall(b"GET /health/live HTTP/1.1\r\n\r\n")
    assert answer(wire)[1] == {"status": "ok"}


@pytest.mark.parametrize(("version", "headers"), [("1.0", []), ("1.1", ["Connection: close"])])
def test_a_caller_that_wants_the_connection_closed_has_it_closed(server, wire, version, headers):
    wire.sendall(request(server, safe(), *headers, version=version))
    assert b"late_probability" in until_closed(wire)
