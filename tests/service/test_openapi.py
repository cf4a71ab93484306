import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ADMIN_TOKEN


def test_every_example_works(start_server):
    server = start_server()
    document = server.http.get("/openapi.json").json()
    tried = 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            schema = (
                operation.get("requestBody", {})
                .get("content", {})
                .get("application/json", {})
                .get("schema", {})
            )
            schema = document["components"]["schemas"].get(schema.get("$ref", "").rpartition("/")[2], schema)
            for example in schema.get("examples", []):
                in_query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
                assert not {each["name"] for each in in_query} & set(example), "a choice there would conflict"
                query = {each["name"]: each["example"] for each in in_query if "example" in each}
                reply = server.admin.request(method, path.format(version="v1"), params=query, json=example)
                assert reply.status_code == 200, (path, reply.text)
                tried += 1
    assert tried >= 10
    assert server.http.get("/docs").status_code == 200


@pytest.mark.slow
def test_no_generated_request_gives_a_server_error(start_server, tmp_path):
    server = start_server("--no-starter")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {ADMIN_TOKEN}", "--seed", "1", "--max-examples", "15"]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-5000:]
    assert '"fault"' not in server.log
