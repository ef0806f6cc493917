"""Groups that no column names stay whole, beside awkward cells and the other options."""

import sys

import numpy as np
import pandas as pd
import pytest
from helpers import folds_of

import harness
from harness.data import candidates
from harness.data.holdout import join_holdout
from harness.options import SplitOptions

ROWS = 900
CASE = np.arange(ROWS) // 6


def cases(**columns):
    """Six rows for each case, which share a label and a total."""
    random = np.random.default_rng(0)
    label, total = (random.random(150) < 0.25)[CASE], random.normal(size=150)[CASE]
    noise = {name: random.normal(size=ROWS) for name in "xy"}
    return pd.DataFrame({**columns, "total": total, **noise, "Class": label})


def claims():
    return cases(key=[f"索赔{1000 + case}-{row % 6:02}" for row, case in enumerate(CASE)])


def resubmissions():
    random = np.random.default_rng(1)
    X = random.normal(size=(150, 5))[CASE] + random.normal(0, 0.001, (ROWS, 5))
    return pd.DataFrame(X).add_prefix("x").assign(Class=cases().Class)


def stay_whole(groups, folds):
    return not any(set(groups[fold.train]) & set(groups[fold.test]) for fold in folds)


def test_a_column_may_have_the_name_of_a_prefix():
    table = claims().rename(columns={"x": "the prefix of key"})
    assert stay_whole(CASE, folds_of(table))


@pytest.mark.parametrize("new_keys", [False, True])
def test_duplicates_stay_with_the_case_that_they_repeat(new_keys):
    table, repeated = claims(), np.arange(0, ROWS, 5)
    copies = table.iloc[repeated]
    table = pd.concat([table, copies.assign(key="again " * new_keys + copies.key)])
    assert stay_whole(np.append(CASE, CASE[repeated]), folds_of(table))


def test_blocks_follow_their_rows_past_unlabelled_ones_and_a_holdout():
    table = claims()
    data = harness.load(table.assign(Class=table.Class.mask(table.index % 7 == 0)), holdout=0.2)
    blocks = np.append(data.blocks, data.holdout.blocks)
    ours, held = CASE[data.positions], CASE[data.holdout.positions]
    assert (pd.factorize(blocks)[0] == pd.factorize(np.append(ours, held))[0]).all()
    assert not set(ours) & set(held)


def complaints():
    random = np.random.default_rng(0)
    bodies = [" ".join(map("".join, random.choice([*"etaoinsh"], (30, 4)))) for _ in range(150)]
    return cases(text=[f"{bodies[n]} {row}" for row, n in enumerate(CASE)]).drop(columns="total")


@pytest.mark.parametrize("make", [claims, resubmissions, complaints])
def test_the_refit_leaves_out_the_cases_of_a_holdout_file(make):
    table, held = make(), (CASE >= 130) | np.isin(np.arange(ROWS), [0, 13, 14])
    table["Class"] = table.Class.astype(float).mask(table.index == 20)
    data, rows = refit_rows(table[~held], table[held])
    assert data.blocks is not None
    trained = CASE[~held][data.positions][rows]
    assert set(trained) == set(range(130)) - {0, 2}
    assert len(trained) == 128 * 6 - 1


def test_a_holdout_file_without_the_key_keeps_out_its_duplicates_and_gets_a_warning():
    table = claims()
    data, trained = refit_rows(table[:780], pd.concat([table[:2], table[780:]]).drop(columns="key"))
    assert trained == list(range(2, 780))
    assert any("There is no usable key" in note.text for note in data.notes)


def refit_rows(table, later):
    later.to_csv("later.csv", index=False)
    data = harness.load(table, holdout="later.csv")
    return data, join_holdout(data, SplitOptions())[2].train.tolist()


def test_a_holdouts_key_may_be_in_another_case_beside_an_unused_column_that_changed():
    table = cases(key=[f"Claim{case}-{row % 6}" for row, case in enumerate(CASE)]).assign(ref=5)
    later = pd.concat([table[:1], table[780:]])
    later = later.assign(KEY=later.pop("key").str.upper(), ref="none")
    data, trained = refit_rows(table[1:780], later)
    assert trained == list(range(5, 779))
    assert any(note.text.startswith("5 rows share a group") for note in data.notes)
    assert "There is no usable key" in str(
        refit_rows(table[1:780], later.assign(KEY=None))[0].notes
    )
    with pytest.raises(harness.UsageError, match="99 of the holdout's 99 rows are also in"):
        refit_rows(table, table[:99].assign(key="new " + table.key))


def test_a_holdout_is_linked_to_near_duplicates_that_blocks_of_rows_keep_together():
    random = np.random.default_rng(1)
    case = np.arange(1800) // 6
    X = random.normal(size=(300, 5))[case] + random.normal(0, 0.001, (1800, 5))
    table = pd.DataFrame(X).add_prefix("x").assign(Class=(random.random(300) < 0.25)[case])
    held = np.arange(1800) % 30 == 0
    data, trained = refit_rows(table[~held], table[held])
    assert "cut into 20 blocks" in data.split_reason
    assert set(case[~held][trained]) == set(case) - set(case[held])


