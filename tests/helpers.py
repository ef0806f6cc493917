"""Data, projects and tables of scores that several test files use."""

import io
import json
import os
import re
import subprocess
import sys
import textwrap
import time
import zipfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import harness
from harness import predictions
from harness.cli import main
from harness.data.folds import make_folds, split_rules
from harness.data.simulate import simulated_log
from harness.description import Failure, StrategyDescription
from harness.options import Options, SplitOptions
from harness.record import build_results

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
        """Run a command: in this process, or with any `extra`, even `env={}`, in a new one."""
        if not extra:
            output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
            with chdir(self.path), redirect_stdout(output), redirect_stderr(output):
                try:
                    returned = main([str(word) for word in words])
                except SystemExit as stop:
                    returned = stop.code
            text = output.buffer.getvalue().decode()
            assert returned == code, text
            return text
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


def fitted(project, *words, **extra):
    return sorted(
        set(re.findall(r"^(\S+) fold \d+ [A-Z]", project.run(*words, "-v", "-j1", **extra), re.M))
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def folds_of(frame, **options):
    settings = Options().updated(options).only(SplitOptions)
    dataset = harness.load(frame, **options)
    return make_folds(dataset, split_rules(dataset, settings), settings)


ROWS = 60


def clean_table(seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({
        "amount": random.uniform(-500, 90_000, ROWS).round(2),
        "count": random.integers(0, 4000, ROWS),
        "town": random.choice(["Zürich", "São Paulo", "Paris, TX", "None"], ROWS),
        "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 400, ROWS), "D"),
        "Class": np.arange(ROWS) % 6 == 0,
    })  # fmt: skip
    table.loc[[3, 40], "amount"] = np.nan
    return table.astype({"Class": int})


def load(content, name="t.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return harness.load(name, **options)


@cache
def _clean_dataset(seed):
    return harness.load(clean_table(seed))


def assert_clean(dataset, seed=0):
    expected = _clean_dataset(seed)
    assert expected.X.dtypes.astype(str).tolist() == [
        "float64",
        "float64",
        "category",
        "datetime64[us]",
    ]
    pd.testing.assert_frame_equal(dataset.X, expected.X, check_exact=True)
    assert dataset.digest == expected.digest


def zipped(**members):
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name.replace("_", ".")), text)
    return written.getvalue()


GOOD = "1.5,x,0\n2.5,y,1\n3.5,x,0\n"


HISTORY = {"time": "time", "gap": "7d", "entity": ["card", "terminal"], "amount": "amount"}


LOG = simulated_log(12_000)


EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def table(y, scores, tests, repeats=None, **rest):
    """Each strategy has one score for each row, and its own threshold is 0."""
    strategies = [
        predictions.StrategyPredictions(
            StrategyDescription(name, version="1"),
            folds=[predictions.Predictions(values[rows], values[rows] > 0) for rows in tests],
        )
        for name, values in scores.items()
    ]
    pairs = zip(tests, repeats or [0] * len(tests), strict=True)
    folds = [predictions.FoldRows(rows, 10, 1, repeat) for rows, repeat in pairs]
    return predictions.OutOfFold(y, folds, strategies, **rest)


def in_process(function):
    """A function of (y, scores) as an own metric."""

    def metric(y, scores, blocks, *weights):
        kept = [blocks != block for block in range(blocks.max() + 1)]
        arrays = y, scores, *weights
        return np.array([function(*(a[rows] for a in arrays)) for rows in (slice(None), *kept)])

    return metric


def made_up(seed=0, rows=2000, **rest):
    """A good and a poor strategy on five folds."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.08).astype(int)
    shifts = {"good": 2.5, "poor": 1.0}
    scores = {name: random.normal(size=rows) + shift * y - 1 for name, shift in shifts.items()}
    return table(y, scores, np.array_split(np.arange(rows), 5), **rest)


def results_of(oof, digest="data", origin=None, selection=("--all",), **options):
    names = {"name": "data", "target": "Class", "positive": "1", "origin": origin}
    dataset = SimpleNamespace(**names, X=pd.DataFrame(), y=oof.y, digest=digest, notes=[])
    dataset.roles = SimpleNamespace(group=options.get("group"), time=options.get("time"))
    dataset.gap, dataset.roles.weight = options.get("gap"), options.get("weight")
    return build_results(
        dataset,
        Options().updated(options),
        oof,
        folds_sha256="folds",
        versions={},
        selection=selection,
    )


def with_failure(oof, message="it broke"):
    """The same predictions, and a strategy called `bad` that failed."""
    failure = Failure("failed", message, "a traceback", "printed words", "the whole error")
    bad = predictions.StrategyPredictions(StrategyDescription("bad"), failure)
    return replace(oof, strategies=[*oof.strategies, bad])


COSTS = {"cost_fp": 2.0, "cost_fn": 15.0}
