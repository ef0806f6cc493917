"""The default preparation uses free text, and the time between a row's dates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

import harness
from harness import Strategy
from harness.models import FastKNN
from harness.steps.predict import predict_scores
from harness.steps.prepare import DefaultPreparation

# The first two words of each are common among the positives.
SCRIPTS = {
    "latin": (" ", "urgent giftcard rent lunch school ticket water repair parking travel"),
    "chinese": ("", "紧急 礼卡 房租 午餐 学费 车票 水费 修理 停车 旅行"),
    "thai": ("", "ด่วน บัตร ค่าเช่า อาหาร โรงเรียน ตั๋ว น้ำ ซ่อม จอดรถ เที่ยว"),
    "hindi": (" ", "तुरंत उपहार किराया भोजन विद्यालय टिकट पानी मरम्मत गाड़ी यात्रा"),
}


class Linear(Strategy):
    model = LogisticRegression()


class Neighbours(Strategy):
    sampler, model = SMOTE(), FastKNN()


def memos(seed, script="latin", rows=600):
    random, (space, words) = np.random.default_rng(seed), SCRIPTS[script]
    y = (random.random(rows) < 0.1).astype(int)
    picks = random.integers(2, 10, (rows, 5))
    picks[y == 1, 2] = random.integers(2, size=y.sum())
    texts = [space.join(row) for row in np.array(words.split())[picks]]
    return pd.DataFrame({"memo": pd.array(texts, "string"), "x": random.normal(size=rows)}), y


@pytest.mark.pitfall(96)
@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("strategy", [Linear, Neighbours])
def test_text_in_any_script_is_learnt_from_and_no_word_is_kept(script, strategy):
    fitted, (X, y) = strategy().pipeline().fit(*memos(0, script)), memos(1, script)
    scores = predict_scores(fitted, X)
    assert roc_auc_score(y, scores) > 0.95
    assert predict_scores(fitted, X[7:8]) == pytest.approx(scores[7], abs=1e-12)
    assert list(fitted.get_feature_names_out()) == ["x", "memo.text_score", "memo.text_length"]
    assert SCRIPTS[script][1].split()[0].encode() not in pickle.dumps(fitted)


@pytest.mark.parametrize("cells", [["", None, " "], ["same words"], ["a", "b" * 5000, "!?"]])
def test_text_that_says_nothing_gives_finite_numbers(cells):
    X = pd.DataFrame({"memo": pd.array(np.resize(np.array(cells, object), 60), "string")})
    prepare = DefaultPreparation()
    assert np.isfinite(prepare.fit_transform(X, np.arange(60) < 3)).all(axis=None)
    assert np.isfinite(prepare.transform(pd.DataFrame({"memo": ["new", None]}))).all(axis=None)


@pytest.mark.pitfall(96)
def test_a_strategys_own_preparation_gets_text_with_none_missing():
    class Words(Linear):
        prepare = make_column_transformer((TfidfVectorizer(), "memo"))

    X, y = memos(0)
    frame = X.assign(memo=X.memo.astype(object).mask(X.x > 1), Class=y)
    run = harness.evaluate(frame, strategies=[Words, Linear], folds=2, jobs=1, explain=True)
    assert run.ranking.roc_auc.min() > 0.9
    assert "giftcard" not in str(run.results)


def test_a_booster_with_no_preparation_is_spared_the_text():
    class Raw(Strategy):
        prepare, model = None, HistGradientBoostingClassifier(max_iter=2)

    assert list(Raw().pipeline().fit(*memos(0)).get_feature_names_out()) == ["x"]


def purchases(seed, rows=1500):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.05).astype(int)
    bought = pd.Timestamp("2024-06-01") + pd.to_timedelta(random.integers(3e7, size=rows), "s")
    wait = np.where(y, random.integers(3600, size=rows), random.integers(3600, 1e7, rows))
    return pd.DataFrame({"bought": bought, "joined": bought - pd.to_timedelta(wait, "s")}), y


@pytest.mark.pitfall(97)
def test_a_linear_model_sees_that_two_dates_are_within_the_hour():
    fitted, (X, y) = Linear().pipeline().fit(*purchases(0)), purchases(1)
    assert average_precision_score(y, fitted.decision_function(X)) > 0.95


@pytest.mark.pitfall(97)
def test_the_time_of_the_split_counts_as_one_of_the_dates():
    X, y = purchases(0)
    data = harness.load(X.assign(Class=y), time="bought")
    assert "bought" not in data.X
    seconds = (X.bought - X.joined).dt.total_seconds()[: len(data.y)]
    np.testing.assert_allclose(data.X["bought-joined.days"], seconds / 86_400)
    np.testing.assert_allclose(data.X["bought-joined.log_seconds"], np.log1p(seconds))


@pytest.mark.parametrize(("dates", "pairs"), [(1, 0), (3, 3), (8, 15), (40, 39)])
def test_pairs_of_dates_grow_no_faster_than_the_dates(dates, pairs):
    days = pd.Series(["2024-01-01", None, "2024-03-01"], dtype="datetime64[us]")
    X = pd.DataFrame({f"d{n}": days + pd.Timedelta(days=n) for n in range(dates)})
    between = DefaultPreparation().fit_transform(X).filter(like=".days")
    assert between.shape[1] == pairs
    assert (between >= 1).all(axis=None)
