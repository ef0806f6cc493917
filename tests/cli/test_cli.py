import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from sklearn.linear_model import LogisticRegression

import harness
from harness import machine
from harness.cli import build_parser, main
from harness.errors import UsageError
from harness.options import Options
from harness.run import pool
from harness.run.collect import matches
from harness.session import Session

SMOTE_FOREST = '''
from imblearn.over_sampling import SMOTE
from sklearn.ensemble import RandomForestClassifier

from harness import Strategy


class SmoteForest(Strategy):
    """SMOTE to 50:50, then a random forest."""

    sampler = SMOTE()
    model = RandomForestClassifier()
'''
# All that is imported before a worker starts.
EARLY_IMPORTS = """
import harness.pytest_plugin, harness.cli.leaderboard, harness.cli.deployment
from harness import evaluate
"""
MODELS = ("lr", "knn", "svc", "tree", "mlp")


def collected(project, *words):
    return project.cli("--collect-only", "-q", *words).splitlines()[:-1]


def test_expressions():
    holds = {"a", "smote-lr"}.__contains__
    assert matches("smote-lr and not (b or c)", holds)
    assert not matches("not a or b and a", holds)
    for bad in ("a b", "a and", "(a", "a (b)"):
        with pytest.raises(UsageError):
            matches(bad, holds)


def test_selection(project):
    core = {f"{s}-{m}" for s in ("undersample", "nearmiss", "smote") for m in MODELS}
    assert set(collected(project, "-m", "core")) == core
    assert collected(project, "-k", "smote and not svc") == [
        f"smote-{m}" for m in MODELS if m != "svc"
    ]
    project.write("elsewhere/forest.py", SMOTE_FOREST)
    named = "elsewhere/forest.py::SmoteForest", "strategies/baseline.py::BaselineLR"
    assert collected(project, *named) == ["smote-forest", "baseline-lr"]
    assert "Did you mean smote-lr" in project.run("-k", "smoet-lr", code=5)


def test_a_dropped_in_file_adds_its_strategy(project):
    output = project.run("smote-lr", "-j1", "--durations", 1)
    assert "positive label 1" in output
    assert "slowest durations" in output
    project.write("strategies/smote_forest.py", SMOTE_FOREST)
    assert "2 passed" in project.run("-k", "smote-lr or forest and smote", "-j1", "--folds", 5)
    results = project.results()
    assert results["format"] == 1
    assert results["dataset"]["features"] == ["a", "b", "c"]
    assert project.rows()["smote-forest"]["doc"] == "SMOTE to 50:50, then a random forest."
    scores = [row["metrics"]["average_precision"] for row in results["strategies"]]
    assert scores == sorted(scores, reverse=True)


def test_a_local_file_stands_in_for_the_bundled_one_but_a_name_is_used_once(project):
    project.write("strategies/smote.py", SMOTE_FOREST)
    note, *names = collected(project, "-k", "smote")
    assert "in place of the bundled strategies/smote.py" in note
    assert names == ["smote-forest"]
    project.write("strategies/again.py", SMOTE_FOREST)
    output = project.run("--all", code=4)
    assert "strategies/again.py" in output
    assert "strategies/smote.py" in output


def test_new_writes_a_file_that_runs_and_overwrites_nothing(project):
    project.cli("new", "MyIdea")
    project.run("strategies/my_idea.py", "-j1")
    assert project.rows()["my-idea"]["status"] == "passed"
    assert "already" in project.cli("new", "my-idea", code=4)
    assert "already" in project.cli("new", "smote-lr", code=4)


