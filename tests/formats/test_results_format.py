"""results.json, its history, and the gates that are made from it."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT, made_up, results_of, with_failure

from harness import UsageError
from harness.description import StrategyDescription
from harness.formats.results import NotResultsError, read_results
from harness.formats.results.run import MetricRecord
from harness.options import GateOptions
from harness.record import CARD_DIGEST
from harness.report import tables
from harness.score import history
from harness.score.gates import Gates

FORMATS = ROOT / "tests" / "formats"
RELEASED = ["results-1.json", "results-1-full.json"]
COSTS = {"cost_fp": 2.0, "cost_fn": 15.0}
PATH = Path("results.json")


def holds(new, old):
    """Whether everything in `old` is in `new`, unchanged."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", RELEASED)
def test_released_results_open_whole(name):
    results, old = read_results(FORMATS / name), json.loads((FORMATS / name).read_text())
    assert holds(results.to_json(), old)
    assert results.run.split == ("time" if old["run"]["time"] else "stratified")
    assert old["strategies"][0]["name"] in tables.as_csv(results) + tables.as_markdown(results)
    PATH.write_text(results.to_text())
    assert read_results(PATH) == results


def test_released_results_still_gate(project):
    project.run("smote-lr", "-j1", "--compare", FORMATS / "results-1.json")


def test_new_results_come_back_from_strict_json_with_every_released_key():
    first = results_of(made_up(1), **COSTS)
    results = history.with_history(results_of(with_failure(made_up()), **COSTS), first)
    PATH.write_text(results.to_text())
    new = json.loads(PATH.read_text(), parse_constant=pytest.fail)
    assert (read_results(PATH), new) == (results, results.to_json())
    old = json.loads((FORMATS / RELEASED[1]).read_text())
    for pick in (
        lambda doc: doc,
        lambda doc: doc["run"],
        lambda doc: doc["dataset"],
        lambda doc: doc["strategies"][-1],
        lambda doc: doc["strategies"][1],
        lambda doc: doc["strategies"][1]["vs_leader"],
        lambda doc: doc["strategies"][1]["folds"][0],
        lambda doc: doc["strategies"][1]["curves"]["slider"],
    ):
        assert pick(old).keys() <= pick(new).keys()


def places(value):
    """Each container and key in a document, going into only the first item of a list."""
    for key in list(value) if isinstance(value, dict) else range(min(len(value), 1)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("released", [True, False])
def test_a_damaged_file_is_refused_in_words_or_still_serves(released):
    old = json.loads((FORMATS / RELEASED[0]).read_text())
    plain, refused = old if released else results_of(made_up(rows=300)).to_json(), 0
    for row in plain["strategies"]:
        row["curves"] |= {"roc": [], "precision_recall": []}  # to be quick
    for holder, key in places(plain):
        kept = holder[key]
        for holder[key] in (None, "x", {}):
            PATH.write_text(json.dumps(plain))
            try:
                results = read_results(PATH)
            except NotResultsError:
                refused += 1
            else:
                tables.as_csv(results), tables.as_markdown(results)
                history.with_history(results, results)
        holder[key] = kept
    assert refused > 300


def test_a_refusal_says_what_is_wrong():
    plain = results_of(made_up()).to_json()
    del plain["strategies"][1]["confusion"]["tp"]
    for text, message in [
        (json.dumps(plain), r"damaged: .* missing .*`tp` at \$.strategies\[1\].confusion"),
        (json.dumps(plain | {"format": 2}), "later release"),
        (json.dumps(plain)[:500], "not a results.json"),
        ("[1]", "not a results.json"),
    ]:
        PATH.write_text(text)
        with pytest.raises(UsageError, match=message):
            read_results(PATH)


def test_history_grows_only_when_something_changed():
    week1 = history.with_history(results_of(made_up()), None)
    assert (len(week1.history), week1.changes) == (1, None)
    assert history.with_history(results_of(made_up()), week1).history == week1.history
    good, poor = made_up().strategies
    worse = replace(poor, about=StrategyDescription("good", version="2"))
    oof = replace(made_up(), strategies=[worse, replace(good, about=StrategyDescription("new"))])
    week2 = history.with_history(results_of(oof, digest="refreshed"), week1)
    changes, [move] = week2.changes, week2.changes.moves
    assert (changes.new_data, changes.added, changes.removed) == (True, ["new"], ["poor"])
    assert (move.name, move.rank_before, move.rank_after) == ("good", 1, 2)
    assert (move.edited, move.clear) == (True, True)
    assert move.before == week1.passed[0].metrics["average_precision"]
    assert history.with_history(week2, week2).changes == changes


def test_history_starts_from_a_released_file_and_outlasts_a_day_of_edits():
    old = read_results(FORMATS / RELEASED[0])
    results = fresh = results_of(made_up())
    for number in range(history.MAX_RUNS + 5):
        edited = replace(fresh, strategies=[replace(fresh.passed[0], version=str(number))])
        results = history.with_history(edited, results if number else old)
    assert len(results.history) == history.MAX_RUNS
    assert results.history[0].created == old.created


def unmet(results, **options):
    gates = Gates(GateOptions(**options), {"good"}, "data", "folds")
    return [breach.text for breach in gates.breaches(results)]


def test_gates_take_any_metric_in_its_own_direction():
    results = results_of(made_up(), rank_by="cost", **COSTS)
    wanted = "cost<1e5", "cost<10", "precision_at_k>0.5", "recall_at_fpr>=.99"
    broken = unmet(results, require=wanted, **COSTS)
    assert [text.split()[0] for text in broken] == ["cost", "recall_at_fpr"]
    with pytest.raises(UsageError, match="needs --cost-fp"):
        unmet(results, require=wanted)
    row, options = results.passed[0], {"compare": str(PATH), "rank_by": "cost", **COSTS}
    for change, found in ((5, []), (0, []), (-5, ["cost rose"])):
        was = replace(row, metrics=row.metrics | {"cost": row.metrics["cost"] + change})
        PATH.write_text(replace(results, strategies=[was]).to_text())
        assert [text[:9] for text in unmet(results, **options)] == found
    with pytest.raises(UsageError, match="no cost under these options"):
        unmet(results, **options | {"cost_fp": 1.0})


def test_the_command_has_what_shapes_the_results_and_no_path_of_this_machine():
    here, away = Path.cwd().resolve(), Path.cwd().resolve().parent / "private"
    options = {"entity": ["a", "b c"], "positive": "-1", "max_fpr": 0.1, "explain": True, "jobs": 2}
    paths = {"holdout": str(away / "later.csv"), "metric": f"{here / 'lib' / 'm.py'}:f"}
    results = results_of(
        made_up(), "", str(away / "x.csv"), [str(away / "s.py")], **options, **paths
    )
    assert shlex.split(results.run.command)[3:] == [
        *("s.py", "--data", "x.csv", "--positive=-1", "--holdout", "later.csv", "--entity", "a"),
        *("--entity", "b c", "--explain", "--max-fpr", "0.1", "--metric", "lib/m.py:f"),
    ]
    card = results_of(made_up(), CARD_DIGEST, str(away / "renamed.parquet"))
    assert card.run.command.endswith("--all --data creditcard")


def test_rounding_never_shows_a_perfect_score_that_is_not_one():
    values = [0.9996, 0.0002, 1, 0.5, -1e-12, 999.6, 12345.6]
    texts = ["0.9996", "0.0002", "1.000", "0.500", "0.000", "999.6", "12,346"]
    assert list(map(MetricRecord("", "").text, values)) == texts
