"""The fits of an ensemble's members, and the ensemble's predictions from them.

Each fit is an ordinary job. No label of a test fold reaches anything that scores that fold: its
weights come from models that were trained, and tested, inside its training rows.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arrays import Bools, Floats, Ints
from harness.data.splits import TEST, TRAIN, Fold
from harness.plugins.spec import StrategySpec
from harness.predictions import FitInfo, Predictions
from harness.run.cache import FitResult
from harness.run.jobs import Job, Plan
from harness.steps.ensemble import LARGE_ROWS, WeightedMean, inner_folds, is_usable

MIN_TESTED_NEGATIVES = 0.2  # the share of them that the inner folds of large data test
SLOW_SECONDS = 20.0  # on large data, a member's negatives are halved until a fit takes less
MIN_NEGATIVES, MIN_NEGATIVES_PER_POSITIVE = 5_000, 5
MAX_INNER_FOLDS = 10
MIN_TESTED_SHARE = 0.2  # of a fold's training rows, for the other folds to serve as its inner ones
MIN_AVERAGED_SHARE = 0.6  # of those rows, for the inner models to score the test rows themselves
UNWEIGHTED = "A training fold has too few positives to learn weights, so they are equal there."

# For each finished job, a function that loads its result.
Finished = Mapping[Job, Callable[[], FitResult]]


@dataclass(frozen=True)
class InnerFolds:
    """The inner folds of one outer fold, each over all the rows.

    One may also predict rows outside the outer training rows, as it can serve two outer folds. If
    `averaged`, each predicts the outer test rows, and their mean takes the place of a refit.
    """

    folds: list[Fold]
    averaged: bool


@dataclass(frozen=True)
class MemberJobs:
    """A member's jobs for each outer fold: the `inner` fits, and those that score test rows."""

    inner: list[list[Job]]
    scoring: list[list[Job]]
    explain: list[Job]

    @property
    def all(self) -> list[Job]:
        needed = (job for jobs in (*self.inner, *self.scoring) for job in jobs)
        return [*dict.fromkeys(needed), *self.explain]