def test_pyproject_sets_options_and_the_recorded_command_reproduces_the_page(project):
    project.write(
        "pyproject.toml", '[tool.harness]\ndata = "data.csv"\nfolds = 3\nseed = 2\ndrop = ["c"]'
    )
    project.cli("smote-lr", "--folds", 4, "-j1")
    first = project.results()
    assert (first["run"]["folds"], first["run"]["seed"], first["dataset"]["features"]) == (
        4,
        2,
        ["a", "b"],
    )
    (project.path / "pyproject.toml").unlink()
    project.cli(*shlex.split(first["run"]["command"])[3:], "--no-cache", "-j1")
    assert project.rows()["smote-lr"]["metrics"] == first["strategies"][0]["metrics"]
    project.write("pyproject.toml", "[tool.harness]\nfold = 3")
    assert "Did you mean folds" in project.cli("--all", code=4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Say what to run"),
        ("--all --folds 1", "whole number from 2"),
        ("--all --what", "unrecognized"),
        ("--all --data absent.csv", "no such file"),
        pytest.param(f"--all --data {'a' * 300}.csv", "error: aaaa", id="a long name"),
        ("--all --data .", "folder"),
        ("--all --data https://me:secret@example.invalid/x.csv", "Download it first"),
        ("--all --data data.csv --folds 50", "--folds 40"),
        ("--all --data data.csv --require recal>=1", "Did you mean recall"),
        ("--all --data data.csv --save-scores leaderboard/s.parquet", "outside"),
        ("--all --data data.csv --save-scores data.csv", "not written by the harness"),
        ("--all --gap 3", "needs --time"),
        ("absent.py --data data.csv", "no file absent.py"),
    ],
)
def test_bad_usage_exits_4_with_one_line(project, capsys, words, message):
    assert main(words.split()) == 4
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert "secret" not in line
    assert not project.site()


def test_gates(project):
    project.plugin(
        "mine", "class Mine(Strategy):\n    sampler, model = SMOTE(), LogisticRegression()"
    )
    project.run("mine", "baseline-lr", "-j1")
    shutil.copy(project.path / "leaderboard/data/results.json", "old.json")
    project.run("mine", "--require", "recall>=0.7", "--compare", "old.json")
    output = project.run(
        "mine", "baseline-lr", "--require", "recall>=0.7", "--require", "f1>0.1", code=1
    )
    assert "GATE baseline-lr - recall is" in output
    assert "GATE mine" not in output
    project.plugin("mine", "class Mine(Strategy):\n    model = LogisticRegression()")
    assert "recall fell" in project.run("mine", "-j1", "--compare", "old.json", code=1)
    project.run("mine", "--compare", "old.json", "--tolerance", 0.9)
    assert "other folds" in project.run("mine", "--compare", "old.json", "--seed", 1, code=4)
    make_frame(seed=1).to_csv("data.csv", index=False)
    assert "other data" in project.run("mine", "--compare", "old.json", code=4)


def test_results_from_a_later_release_are_left_alone(project):
    later = json.dumps({"format": 99, "generator": "imbalance-harness"})
    project.write("leaderboard/data/results.json", later)
    assert "Upgrade" in project.run("smote-lr", code=4)
    assert project.site() == {"leaderboard/data/results.json": later.encode()}


def test_pdb_opens_in_the_failing_frame(project):
    project.plugin(
        "buggy",
        """
        class Model(LogisticRegression):
            def fit(self, X, y):
                answer = 6 * 7
                raise ValueError

        class Buggy(Strategy):
            model = Model()
    """,
    )
    run = project.start("buggy", "--data", "data.csv", "--pdb", stdin=subprocess.PIPE)
    assert f"(42, {run.pid})" in run.communicate("p answer, os.getpid()\nc\n", timeout=100)[0]
    assert run.returncode == 1


def test_no_numeric_library_is_imported_before_a_worker_starts():
    for words in (["-m", "harness", "--help"], ["-c", EARLY_IMPORTS]):
        command = [sys.executable, "-X", "importtime", *words]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        imported = {line.split("|")[-1].strip() for line in log.splitlines()}
        assert "harness.strategy" in imported
        assert not imported & {"numpy", "pandas", "sklearn", "scipy", "matplotlib"}


def test_an_mlp_prints_no_banner_and_its_rerun_needs_no_worker(project, monkeypatch):
    output = project.run("undersample-mlp", "-j1", "-q", "--folds", 2)
    assert (
        len([line for line in output.splitlines() if line and "warning: Too few" not in line]) == 3
    )
    assert project.rows()["undersample-mlp"]["curves"]["loss"][-1][0] == 19
    monkeypatch.setattr(pool.Worker, "run", lambda *_: pytest.fail("A worker was needed."))
    assert "2 cached" in project.run("undersample-mlp", "--folds", 2)


