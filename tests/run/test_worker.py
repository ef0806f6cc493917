"""No plugin can break a run. One run holds every kind of bad plugin."""

from xml.etree import ElementTree

import pytest
from helpers import new_project

pytestmark = pytest.mark.xdist_group("isolation")

FITS = {
    "raises": ("print('my own print'); warnings.warn('my warning'); 1 / 0", "ZeroDivisionError"),
    "one-fold": (
        "assert not os.path.exists('fit'), 'the later fold'; open('fit', 'w')",
        "assert not os.path.exists(…), …;",
    ),
    "hangs": ("import re; re.match('(a+)+b', 'a' * 99)", "over 2 s"),
    "segfaults": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "exits": ("sys.exit(0)", "sys.exit(0)"),
    "vanishes": ("os._exit(0)", "exited with code 0"),
    "interrupts": ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    "asks": ("input()", "EOFError"),
    "writes": ("X *= 0", "writes into its input"),
    "forces": ("X.setflags(write=True)", "ValueError at strategies/x_forces.py:10: X.setflags"),
    "relabels": ("y[:] = 0", "writes into its input"),
    "swells": ("self.ballast = np.ones(200_000_000); time.sleep(60)", "--memory"),
    "meddles": ("os.chdir('/'); np.seterr(all='raise'); sys.stdout = None; 1 / 0", "Zero"),
}
ANSWERS = {
    "nan": ("np.full(len(X), np.nan)", "NaN or infinity"),
    "short": ("np.zeros(3)", "shape (3,)"),
}
FILES = {
    "syntax.py": ("class Oops(:", "SyntaxError"),
    "quits.py": ("sys.exit(3)", "sys.exit(3)"),
    "aborts.py": ("os.abort()", "SIGABRT"),
    "lacks.py": ("import not_installed_anywhere", "ModuleNotFoundError"),
}
CLASSES = {
    "uncalled": ("model = LogisticRegression", "with brackets"),
    "misspelt": ("model = LogisticRegression(); samplers = [SMOTE()]", "Is it 'sampler'?"),
}
PATCHER = """
LogisticRegression.predict = lambda self, X: np.ones(len(X))

class Patcher(Strategy):
    model = LogisticRegression()
"""
GOOD = "class Good(Strategy):\n    sampler, model = SMOTE(), LogisticRegression()\n"


@pytest.fixture(scope="module")
def faulty_run(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("isolation"))
    project.plugin("x_good", GOOD)
    project.run("-k", "x_good", "--folds", 3, "--no-cache")
    alone = project.rows()["good"]
    methods = {
        name: f"def fit(self, X, y):\n        {code}\n        return super().fit(X, y)"
        for name, (code, _) in FITS.items()
    }
    methods |= {
        n: f"def decision_function(self, X):\n        return {c}" for n, (c, _) in ANSWERS.items()
    }
    for name, method in methods.items():
        limit = 2 if name == "hangs" else None
        body = f"name, timeout, sampler, model = {name!r}, {limit}, SMOTE(), Model()"
        project.plugin(
            f"x_{name}",
            f"class Model(LogisticRegression):\n    {method}\nclass S(Strategy):\n    {body}\n",
        )
    for name, (code, _) in FILES.items():
        project.plugin(f"x_{name[:-3]}", code)
    for name, (code, _) in CLASSES.items():
        project.plugin(f"x_{name}", f"class {name.title()}(Strategy):\n    {code}\n")
    project.plugin("x_a_patcher", PATCHER)
    project.plugin(
        "x_optional",
        "import absent_lib\nclass Optional(Strategy):\n"
        "    requires = ['absent_lib']\n    model = absent_lib.Model()",
    )
    project.plugin(
        "x_lazy",
        "class Lazy(Strategy):\n    requires = 'absent_lib'\n    model = LogisticRegression()",
    )
    output = project.run("-k", "x_", "--folds", 3, "--memory", "1G", "--junitxml", "j.xml", code=1)
    return project, alone, output


@pytest.mark.parametrize(
    ("name", "fault"),
    (FITS | ANSWERS | FILES | CLASSES).items(),
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_fault_gets_its_own_entry_with_the_reason_and_no_score(faulty_run, name, fault):
    project, _, output = faulty_run
    name = f"x_{name}" if name in FILES else name
    row = project.rows()[name]
    assert row["status"] == ("timeout" if name == "hangs" else "failed")
    assert fault[1] in row["error"]
    assert (set(row["metrics"].values()), row["folds"]) == ({None}, [])
    assert f"{row['status'].upper()} {name} - " in output
    assert f'id="s-{name}"' in project.site()["leaderboard/data/index.html"].decode()


def test_the_good_strategy_is_unchanged(faulty_run):
    project, alone, _ = faulty_run
    assert project.rows()["good"]["metrics"] == alone["metrics"]
    assert project.rows()["patcher"]["confusion"] == {"tp": 40, "fp": 360, "fn": 0, "tn": 0}


def test_a_missing_requirement_skips_with_a_hint(faulty_run):
    rows = faulty_run[0].rows()
    for name in ("optional", "lazy"):
        assert (rows[name]["status"], rows[name]["error"]) == (
            "skipped",
            "needs absent_lib: pip install absent_lib",
        )


def test_a_failure_shows_the_users_frames_prints_and_warnings(faulty_run):
    project, _, output = faulty_run
    traceback = project.rows()["raises"]["traceback"]
    assert traceback.count("File ") == 1
    assert 'File "strategies/x_raises.py", line 10, in fit' in traceback
    assert "\nmy own print\nUserWarning: my warning" in output
    assert "\x1b" not in output
    assert "\r" not in output


def test_junit_counts_each_outcome(faulty_run):
    suite = ElementTree.parse(faulty_run[0].path / "j.xml").find("testsuite")
    bad = len(FITS | ANSWERS | FILES | CLASSES)
    assert [int(suite.get(n)) for n in ("tests", "failures", "skipped")] == [bad + 4, bad, 2]


def test_memory_that_one_strategy_left_behind_does_not_fail_the_next(project):
    project.plugin(
        "heavy",
        """
        class Hoarder(LogisticRegression):
            def fit(self, X, y):
                sys.hoard = getattr(sys, "hoard", []) + [np.ones(50_000_000)]
                time.sleep(0.3)
                return super().fit(X, y)

        class Hoarding(Strategy):
            model = Hoarder()
    """,
    )
    assert "1 passed" in project.run("hoarding", "--folds", 2, "-j1", "--memory", "900M")