@pytest.mark.parametrize("as_label", [False, True])
def test_a_holdouts_periods_are_left_out_of_the_refit_whatever_its_odd_values(as_label):
    random, period = np.random.default_rng(0), np.arange(2400) % 12
    X = random.normal(size=(2400, 12))
    table = pd.DataFrame(X).add_prefix("x").assign(Class=X[np.arange(2400), period] > 1.2)
    when = {"when": [f"FY{21 + n // 4} Q{1 + n % 4}" for n in period]}
    table = table.assign(
        **(when if as_label else {"year": 2021 + period // 4, "q": 1 + period % 4})
    )
    held = (period == 11) & (np.arange(2400) < 1200)
    later = table[held].copy()
    later.iloc[:4, -1] = ["unknown", "TBD", "other", "?!"] if as_label else 0
    assert set(period[~held][refit_rows(table[~held], later)[1]]) == set(range(11))
    if as_label:
        respelt = later.assign(when="FY23-Q4")
        assert set(period[~held][refit_rows(table[~held], respelt)[1]]) == set(range(11))
    unusable = later.assign(**({"when": 234} if as_label else {"year": 23}))
    assert "There is no usable" in str(refit_rows(table[~held], unusable)[0].notes)
    with pytest.raises(
        harness.UsageError, match=r"after training on 0.*Rows that share.*--shuffle"
    ):
        refit_rows(table[500:], table[:500])


def test_dropped_columns_do_not_decide_whether_a_holdout_is_accepted():
    table = cases(case=CASE, Total=np.arange(ROWS), tolerance=np.resize(["+-5", "none"], ROWS))
    options = {"holdout": "later.csv", "drop": "Total", "group": "case"}
    table[780:].drop(columns="Total").assign(case=None, tolerance="+-7").to_csv("later.csv")
    assert "There is no usable case" in str(harness.load(table[:780], **options).notes)
    table[:99].assign(Total=-1).to_csv("later.csv")
    with pytest.raises(harness.UsageError, match="99 of the holdout's 99 rows are also in"):
        harness.load(table, **options)


def test_the_split_is_tested_where_lightgbm_cannot_load(monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("import time; time.sleep(0.05); raise OSError('libomp')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    assert stay_whole(CASE, folds_of(claims()))


@pytest.mark.parametrize(("first_letter", "space"), [("ა", " "), ("一", "")])
def test_similar_texts_stay_together_in_any_script_and_beside_blank_ones(first_letter, space):
    random = np.random.default_rng(0)
    letters = [chr(ord(first_letter) + n) for n in range(33)]
    bodies = [space.join(map("".join, random.choice(letters, (30, 3)))) for _ in range(150)]
    texts = [f"{random.choice(letters)}{space}{bodies[n]} {row}" for row, n in enumerate(CASE)]
    texts[0], texts[7], texts[-1] = None, "   ", ""
    blocks = harness.load(cases(text=texts).drop(columns="total")).blocks
    assert (pd.Series(blocks).groupby(CASE).nunique() == 1).mean() > 0.9


def quarterly():
    """In each quarter of one year, another region has most of the positives."""
    random = np.random.default_rng(0)
    quarter, region = random.integers(1, 5, 1000), random.integers(8, size=1000)
    label = random.random(1000) < np.where(region == quarter, 0.8, 0.02)
    columns = {"region": [f"r{n}" for n in region], "x": random.normal(size=1000), "Class": label}
    return pd.DataFrame(columns), quarter


def test_four_quarters_give_four_folds_unless_more_are_asked_for():
    table, quarter = quarterly()
    table["when"] = [f"FY24 Q{n}" for n in quarter]
    folds = folds_of(table)
    assert (len(folds), stay_whole(quarter, folds)) == (4, True)
    with pytest.raises(harness.UsageError, match=r"folds 4\. Rows that share a period of when"):
        folds_of(table, folds=10)


@pytest.mark.parametrize("form", ["v1.{}", "10.2.{}-beta", "Sprint {}"])
def test_versions_stay_together_and_the_next_one_is_no_drift(form):
    table, version = quarterly()
    table["app"] = [form.format(n) for n in version]
    assert stay_whole(version, folds_of(table))
    with_stray = table.assign(app=table.app.mask(table.index == 0, "dev"))
    assert "Rows that share a period of app" in harness.load(with_stray).split_reason
    run = harness.evaluate(table, strategies="baseline-lr", jobs=1, quiet=True)
    model = harness.load_model(run.export())
    assert len(model.predict(table.assign(app=form.format(5)))) == len(table)
    with pytest.raises(harness.UsageError, match="'region' has 1 level"):
        model.predict(table.assign(region="r9"))


def test_a_year_is_found_though_its_first_cell_is_missing():
    table, month = quarterly()
    table = table.assign(year=np.where(table.index == 0, np.nan, 2024), month=month)
    assert "Rows that share year and month" in harness.load(table).split_reason


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_huge_numbers_do_not_stop_the_search_for_near_duplicates():
    table = resubmissions().assign(count=np.random.default_rng(0).permutation(ROWS) * 1.0)
    table.loc[[3, 400], ["x0", "count"]] = [[1.7e308] * 2, [-1.7e308] * 2]
    table.loc[[9, 19], "x1"] = [np.inf, np.nan]
    linked = pd.Series(harness.load(table).blocks)
    assert (linked.groupby(CASE).nunique() == 1).mean() > 0.9


def test_running_totals_do_not_each_search_all_the_columns(monkeypatch):
    searched, plain = [], candidates._in_runs
    monkeypatch.setattr(candidates, "_in_runs", lambda v: searched.append(v.name) or plain(v))
    totals = np.random.default_rng(0).random((150, 6, 10)).cumsum(axis=1).reshape(ROWS, 10)
    candidates.find_time_columns(pd.DataFrame(totals).rank().add_prefix("x") * 1.5, [])
    assert len(searched) == 10
