import subprocess
import sys
from pathlib import Path

from mixergan import Client
from tests.support import HORSE, serving

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
    "ignored_auth",
]


def test_the_api_does_what_its_description_says(home, tmp_path):
    # Calls other than /translate ignore a query parameter that they do not know, as is usual.
    (tmp_path / "schemathesis.toml").write_text("generation.allow-extra-parameters = false")
    with serving(MIXERGAN_API_KEYS="secret") as client:
        Client(client.url, api_key="secret").submit("horse2zebra", HORSE).wait()  # for it to find
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{client.url}/openapi.json",
        ]
        command += ["--header=Authorization: Bearer secret", f"--checks={','.join(CHECKS)}"]
        command += ["--seed=0", "--max-examples=15", "--phases=examples,coverage,fuzzing"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
