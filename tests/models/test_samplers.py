import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from harness import Strategy
from harness.models import (
    CappedRandomUnderSampler,
    ChunkedNearMiss,
    FastSMOTE,
    HardNegatives,
    IQROutlierRemover,
)
from harness.models.numerics import to_dense
from harness.models.samplers import nearmiss


def resampled(chosen, X, y):
    class Sampled(Strategy):
        sampler, scaler, model = chosen, None, LogisticRegression()

    steps = Sampled().pipeline().named_steps
    return steps["sampler"].fit_resample(steps["prepare"].fit_transform(X), y)[0]


@pytest.mark.parametrize("dtype", [int, bool, np.uint8])
def test_smote_rounds_a_flag_to_the_nearest_and_never_truncates_a_number(dtype):
    frame = make_frame(2000, 200)
    flag = np.arange(2000) % 2
    X = frame[["a", "b", "c"]] * 30
    rows, floats = (
        resampled(SMOTE(), X.assign(f=flag.astype(t)), frame.Class) for t in (dtype, float)
    )
    pd.testing.assert_frame_equal(rows, floats.round({"f": 0}) if dtype is bool else floats)
    assert rows.f[2000:].mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("sampler", [SMOTE(), ADASYN(), RandomOverSampler(shrinkage=1.0)])
def test_new_rows_hold_one_real_level(sampler):
    frame = make_frame()
    X = frame[["a", "b"]].assign(colour=np.resize(["red", "green", "blue"], 400))
    levels = resampled(sampler, X, frame.Class).filter(like="colour=")
    assert levels.shape[1] == 3
    assert len(levels) > 600
    assert levels.isin([0, 1]).all(axis=None)
    assert (levels.sum(axis=1) == 1).all()


def test_outliers_go_one_column_after_another_by_their_names_in_the_file():
    # 100 widens the second column's bounds enough to hide 13, until the first column removes it.
    X = pd.DataFrame({
        "kind": list("xyxyxyxyxyxy"),
        "first": [0, 1, 2, 3, 4, 99, 0, 1, 2, 3, 500, 2],
        "second": [0, 1, 2, 3, 13, 100, 0, 1, 2, 3, 2, 2],
    })  # fmt: skip
    y = np.repeat([1, 0], 6)

    def dropped(*columns, **options):
        kept = resampled(IQROutlierRemover(columns, **options), X, y)
        return sorted(set(X["first"]) - set(kept["first"]))

    assert dropped("second") == [99]
    assert dropped("first", "second") == [4, 99]
    assert dropped("first", "second", drop="both") == [4, 99, 500]
    with pytest.raises(ValueError, match=r"no numeric column 'third'.*first, second"):
        dropped("third")


def test_outliers_default_to_the_most_correlated_columns():
    frame = make_frame(signal=3)
    remover = IQROutlierRemover(top=2)
    remover.fit_resample(frame[["c", "b", "a"]], frame.Class)
    assert list(remover.bounds_) == ["a", "b"]


