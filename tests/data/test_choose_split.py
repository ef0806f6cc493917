"""The default split follows the dependence between rows, whatever the columns are called."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import LOG, folds_of, make_frame
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit

import harness
from benchmarks import everyday_families, families, misleading_families, realistic_families
from benchmarks.features import simulated
from benchmarks.splits import outcome
from harness.data import dependence
from harness.data.compute import compute_here
from harness.data.near_duplicates import Tolerances
from harness.data.simulate import simulated_log

pitfall = pytest.mark.pitfall


class Linear(harness.Strategy):
    model = LogisticRegression(max_iter=1000)


def drawn(family, seed=1):
    return family(np.random.default_rng(seed))[0].reset_index(drop=True)


def warnings_of(data, check):
    return [note.text for note in data.notes if note.check == check]


@pytest.mark.parametrize(
    ("family", "split"),
    [
        pytest.param(families.drift, "time", marks=pitfall(73)),
        pytest.param(families.counter, "time", marks=pitfall(74)),
        pytest.param(families.panel, "group", marks=pitfall(75)),
        pytest.param(families.devices, "group", marks=pitfall(76)),
        pytest.param(families.resubmissions, "stratified, blocks", marks=pitfall(76)),
        pytest.param(families.early_outbreak, "time", marks=pitfall(78)),
        (families.merchants, "stratified"),
        (families.sensor_windows, "stratified, blocks"),
        (families.campaigns, "time"),
        (realistic_families.fixture_faults, "time"),
        (realistic_families.claim_lines, "stratified, blocks"),
        (realistic_families.rival_offers, "stratified, blocks"),
        (realistic_families.young_vintages, "time"),
        (misleading_families.broken_builds, "stratified, blocks"),
        (everyday_families.analogue_series, "stratified, blocks"),
    ],
)
def test_the_claim_holds_on_the_next_rows(family, split):
    found = outcome(family, seed=1)
    assert found.split == split
    assert (found.too_high, found.refused) == (False, False)


@pitfall(79)
@pytest.mark.parametrize("family", families.INDEPENDENT)
def test_independent_rows_stay_stratified_and_keep_every_feature(family):
    table = drawn(family).rename(columns={"f0": "response_time"})
    data = harness.load(table)
    assert (data.split, data.blocks) == ("stratified", None)
    assert data.X.shape == (len(table), table.shape[1] - 1)


@pitfall(74)
@pytest.mark.parametrize(
    ("coded", "delay"),
    [
        (lambda t: (t - pd.Timestamp(0)).dt.total_seconds(), "7d"),
        (lambda t: (t - pd.Timestamp(0)).dt.total_seconds() * 1000, "7d"),
        (lambda t: t.dt.strftime("%Y%m").astype(int), "0"),
        (lambda t: t.dt.strftime("%Y%m%d").astype(int), "7d"),
    ],
)
def test_a_time_is_found_by_its_values_in_a_shuffled_file(coded, delay):
    table = drawn(families.drift).sample(frac=1, random_state=0)
    data = harness.load(table.assign(f0=coded(table.f0)))
    assert (data.split, data.roles.time, data.gap) == ("time", "f0", delay)


@pitfall(77)
def test_an_id_whose_return_is_the_label_becomes_the_group():
    random = np.random.default_rng(0)
    sizes = np.where(random.random(3000) < 0.8, 1, random.integers(2, 6, 3000))
    patient = np.repeat(np.arange(3000), sizes)
    returns = np.r_[np.diff(patient) == 0, False] & (random.random(len(patient)) < 0.35)
    table = pd.DataFrame({"p": [f"P{n}" for n in patient], "x": random.normal(size=len(patient))})
    table = table.assign(Class=returns).sample(frac=1, random_state=0)
    run = harness.evaluate(table, strategies=Linear, jobs=1, quiet=True)
    assert run.data.roles.group == "p"
    assert run.ranking.roc_auc.item() == pytest.approx(0.5, abs=0.05)


@pitfall(78)
def test_classes_from_different_periods_end_in_a_question():
    table = make_frame(2000, 200)
    days = np.random.default_rng(0).uniform(0, 100, 2000) + 100 * table.Class
    table["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    with pytest.raises(harness.UsageError, match=r"gives the label away.*--shuffle --drop when"):
        harness.load(table)


@pitfall(80)
def test_a_log_gets_a_label_delay_and_a_stated_split_is_obeyed_with_a_warning():
    assert "label delay of 7d" in harness.load(LOG).split_reason
    for fold in folds_of(LOG):
        assert LOG.time[fold.test].min() - LOG.time[fold.train].max() > pd.Timedelta("7D")
    for options, split in ({"group": "card"}, "group"), ({"shuffle": True}, "stratified"):
        data = harness.load(LOG, **options)
        [warning] = warnings_of(data, "dependence")
        claimed, honest = map(float, re.findall(r"0\.\d\d", warning))
        assert (data.split, claimed > honest) == (split, True)
        assert warning.endswith("--time time")


@pitfall(80)
def test_a_stated_time_gets_a_delay_only_if_close_rows_are_alike():
    for fold in folds_of(LOG, time="time"):
        assert LOG.time[fold.test].min() - LOG.time[fold.train].max() > pd.Timedelta("7D")
    steady = harness.load(drawn(families.steady_log), time="f0")
    assert (steady.gap, "No label delay" in steady.split_reason) == (None, True)


def test_a_delay_on_yyyymmdd_times_counts_days_across_months():
    table = drawn(families.drift)
    days, coded = table.f0.dt.normalize(), table.f0.dt.strftime("%Y%m%d").astype(int)
    for fold in folds_of(table.assign(f0=coded), time="f0", gap="30d"):
        assert days[fold.test].min() - days[fold.train].max() == pd.Timedelta("31D")


def test_a_time_and_a_short_lived_id_are_both_respected():
    table = drawn(families.sign_up_rings)
    for fold in folds_of(table):
        assert table.f0[fold.train].max() < table.f0[fold.test].min()
        assert not set(table.f1[fold.train]) & set(table.f1[fold.test])


@pytest.mark.parametrize("form", ["%G-W%V", "%b-%y"])
def test_periods_that_are_written_as_labels_are_a_time(form):
    table = drawn(families.drift).sample(frac=1, random_state=0).reset_index(drop=True)
    days = table.f0
    for fold in folds_of(table.assign(f0=days.dt.strftime(form))):
        assert days[fold.train].max() < days[fold.test].min()


def test_a_date_over_which_the_rate_falls_is_followed_and_stays_a_feature():
    table = drawn(realistic_families.young_vintages)
    data = harness.load(table)
    assert (data.roles.time, "f2" in data.X) == ("f2", True)
    # Where the rate rises instead, later rows would only score higher.
    days = pd.to_datetime(table.f2, format="%b-%y")
    assert harness.load(table.assign(f2=days.max() - (days - days.min()))).split == "stratified"


@pytest.mark.parametrize(
    ("missing", "options"), [(0, {"keep": "built"}), (0, {"repeats": 2}), (90, {})]
)
def test_a_date_that_is_an_age_costs_no_row_and_can_stay_stratified(missing, options):
    random = np.random.default_rng(0)
    days, x = random.uniform(0, 3000, 5000), random.normal(size=5000)
    failed = random.logistic(size=5000) < x - days / 500
    built = pd.Series(families._dates(days)).mask(np.arange(5000) < missing)
    data = harness.load(pd.DataFrame({"built": built, "x": x, "Class": failed}), **options)
    assert (data.split, data.X.shape) == ("stratified", (5000, 2))


def test_a_time_of_day_that_sorts_the_file_stays_a_feature():
    table = drawn(families.drift)
    clock = families.START + (table.f0 - families.START) / 400
    data = harness.load(table.assign(f0=clock.dt.strftime("%H:%M:%S")))
    assert (data.roles.time, "f0" in data.X) == ("f0", True)


def test_similar_texts_stay_together():
    table = drawn(realistic_families.mail_merges)[["f0", "Class"]]
    bodies = table.f0.str.extract(r", (.*)\. Ref")[0]
    for fold in folds_of(table):
        assert bodies[fold.test].isin(bodies[fold.train]).mean() < 0.1


@pytest.mark.parametrize(
    ("family", "case"),
    [
        (realistic_families.scan_slices, lambda table: table.f0.str[:14]),
        (realistic_families.claim_lines, lambda table: table.f0.str[:7]),
        (realistic_families.mail_merges, lambda table: table.f0.str.extract(r", (.*)\. Ref")[0]),
    ],
)
def test_cases_that_only_their_measurements_identify_stay_together_and_cost_no_feature(
    family, case
):
    table = drawn(family)
    cases, table = case(table), table.drop(columns="f0")
    data = harness.load(table)
    assert data.X.shape[1] == table.shape[1] - 1
    assert (pd.Series(data.blocks).groupby(cases).nunique() == 1).mean() > 0.9


def test_near_duplicates_count_when_a_sample_scores_near_1_either_way():
    random = np.random.default_rng(0)
    y = np.arange(3000) < 150
    X = random.normal(size=(3000, 6)) + 2.0 * y[:, None]
    copies = np.tile(X, (6, 1)) + random.normal(0, 0.01, (18_000, 6))
    data = harness.load(pd.DataFrame(copies).add_prefix("x").assign(Class=np.tile(y, 6)))
    shuffled, apart = map(float, re.findall(r"[01]\.\d\d", data.split_reason))
    assert shuffled - apart < dependence.LEAST_DIFFERENCE
    assert (data.blocks.reshape(6, -1) == data.blocks[:3000]).mean() > 0.99


@pytest.mark.parametrize("name", ["lifetime_totals", "flood_plains", "stock_replies"])
def test_a_file_sorted_by_a_code_or_a_text_is_not_taken_for_a_log(name):
    data = harness.load(drawn(getattr(realistic_families, name)))
    assert (data.split, data.blocks) == ("stratified", None)


def test_bursts_in_a_file_with_no_time_stay_together():
    table = drawn(everyday_families.captured_bursts)
    positives = np.flatnonzero(table.Class)
    for fold in folds_of(table):
        tested = np.isin(positives, fold.test)
        assert np.mean(tested[1:] != tested[:-1]) < 0.02


def test_a_few_very_common_levels_do_not_make_a_category_the_group():
    table = next(simulated(200_000, 1, (5, 30, 200, 2000, 8000, 20_000)))
    data = harness.load(table)
    assert (data.split, data.X.shape[1]) == ("stratified", 7)


def test_a_file_sorted_by_a_category_with_attributes_is_not_taken_for_a_log():
    assert harness.load(drawn(everyday_families.standing_debtors, seed=102)).blocks is None


def test_positives_stay_together_where_dense_negatives_chain_every_row():
    random = np.random.default_rng(0)
    case, y = np.arange(1000) // 10, (np.arange(1000) < 100).astype(int)
    x = np.where(y, 4 * case + random.uniform(0, 0.1, 1000), np.linspace(-4, 40, 1000))
    sets = Tolerances({"x": 0.5}).link(pd.DataFrame({"x": x}), y, compute_here)
    assert (pd.factorize(sets[:100])[0] == case[:100]).all()
    assert np.bincount(sets).max() == 10


def test_levels_that_the_folds_found_new_are_no_drift():
    table, later = everyday_families.weekly_coupons(np.random.default_rng(1))
    run = harness.evaluate(table, strategies=Linear, jobs=1, quiet=True)
    assert "Rows that share f0 and f1" in run.data.split_reason
    assert not set(table.f2) & set(later.f2)
    assert len(harness.load_model(run.export()).predict(later)) == len(later)


@pytest.mark.parametrize(
    ("family", "falls"), [(everyday_families.fading_signal, True), (families.campaigns, False)]
)
def test_a_score_that_falls_from_fold_to_fold_is_pointed_out(family, falls):
    run = harness.evaluate(drawn(family), strategies=Linear, jobs=1, quiet=True)
    assert (run.data.split, "has worsened over time" in run._repr_html_()) == ("time", falls)


def test_near_duplicates_stay_together_beside_a_named_id():
    table = drawn(families.resubmissions)
    # Each account has four cases. Half of the positive cases are in accounts of their own.
    case = table.groupby(["f0", "f2", "f3", "Class"]).ngroup()
    account = (
        case.where((table.Class == 1) & (case % 2 == 0), case + 10_000).rank(method="dense") // 4
    )
    data = harness.load(table.assign(account=account.astype(int)), categorical="account")
    assert "--group account" in warnings_of(data, "dependence")[0]
    assert data.blocks is not None


@pitfall(85)
def test_last_rows_that_are_negative_for_another_reason_are_kept():
    random = np.random.default_rng(0)
    fraud, joined = random.random(4000) < 0.08, random.uniform(0, 200, 4000)
    bought = joined + np.where(fraud, 0.01, random.uniform(1, 120, 4000))
    dates = {"joined": families._dates(joined), "bought": families._dates(bought)}
    assert len(harness.load(pd.DataFrame(dates).assign(Class=fraud)).y) == 4000
    bursty = simulated_log(9000, 120, 1).query("time < '2025-04-01'")
    assert len(harness.load(bursty).y) == len(bursty)


@pytest.mark.parametrize(("on_thirds", "inflated"), [(0.53, False), (0.45, True)])
def test_a_gain_on_the_later_rows_counts_only_if_the_thirds_show_one(on_thirds, inflated):
    table = make_frame()
    figures = np.array([[0.47, 0.34, 0.01, 0.1]] * 2 + [[0.46, on_thirds, 0.01, 0.1]])
    X, y, rows = table[["a", "b"]], table.Class.to_numpy(), np.arange(len(table))
    comparer = dependence.SplitComparer(X, y, rows, None, 0, lambda *_: figures)
    assert comparer.by_time("t", rows * 1.0, None, rate_counts=True).inflated == inflated


def test_a_named_feature_never_becomes_the_group():
    data = harness.load(drawn(families.devices), categorical="f0")
    assert (data.split, "f0" in data.X) == ("stratified", True)
    assert "--group f0" in warnings_of(data, "dependence")[0]


def test_a_rerun_takes_the_trials_and_the_folds_from_the_cache(monkeypatch):
    first = harness.evaluate(drawn(families.devices), strategies=Linear, jobs=1, quiet=True)
    monkeypatch.setattr("harness.run.precompute.ComputeArray", None)
    again = harness.evaluate(drawn(families.devices), strategies=Linear, jobs=1, quiet=True)
    assert first.data.split_reason == again.data.split_reason
    assert first.data.split_reason == harness.load(drawn(families.devices)).split_reason


@pitfall(82)
def test_a_holdout_that_would_leak_is_refused():
    table = make_frame().assign(fold=np.arange(400) % 4)
    with pytest.raises(harness.UsageError, match="your own folds keep together"):
        harness.load(table, fold_column="fold", holdout=0.2)
    table[300:].to_csv("later.csv", index=False)
    with pytest.raises(harness.UsageError, match="100 of the holdout's 100 rows are also in"):
        harness.load(table, holdout="later.csv")
    with pytest.raises(harness.UsageError, match="5 of the holdout's 100 rows"):
        harness.load(table[:305], holdout="later.csv")
    assert len(harness.load(table[:300], holdout="later.csv").holdout.y) == 100


@pitfall(83)
def test_a_holdout_file_works_with_dropped_segments_and_weights():
    class Weighted(Linear):
        weight = "w"

    for seed, name in enumerate(["data.csv", "later.csv"]):
        table = make_frame(seed=seed).assign(region=["n", "s"] * 200, w=[1.0, 2, 3, 4] * 100)
        Path(name).write_text(table.to_csv(index=False))
    options = {"holdout": "later.csv", "by": "region", "drop": ["region", "w"]}
    run = harness.evaluate("data.csv", strategies=Weighted, jobs=1, quiet=True, **options)
    [held] = run.results["holdout"]["strategies"]
    assert held["metrics"]["roc_auc"] > 0.75


@pitfall(84)
def test_the_users_folds_keep_the_label_delay_or_are_refused():
    for fold in folds_of(LOG, time="time", gap="7d", cv=TimeSeriesSplit(3)):
        assert LOG.time[fold.test].min() - LOG.time[fold.train].max() > pd.Timedelta("7D")
    shuffled = LOG.assign(fold=np.arange(len(LOG)) % 3)
    with pytest.raises(harness.UsageError, match="move forward in time"):
        folds_of(shuffled, time="time", gap="0", entity="card", fold_column="fold")


@pitfall(85)
def test_last_days_with_no_chargebacks_yet_are_left_out():
    cut = pd.Timestamp("2025-03-22")
    young = LOG.assign(fraud=LOG.fraud * (LOG.time < cut))
    data = harness.load(young, time="time", gap="7d")
    assert abs(data.non_features.time.max() - cut) < pd.Timedelta("1D")
    assert len(harness.load(young, time="time", gap="0").y) == len(LOG)
    assert len(harness.load(LOG, time="time", gap="7d").y) == len(LOG)


@pitfall(86)
def test_a_day_is_the_same_in_epoch_seconds_and_is_asked_for_where_unknown():
    options = {"strategies": Linear, "time": "time", "account": "card", "top_k": 5, "folds": 2}
    log, quiet = LOG[["time", "card", "amount", "fraud"]], {"jobs": 1, "quiet": True}
    seconds = (log.time - pd.Timestamp(0)).dt.total_seconds()
    dated = harness.evaluate(log, drop=["time", "card"], **options, **quiet)
    epoch = harness.evaluate(log.assign(time=seconds), drop="card", **options, **quiet)
    assert epoch.ranking.account_precision.item() == dated.ranking.account_precision.item()
    with pytest.raises(harness.UsageError, match="how long is a day"):
        harness.load(log.assign(time=seconds - seconds.min()), time="time", account="card")
    with pytest.raises(harness.UsageError, match="minutes or months"):
        folds_of(log, time="time", gap="1m")


@pitfall(87)
def test_the_number_of_trial_fits_does_not_grow_with_the_columns(monkeypatch):
    fits, plain = [], dependence._boosted_scores
    monkeypatch.setattr(dependence, "_boosted_scores", lambda *a: fits.append(1) or plain(*a))
    table, counted = drawn(families.steady_log)[["f0", "f2", "Class"]], []
    for width in (5, 100):
        visits = pd.DataFrame(np.random.default_rng(0).poisson(20, (len(table), width)))
        harness.load(table.join(visits.add_prefix("visits_day_")))
        counted.append(len(fits))
        fits.clear()
    assert 0 < counted[1] <= counted[0]
