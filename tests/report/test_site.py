"""The site as files: whole or not at all, the front page's ranking, and number formats."""

import errno
import json
import os
import re
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT, make_frame, shared
from threadpoolctl import threadpool_limits

import harness
from harness.errors import UsageError
from harness.formats.results import read_results
from harness.formats.results.run import DatasetRecord
from harness.report import formatting, front
from harness.report.explore.page import page_values, plane
from harness.report.explore.profile import profile
from harness.report.site import Site

OLD = read_results(ROOT / "tests" / "formats" / "results-1-full.json")
NAMES = [row.name for row in OLD.passed]


def data(name="data", seed=0):
    make_frame(80, 20, seed).to_csv(f"{name}.csv", index=False)
    return harness.load(f"{name}.csv")


def results_on(dataset, scores=(0.9, 0.8, 0.7, 0.6), day=1, rank_by="average_precision", **edits):
    """Saved results, as if made on `dataset` with these average precisions."""
    rows = [
        replace(
            row,
            metrics=row.metrics | {"average_precision": score},
            version=edits.get(row.name, "1"),
        )
        for row, score in zip(OLD.passed, scores, strict=True)
    ]
    return replace(
        OLD,
        created=f"2025-01-{day:02}T00:00:00.000+00:00",
        dataset=DatasetRecord.of(dataset),
        run=replace(OLD.run, rank_by=rank_by),
        strategies=rows,
    )


def publish(name="data", seed=0, **how):
    dataset, site = data(name, seed), Site("site")
    site.write_leaderboard(dataset, results_on(dataset, **how))
    return site


def explore(dataset):
    found = profile(dataset, 0)
    with threadpool_limits(1):
        values = page_values(dataset, found, 0, plane(found, 0)[2], list)
    Site("site").write_explore_page(dataset, values)


def files():
    paths = (path for path in Path("site").rglob("*") if path.is_file())
    return {path.relative_to("site").as_posix(): path.read_bytes() for path in paths}


def text(name="index.html"):
    return " ".join(re.sub(r"<[^>]*>", "", files()[name].decode().partition("<main>")[2]).split())


def fail_moves(monkeypatch, error, when):
    """Make `os.replace` raise for the files of the site that `when` picks."""
    move = os.replace

    def failing(source, target):
        if Path(target).parts[0] == "site" and when(Path(target).relative_to("site").as_posix()):
            raise error(source, target)
        move(source, target)

    monkeypatch.setattr(os, "replace", failing)


def held(source, target):
    return PermissionError(errno.EACCES, "Permission denied", str(source), None, str(target))


WRITTEN = (
    "data/results.json",
    "data/results.csv",
    "data/results.md",
    "data/index.html",
    "index.html",
)


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize("first", [True, False])
def test_a_file_that_cannot_be_replaced_leaves_the_site_as_it_was(monkeypatch, name, first):
    if not first:
        publish()
    before = files()
    fail_moves(monkeypatch, held, name.__eq__)
    with pytest.raises(UsageError, match=rf"\({Path(name).name}\). It is as it was"):
        publish(seed=1)
    assert files() == before


def test_an_interrupt_between_two_files_leaves_the_site_as_it_was(monkeypatch):
    publish()
    before = files()
    fail_moves(monkeypatch, KeyboardInterrupt, "data/index.html".__eq__)
    with pytest.raises(KeyboardInterrupt):
        publish(seed=1)
    assert files() == before


@pytest.mark.parametrize("moved", [1, 3])
def test_any_later_run_finishes_a_write_that_was_cut_off(monkeypatch, moved):
    """Nothing moves after the cut, not even back, which leaves what a kill would."""
    publish()
    allowed = iter(range(moved))
    with monkeypatch.context() as patch:
        fail_moves(patch, held, lambda _: next(allowed, None) is None)
        with pytest.raises(UsageError, match="Part of it is new until the next run"):
            publish(seed=1, scores=(7.654, 0.8, 0.7, 0.6))
    assert b"7.654" not in files()["data/index.html"]
    publish("other", seed=2)
    assert all(b"7.654" in files()[name] for name in WRITTEN)
    assert len(files()) == 9


