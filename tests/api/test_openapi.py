import io
import json
import pkgutil
import re
import subprocess
from importlib import import_module

import pytest

from tests.support.installations import PROGRAM
from tests.support.orders import at, risky

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def test_generated_requests_get_only_answers_that_the_document_describes(server, api, tmp_path):
    # So that lists and look-ups have something to show. Generators try these ids first.
    orders = [risky(order_id=order_id, contact={"phone": "0901234567"}) for order_id in ("0", "00")]
    api.post("/predict/batch", json={"orders": orders}).raise_for_status()
    done = subprocess.run(
        [
            PROGRAM.with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            f"--header=Authorization: Bearer {server.business.admin_key}",
            f"--checks={','.join(CHECKS)}",
            # The server would look up, and later call, whatever host was generated.
            "--exclude-path=/webhooks",
            "--phases=examples,coverage,fuzzing",
            "--max-examples=10",
            "--seed=1",
            "--generation-database=none",
            "--suppress-health-check=all",
            "--request-timeout=120",
            "--no-shrink",
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_reference_leads_to_a_schema_and_no_patch_has_defaults(sqlite_server):
    document = sqlite_server.ops.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    references = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(document)))
    assert references <= {f"#/components/schemas/{name}" for name in schemas}
    patches = [path["patch"] for path in document["paths"].values() if "patch" in path]
    assert patches
    for patch in patches:
        body = patch["requestBody"]["content"]["application/json"]["schema"]
        fields = schemas[body["$ref"].rpartition("/")[2]]["properties"]
        assert [name for name, field in fields.items() if "default" in field] == []


@pytest.fixture
def generated(sqlite_server, tmp_path, monkeypatch):
    """A Python client that was generated without a warning, with all its modules imported."""
    (tmp_path / "openapi.json").write_bytes(sqlite_server.ops.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = ["--path=openapi.json", "--config=config.json", "--output-path=shop_client"]
    program = PROGRAM.with_name("openapi-python-client")
    done = subprocess.run(
        [program, "generate", *options, "--meta=none", "--fail-on-warning"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    monkeypatch.syspath_prepend(tmp_path)
    package = import_module("shop_client")
    modules = pkgutil.walk_packages(package.__path__, "shop_client.")
    return package, {each.name.rpartition(".")[2]: import_module(each.name) for each in modules}


def test_a_generated_client_does_the_main_job(sqlite_server, generated):
    package, modules = generated
    models, key = modules["models"], sqlite_server.business.admin_key
    client = package.AuthenticatedClient(sqlite_server.url, key, httpx_args={"trust_env": False})

    def call(operation, *path, **arguments):
        answer = modules[operation].sync_detailed(*path, client=client, **arguments)
        assert answer.status_code == 200, answer.content
        return answer.parsed

    call("change_policy_policy_patch", body=models.PolicyChanges(cost_fp=7000, timezone="UTC"))
    policy = call("change_policy_policy_patch", body=models.PolicyChanges(daily_capacity=40))
    assert (policy.cost_fp, policy.timezone, policy.daily_capacity) == (7000, "UTC", 40)

    order = models.Order.from_dict(risky(order_id="A-1", contact={"phone": "0901234567"}))
    assert call("predict_predict_post", body=order).alert is True
    alert = call("claim_next_alerts_claim_post", body=models.Acting(agent="Lan"))
    assert (alert.order_id, alert.contact["phone"]) == ("A-1", "0901234567")
    reached = models.Resolution.from_dict({"result": "reached", "agent": "Lan"})
    assert call("resolve_alerts_order_id_resolve_post", "A-1", body=reached).result == "reached"

    delivered = models.SentOutcome(order_id="A-1", delivered_at=at(0))
    outcomes = models.Outcomes(outcomes=[delivered], complete_through=at(0))
    assert call("post_outcomes_outcomes_post", body=outcomes).new == 1
    assert call("get_report_report_get").pending_calls.reached == 1

    file = modules["types"].File(io.BytesIO(b"y_true,y_pred\n1,1\n0,1\n"), "labels.csv")
    as_json = models.EvaluateRequest.from_dict({"y_true": [1, 0], "y_pred": [1, 1]})
    for labels in (as_json, models.EvaluationOptions(file=file)):
        assert call("evaluate_batch_evaluate_post", body=labels).orders == 2