class EnsemblePlan:
    """The inner folds of a plan, which all of its ensembles share."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._y = plan, plan.dataset.y
        self._large = len(self._y) > LARGE_ROWS
        self._folds = {fold.digest: fold for fold in plan.folds}

    def jobs(self, spec: StrategySpec) -> list[Job]:
        """The jobs that an ensemble's own results are filed under. No worker is given them."""
        return [job for job in self.plan.jobs(spec) if job.kind in ("fold", "explain")]

    def member_jobs(self, spec: StrategySpec) -> MemberJobs:
        """A member's jobs. A fit of an outer fold is the one that its own entry makes."""
        plan, share, jobs = self.plan, self._negative_share(spec), dict[str, Job]()
        outer = {fold.digest: number for number, fold in enumerate(plan.folds)}

        def job(fold: Fold) -> Job:
            if fold.digest not in jobs:
                number, thinned = outer.get(fold.digest), self._thinned(fold, share)
                jobs[fold.digest] = (
                    plan.fit_job(spec, "inner", len(jobs), thinned)
                    if number is None
                    else plan.fit_job(spec, "fold", number, thinned)
                )
            return jobs[fold.digest]

        inner = [[job(fold) for fold in each.folds] for each in self._inner]
        scoring = [
            fits if each.averaged else [job(fold)]
            for fold, each, fits in zip(plan.folds, self._inner, inner, strict=True)
        ]
        explained = enumerate(plan.folds if plan.fitting.explain else ())
        explain = [plan.fit_job(spec, "explain", n, self._thinned(f, share)) for n, f in explained]
        return MemberJobs(inner, scoring, explain)

    @property
    def averages(self) -> bool:
        """Whether test rows are scored by the mean of the inner fits, in place of a refit."""
        return any(each.averaged for each in self._inner)

    def training_rows(self, spec: StrategySpec, rows: Ints, y: Ints) -> Ints:
        """Those of the `rows` of the labels `y` that a member is fitted on."""
        return _thinned_rows(rows, y, self._negative_share(spec), self.plan.fitting.seed)

    def learn(
        self, number: int, members: Mapping[str, MemberJobs], results: Finished
    ) -> WeightedMean:
        """The weights and calibrations of one outer fold."""
        folds, usable = self._inner[number].folds, self.plan.folds[number].sides == TRAIN
        kept = [(usable & self._tested)[fold.test] for fold in folds]
        rows = np.concatenate([self._y[:0], *(f.test[k] for f, k in zip(folds, kept, strict=True))])
        scores = {}
        for name, jobs in members.items():
            found = (results[job]().predictions.scores for job in jobs.inner[number])
            parts = [each[mask] for each, mask in zip(found, kept, strict=True)]
            margin = results[jobs.scoring[number][0]]().predictions.margin
            scores[name] = np.concatenate([[], *parts]), margin
        weights = np.where(self._y[rows] == 1, 1, 1 / self._tested_share) * self._population[rows]
        return WeightedMean.fit(scores, self._y[rows], weights)

    def predict(
        self, number: int, mean: WeightedMean, members: Mapping[str, MemberJobs], results: Finished
    ) -> FitResult:
        """The ensemble's result on one outer fold."""
        outer, inner = self.plan.folds[number], self._inner[number]
        scores = np.zeros(outer.sizes[1])
        scoring = inner.folds if inner.averaged else [outer]
        for position, fold in enumerate(scoring):
            tested = outer.sides[fold.test] == TEST
            fits = {name: members[name].scoring[number][position] for name in mean.weights}
            scores += mean({n: results[j]().predictions.scores[tested] for n, j in fits.items()})
        scores /= len(scoring)
        counts = np.bincount(self._y[outer.train]).tolist()
        weights = dict.fromkeys(members, 0.0) | mean.weights
        warned = [UNWEIGHTED] * (not mean.is_calibrated)
        info = FitInfo(
            before=counts, after=counts, warnings=warned, printed=warned, weights=weights
        )
        return FitResult(Predictions(scores, scores >= mean.threshold, scores, False, info))

    def explain(
        self, number: int, mean: WeightedMean, members: Mapping[str, MemberJobs], results: Finished
    ) -> tuple[Floats, list[str]]:
        """The ensemble's `permuted` scores and `own_features`, from its members' own."""
        found = {name: results[members[name].explain[number]]() for name in mean.weights}
        own = list(dict.fromkeys(name for each in found.values() for name in each.own_features))
        shared, permuted = range(1 + self.plan.dataset.X.shape[1]), {}
        for member, each in found.items():
            assert each.permuted is not None
            # Another member's feature leaves this one's scores as they are in row 0.
            rows = {name: row for row, name in enumerate(each.own_features, len(shared))}
            permuted[member] = each.permuted[[*shared, *(rows.get(name, 0) for name in own)]]
        return mean(permuted), own

    def digest(self, members: Mapping[str, MemberJobs], results: Finished) -> str:
        """A hash of everything that the ensemble's results are computed from."""
        digest = hashlib.sha256(self.plan.folds_digest.encode() + self._population.tobytes())
        for name, jobs in members.items():
            for job in (job for job in jobs.all if job in results):
                digest.update(f"{name}/{job.key}".encode())
                digest.update(results[job]().predictions.scores.tobytes())
        return digest.hexdigest()

    @cached_property
    def _inner(self) -> list[InnerFolds]:
        return [self._from_other_folds(fold) or self._from_rules(fold) for fold in self.plan.folds]

    def _from_other_folds(self, outer: Fold) -> InnerFolds | None:
        """The other folds, cut down to this one's training rows, if they test enough of those.

        In k-fold, the fit that leaves out two folds then serves both. By time, an earlier fold lies
        within this one's training rows, so its own fit serves.
        """
        peers = [fold for fold in self.plan.folds if fold.repeat == outer.repeat]
        train, test, here = outer.sides == TRAIN, outer.sides == TEST, peers.index(outer)
        nearest = sorted(
            range(len(peers)), key=lambda n: min((n - here) % len(peers), (here - n) % len(peers))
        )
        others, tested = [], 0
        for other in (peers[n] for n in sorted(nearest[1 : MAX_INNER_FOLDS + 1])):
            inner = Fold.of(train & (other.sides == TRAIN), train & (other.sides == TEST))
            if is_usable(inner, self._y, outer.sizes[0]):
                others.append((other, inner))
                tested += inner.sizes[1]
        if tested < MIN_TESTED_SHARE * outer.sizes[0]:
            return None
        averaged = self._may_average and all(
            MIN_AVERAGED_SHARE * outer.sizes[0] <= inner.sizes[0] < other.sizes[0]
            for other, inner in others
        )
        folds = []
        for other, inner in others:
            if averaged:
                predicted = test | (other.sides == TEST)
            else:
                predicted = self._tested & ((inner.sides == TEST) | test & (other.sides == TRAIN))
            is_own = inner.sizes[0] == other.sizes[0]
            folds.append(other if is_own else self._fold(inner.sides == TRAIN, predicted))
        return InnerFolds(folds, averaged)

    def _from_rules(self, outer: Fold) -> InnerFolds:
        rows, folds = outer.train, []
        found = inner_folds(self.plan.rules.subset(rows), self._y[rows], self.plan.fitting.seed)
        averaged = self._may_average and bool(found)
        for inner in found:
            sides = np.zeros_like(outer.sides)
            sides[rows] = inner.sides
            predicted = (sides == TEST) & self._tested | (outer.sides == TEST) & averaged
            folds.append(self._fold(sides == TRAIN, predicted))
        return InnerFolds(folds, averaged)

    def _fold(self, train: Bools, test: Bools) -> Fold:
        fold = Fold.of(train, test)
        return self._folds.setdefault(fold.digest, fold)

    @property
    def _may_average(self) -> bool:
        return not self._large and self.plan.rules.times is None

    @property
    def _tested_share(self) -> float:
        return min(1, max(LARGE_ROWS / len(self._y), MIN_TESTED_NEGATIVES))

    @cached_property
    def _tested(self) -> Bools:
        """The rows that inner folds may test."""
        return _kept(self._y, self._tested_share, self.plan.fitting.seed)

    @cached_property
    def _population(self) -> Floats:
        weights = self.plan.population_weights
        return np.ones(len(self._y)) if weights is None else weights

    def _negative_share(self, spec: StrategySpec) -> float:
        """The share of the negatives that a member trains on. No label has a say in it."""
        if not self._large or spec.workload.resizes == "down":
            return 1.0
        rows, test = max(fold.sizes for fold in self.plan.folds)
        share = 1.0
        while (
            self.plan.costs(spec, int(share * rows), test, 0)[0] > SLOW_SECONDS
            and share * rows >= 2 * MIN_NEGATIVES
        ):
            share /= 2
        return share

    def _thinned(self, fold: Fold, share: float) -> Fold:
        if share == 1:
            return fold
        train = np.zeros(len(self._y), bool)
        train[_thinned_rows(fold.train, self._y, share, self.plan.fitting.seed)] = True
        return self._fold(train, fold.sides == TEST)


