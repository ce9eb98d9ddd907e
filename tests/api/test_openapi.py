import subprocess

from tests.support.installations import PROGRAM
from tests.support.orders import risky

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
