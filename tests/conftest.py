import os
import re

import pytest
from hypothesis import settings

from mixergan import Translator

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

EXCUSED_SKIP = re.compile(r"\.\./shared|\bGPU\b|lacks the history")


def pytest_configure(config):
    """Torch's threads spin while they wait for each other, which is slow on cores that are busy."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test fails, unless it needs ../shared, a GPU or git history."""
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not EXCUSED_SKIP.search(reason):
            report.outcome, report.longrepr = "failed", f"CI has to run this test. {reason}"
    return report


pytest_make_collect_report = pytest_runtest_makereport  # for a module that is skipped whole


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the developer's own settings or zoo."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MIXERGAN_")]:
            patch.delenv(name)
        patch.setenv("MIXERGAN_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("MIXERGAN_DEVICE", "cpu")
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXERGAN_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def translator(isolated):
    return Translator.load("horse2zebra")
