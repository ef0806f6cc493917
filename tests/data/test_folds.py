import numpy as np
import pandas as pd
import pytest
from helpers import folds_of, make_frame
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

import harness
from harness.data.splits import SplitRules


def same_as(folds, splitter, frame):
    expected = list(splitter.split(frame, frame.Class))
    return [(f.train.tolist(), f.test.tolist()) for f in folds] == [
        (train.tolist(), test.tolist()) for train, test in expected
    ]


@pytest.mark.parametrize(("rows", "positives", "first"), [(400, 40, 0), (403, 37, 1), (101, 9, 0)])
def test_distinct_rows_get_scikit_learns_folds(rows, positives, first):
    frame = make_frame(rows, positives)
    frame.loc[0, "Class"] = first
    assert same_as(
        folds_of(frame, seed=3, folds=4), StratifiedKFold(4, shuffle=True, random_state=3), frame
    )
    assert same_as(
        folds_of(frame, repeats=3), RepeatedStratifiedKFold(n_repeats=3, random_state=0), frame
    )


def test_duplicates_follow_their_first_row_unless_split():
    once = make_frame()
    twice = pd.concat([once, once], ignore_index=True)
    for single, double in zip(folds_of(once), folds_of(twice), strict=True):
        assert double.test.tolist() == [*single.test, *(single.test + 400)]
    plain = StratifiedKFold(5, shuffle=True, random_state=0)
    assert same_as(folds_of(twice, split_copies=True), plain, twice)


def test_a_row_that_would_swamp_a_fold_is_spread_whatever_its_label():
    frame = make_frame()
    negatives, positives = (np.flatnonzero(frame.Class == label)[:20] for label in (0, 1))
    frame.iloc[[*negatives, *positives], :3] = 7.0
    folds = folds_of(frame)
    assert sum(np.isin(negatives, fold.test).any() for fold in folds) == 5
    assert sum(np.isin(positives, fold.test).any() for fold in folds) == 5


def test_no_group_is_on_both_sides():
    frame = make_frame().assign(card=np.arange(400) % 50)
    folds = folds_of(frame, group="card")
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(400))
    assert not any(set(frame.card[f.train]) & set(frame.card[f.test]) for f in folds)
    assert "card" not in harness.load(frame, group="card").X


@pytest.mark.parametrize("dated", [False, True])
def test_time_trains_on_the_past_and_waits_out_the_label_delay(dated):
    days = np.random.default_rng(1).permutation(np.arange(400) // 2)
    when = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
    frame = make_frame(positives=80).assign(when=when if dated else days)
    folds = folds_of(frame, time="when", gap="7d" if dated else 7)
    assert [days[f.test].min() - days[f.train].max() for f in folds] == [8] * 5
    assert sum(len(fold.test) for fold in folds) == (days >= days[folds[0].test].min()).sum()
    with pytest.raises(harness.UsageError, match="--gap must be"):
        folds_of(frame, time="when", gap=7 if dated else "7d")


def test_too_few_positives_are_refused_with_the_folds_that_would_work():
    with pytest.raises(harness.UsageError, match="pass --folds 3"):
        folds_of(make_frame(positives=3))
    frame = make_frame()
    frame["card"] = np.where(frame.Class == 1, np.arange(400) % 2, 2 + np.arange(400) % 30)
    with pytest.raises(harness.UsageError, match=r"2 group.*pass --folds 2"):
        folds_of(frame, group="card")
    late = make_frame().sort_values("Class").assign(t=np.arange(400.0))
    with pytest.raises(harness.UsageError, match="No number would work"):
        folds_of(late, time="t")


@pytest.mark.parametrize("groups", [None, np.arange(7)])
@pytest.mark.parametrize("count", [1, 4, 9])
def test_too_few_rows_for_the_folds_give_folds_that_lack_a_class_and_no_error(groups, count):
    y = np.array([0, 0, 0, 0, 1, 1, 1])
    folds = SplitRules(groups=groups).folds(y, count, seed=0)
    assert len(folds) == count
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(7))
    assert not all(fold.has_both_classes(y) for fold in folds)