def _kept(y: Ints, share: float, seed: int) -> Bools:
    """Every positive, and a share of the negatives. No row's label affects another row's draw."""
    kept: Bools = (y == 1) | (np.random.default_rng([seed, 1]).random(len(y)) < share)
    return kept


def _thinned_rows(rows: Ints, y: Ints, share: float, seed: int) -> Ints:
    negatives, positives = np.bincount(y[rows])
    share = max(share, MIN_NEGATIVES_PER_POSITIVE * positives / negatives)
    return rows[_kept(y, share, seed)[rows]]


def with_members_info(
    result: FitResult, number: int, members: Mapping[str, MemberJobs], results: Finished,
    left_out: list[str],
) -> FitResult:  # fmt: skip
    """A fold's result with its members' times and warnings. Folds split a shared fit's time."""
    info = result.predictions.info
    warnings, printed = [*left_out, *info.warnings], [*left_out, *info.printed]
    fit_seconds = score_seconds = 0.0
    for name, jobs in members.items():
        used = [{*inner, *scoring} for inner, scoring in zip(jobs.inner, jobs.scoring, strict=True)]
        users = Counter(job for each in used for job in each)
        for job in (job for job in jobs.all if job in used[number]):
            own = results[job]().predictions.info
            fit_seconds += own.fit_seconds / users[job]
            score_seconds += own.score_seconds / users[job]
            if info.weights and info.weights[name] and job in jobs.scoring[number]:
                warnings += [f"{name}: {text}" for text in own.warnings]
                printed += [f"{name}: {text}" for text in own.printed]
    info = replace(
        info, fit_seconds=fit_seconds, score_seconds=score_seconds,
        warnings=list(dict.fromkeys(warnings)), printed=list(dict.fromkeys(printed)),
    )  # fmt: skip
    return replace(result, predictions=replace(result.predictions, info=info))
