"""A command that repeats the last one does no work, unless anything that it depends on changed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import make_frame

import harness
from harness.formats.results import GENERATOR
from harness.session import Session

READING = """
class Model(LogisticRegression):
    def fit(self, X, y):
        self.C = float(open("c.txt").read())
        return super().fit(X, y)

class Reading(Strategy):
    model = Model()
"""
IMPORTS = """
import json, sys
from harness.cli import main
assert main(sys.argv[1:]) == 0
print(json.dumps(list(sys.modules)))
"""


@pytest.fixture
def works(project, monkeypatch):
    """A function that runs a command on two folds, and says whether that loaded the data."""
    loads, load = [], Session.load
    monkeypatch.setattr(Session, "load", lambda *given: loads.append(1) or load(*given))

    def works(*words, code=0):
        loads.clear()
        project.run(*words, "--folds", 2, "-j1", code=code)
        return bool(loads)

    return works


def test_a_repeat_prints_what_a_whole_rerun_does_and_leaves_the_site(project):
    make_frame().assign(same=1).to_csv("data.csv", index=False)
    words = "smote-lr", "baseline-lr", "-j1", "--durations", 1
    assert "note:" in project.run(*words)
    site, repeated = project.site(), project.run(*words)
    assert project.site() == site
    Path(".harness_cache/harness-scores/last-run.json").write_text("{damaged")
    whole = project.run(*words)
    assert project.site() != site
    assert re.sub(r" in [\d.]+s ", "", repeated) == re.sub(r" in [\d.]+s ", "", whole)


def test_any_change_to_an_input_or_an_output_is_seen(project, works, monkeypatch):
    project.write("c.txt", "1")
    project.plugin("reading", READING)
    make_frame(seed=2).to_csv("later.csv", index=False)
    words = "reading", "--holdout", "later.csv", "--junitxml", "report.xml"
    changes = {
        "the data": lambda: make_frame(seed=1).to_csv("data.csv", index=False),
        "the holdout": lambda: make_frame(seed=3).to_csv("later.csv", index=False),
        "a file that a fit read": lambda: project.write("c.txt", "2"),
        "the strategy": lambda: project.plugin("reading", READING + "    marks = 'new'"),
        "a file that is not selected": lambda: project.write("strategies/mine.py", "ratio = 1 / 0"),
        "an option": lambda: project.write("pyproject.toml", "[tool.harness]\ntop_k = 5"),
        "the environment": lambda: monkeypatch.setenv("REGION", "north"),
        "the page": Path("leaderboard/data/index.html").unlink,
        "the report": Path("report.xml").unlink,
        "the cache": lambda: harness.evaluate("data.csv", strategies="smote-lr", folds=2, jobs=1),
    }
    assert works(*words)
    for name, change in changes.items():
        assert not works(*words), name
        change()
        assert works(*words), name
    assert "smote-lr" in project.rows()


def test_links_that_swap_their_files_are_a_change(project, works):
    Path("data.csv").rename("march.csv")
    make_frame(seed=2).to_csv("april.csv", index=False)
    for files in ("march.csv", "april.csv"), ("april.csv", "march.csv"):
        for link, file in zip((Path("data.csv"), Path("later.csv")), files, strict=True):
            link.unlink(missing_ok=True)
            link.symlink_to(file)
        assert works("baseline-lr", "--holdout", "later.csv")


def test_data_that_changed_while_it_was_read_is_read_again(project, works, monkeypatch):
    original, load = Path("data.csv").read_bytes(), Session.load

    def load_other_rows(*given):
        make_frame(seed=1).to_csv("data.csv", index=False)
        return load(*given)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "load", load_other_rows)
        assert works("baseline-lr")
    Path("data.csv").write_bytes(original)
    assert works("baseline-lr")


def test_turning_off_the_cache_outside_the_class_is_a_change(project, works):
    body = "class Mine(Strategy):\n    model = LogisticRegression()\n    cache = CACHE"
    for value in (1, 0):
        project.plugin("mine", f"CACHE = {value}\n{body}")
        assert works("mine")


def test_a_note_on_a_damaged_site_is_repeated_with_several_data_sets(project):
    make_frame(seed=2).to_csv("other.csv", index=False)
    project.write("leaderboard/old/results.json", f'{{"generator": "{GENERATOR}", ')
    for _ in range(2):
        output = project.run("baseline-lr", "--data", "*.csv", "--folds", 2, "-j1")
        assert "left out of the front page" in output


@pytest.mark.parametrize(
    ("body", "words", "code"),
    [
        ("cache = False", [], 0),
        ("pass", ["--require", "recall>1"], 1),
        ("pass", ["--metric", "sklearn.metrics:roc_auc_score"], 0),
        ("pass", ["smote-tree", "--time-limit", "0.001s"], 0),
    ],
)
def test_a_run_with_work_left_or_unseen_inputs_is_made_again(project, works, body, words, code):
    project.plugin("mine", f"class Mine(Strategy):\n    model = LogisticRegression()\n    {body}")
    assert works("mine", *words, code=code)
    assert works("mine", *words, code=code)


def test_a_rerun_imports_no_model_library_and_a_repeat_not_even_pandas(project):
    make_frame(2000, 200).assign(day=range(2000)).to_csv("data.csv", index=False)
    words = "portfolio-lightgbm", "--data", "data.csv", "--folds", "2", "-j1"
    assert "quick test" in project.cli(*words)

    def imported():
        output = subprocess.check_output([sys.executable, "-c", IMPORTS, *words], text=True)
        assert "(0 fits, 2 cached)" in output
        modules = json.loads(output.splitlines()[-1])
        return {"pandas", "sklearn", "lightgbm", "tensorflow"}.intersection(modules)

    assert imported() == {"pandas"}
    assert imported() == set()
