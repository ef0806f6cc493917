import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

# Tests run side by side, so the libraries' own threads would only fight over the cores.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
PLUGIN_IMPORTS = """\
import os, sys, time, warnings
import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from harness import Strategy
"""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def shared(name):
    """A real data set that is not part of the project."""
    if not (SHARED / name).exists():
        pytest.skip(f"needs the outside file {name}")
    return SHARED / name


def make_frame(rows=400, positives=40, seed=0, signal=1.5):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) < positives).astype(int)
    X = random.normal(size=(rows, 3)) + signal * y[:, None] * [1, -0.5, 0]
    return pd.DataFrame(X.round(6), columns=["a", "b", "c"]).assign(Class=y)


def by_name(results):
    return {row["name"]: row for row in results["strategies"]}


@dataclass
class Project:
    """A user's folder, with data.csv in it."""

    path: Path

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def plugin(self, name, text):
        self.write(f"strategies/{name}.py", PLUGIN_IMPORTS + textwrap.dedent(text))

    def start(self, *words, env=None, **extra):
        return subprocess.Popen(
            [sys.executable, "-m", "harness", *map(str, words)],
            cwd=self.path,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **{"stdin": subprocess.DEVNULL, **extra},
        )

    def cli(self, *words, code=0, **extra):
        process = self.start(*words, **extra)
        output = process.communicate(timeout=400)[0]
        assert process.returncode == code, output
        return output

    def run(self, *words, **extra):
        return self.cli(*words, "--data", "data.csv", **extra)

    def results(self, name="data"):
        text = (self.path / "leaderboard" / name / "results.json").read_text()
        return json.loads(text, parse_constant=pytest.fail)

    def rows(self, name="data"):
        return by_name(self.results(name))

    def site(self):
        files = (path for path in (self.path / "leaderboard").rglob("*") if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in files}


def new_project(path):
    make_frame().to_csv(path / "data.csv", index=False)
    return Project(path)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path)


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
