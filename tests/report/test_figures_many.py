"""Many data sets in one command, from a pattern or a list."""

import weakref
from pathlib import Path

import pytest
from helpers import make_frame
from matplotlib.figure import Figure

import harness
from harness.report.site import Site
from harness.session import Session, data_files

STRATEGIES = ["baseline-lr", "undersample-lr"]


def write_sets(folder):
    folder.mkdir()
    for seed, name in enumerate(["a", "c[1]"]):
        make_frame(200, 30, seed).to_csv(folder / f"{name}.csv", index=False)
    (folder / "b.csv").write_bytes(b"\x00\x01")


@pytest.fixture
def alive(monkeypatch):
    """How many earlier data sets are still in memory as each is loaded."""
    loaded, counts, load = [], [], Session.load

    def counting(*arguments):
        counts.append(sum(each() is not None for each in loaded))
        loaded.append(weakref.ref(dataset := load(*arguments)))
        return dataset

    monkeypatch.setattr(Session, "load", counting)
    return counts


def test_a_name_with_brackets_is_no_pattern():
    write_sets(folder := Path("sets [v2]"))
    (folder / "c1.csv").touch()
    assert data_files("sets [v2]/c[1].csv") == ["sets [v2]/c[1].csv"]
    assert data_files("sets [v2]/[ab].csv") == [str(folder / "a.csv"), str(folder / "b.csv")]


def test_one_unreadable_file_does_not_cost_the_others_their_results(project, alive):
    write_sets(project.path / "sets")
    words = "--data", "sets/*.csv", "--folds=2", "-j1", "--junitxml=report.xml"
    output = project.cli(*STRATEGIES, *words, code=4)
    assert f"1 of 3 data sets could not be run: {Path('sets/b.csv')}" in output
    assert [set(project.rows(name)) for name in ("a", "c[1]")] == [set(STRATEGIES)] * 2
    assert b"across 2 data sets" in project.site()["leaderboard/index.html"]
    assert 'errors="1"' in (project.path / "report.xml").read_text()
    assert alive == [0, 0, 0]

    def front():
        return project.site()["leaderboard/index.html"].decode()

    assert "b.csv could not be run, so it is left out." in front()
    assert str(Path("sets/b")) not in front()
    good = (project.path / "sets/a.csv").rename(project.path / "good.csv")
    project.write("sets/a.csv", "secret")
    project.cli(*STRATEGIES, *words, code=4)
    assert "a.csv could not be run, so its results are older ones. b.csv could not" in front()
    assert "secret" not in front()
    good.replace(project.path / "sets/a.csv")
    project.cli(*STRATEGIES, "--data", "sets/a.csv", "--folds=2")
    assert ("a.csv could not" in front(), "b.csv could not" in front()) == (False, True)
    (project.path / "sets/b.csv").unlink()
    project.cli(*STRATEGIES, *words)
    assert "could not" not in front()


def test_a_pattern_that_the_shell_expanded_is_explained(project):
    write_sets(project.path / "sets")
    assert "in quotes" in project.cli("--all", "--data", "sets/a.csv", "sets/b.csv", code=4)


def test_a_list_gives_an_evaluation_of_each(alive):
    write_sets(Path("sets"))
    given = ["sets/*.csv", make_frame(200, 30, 5)]
    runs = harness.evaluate(given, strategies=STRATEGIES, folds=2, jobs=1, rank_by="g_mean")
    assert alive == [0, 0, 0, 0]
    assert (runs.names, list(runs.skipped)) == (["a", "c[1]", "data-4"], [str(Path("sets/b.csv"))])
    assert not runs.ok
    assert runs[1] is runs["c[1]"]
    assert runs.table.loc["a"].to_dict() == runs[0].ranking.g_mean.to_dict()
    ranks = runs.table.rank(axis=1, ascending=False).mean()
    assert runs.ranking.mean_rank.to_dict() == pytest.approx(ranks.to_dict())
    wins = (runs.table["undersample-lr"] > runs.table["baseline-lr"]).sum()
    assert runs.ranking.loc["undersample-lr", "wins"] == wins
    dots = runs.plot(ax=Figure().add_subplot()).lines[0]
    assert list(dots.get_xdata()) == list(runs.ranking.mean_rank)
    front = runs.write_site("site").read_text(encoding="utf-8")
    assert "across 3 data sets" in front
    assert "b.csv could not be run" in front
    assert Site("site").skipped_notes() == ["b.csv could not be run, so it is left out."]

    assert harness.load_model(runs["a"].export("baseline-lr")).predict(runs["a"].data.X).size
    make_frame(200, 30, 9).to_csv("sets/c[1].csv", index=False)
    with pytest.raises(harness.UsageError, match="has changed"):
        runs["c[1]"].export()
