import gc
import os

# Tests run side by side, so the libraries' own threads would only fight over the cores.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import pytest
from helpers import SHARED, new_project
from hypothesis import settings

from harness.run import launch

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The libraries' objects are never garbage, and searching them again and again is slow."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path)


@pytest.fixture
def servers(monkeypatch):
    """Fork servers for one test, so that the one which the other tests share is left running."""
    monkeypatch.setattr(launch, "_servers", {})
    yield
    launch._close_servers()


def pytest_terminal_summary(terminalreporter):
    for report in needless_skips(terminalreporter):
        terminalreporter.write_line(
            f"NEEDLESS SKIP {report.nodeid}: {report.longrepr[2]}", red=True
        )


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and needless_skips(reporter):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def needless_skips(reporter):
    """In CI, everything is installed: only a lack of the outside data excuses a skip."""
    if not os.environ.get("HARNESS_TESTS_STRICT"):
        return []
    skipped = reporter.stats.get("skipped", [])
    return [r for r in skipped if SHARED.exists() or "needs the outside file" not in r.longrepr[2]]
