"""Who gets in, and what other sites can do about it."""

from app.console.mounting import ROUTERS
from app.demo import sign_in_links
from app.services.admin import access
from tests.console.visitors import on_sqlite, signed_in

pytestmark = on_sqlite

PUBLIC = ("/console/sign-in",)
FOR_AGENTS = (
    "/console/calls", "/console/search", "/console/order", "/console/download/queue",
    "/console/sign-out",
)  # fmt: skip
LEADS_ON = ("/console", "/console/", "/console/{page:path}")
ROUTES = sorted(
    ((method, route.path) for each in ROUTERS for route in each.routes for method in route.methods),
    key=lambda route: route[1] == "/console/sign-out",
)
GUARDED = [(method, path) for method, path in ROUTES if not path.startswith(PUBLIC)]


def test_without_a_session_every_route_leads_to_the_sign_in_even_with_a_bearer_key(server):
    assert len(GUARDED) > 30
    for client in (server.client(), server.ops):
        for method, path in GUARDED:
            answer = client.request(method, path)
            assert answer.headers.get("location", "").startswith("/console/sign-in"), path


def test_an_agent_is_refused_all_but_calls_and_search(server):
    agent = signed_in(server, server.business.key("agent"))
    for method, path in GUARDED:
        is_open = path.startswith(FOR_AGENTS) or path in LEADS_ON
        assert (agent.request(method, path).status_code != 403) == is_open, path


def test_operations_is_refused_nothing_and_every_answer_is_guarded(server):
    ops = signed_in(server, server.business.admin_key)
    for method, path in GUARDED:
        answer = ops.request(method, path)
        assert answer.status_code in (200, 303, 404, 422), path
        assert answer.headers["cache-control"] == "no-store"
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "unsafe" not in answer.headers["content-security-policy"]


def test_keys_for_systems_and_unknown_keys_cannot_sign_in(server):
    keys = {server.business.key("checkout"): 403, server.business.key("monitor"): 403, "no": 401}
    for key, status in keys.items():
        answer = server.client().post("/console/sign-in", data={"key": key})
        assert (answer.status_code, dict(answer.cookies)) == (status, {})


def test_a_session_of_a_system_key_opens_nothing(server):
    for role in ("checkout", "monitor"):
        client = server.client()
        key = server.business.key(role)
        token = access.sign_in(server.business.installation, key)
        client.cookies["latecall_session"] = token
        assert {client.request(*route).status_code for route in GUARDED} == {403}


def test_every_form_needs_the_token_of_its_own_session(server):
    ops, other = (signed_in(server, server.business.admin_key) for _ in range(2))
    del ops.headers["X-CSRF-Token"]
    for form in ({}, {"csrf": other.headers["X-CSRF-Token"]}):
        for path in (path for method, path in GUARDED if method == "POST"):
            assert ops.post(path, data=form).status_code == 403, path


def test_another_site_cannot_post_even_the_sign_in(server):
    form = {"key": server.business.admin_key}
    for headers in (
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://elsewhere.invalid"},
    ):
        assert server.client().post("/console/sign-in", data=form, headers=headers).is_client_error


def test_the_cookie_is_hidden_from_scripts_and_secure_behind_an_https_proxy(server):
    def cookie(headers):
        form = {"key": server.business.admin_key}
        answer = server.client().post("/console/sign-in", data=form, headers=headers)
        return answer.headers.get_list("set-cookie")[0]

    assert "HttpOnly" in cookie({})
    assert "SameSite=lax" in cookie({})
    assert server.business.admin_key not in cookie({})
    assert "Secure" not in cookie({})
    assert "Secure" in cookie({"X-Forwarded-Proto": "https"})
    assert "Secure" in cookie({"Forwarded": "for=10.0.0.1;proto=https"})


def test_a_session_ends_with_its_key_or_on_signing_out(server):
    key = access.create_key(server.business.installation, name="night shift", role="agent")
    stays, leaves = signed_in(server, key), signed_in(server, key)
    copied = {"Cookie": f"latecall_session={leaves.cookies['latecall_session']}"}
    leaves.post("/console/sign-out")
    assert server.client().get("/console/search", headers=copied).is_redirect
    assert stays.get("/console/search").is_success
    access.revoke_key(server.business.database, "night shift")
    assert stays.get("/console/search").is_redirect


def test_a_session_is_no_key_to_the_api_and_a_link_is_no_session(server):
    session = signed_in(server, server.business.admin_key).cookies["latecall_session"]
    key = server.business.key("ops")
    link = sign_in_links.issue(server.business.installation, key)
    client = server.client()
    assert client.get("/alerts", headers={"Cookie": f"latecall_session={session}"}).is_client_error
    assert client.get("/console/keys", headers={"Cookie": f"latecall_session={link}"}).is_redirect
    assert client.post("/console/sign-in/link", data={"token": session}).status_code == 401


def test_signing_in_leads_on_only_within_the_console(server):
    for then, target in {"/console/keys": "/console/keys", "//other.invalid": "/console/"}.items():
        form = {"key": server.business.admin_key, "then": then}
        assert server.client().post("/console/sign-in", data=form).headers["location"] == target


def test_the_console_is_not_part_of_the_api_reference(server):
    paths = server.ops.get("/openapi.json").json()["paths"]
    assert not [path for path in paths if path == "/" or path.startswith("/console")]
