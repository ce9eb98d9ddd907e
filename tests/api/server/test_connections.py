"""HTTP's finer points, checked on the wire."""

import json
import shutil
import socket
import subprocess
from http.client import HTTPResponse

import httpx
import pytest

from tests.support.orders import at, risky, safe

H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAA")


@pytest.fixture
def server(sqlite_server):
    return sqlite_server


@pytest.fixture
def wire(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 30) as connection:
        yield connection


def request(server, order, *headers, version="1.1", path="/predict"):
    body = json.dumps(order).encode()
    head = [
        f"POST {path} HTTP/{version}",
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


def test_the_express_endpoint_and_the_route_answer_alike(api):
    for order in (safe(ordered_at=at(0)), safe(distance_km="far")):
        express, route = (api.post(path, json=order) for path in ("/predict", "/predict?dry_run=0"))
        assert (express.status_code, express.json()) == (route.status_code, route.json())
        assert express.headers["content-type"] == route.headers["content-type"]
        assert express.headers["x-request-id"] != route.headers["x-request-id"]
        assert set(express.headers) == set(route.headers) >= {"date"}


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


@pytest.mark.parametrize("piece", [1, 10_000])
def test_an_offer_of_http2_is_ignored_and_the_body_is_read_on_every_route(server, wire, piece):
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def post(path, body):
        sent = request(server, body, *H2C, path=path)
        for start in range(0, len(sent), piece):
            wire.sendall(sent[start : start + piece])
        return answer(wire)[1]

    assert post("/predict", risky())["alert"] is True
    assert len(post("/predict/batch?dry_run=true", {"orders": [safe()]})["results"]) == 1
    assert post("/alerts/claim", {"agent": "Lan"})["agent"] == "Lan"


def test_pipelined_offers_of_http2_are_all_answered(server, wire):
    offers = [request(server, safe(), *H2C) for _ in range(3)]
    wire.sendall(b"".join(offers) + request(server, safe(), *H2C, "Connection: close"))
    assert until_closed(wire).count(b"late_probability") == 4


@pytest.mark.parametrize("headers", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_curl_can_post_while_it_offers_http2(server, require, headers):
    curl = [require(shutil.which("curl"), "curl"), "--silent", "--http2", "--noproxy", "*"]
    key = ["-H", f"Authorization: Bearer {server.business.admin_key}"]
    post = [f"{server.url}/predict", "-d", json.dumps(risky())]
    assert json.loads(subprocess.check_output([*curl, *key, *headers, *post]))["alert"] is True


def test_a_request_for_a_tunnel_is_refused(wire):
    wire.sendall(b"CONNECT latecall.invalid:80 HTTP/1.1\r\n\r\n")
    assert until_closed(wire).startswith(b"HTTP/1.1 400")
