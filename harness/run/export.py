"""The final fit of a strategy, or of an ensemble's members, for a model file."""

from dataclasses import replace
from itertools import product

from harness.arrays import Ints
from harness.description import Failure
from harness.errors import StrategyError
from harness.plugins.bundle import ModuleSource, SourceBundle
from harness.plugins.spec import StrategyLocator
from harness.run.jobs import Plan
from harness.run.protocol import Executor
from harness.run.runner import EnsembleRun, StrategyRun
from harness.run.tasks import CHECKED_ROWS, JoinMembers, PickledPipeline
from harness.steps.ensemble import fit_name, inner_folds
from harness.steps.history import join_features


def fit_for_export(
    plan: Plan, run: StrategyRun, rows: Ints, scored: Ints, worker: Executor
) -> PickledPipeline | Failure:
    """Fit a run's strategy on `rows` of `plan`, pickle it, and score the rows at `scored`.

    An ensemble keeps the weights and calibrations of its folds. Its members with weight are fitted
    as they were to score a fold: on all the rows, or once for each inner fold and averaged.
    """
    if not isinstance(run, EnsembleRun):
        return worker.run(plan.export_task(run.spec, rows, scored)).value
    mean, fitted = run.weighted_mean(), dict[str, PickledPipeline]()
    specs = [member.spec for member in run.members if member.spec.name in mean.weights]
    sources: dict[str, ModuleSource] = {}
    y, parts = plan.dataset.y, [rows]
    if run.plan.averages:
        folds = inner_folds(plan.rules.subset(rows), y[rows], plan.fitting.seed)
        parts = [rows[fold.train] for fold in folds] or parts
    mean = mean.over_fits(len(parts))
    for spec, (number, part) in product(specs, enumerate(parts)):
        kept = run.plan.training_rows(spec, part, y)
        member = worker.run(plan.export_task(spec, kept, scored)).value
        if isinstance(member, Failure):
            return replace(member, message=f"Its member {spec.name} failed: {member.message}")
        for module, source in member.sources.items():
            if sources.setdefault(module, source).code != source.code:
                text = f"Its members use two modules named {module.rpartition('.')[2]}. Rename one."
                return Failure("failed", text)
        fitted[fit_name(spec.name, number)] = member
    try:
        own = join_features(each.own_features for each in fitted.values())
    except StrategyError as error:
        return Failure("failed", str(error))
    X = plan.dataset.X if own is None else plan.dataset.X.join(own)
    join = JoinMembers(
        {name: each.pickled for name, each in fitted.items()}, mean, X.iloc[:CHECKED_ROWS],
        locator=StrategyLocator(SourceBundle(sources=sources)),
        patches_libraries=any(spec.patches_libraries for spec in specs),
    )  # fmt: skip
    if isinstance(pickled := worker.run(join).value, Failure):
        return pickled
    return PickledPipeline(
        pickled,
        sources,
        [str(name) for name in X if any(name in each.columns for each in fitted.values())],
        sorted({label for each in fitted.values() for label in each.reads}),
        frozenset().union(*(each.packages for each in fitted.values())),
        mean({name: each.scores for name, each in fitted.items()}),
        own,
    )
