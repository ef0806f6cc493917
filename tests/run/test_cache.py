"""The cache: refit just what changed, and survive whatever ends a run."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from helpers import fitted, make_frame, wait_for

from harness.locations import PACKAGE
from harness.run.cache import fitting_code_digest, versions

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

HELPED = "from _tools import C\nclass Helped(Strategy):\n    model = LogisticRegression(C=C)\n"
LIBRARY = "import tinylib\nclass Boxed(Strategy):\n    model = LogisticRegression()\n"
STALLING = """
class Model(LogisticRegression):
    def fit(self, X, y):
        with open("fits", "a") as log:
            log.write("fit\\n")
            third = log.tell() == 12
        if third:
            import re; re.match("(a+)+b", "a" * 99)
        return super().fit(X, y)

class Stalling(Strategy):
    model = Model()
"""


def test_only_what_changed_is_refitted(project, monkeypatch, servers):
    shelf = "lib/site-packages"
    project.write(f"{shelf}/tinylib.py", "")
    project.write(f"{shelf}/tinylib-1.dist-info/METADATA", "Name: tinylib\nVersion: 1\n")
    monkeypatch.syspath_prepend(project.path / shelf)
    project.write("strategies/_tools.py", "from mine.deep import C")
    project.write("mine/deep.py", "C = 1.0")
    project.plugin("my_helped", HELPED)
    project.plugin("my_boxed", LIBRARY)

    def refits(*words):
        return fitted(project, "-k", "my_", "--folds", 2, *words)

    assert refits() == ["boxed", "helped"]
    assert refits("--rank-by", "recall", "--cost-fp", 1, "--cost-fn", 9) == []
    before = project.rows()["helped"]["metrics"]
    project.write("mine/deep.py", "C = .01")  # the same size, and perhaps the same second
    assert refits() == ["helped"]
    assert project.rows()["helped"]["metrics"] != before
    shutil.rmtree(project.path / shelf / "tinylib-1.dist-info")
    project.write(f"{shelf}/tinylib-2.dist-info/METADATA", "Name: tinylib\nVersion: 2\n")
    project.plugin("my_new", "class New(Strategy):\n    model = LogisticRegression()\n")
    assert refits() == ["boxed", "new"]
    make_frame(seed=1).to_csv(project.path / "data.csv", index=False)
    assert refits() == ["boxed", "helped", "new"]
    assert sorted(project.site()) == [
        *(
            f"leaderboard/data/{name}"
            for name in ("index.html", "results.csv", "results.json", "results.md")
        ),
        "leaderboard/index.html",
    ]


def test_a_local_module_that_hides_an_installed_one_is_tracked(project):
    project.plugin("helped", HELPED.replace("_tools", "hypothesis"))
    for value in (1.0, 0.5):
        project.write("hypothesis.py", f"C = {value}")
        assert fitted(project, "helped", "--folds", 2) == ["helped"]


def test_a_partial_run_keeps_valid_strategies_and_drops_stale_or_gone_ones(project):
    for name in ("Kept", "Stale", "Gone"):
        project.plugin(f"my_{name}", f"class {name}(Strategy):\n    model = LogisticRegression()\n")
    project.run("-k", "my_", "-j1")
    project.plugin("my_Stale", "class Stale(Strategy):\n    model = LogisticRegression(C=2)\n")
    (project.path / "strategies/my_Gone.py").unlink()
    assert fitted(project, "smote-lr") == ["smote-lr"]
    assert sorted(project.rows()) == ["kept", "smote-lr"]


def test_failures_are_never_cached_and_lf_reruns_only_them(project):
    project.plugin(
        "flaky",
        """
        class Model(LogisticRegression):
            def fit(self, X, y):
                open("needed")
                return super().fit(X, y)

        class Flaky(Strategy):
            model = Model()
    """,
    )
    output = project.run("flaky", "undersample-lr", "-x", "-j1", code=1)
    assert "1 failed" in output
    assert project.rows()["undersample-lr"]["status"] == "skipped"
    project.write("needed", "")
    assert fitted(project, "--lf") == ["flaky"]


def test_damaged_entries_are_refitted_and_clearing_spares_the_users_files(project):
    project.write("cache/mine.txt", "mine")
    words = "smote-lr", "--cache-dir", "cache", "-j1"
    project.run(*words)
    before = project.rows()["smote-lr"]["metrics"]
    fits = [
        p for p in sorted(project.path.glob("cache/*/*.npz")) if b"scores.npy" in p.read_bytes()
    ]
    cut, flipped, swapped, whole, _ = fits
    for other in set(project.path.glob("cache/*/[0-9a-f]*")) - set(fits):  # folds and strategies
        other.write_bytes(other.read_bytes()[:100])
    cut.write_bytes(cut.read_bytes()[:200])
    flipped.write_bytes(flipped.read_bytes()[:400] + b"damaged!" + flipped.read_bytes()[408:])
    swapped.write_bytes(whole.read_bytes())
    assert "3 fits, 2 cached" in project.run(*words)
    assert project.rows()["smote-lr"]["metrics"] == before
    subprocess.run(["git", "init", "-q"], check=True)
    status = subprocess.check_output(["git", "status", "-suall", "cache"], text=True)
    assert status == "?? cache/mine.txt\n"
    project.write("cache/harness-scores/notes.npz", "mine")
    project.cli("--cache-clear", "--cache-dir", "cache")
    left = sorted(path.name for path in project.path.glob("cache/**/*") if path.is_file())
    assert left == [".gitignore", "mine.txt", "notes.npz"]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix
@pytest.mark.pitfall(104)
@pytest.mark.parametrize(("how", "code"), [("SIGINT", 2), ("SIGTERM", 2), ("SIGKILL", -9)])
def test_a_stopped_run_leaves_the_site_whole_and_no_worker_and_resumes(project, how, code):
    project.run("smote-lr", "-j1", "--folds", 2)
    site = project.site()
    project.plugin("stalling", STALLING)
    project.write("fits", "")
    (temporary := project.path / "temporary").mkdir()
    run = project.start(
        "stalling", "--data", "data.csv", "-j1", env={"TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )  # fmt: skip
    wait_for(lambda: len((project.path / "fits").read_text().split()) == 3)
    children = psutil.Process(run.pid).children(recursive=True)
    assert list(temporary.glob("harness-plugin-*"))
    os.kill(run.pid, getattr(signal, how))
    output = run.communicate(timeout=60)[0]
    assert (run.returncode, "Traceback" in output) == (code, False)
    assert children
    wait_for(lambda: all(map(gone, children)))
    assert not list(temporary.iterdir())
    assert project.site() == site
    assert "3 fits, 2 cached" in project.run("stalling", "-j1")


@posix
def test_a_full_disk_leaves_the_site_whole_and_the_next_run_resumes(project):
    import resource

    def room_for(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    project.run("smote-lr", "-j1")
    site = project.site()
    quiet = {"PYTHONDONTWRITEBYTECODE": "1"}
    output = project.run("smote-tree", "-j1", code=4, preexec_fn=room_for(900), env=quiet)
    assert "could not be cached" in output
    output = project.run("smote-tree", "-j1", code=4, preexec_fn=room_for(9000), env=quiet)
    assert "The site cannot be written" in output
    assert project.site() == site
    assert "0 fits, 5 cached" in project.run("smote-tree")


def test_two_runs_at_once_are_safe(project):
    make_frame(seed=1).to_csv(project.path / "other.csv", index=False)
    files = "--data", "data.csv", "--data", "other.csv"
    runs = [project.start("smote-lr", "smote-tree", "-j1", *files) for _ in range(2)]
    outputs = [run.communicate(timeout=200)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert len(project.rows("data")) == len(project.rows("other")) == 2
    assert b"best mean rank" in project.site()["leaderboard/index.html"]


@pytest.mark.parametrize("name", ["index.html", "data/results.csv", "data"])
def test_a_file_that_the_harness_did_not_write_is_never_replaced(project, name):
    project.write(f"leaderboard/{name}", "mine")
    assert "not written by the harness" in project.run("smote-lr", code=4)
    assert project.site() == {f"leaderboard/{name}": b"mine"}


def test_two_files_of_one_name_get_two_folders(project):
    project.write("later/data.csv", make_frame(300).to_csv(index=False))
    for _ in range(2):
        project.run("smote-lr", "-j1", "--data", "later/data.csv")
    folders = [path.parent.name for path in project.path.glob("leaderboard/*/results.json")]
    assert sorted(project.results(name)["dataset"]["rows"] for name in folders) == [300, 400]


def test_only_code_that_can_change_a_fit_is_in_the_key(tmp_path, monkeypatch):
    package = shutil.copytree(PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr("harness.run.cache.PACKAGE", package)

    def edit_changes_key(name):
        before = fitting_code_digest.__wrapped__()
        (package / name).write_bytes((package / name).read_bytes() + b"# edited")
        return fitting_code_digest.__wrapped__() != before

    harmless = "options.py api.py session.py record.py cli/__init__.py report/terminal.py"
    assert not list(filter(edit_changes_key, harmless.split()))
    fitting = "strategy.py sorted_scores.py run/tasks.py steps/prepare.py data/splits.py"
    assert all(map(edit_changes_key, fitting.split()))


def test_an_upgrade_changes_the_key_without_a_restart(project, monkeypatch):
    about = "site-packages/tinylib-{0}.dist-info/METADATA"
    project.write(about.format(1), "Name: tinylib\nVersion: 1\n")
    os.utime("site-packages", (0, 0))
    monkeypatch.syspath_prepend(project.path / "site-packages")
    assert versions(["tinylib"])["tinylib"] == "1"
    shutil.rmtree("site-packages/tinylib-1.dist-info")
    project.write(about.format(2), "Name: tinylib\nVersion: 2\n")
    assert versions(["tinylib"])["tinylib"] == "2"
