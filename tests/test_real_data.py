"""Published figures, on real files that are not part of the project."""

import numpy as np
import pandas as pd
import pytest
from helpers import by_name, shared
from imblearn.under_sampling import NearMiss

import harness
from harness.models import IQROutlierRemover
from harness.report.explore.profile import outliers, profile

pytestmark = pytest.mark.xdist_group("real data")

PUBLISHED = [
    ("bank-additional.csv", {}, 4119, "y", "yes", 451),
    ("Telco-Customer-Churn.csv", {}, 7043, "Churn", "Yes", 1869),
    ("ai4i2020.csv", {}, 10_000, "Machine failure", "1", 339),
    ("paysim_sample.csv", {}, 51_392, "isFraud", "1.0", 1392),
    (
        "default of credit card clients.xlsx",
        {"target": "default payment next month"},
        30_000,
        "default payment next month",
        "1",
        6636,
    ),
    ("bank-marketing-openml.arff", {}, 45_211, "Class", "2", 5289),
    ("seismic-bumps.arff", {}, 2584, "class", "1", 170),
    ("abalone19.dat", {}, 4174, "Class", "positive", 32),
    ("hypothyroid.data", {"no_header": True, "target": 1}, 3163, "c1", "hypothyroid", 151),
]


@pytest.mark.parametrize("case", PUBLISHED, ids=lambda case: case[0])
def test_files_as_published(case):
    name, options, *expected = case
    data = harness.load(shared(f"as-published/{name}"), **options)
    assert [len(data.y), data.target, data.positive, data.y.sum()] == expected
    giveaways = [note.text.split(" may ")[0] for note in data.notes if note.check == "giveaway"]
    assert giveaways == (["TWF, HDF, PWF, OSF"] if name == "ai4i2020.csv" else [])


@pytest.fixture(scope="module")
def card():
    return harness.load(shared("creditcard.parquet"))


def test_the_walkthroughs_outliers_correlations_and_nearmiss(card):
    remover = IQROutlierRemover(["V12"])
    _, y = remover.fit_resample(card.X, card.y)
    assert remover.bounds_["V12"] == pytest.approx((-17.259309, 5.597045), abs=1e-6)
    assert np.bincount(y).tolist() == [284_315, 486]
    found = profile(card, seed=0)
    [drawn] = [column for column in outliers(card, found) if column["name"] == "V12"]
    assert (drawn["low"], drawn["high"], len(drawn["after"])) == (*remover.bounds_["V12"], 486)
    correlation = pd.Series({name: each.r for name, each in found.associations.items()})
    assert (correlation[["V17", "V14", "V12", "V10"]] < -0.5).all()
    assert (correlation[["V2", "V4", "V11", "V19"]] > 0.2).all()
    assert np.bincount(NearMiss().fit_resample(card.X, card.y)[1]).tolist() == [492, 492]


def test_the_reference_folds_and_the_walkthroughs_leak():
    """The slow rows of the reference are checked by `benchmarks.full`."""
    reference = pd.read_csv(shared("reference/creditcard-folds.csv"))
    under = [f"undersample-{model}" for model in ("lr", "knn", "svc", "tree")]
    names = [*under, "nearmiss-svc", "baseline-lr"]
    run = harness.evaluate(
        shared("creditcard.parquet"), strategies=names, split_copies=True, show_leak=True
    )
    rows, expected = by_name(run.results), reference[reference.strategy.isin(names)]
    assert len(expected) == 30
    for fold in expected.to_dict("records"):
        ours = rows[fold["strategy"]]["folds"][fold["fold"]]
        for name in ("tp", "fp", "fn", "tn"):
            assert ours[name] == pytest.approx(fold[name], abs=2, rel=0.001)
        for name in ("roc_auc", "average_precision"):
            assert ours[name] == pytest.approx(fold[name], abs=0.002)
    for name in under:
        assert 0.905 <= run.results["leak"][name]["accuracy"] <= 0.945
    assert run.ranking.precision["undersample-lr"] == pytest.approx(0.05, abs=0.01)
