"""The rule in conftest.py that keeps CI from passing by skipping."""

import os
import shutil
import subprocess
import sys

from tests.support import ROOT

TESTS = """
import pytest
@pytest.mark.parametrize("reason", ["curl is missing", "../shared is absent", "there is no GPU"])
def test(reason):
    pytest.skip(reason)
"""


def test_in_ci_only_shared_data_and_a_gpu_excuse_a_skip(tmp_path):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_whole.py").write_text("import pytest; pytest.importorskip('absent')")
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors"]
    environment = os.environ | {"CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 failed, 2 skipped, 1 error" in result.stdout
