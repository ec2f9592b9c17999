"""Requests generated from the OpenAPI document get no 500, and no answer that breaks the document."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.server import Server
from ensembles import LEARNERS

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"

# Most requests name things that exist, so that they get past a 404. No generated job is waited for.
CONFIGURATION = """
[parameters]
"query.wait" = 0
"body.dataset" = "apples"

[[operations]]
include-operation-id = "follow_job"
parameters = { "path.job" = "%(job)s" }

[[operations]]
include-operation-id = ["predict", "evaluate_model"]
parameters = { "path.model" = "fuzzed" }
"""


def without_recursion(document):
    """Only a tree is nested in an ensemble, because the generator never finishes expanding the full union."""

    def cut(schema):
        return {"$ref": "#/components/schemas/Tree"} if "discriminator" in schema else schema

    schemas = document["components"]["schemas"]
    for learner in LEARNERS:
        schemas[learner.__name__] = json.loads(json.dumps(schemas[learner.__name__]), object_hook=cut)
    return document


def as_list(schema):
    """A pair of one type, said another way: Schemathesis turns `prefixItems` into what it then refuses."""
    if prefix := schema.pop("prefixItems", None):
        assert prefix == [prefix[0]] * schema["maxItems"]
        schema["items"] = prefix[0]
    return schema


def test_generated_requests_break_nothing(tmp_path, apples_csv):
    with Server(tmp_path / "data", threads=1, log_level="warning") as server:
        dataset = server.upload(apples_csv, name="apples")["id"]
        job = server.train(dataset, "variety", name="fuzzed", learner={"method": "random_forest"})
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION % {"job": job["id"]})
        document = without_recursion(server.http.get(f"{server.url}/openapi.json").json(object_hook=as_list))
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", server.url]
        options = ["--checks", CHECKS, "--seed", "1", "--max-examples", "30", "--generation-database", "none"]
        options += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        # The first report waits for its process to start.
        options += ["--request-timeout", "120"]
        assert subprocess.run([*command, *options], cwd=tmp_path, timeout=900).returncode == 0
