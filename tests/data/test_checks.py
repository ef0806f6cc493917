"""The data checks find target leakage and earlier over-sampling, and accuse no honest table."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE

import harness

ROWS = 1500
Y = (np.arange(ROWS) % 15 == 0).astype(int)


def noise(columns=4, draw="normal"):
    values = getattr(np.random.default_rng(columns), draw)(size=(ROWS, columns))
    return pd.DataFrame(values).add_prefix("x")


def found(X, y=Y):
    return {note.check: note.text for note in harness.load(X, y, shuffle=True).notes}


@pytest.mark.pitfall(89)
@pytest.mark.parametrize(
    ("sampler", "columns", "draw", "digits"),
    [(SMOTE, 10, "normal", 4), (SMOTE, 4, "lognormal", 6), (ADASYN, 40, "normal", 2)],
)
def test_rows_interpolated_before_saving_are_detected_and_left_out(sampler, columns, draw, digits):
    X = noise(columns, draw)
    assert "over-sampled" not in found(X.round(digits))
    X, y = sampler(sampling_strategy=0.25, random_state=0).fit_resample(X, Y)
    assert "on a line between two others" in found(X.round(digits), y)["over-sampled"]
    order = np.r_[np.random.default_rng(0).permutation(len(Y)), len(Y) : len(y)]
    kept = harness.load(X.round(digits).iloc[order], y[order])
    assert kept.positions.tolist() == list(range(len(Y)))
    order = np.random.default_rng(0).permutation(len(y))
    kept = order[harness.load(X.round(digits).iloc[order], y[order]).positions]
    real, made = np.count_nonzero(Y[kept[kept < len(Y)]]), np.count_nonzero(kept >= len(Y))
    assert (real > 0.9 * Y.sum(), made < 0.1 * (len(y) - len(Y))) == (True, True)


@pytest.mark.parametrize(("columns", "most"), [(12, 9), (60, 1)])
def test_interpolated_counts_are_left_out_of_a_shuffled_file(columns, most):
    counts = np.random.default_rng(0).binomial(most, 0.2, (ROWS, columns)).astype(float)
    X, y = SMOTE(sampling_strategy=0.5, random_state=0).fit_resample(counts, Y)
    order = np.random.default_rng(0).permutation(len(y))
    assert sorted(order[harness.load(X[order], y[order]).positions]) == list(range(ROWS))


@pytest.mark.parametrize(("uneven", "straight_negatives"), [(0, True), (0, False), (1, True)])
def test_a_panel_whose_columns_move_in_step_is_kept(uneven, straight_negatives):
    random, loan = np.random.default_rng(0), np.arange(6000) // 20
    age = np.arange(6000) % 20 + uneven * random.random(6000)
    start, slope = random.normal(size=(2, 300, 6))
    X, y = start[loan] + slope[loan] * age[:, None] / 50, loan % 6 == 0
    if not straight_negatives:
        X[~y] = random.normal(size=X[~y].shape)
    assert len(harness.load(X, y).y) == len(y)


@pytest.mark.parametrize(
    "filled",
    [
        lambda counts: counts.mean(),
        lambda counts: counts / 2,
        lambda counts: np.random.default_rng(0).uniform(3, 6, counts.shape),
    ],
)
def test_positives_with_imputed_or_halved_counts_are_kept(filled):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(4, (ROWS, 3)).astype(float))
    changed = np.flatnonzero(Y)[::2]
    counts.iloc[changed] = filled(counts.iloc[changed])
    counts.iloc[np.flatnonzero(Y)[[1, 3]]] = [[0] * 3, [20] * 3]
    data = harness.load(counts, Y)
    assert (len(data.y), any(note.check == "over-sampled" for note in data.notes)) == (ROWS, True)


@pytest.mark.parametrize(("free", "share"), [(1, 1), (2, 1), (1, 0.4), (2, 0.5), (3, 1)])
def test_real_positives_whose_columns_add_up_are_kept(free, share):
    random, y = np.random.default_rng(0), np.arange(ROWS) % 4 == 0
    X, tied = noise(6, "lognormal").to_numpy(copy=True), y & (random.random(ROWS) < share)
    X[tied] = X[tied, :free] @ random.normal(size=(free, 6))
    assert len(harness.load(X, y).y) == ROWS


def test_real_positives_that_lie_in_a_plane_and_end_the_file_are_kept():
    X = noise(4)
    y = np.r_[np.arange(len(X) - 300) % 8 == 0, np.ones(300, bool)]
    X.loc[y, ["x2", "x3"]] = X.loc[y, ["x0", "x1"]].to_numpy()  # an account is emptied
    assert len(harness.load(X, y).y) == len(y)


@pytest.mark.pitfall(89)
@pytest.mark.parametrize("otherwise", [np.nan, 0])
def test_an_amount_that_only_positives_have_is_leakage_and_not_oversampling(otherwise):
    notes = found(noise().assign(recovered=np.where(Y, noise(1).x0.abs() * 90, otherwise)))
    assert notes["giveaway"].startswith("recovered may be target leakage")
    assert "over-sampled" not in notes


@pytest.mark.pitfall(89)
def test_columns_that_all_follow_one_quantity_are_not_oversampling():
    size = noise(1).x0
    assert "over-sampled" not in found(pd.DataFrame({"a": size, "b": 2 * size, "c": size + 7}))


@pytest.mark.pitfall(90)
@pytest.mark.parametrize("pattern", ["reason {}", "the customer rang about case {}"])
@pytest.mark.parametrize(
    ("filled", "otherwise", "leaks"),
    [
        (Y == 1, None, True),
        (Y == 1, "nothing to report", True),
        (np.arange(ROWS) % 30 == 0, None, True),
        ((Y == 1) | (np.arange(ROWS) % 50 == 1), None, True),
        (np.arange(ROWS) % 7 == 0, None, False),
        (np.full(ROWS, True), None, False),
    ],
)
def test_text_that_follows_the_label_is_target_leakage(pattern, filled, otherwise, leaks):
    cases = np.random.default_rng(0).integers(0, 50 if "reason" in pattern else 9999, ROWS)
    note = [pattern.format(n) if has else otherwise for n, has in zip(cases, filled, strict=True)]
    assert found(noise().assign(note=note)).get("giveaway", "").startswith("note may be") == leaks


@pytest.mark.parametrize(("overlapping", "leaks"), [(5, True), (300, False)])
def test_target_leakage_in_a_large_table_is_judged_on_all_its_negatives(overlapping, leaks):
    y = np.arange(30_000) % 60 == 2
    values = np.random.default_rng(0).random(len(y)) + 2 * y
    values[1::4][:overlapping] += 5  # negatives that a look at every fourth row would miss
    assert ("giveaway" in {note.check for note in harness.load(values[:, None], y).notes}) == leaks