def test_nearmiss_2_picks_the_same_rows_without_holding_every_pair():
    frame = make_frame(20_000, 400)
    X, y = frame[["a", "b", "c"]].to_numpy(), frame.Class.to_numpy()
    ours, theirs = ChunkedNearMiss(version=2), NearMiss(version=2)
    theirs.fit_resample(X, y)
    tracemalloc.start()
    ours.fit_resample(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (ours.sample_indices_ == theirs.sample_indices_).all()
    assert peak < 2 * 19_600 * 400  # imbalanced-learn takes 16 bytes a pair


SHAPES = {
    "plain": lambda X: X,
    "few columns": lambda X: X[:, :3],
    "ties": lambda X: (X[:, :4] > 0.5).astype(int),
    "many ties": lambda X: (X > 1).astype(float),
    "far from zero": lambda X: X + 1000,
    "tiny": lambda X: X * 1e-30,
    "outliers": lambda X: X * np.where(np.arange(len(X)) % 50, 1, 1e25)[:, None],
    "sparse": lambda X: sparse.csr_array(X * (X > 0)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.filterwarnings("ignore:The number of the samples")
def test_nearmiss_keeps_imbalanced_learns_rows_in_its_order(shape, version, monkeypatch):
    monkeypatch.setattr(nearmiss, "BATCH_ROWS", 300)
    random = np.random.default_rng(version)
    y = (np.arange(4000) % 67 == 1).astype(int)
    X = SHAPES[shape](random.normal(size=(4000, 18)) * (1 + 0.3 * y[:, None]))
    options = {"version": version, "sampling_strategy": 0.5}
    ours, theirs = ChunkedNearMiss(**options), NearMiss(**options)
    assert np.array_equal(ours.fit_resample(X, y)[1], theirs.fit_resample(X, y)[1])
    assert np.array_equal(ours.sample_indices_, theirs.sample_indices_)


def test_nearmiss_measures_few_rows_exactly(monkeypatch):
    asked, real = [], NearestNeighbors.kneighbors
    monkeypatch.setattr(nearmiss, "BATCH_ROWS", 500)
    monkeypatch.setattr(
        NearestNeighbors, "kneighbors", lambda self, X: asked.append(len(X)) or real(self, X)
    )
    X = np.random.default_rng(0).normal(size=(30_000, 20))
    ChunkedNearMiss().fit_resample(X, np.arange(30_000) < 100)
    assert 100 <= sum(asked) < len(X) / 5


@pytest.mark.parametrize(
    "form", [np.asarray, np.float32, np.int64, pd.DataFrame, sparse.csr_matrix]
)
@pytest.mark.parametrize("classes", [2, 3])
def test_smote_makes_imbalanced_learns_rows_bit_for_bit(form, classes):
    X = form(np.random.default_rng(0).normal(size=(3000, 30)) * 9)
    y = np.where(np.arange(3000) < 90, np.arange(3000) % classes, 0)
    ours, theirs = (cls(random_state=1).fit_resample(X, y) for cls in (FastSMOTE, SMOTE))
    assert type(ours[0]) is type(theirs[0])
    np.testing.assert_array_equal(to_dense(ours[0]), to_dense(theirs[0]), strict=True)
    np.testing.assert_array_equal(ours[1], theirs[1], strict=True)


def test_smote_takes_little_more_memory_than_its_result():
    X, y = np.random.default_rng(0).normal(size=(40_000, 30)), np.arange(40_000) < 100
    tracemalloc.start()
    rows, _ = FastSMOTE().fit_resample(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * rows.nbytes


def test_hard_negatives_are_those_nearest_the_positives():
    X = np.arange(1000.0)[:, None]
    rows, y = HardNegatives(3, 2, random_state=0).fit_resample(X, (X[:, 0] >= 990).astype(int))
    assert np.bincount(y).tolist() == [50, 10]
    assert set(range(960, 1000)) <= set(rows[:, 0])


@pytest.mark.parametrize(("per_positive", "negatives"), [(3, 120), (100, 360)])
def test_capped_undersampling_draws_as_imbalanced_learn_does(per_positive, negatives):
    X, y = np.arange(400.0)[:, None], (np.arange(400) % 10 == 0).astype(int)
    ours = CappedRandomUnderSampler(per_positive, random_state=3)
    theirs = RandomUnderSampler(sampling_strategy={0: negatives}, random_state=3)
    assert np.array_equal(ours.fit_resample(X, y)[0], theirs.fit_resample(X, y)[0])
    assert np.array_equal(ours.sample_indices_, theirs.sample_indices_)


def test_outliers_go_from_sparse_rows_as_from_dense_ones():
    X, y = np.array([[0.0], [0], [1], [2], [3], [4], [99]]), [0, 0, 1, 1, 1, 1, 1]
    kept, _ = IQROutlierRemover([0]).fit_resample(sparse.csr_array(X), y)
    assert kept.toarray().ravel().tolist() == [0, 0, 1, 2, 3, 4]


@pytest.mark.parametrize("counts", [{"hardest": -1}, {"others": -1}, {"hardest": 0.5}], ids=str)
def test_hard_negatives_refuses_a_count_that_is_negative_or_fractional(counts):
    with pytest.raises((TypeError, ValueError), match=next(iter(counts))):
        HardNegatives(**counts).fit_resample(np.arange(100.0)[:, None], np.arange(100) >= 98)
