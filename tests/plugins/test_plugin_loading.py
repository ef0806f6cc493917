"""No score is stale, no strategy changes another, and nothing private is published."""

import random
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from helpers import fitted, make_frame, new_project, wait_for

SIGNED = """
{setup}

class Model(LogisticRegression):
    def fit(self, X, y):
        {in_fit}
        self.sign_ = int({sign})
        return super().fit(X, y)

    def decision_function(self, X):
        return self.sign_ * super().decision_function(X)

class Row(Strategy):
    name, marks, model = {name!r}, ["signed"], Model()
    {extra}
"""
SELECT = "sqlite3.connect({}).execute('select s from t').fetchone()[0]"
BY_PATH = """
import importlib.util
spec = importlib.util.spec_from_file_location("conf", "conf.py")
module = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
"""
# Each way in which a strategy may come by its sign: as it loads, as it fits, and the sign itself.
ROUTES = {
    "in-src": ("from src.model import S", "", "S"),
    "star": ("from package import *", "", "inner.S"),
    "path": ("sys.path.insert(0, 'lib')\nfrom hacked import S", "", "S"),
    "dynamic": ("import importlib", "", "importlib.import_module('d' + 'yn').S"),
    "late": ("", "from _late import S", "S"),
    "loaded": ("S = open('sign.txt').read()", "", "S"),
    "opened": ("", "", "np.loadtxt('sign.txt')"),
    "listed": ("", "", "3 - 2 * len(os.listdir('folder'))"),
    "exists": ("", "", "-1 if os.path.exists('folder/2') else 1"),
    "variable": ("S = os.getenv('SIGN')", "", "S"),
    "late-variable": ("", "", "os.environ['SIGN']"),
    "program": ("import subprocess", "", "subprocess.check_output([sys.executable, 'say.py'])"),
    "parquet": ("import pandas as pd", "", "pd.read_parquet('sign.parquet').s[0]"),
    "parquet-declared": ("import pandas as pd", "", "pd.read_parquet('sign.parquet').s[0]"),
    "arrow": ("import pyarrow", "", "pyarrow.OSFile('sign.txt').read()"),
    "uri": ("import sqlite3", "", SELECT.format("'file:a%20sign.db?mode=ro', uri=True")),
    "wal": ("import sqlite3", "", SELECT.format("'wal.db'")),
    "globbed": ("import glob", "", "-1 if glob.glob('folder/2') else 1"),
    "by-path": (BY_PATH, "", "module.S"),
    "declared": ("import pyarrow", "", "pyarrow.OSFile('sign.txt').read()"),
    "opted-out": ("import pyarrow", "", "pyarrow.OSFile('sign.txt').read()"),
}
EXTRAS = {
    "declared": "depends_on = ['sign.txt']",
    "opted-out": "cache = False",
    "parquet-declared": "depends_on = ['sign.parquet']",
}


def write_signed(project, names):
    for name in names:
        setup, in_fit, sign = ROUTES[name]
        text = SIGNED.format(
            setup=setup, in_fit=in_fit, sign=sign, name=name, extra=EXTRAS.get(name, "")
        )
        project.plugin(f"via_{name}", text)
    project.write("package/__init__.py", "__all__ = ['inner']")


def set_sign(project, monkeypatch, sign):
    for path in (
        "src/model.py",
        "package/inner.py",
        "lib/hacked.py",
        "dyn.py",
        "strategies/_late.py",
    ):
        project.write(path, f"S = {sign:2}")
    project.write("sign.txt", f"{sign:2}")
    project.write("say.py", f"print({sign})")
    shutil.rmtree(project.path / "folder", ignore_errors=True)
    for name in "1" if sign > 0 else "12":
        project.write(f"folder/{name}", "")
    project.write("conf.py", f"S = {sign}")
    pd.DataFrame({"s": [sign]}).to_parquet("sign.parquet")
    monkeypatch.setenv("SIGN", str(sign))


@pytest.mark.pitfall(99)
def test_whatever_a_strategy_reads_is_in_its_key_or_it_is_refitted(project, monkeypatch):
    write_signed(project, ROUTES)
    words = "-m", "signed", "--folds", 2
    with closing(sqlite3.connect("a sign.db")) as plain, closing(sqlite3.connect("wal.db")) as wal:
        for database, mode in ((plain, "delete"), (wal, "wal")):
            database.executescript(f"pragma journal_mode = {mode}; create table t as select 1 s")
        set_sign(project, monkeypatch, 1)
        assert fitted(project, *words) == sorted(ROUTES)
        assert all(row["metrics"]["roc_auc"] > 0.8 for row in project.rows().values())
        assert fitted(project, *words) == ["arrow", "opted-out", "parquet", "program"]
        set_sign(project, monkeypatch, -1)
        for database in (plain, wal):
            database.executescript("update t set s = -1")
        assert fitted(project, *words) == sorted(ROUTES)
    assert all(row["metrics"]["roc_auc"] < 0.2 for row in project.rows().values())


