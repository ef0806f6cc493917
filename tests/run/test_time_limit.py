import pytest
from helpers import make_frame

from harness.description import NOT_REACHED

PLUGIN = """
from harness import Ensemble

class Held(LogisticRegression):
    def fit(self, X, y):
        while "hold" in os.listdir():
            time.sleep(0.05)
        return super().fit(X, y)

class Quick(Strategy):
    model, marks = LogisticRegression(), ("portfolio",)

class Slow(Strategy):
    model = Held(C=0.01)

class Both(Ensemble):
    members = [Quick, Slow]
"""
NO_TIME = "--time-limit", "0.001s", "-j1", "--folds", "3"


def errors(project, name="data"):
    return {name: row.get("error") for name, row in project.rows(name).items()}


@pytest.fixture
def project(project):
    project.plugin("mine", PLUGIN)
    return project


def test_the_most_promising_strategy_is_ranked_however_short_the_limit(project):
    project.run("baseline-lr", "slow", "both", "quick", *NO_TIME)
    waiting = dict.fromkeys(["baseline-lr", "slow", "both"], NOT_REACHED)
    assert errors(project) == {"quick": None, **waiting}


def test_strategies_are_fitted_whole_and_in_order_and_a_rerun_goes_on(project):
    words = "baseline-lr", "slow", "both", "quick"
    project.run(*words, *NO_TIME)
    output = project.run(*words, *NO_TIME, "--time-limit", "1h", "-v")
    fits = [line.split()[0] for line in output.splitlines() if " PASSED " in line]
    assert fits == ["quick"] * 3 + ["slow"] * 6 + ["baseline-lr"] * 3, output
    assert not any(errors(project).values())


def test_with_time_to_spare_strategies_that_prepare_alike_are_fitted_fold_by_fold(project):
    sweep = """
    from harness import parametrize

    @parametrize(model__C=[1, 2, 3])
    class Sweep(Strategy):
        model = LogisticRegression()
    """
    project.plugin("sweep", sweep)
    output = project.run("sweep", *NO_TIME, "--time-limit", "1h", "-v")
    folds = [line.split()[2] for line in output.splitlines() if " PASSED " in line]
    assert folds[:3] == ["1", "2", "3"], output  # the first goes alone, and sets the pace
    assert folds[3::2] == folds[4::2], output
    assert len(folds) == 9


def test_a_running_fit_is_stopped_and_has_not_failed(project):
    project.write("hold", "")
    project.run("quick", "slow", "--time-limit", "2.5s", "-j2", "--folds", "2")
    assert errors(project) == {"quick": None, "slow": NOT_REACHED}


def test_an_ensemble_uses_the_same_complete_members_on_the_holdout(project):
    project.write("hold", "")
    project.run("both", *NO_TIME, "--holdout", "0.25")
    row = project.rows()["both"]
    assert row["weights"] == {"quick": 1}
    assert f"leaves out slow: {NOT_REACHED}" in str(row["warnings"])
    assert [each["name"] for each in project.results()["holdout"]["strategies"]] == ["both"]


def test_each_data_set_gets_a_ranking(project):
    make_frame(seed=1).to_csv(project.path / "other.csv", index=False)
    project.cli("quick", "slow", "--data", "*.csv", *NO_TIME)
    assert errors(project) == errors(project, "other") == {"quick": None, "slow": NOT_REACHED}
