"""The table of out-of-fold scores, from a plan and its rows."""

import hashlib
from pathlib import Path

from harness.description import Description
from harness.outcomes import Answers, CurveFit, FitFacts, Labelled, OutOfFold, Scores, TestedRows
from harness.run.jobs import Plan
from harness.run.outcome import Outcome
from harness.run.runner import Row


def folds_digest(plan: Plan) -> str:
    return hashlib.sha256("".join(fold.digest for fold in plan.folds).encode()).hexdigest()


def selection_words(rows: list[Row], everything: bool) -> list[str]:
    away = {row.spec.file for row in rows if str(Path(row.spec.file).parent) != "strategies"}
    names = [row.spec.name for row in rows if row.spec.file not in away and not row.spec.broken]
    return sorted(f for f in away if f.endswith(".py")) + (["--all"] if everything else names)


def out_of_fold(plan: Plan, rows: list[Row]) -> OutOfFold:
    y, scheme = plan.dataset.y, plan.scheme
    grouped, timed = scheme.groups is not None, scheme.times is not None
    return OutOfFold(
        y,
        [TestedRows(f.test, len(f.train), int(y[f.train].sum()), f.repeat) for f in plan.folds],
        [_scores(plan, row) for row in rows],
        "time" if timed else "group" if grouped else "stratified",
        scheme.groups if grouped else scheme.copies,
        amounts=plan.dataset.amounts,
    )


def _answers(outcome: Outcome, part: slice = slice(None)) -> Answers:
    given = outcome.probabilities
    margin = given is None or not (given == outcome.scores).all()
    facts = FitFacts(**outcome.facts)
    return Answers(outcome.scores[part], outcome.labels[part], given, margin, facts)


def _scores(plan: Plan, row: Row) -> Scores:
    s = row.spec
    about = Description(
        s.name, s.file, s.doc, s.source, s.marks, s.steps, s.sampler, s.model, s.key
    )
    curve = []
    for job, outcome in row.done("curve"):
        assert job.split is not None
        y, cut = plan.dataset.y[job.split.test], len(plan.folds[job.number].test)
        sides = (Labelled(y[p], _answers(outcome, p)) for p in (slice(cut, None), slice(cut)))
        curve.append(CurveFit(job.share, len(job.split.train), *sides))
    leak = [
        Labelled(o.truth.astype(int), _answers(o))
        for _, o in row.done("leak")
        if o.truth is not None
    ]
    whole = leak if len(leak) == plan.options.folds else []
    folds = [_answers(outcome) for outcome in row.outcomes]
    asked = plan.options.show_leak and s.sampler.key
    return Scores(about, row.failure, row.selected, folds, curve, whole if asked else None)
