import os
import subprocess
import sys
from pathlib import Path

from harness.servers import serve

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)


def test_no_request_breaks_the_spec(trained_sqlite, tmp_path):
    """For a long run, set FUZZ_EXAMPLES."""
    with serve(trained_sqlite) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        options = ["--checks", CHECKS, "--seed=1", "--phases=examples,fuzzing", "--warnings=off"]
        examples = f"--max-examples={os.environ.get('FUZZ_EXAMPLES', 15)}"
        done = subprocess.run(
            [*command, *options, examples], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-4000:]
        assert '"level": "error"' not in server.log()
