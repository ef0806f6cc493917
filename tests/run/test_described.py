import pytest

from harness.options import Options
from harness.run.worker import Worker
from harness.session import Session

PLAIN = """
from sklearn.linear_model import LogisticRegression
import numpy as np
from harness import Ensemble, Strategy

class Mine(Strategy):
    model = LogisticRegression(C={})

class Mix(Ensemble):
    members = [Mine, "baseline-lr"]
"""


@pytest.fixture
def collect(project, monkeypatch):
    """A function that gives the strategies' keys, and the files that a worker had to load."""
    loaded, run = [], Worker.run
    monkeypatch.setattr(Worker, "run", lambda w, task: loaded.append(task.file) or run(w, task))

    def collect(**options):
        loaded.clear()
        with Session([], Options(**options)) as session:
            keys = {spec.name: (spec.key, spec.description) for spec in session.collection.specs}
            session._describer.save()
        return keys, list(loaded)

    return collect


def test_unchanged_files_are_collected_without_a_worker(project, collect):
    project.write("strategies/mine.py", PLAIN.format(1))
    first, _ = collect()
    assert collect() == (first, [])
    project.write("strategies/mine.py", PLAIN.format(2))
    edited, loaded = collect()
    assert loaded == ["strategies/mine.py"]
    assert {name for name in first if first[name] != edited[name]} == {"mine", "mix"}
    assert "strategies/mine.py" in collect(seed=7)[1]
    assert collect(no_cache=True) == (edited, ["strategies/mine.py"])  # the bundled are remembered


@pytest.mark.parametrize("value", ["float(np.loadtxt('c.txt'))", "(lambda: 1)()", "1 / 0"])
def test_a_file_that_reads_or_runs_code_or_fails_is_loaded_each_time(project, collect, value):
    project.write("c.txt", "1")
    project.write("strategies/mine.py", PLAIN.format(value))
    collect()
    assert collect()[1] == ["strategies/mine.py"]
