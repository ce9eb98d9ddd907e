import re
from hashlib import sha256

import pytest
from fastapi.routing import iter_route_contexts

from app.bootstrap import Runtime
from app.domain.access import Role
from app.main import create_api
from app.store.tables.base import metadata
from tests.support.installations import eventually
from tests.support.orders import safe
from tests.support.wire import problem

ANYONE = {None, *Role}
OPS = {Role.OPS}
CHECKOUT, AGENT, MONITOR = ({role, Role.OPS} for role in (Role.CHECKOUT, Role.AGENT, Role.MONITOR))
WHO_MAY = {
    "GET /health/live": ANYONE,
    "GET /health/ready": ANYONE,
    "GET /docs": ANYONE,
    "GET /docs/oauth2-redirect": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /metrics": MONITOR,
    "POST /predict": CHECKOUT,
    "POST /predict/batch": CHECKOUT,
    "POST /outcomes": CHECKOUT,
    "POST /events": CHECKOUT,
    "POST /history": OPS,
    "GET /watermarks": OPS,
    "PATCH /watermarks": OPS,
    "PATCH /orders/{order_id}": CHECKOUT,
    "DELETE /orders/{order_id}/contact": CHECKOUT,
    "GET /orders/{order_id}": AGENT,
    "GET /alerts": AGENT,
    "GET /alerts/{order_id}": AGENT,
    "POST /alerts/claim": AGENT,
    "POST /alerts/{order_id}/claim": AGENT,
    "POST /alerts/{order_id}/resolve": AGENT,
    "POST /alerts/{order_id}/release": AGENT,
    "POST /alerts/{order_id}/undo": AGENT,
    "POST /alerts": AGENT,
    "POST /orders/search": AGENT,
    "POST /orders/{order_id}/notes": AGENT,
    "GET /labels": AGENT,
    "PATCH /labels": OPS,
    "GET /orders": OPS,
    "POST /evaluate": OPS,
    "GET /report": OPS,
    "GET /policy": OPS,
    "PATCH /policy": OPS,
    "GET /policy/history": OPS,
    "GET /models": OPS,
    "POST /models/{version}/activate": OPS,
    "GET /monitor": OPS,
    "POST /webhooks": OPS,
    "GET /webhooks": OPS,
    "DELETE /webhooks/{id}": OPS,
    "GET /webhooks/{id}/deliveries": OPS,
    "POST /webhooks/{id}/test": OPS,
    "POST /webhooks/{id}/resume": OPS,
}


def test_every_route_is_in_the_table_of_who_may(business):
    routes = iter_route_contexts(create_api(Runtime(business.installation.settings)).routes)
    served = {
        f"{method} {route.path_format}"
        for route in routes
        if not getattr(route.endpoint, "__module__", "").startswith("app.console")
        for method in route.methods or ()
        if method != "HEAD"
    }
    assert served == set(WHO_MAY)


@pytest.mark.parametrize("role", [None, *Role])
def test_each_role_gets_into_its_own_routes_and_no_others(server, role):
    client, turned_away = server.client(role and server.business.key(role)), {}
    for route in WHO_MAY:
        method, path = re.sub(r"{\w+}", "unknown", route).split()
        answer = client.request(method, path, json={} if method in ("POST", "PATCH") else None)
        assert answer.status_code < 500, route
        if answer.status_code in (401, 403):
            turned_away[route] = problem(answer)
    refusal = "forbidden" if role else "unauthenticated"
    assert turned_away == {route: refusal for route, may in WHO_MAY.items() if role not in may}


def test_only_the_key_itself_as_a_bearer_token_gets_in(server):
    key, anyone = server.business.key("checkout"), server.client()
    stored = sha256(key.encode()).hexdigest()
    assert server.client(key).post("/predict", json=safe()).status_code == 200
    for sent in (
        key,
        f"Basic {key}",
        f"Bearer {key[:-1]}",
        f"Bearer {stored}",
        "Bearer",
        "Bearer é",
    ):
        for path in ("/predict", "/predict?dry_run=true"):
            answer = anyone.post(path, json=safe(), headers={"Authorization": sent.encode()})
            assert problem(answer) == "unauthenticated"
            assert answer.headers["www-authenticate"] == "Bearer"


def test_a_revoked_key_stops_working_at_the_express_endpoint_too(server):
    business = server.business
    key = business.json("keys", "create", "--role=checkout", "--name=old shop")["key"]
    client = server.client(key)
    # The first request tells the server of the key, and the second skips the route.
    assert [client.post("/predict", json=safe()).status_code for _ in range(2)] == [200, 200]
    business.run("keys", "revoke", "old shop")
    eventually(lambda: client.post("/predict", json=safe()).status_code == 401)
    assert client.post("/predict/batch", json={"orders": []}).status_code == 401


def test_keys_are_neither_stored_nor_logged(server):
    business = server.business
    keys = [business.key("agent"), business.admin_key]
    for key in keys:
        assert server.client(key).get("/alerts").is_success
    stored = str([business.sql(f"SELECT * FROM {table}") for table in metadata.tables])
    assert sha256(keys[0].encode()).hexdigest() in stored
    assert not any(key in stored or key in server.log() for key in keys)


def test_the_first_key_is_printed_at_the_first_start_only(business):
    del business.env["LATECALL_ADMIN_KEY"]
    with business.serve() as first:
        [key] = re.findall(r"lc_\S+", first.log())
    with business.serve() as second:
        assert second.client(key).get("/policy").is_success
        assert "lc_" not in second.log()