def test_the_pytest_fixture(project, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    project.write(
        "test_mine.py",
        """
        def test_good(harness_scores):
            assert harness_scores("smote-lr", "data.csv", jobs=1).recall >= 0.7

        def test_too_hopeful(harness_scores):
            assert harness_scores("smote-lr", "data.csv").precision >= 0.99
    """,
    )
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "1 failed, 1 passed" in run.stdout
    assert "FAILED test_mine.py::test_too_hopeful" in run.stdout


def test_scores_are_saved_outside_the_site(project):
    project.run("smote-lr", "-j1", "--repeats", 2, "--save-scores", "scores.parquet")
    scores = pd.read_parquet("scores.parquet")
    assert scores.y.tolist() == make_frame().Class.tolist() * 2
    assert scores.line.tolist() == list(range(2, 402)) * 2
    assert ((scores["smote-lr"] > 0) & (scores.y == 1)).sum() == project.rows()["smote-lr"][
        "confusion"
    ]["tp"]


def test_the_default_workers_fit_in_a_containers_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    (tmp_path / "cgroup").write_text("0::/jobs/mine\n")
    (tmp_path / "jobs/mine").mkdir(parents=True)
    (tmp_path / "jobs/mine/memory.max").write_text("max\n")
    (tmp_path / "jobs/memory.max").write_text("2000000000\n")
    assert (machine.total_memory(), pool.default_workers(10**8)) == (2e9, 1)
    monkeypatch.setattr(machine, "available_memory", lambda: 16e9)
    assert pool.default_workers(6 * 10**9) == 2


def test_strategy_files_are_parsed_on_the_calling_thread(monkeypatch):
    threads, parse = set(), ast.parse

    def spy(*arguments, **named):
        threads.add(threading.current_thread())
        return parse(*arguments, **named)

    monkeypatch.setattr(ast, "parse", spy)
    with Session(["smote-lr"], Options()) as session:
        assert [spec.name for spec in session.collection.selected] == ["smote-lr"]
    assert threads == {threading.current_thread()}


def test_python_values_mean_what_they_say(project):
    assert [Options().updated({"memory": m}).memory for m in (4_000_000_000, 4e9, "4G", 4000)] == [
        4e9
    ] * 4
    project.write("pyproject.toml", '[tool.harness]\ntarget = "a"')
    assert harness.load("data.csv", target=None).target == "Class"


def test_help_leads_with_ten_options():
    first = build_parser("run").format_help().split("the most used options:")[1].split("\n\n")[0]
    assert len(re.findall(r"^  -", first, re.MULTILINE)) == 10


def test_a_library_from_before_an_upgrade_asks_for_a_restart(monkeypatch):
    monkeypatch.setattr(pd, "__version__", "2.2.2")
    with pytest.raises(UsageError, match=r"pandas 2\.2\.2 is still loaded.*Restart"):
        harness.evaluate(make_frame())


def test_a_custom_metric_ranks_and_runs_apart_from_the_fits():
    def top_hit(y, scores):
        assert not hasattr(sys, "has_fitted")
        return y[np.argsort(scores)[-5:]].mean()

    class Marking(LogisticRegression):
        def fit(self, X, y):
            sys.has_fitted = True
            return super().fit(X, y)

    class Mine(harness.Strategy):
        model = Marking()

    run = harness.evaluate(make_frame(), strategies=Mine, metric=top_hit, rank_by="top_hit", jobs=1)
    expected = run.scores.groupby("fold").apply(lambda fold: fold.nlargest(5, "mine").y.mean())
    assert run.results["strategies"][0]["metrics"]["top_hit"] == pytest.approx(expected.mean())
    with pytest.raises(UsageError, match="ModuleNotFoundError"):
        harness.evaluate(make_frame(), strategies=Mine, metric="absent:lift")


def test_a_matched_file_whose_name_starts_with_a_tilde_is_only_skipped(project):
    project.write("~$data.csv", "")  # as Office leaves beside a file that is open
    output = project.cli("baseline-lr", "--data", "*.csv", "--folds", 2, "-j1", code=4)
    assert "1 of 2 data sets could not be run: ~$data.csv" in output
