import json
import re
import shlex

from tests.support.installations import eventually


def test_the_demo_prints_a_call_that_works_and_touches_no_real_installation(business):
    with business.serve(command="demo") as server:
        curl = eventually(lambda: re.search(r"^curl .*", server.log(), re.MULTILINE))[0]
        words = shlex.split(curl)
        api = server.client(words[words.index("-H") + 1].split()[-1])
        assert "late_probability" in api.post(words[1], json=json.loads(words[-1])).json()
        report = api.get("/report").json()
        assert 0.15 < report["late"] / report["orders"] < 0.24
        assert report["saving"] > 0.2
        assert report["calls"]["reached"] > 1000
        eventually(lambda: api.post("/alerts/claim").status_code == 200)
        assert "simulated" in api.get("/openapi.json").json()["info"]["title"]
        assert server.ops.get("/policy").status_code == 401
    assert [file.suffix for file in business.folder.iterdir()] == [".log"]