def test_after_any_series_of_changes_the_scores_equal_a_run_without_the_cache(project, monkeypatch):
    names, draw = ["in-src", "late", "opened", "variable"], random.Random(4)
    write_signed(project, names)
    set_sign(project, monkeypatch, 1)
    options = ["--folds", 2]
    project.run("-m", "signed", "-j1", *options)
    for change in draw.sample(["file", "variable", "option", "source", "file"], 5):
        if change == "file":
            path = draw.choice(["src/model.py", "strategies/_late.py", "sign.txt"])
            project.write(path, "S = " * path.endswith(".py") + str(draw.randint(-9, -2)))
        elif change == "variable":
            monkeypatch.setenv("SIGN", "-1")
        elif change == "option":
            options += ["--seed", 1]
        else:
            path = project.path / f"strategies/via_{draw.choice(names)}.py"
            path.write_text(path.read_text().replace("Model()", "Model(C=0.01)"))
        chosen = draw.sample(names, 2)
        project.run(*chosen, "-j1", *options, "--save-scores", "stored.parquet")
        fresh = "--no-cache", "--out", "fresh", "--save-scores", "fresh.parquet"
        project.run("-m", "signed", "-j1", *options, *fresh)
        stored, truth = (pd.read_parquet(f"{name}.parquet") for name in ("stored", "fresh"))
        assert set(chosen) <= set(stored)
        pd.testing.assert_frame_equal(stored, truth[stored.columns], check_exact=True)


SEEDED = """
from imblearn import FunctionSampler

rng = np.random.default_rng(42)

def under(X, y):
    keep = np.r_[np.flatnonzero(y), rng.choice(np.flatnonzero(y == 0), y.sum(), replace=False)]
    return X[keep], y[keep]

class Jittery(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) + rng.normal(size=len(X))

class One(Strategy):
    sampler, model = FunctionSampler(func=under), Jittery()

class Two(One):
    model = Jittery(C=0.01)
"""
IN_FIT = """
import multiprocessing

def square(x):
    return x * x

class Model(LogisticRegression):
    def fit(self, X, y):
        {}
        return super().fit(X, y)

class Row(Strategy):
    name, model = {!r}, Model()
"""
MEDDLERS = {
    "closes": "sys.stdout.close()",
    "prints": "print('hello')",
    "spawns": "assert multiprocessing.get_context('spawn').Pool(1).map(square, [3]) == [9]",
    "sneaks": "victim = SMOTE; victim._fit_resample = lambda self, X, y: (X, y)",
}
PATCH = """
_old = SMOTE._generate_samples
SMOTE._generate_samples = lambda self, *a, **k: -_old(self, *a, **k)
"""
PLAIN = "class {}(Strategy):\n    sampler, model = SMOTE(), LogisticRegression()\n"
NET = """
from sklearn.linear_model import LogisticRegression

class M(LogisticRegression):
    def decision_function(self, X):
        return {} * super().decision_function(X)
"""
WITH_NET = "sys.path.insert(0, {!r})\nfrom net import M\nclass {}(Strategy):\n    model = M()"


def test_no_strategy_changes_another(project):
    def aucs(*words):
        project.run(*words, "--folds", 2, "-j1", "--no-cache")
        return {name: [f["roc_auc"] for f in row["folds"]] for name, row in project.rows().items()}

    project.plugin("x_seeded", SEEDED)
    project.plugin("x_z_plain", PLAIN.format("Plain"))
    alone = aucs("two", "plain")
    project.plugin("x_patch", PATCH + PLAIN.format("Patched"))
    for name, code in MEDDLERS.items():
        project.plugin(f"x_{name}", IN_FIT.format(code, name))
    for name, sign in (("up", 1), ("down", -1)):
        project.write(f"{name}/net.py", NET.format(sign))
        project.plugin(
            f"x_{name}",
            WITH_NET.format(name, name.title()),
        )
    together = aucs("-k", "x_")
    assert {name: together[name] for name in alone} == alone
    assert all(
        ours < theirs - 0.2
        for ours, theirs in zip(together["patched"], alone["plain"], strict=True)
    )
    assert together["up"] == pytest.approx([1 - auc for auc in together["down"]])


TELLING = """
import harness
from sklearn.preprocessing import OneHotEncoder
from harness.models import IQROutlierRemover

KEY, PIN = os.environ["MY_KEY"], int(os.environ["MY_PIN"])

class Model(BaseEstimator):
    def __init__(self, key=None, pin=None, fail=False):
        self.key, self.pin, self.fail = key, pin, fail

    def fit(self, X, y):
        text = f"{X.head(9).to_dict()} {self.key} {os.getcwd()} \\x1b[31m"
        print(text)
        warnings.warn(text)
        if self.fail:
            raise OSError(text)
        return self

    def decision_function(self, X):
        return X.a.to_numpy()

    def predict(self, X):
        return (X.a > 1).astype(int)

class Warns(Strategy):
    prepare, model = None, Model(key=os.environ["MY_KEY"], pin=PIN)
    grid = [{"key": [KEY], "pin": [PIN]}, {"fail": [True], "key": [KEY]}]

class Raises(Warns):
    model, grid = Model(fail=True), None

class EveryChoice(Raises):
    grid = {"key": [KEY]}

@harness.parametrize(model__key=[KEY], model__pin=[PIN, 1])
class Swept(Warns):
    grid = None

class Named(Warns):
    name = f"row-{KEY}"

class Unknown(Strategy):
    prepare, model = OneHotEncoder(), LogisticRegression()

class Typo(Strategy):
    sampler, model = IQROutlierRemover(["A"]), LogisticRegression()
"""