DAMAGE = {
    "cut short": lambda content: content[:500],
    "a key gone": lambda content: content.replace(b'"verdict"', b'"v"'),
    "a wrong type": lambda content: content.replace(b'"rows": 80', b'"rows": "many"'),
    "a metric gone": lambda content: content.replace(b'"average_precision": 0.9', b'"x": 0.9'),
    "not text": lambda content: b"\xff\x00",
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_results_of_other_data_are_named_and_kept(damage):
    publish("other", seed=1)
    path = Path("site/other/results.json")
    path.write_bytes(damaged := damage(path.read_bytes()))
    [note] = publish().notes
    assert str(path) in note
    assert "Its results.json is damaged" in text()
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("name", WRITTEN)
def test_a_file_of_the_users_is_never_replaced(name):
    Path("site/data").mkdir(parents=True)
    Path("site", name).write_text("mine")
    with pytest.raises(UsageError, match="in the way"):
        publish()
    assert files() == {name: b"mine"}


@pytest.mark.parametrize("name", ["data/results.json", "data/index.html", "index.html"])
def test_nothing_of_a_later_release_is_replaced(name):
    publish()
    later = re.sub(rb'("format": |"harness-format" content=")1', rb"\g<1>99", files()[name])
    Path("site", name).write_bytes(later)
    before = files()
    for write in (publish, lambda: explore(data())):
        with pytest.raises(UsageError, match="later release"):
            write()
    assert files() == before


def test_later_results_of_other_data_stay_on_the_front_page():
    publish("other", seed=1)
    path = Path("site/other/results.json")
    path.write_text(path.read_text().replace('"format": 1', '"format": 99'))
    assert "later release" in publish().notes[0]
    assert b'href="other/index.html"' in files()["index.html"]


def test_a_function_is_called_under_the_lock_and_history_is_carried_over():
    dataset, other = data(), []

    def results():
        later = results_on(dataset, (0.5, 0.4, 0.3, 0.2), day=2)
        other.append(threading.Thread(target=Site("site").write_leaderboard, args=(dataset, later)))
        other[0].start()
        other[0].join(0.5)
        assert other[0].is_alive()
        return results_on(dataset)

    Site("site").write_leaderboard(dataset, results)
    other[0].join()
    history = read_results(Path("site/data/results.json")).history
    assert [run.strategies[NAMES[0]].metrics["average_precision"] for run in history] == [0.9, 0.5]


def test_control_characters_reach_no_file():
    odd = "a\x00\x07\x1b\r\x85\u202eb\\u0007"
    dataset = replace(data(), name=odd, target=odd)
    results = results_on(dataset)
    rows = [replace(row, name=row.name + odd, doc=odd, warnings=[odd]) for row in results.passed]
    for _ in range(2):
        Site("site").write_leaderboard(dataset, replace(results, verdict=[odd], strategies=rows))
    explore(dataset)
    assert len(files()) == 7
    for name, content in files().items():
        shown = content.decode()
        if name.endswith("results.json"):
            stored = json.loads(content)
            assert (stored["verdict"], len(stored["history"])) == (["ab\\u0007"], 1)
        if name.endswith(".json"):
            assert not re.search(r"(?<!\\)\\(u00|u202|r)", shown)
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", name + shown)


def test_only_an_explore_page_of_the_same_data_is_linked():
    publish()
    explore(data())
    assert all(b'explore.html"' in files()[name] for name in ("index.html", "data/index.html"))
    publish(seed=1)
    assert not any(b'explore.html"' in files()[name] for name in ("index.html", "data/index.html"))
    explore(data(seed=2))
    assert b'href="index.html"' not in files()["data/explore.html"]


def test_one_run_by_another_metric_does_not_change_the_overall_winner_and_is_named():
    publish("one", 1, scores=(0.1, 0.2, 0.3, 0.9))
    publish("two", 2, scores=(0.1, 0.2, 0.3, 0.9), day=2, rank_by="recall")
    assert f"{NAMES[3]} has the best mean rank across 2 data sets" in text()
    assert "two counts here by average precision, but its own page ranks by recall" in text()
    assert "The order is undecided" in text()
    assert "Critical-difference" not in text()


def test_the_critical_difference_is_drawn_once_friedman_finds_one():
    for seed in range(4):
        publish(f"set{seed}", seed)
    assert "Critical-difference diagram" in text()
    assert "over 2.35 apart" in text()  # 2.569 * sqrt(4 * 5 / (6 * 4))


def test_versions_of_a_strategy_are_not_averaged():
    publish("one", 1)
    publish("two", 2, **{NAMES[0]: "edited"})
    assert f"{NAMES[1]} has the best mean rank" in text()
    assert f"their versions differ between the data sets: {NAMES[0]}." in text()


def test_one_file_under_two_names_counts_once():
    publish("one", 1)
    publish("copy", 1, day=2)
    assert "mean rank" not in text()
    publish("two", 2)
    assert "across 2 data sets" in text()
    assert "one is not counted, as it has the data of copy" in text()
    boards = {name: read_results(Path(f"site/{name}/results.json")) for name in ("one", "two")}
    refreshed = replace(boards["one"].dataset, sha256="other rows")
    boards["last week"] = replace(boards["one"], dataset=refreshed)
    assert front.overall_ranking(boards).remarks == [
        "last week is not counted, as it has the data of one."
    ]


def test_the_page_does_not_grow_with_the_rows_and_noise_is_not_deployed():
    pages = []
    for rows, signal in ((4000, 1.5), (80_000, 1.5), (400, 0)):
        frame = make_frame(rows, rows // 10, signal=signal)
        run = harness.evaluate(frame, strategies="baseline-lr", jobs=1, folds=2, shuffle=True)
        pages.append(run.write_site(f"site{rows}").read_text(encoding="utf-8"))
    assert len(pages[1]) < 1.03 * len(pages[0])
    assert ["Deploy nothing yet" in page for page in pages] == [False, False, True]
    assert "Deploy nothing yet" in run._repr_html_()
    assert "Deploy nothing yet" in repr(run)


def test_one_fold_and_a_miss_too_cheap_to_prevent():
    frame = make_frame(signal=1)
    frame.loc[frame.index[frame.Class == 0][-1], "a"] = 9  # a negative outscores every positive
    fold = [(list(range(200)), list(range(200, 400)))]
    pages = [
        harness.evaluate(frame, strategies="baseline-lr", jobs=1, cv=fold, **costs)
        .write_site("site")
        .read_text(encoding="utf-8")
        for costs in ({}, {"cost_fp": 1000, "cost_fn": 1})
    ]
    assert "With one fold, there is no telling" in pages[0]
    assert ["Raise no alerts" in page for page in pages] == [False, True]


def test_the_card_data_is_reproduced_by_its_name():
    cards = shared("creditcard.parquet")
    run = harness.evaluate(cards, strategies="undersample-lr", folds=2, shuffle=True)
    assert "--data creditcard " in run.write_site("site").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("function", "value", "shown"),
    [
        ("short", 999.6, "999.6"),
        ("short", 999.96, "1,000"),
        ("short", 0.9995, "0.9995"),
        ("short", 0.999996, "0.999996"),
        ("short", 0.00001234, "0.00001234"),
        ("short", 1234567.8, "1,234,568"),
        ("score", 0.9996, "0.9996"),
        ("score", 0.0002, "0.0002"),
        ("score", 1 - 1e-15, "1.000"),
        ("score", None, "\N{EN DASH}"),
        ("signed", -1e-17, "0.000"),
        ("percent", 0.9999, "99.99%"),
        ("p_value", 0.0498, "p < 0.05"),
        ("count", 1218 / 3, "406"),
        ("exact", 0.1 + 0.2, "0.30000000000000004"),
        ("exact", -0.00001, "-0.00001"),
    ],
)
def test_number_formats(function, value, shown):
    assert getattr(formatting, function)(value) == shown