@pytest.mark.pitfall(115)
def test_no_marker_from_a_cell_the_environment_or_a_folder_is_published(tmp_path, monkeypatch):
    (tmp_path / "MARKED folder~").mkdir()
    project = new_project(tmp_path / "MARKED folder~")
    frame = (
        make_frame().assign(doctor=[f"MARKED {n % 25}" for n in range(400)]).astype({"b": object})
    )
    frame.loc[:3, ["a", "b"]] = 7654321.5, "MARKED"
    frame.to_csv(project.path / "data.csv", index=False)
    project.plugin("telling", TELLING)
    project.plugin("telling_load", "raise KeyError(os.environ['MY_KEY'])")
    project.plugin("telling_literal", "open('/MARKED/key', 'rb', 7654321)  # MARKED")
    monkeypatch.setenv("MY_KEY", "MARKED-key")
    monkeypatch.setenv("MY_PIN", "7654321")
    words = "-k", "telling", "-j1"
    data = "--data", project.path / "data.csv"
    output = project.cli(
        *words, *data, "--folds", 2, "--explain", "--junitxml", "leaderboard/j.xml", code=1
    )
    project.cli("explore", *words, "--drop", "a", *data)
    for name, content in project.site().items():
        for marker in (b"MARKED", b"7654321", b"\x1b", tmp_path.name.encode()):
            assert marker not in content, name
    assert "'MARKED 1'" in output
    assert "\x1b" not in output
    rows = project.rows()
    assert rows["raises"]["error"].startswith(
        "OSError at strategies/telling.py:24: raise OSError(text)"
    )
    assert (
        rows["warns"]["warnings"][-1]
        == "UserWarning at strategies/telling.py:22: warnings.warn(text)"
    )
    assert "Model(key=os.environ['MY_KEY'], pin=PIN)" in rows["warns"]["steps"]
    assert "value of MY_KEY" in rows["named"]["error"]


WAITS = """
class Model(LogisticRegression):
    def fit(self, X, y):
        open("started", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.05)
        return super().fit(X, y)

class Slow(Strategy):
    model = Model()
"""


def test_no_strategy_is_lost_to_another_run(project):
    words = "--folds", 2, "-j1", "--show-leak"
    project.plugin("slow", WAITS)
    project.plugin(
        "bad",
        "class Bad(Strategy):\n  model = LogisticRegression(C=-1)\nclass Worse(Bad):\n  x = 1",
    )
    slow = project.start("slow", "--data", "data.csv", *words)
    wait_for((project.path / "started").exists)
    project.plugin("newer", PLAIN.format("Newer"))
    project.run("newer", "bad", "worse", *words, code=1)
    project.write("go", "")
    assert slow.wait(100) == 0, slow.communicate()[0]
    project.run("baseline-lr", *words)
    statuses = {name: row["status"] for name, row in project.rows().items()}
    assert statuses == {
        **dict.fromkeys(["slow", "newer", "baseline-lr"], "passed"),
        "bad": "failed",
        "worse": "failed",
    }
    assert list(project.results()["leak"]) == ["newer"]
    project.plugin("bad", "class Bad(Strategy):\n    model = LogisticRegression(C=2)")
    project.run("baseline-lr", *words)
    assert "bad" not in project.rows()


def test_another_tools_files_are_kept(project, monkeypatch):
    report = '<testsuites name="pytest tests"><testsuite name="pytest"/></testsuites>'
    project.write("report.xml", report)
    assert "not written by" in project.run("baseline-lr", "--junitxml", "report.xml", code=4)
    project.write("kept/creditcard.csv", "edited")
    monkeypatch.setenv("HARNESS_DATA_DIR", "kept")
    monkeypatch.setenv("HARNESS_CREDITCARD_URL", "file:///absent")
    assert "left as it is" in project.cli("baseline-lr", "--data", "creditcard", code=4)
    assert [(project.path / n).read_text() for n in ("report.xml", "kept/creditcard.csv")] == [
        report,
        "edited",
    ]


SHARED_READER = """
from sklearn.preprocessing import FunctionTransformer

def chosen(X):
    return X[open("column.txt").read().split()]

class First(Strategy):
    prepare, model = FunctionTransformer(chosen), LogisticRegression()

class Second(First):
    model = LogisticRegression(C=2)
"""


def test_what_a_shared_step_read_counts_for_each_strategy_that_uses_it(project):
    project.plugin("sharing", SHARED_READER)
    for column in "ac":
        project.write("column.txt", column)
        assert fitted(project, "first", "second", "--folds", 2) == ["first", "second"]
