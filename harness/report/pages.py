"""Render results as self-contained HTML."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from harness import __version__
from harness.formats.results import FORMAT, GENERATOR, MAIN_METRICS, Results
from harness.formats.results.run import RunRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.locations import TEMPLATES
from harness.report import formatting, leaderboard_charts
from harness.report.answer import (
    alert_level,
    answer,
    describe_folds,
    holdout_runs,
    not_reached,
    uncounted,
)
from harness.report.charts import Axis, ErrorBar
from harness.report.ranking_table import ranking_columns, resampling_effect
from harness.score.metrics import DEFAULT_METRIC
from harness.score.verdict import describe_goal


class _TemplateCache(FileSystemBytecodeCache):
    """A disk cache of compiled templates. Compiling takes twice as long as rendering a page."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full disk only means compiling again
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    with suppress(OSError, RuntimeError):  # Jinja could not make a private folder for it
        environment.bytecode_cache = _TemplateCache(pattern=f"{GENERATOR}-{__version__}-%s.cache")
    environment.globals.update(
        FORMAT=FORMAT,
        MAIN_METRICS=MAIN_METRICS,
        DEFAULT_METRIC=DEFAULT_METRIC,
        Axis=Axis,
        ErrorBar=ErrorBar,
        charts=leaderboard_charts,
        resampling_effect=resampling_effect,
        describe_goal=describe_goal,
        describe_folds=describe_folds,
        answer=answer,
        alert_level=alert_level,
        holdout_runs=holdout_runs,
        not_reached=not_reached,
        uncounted=uncounted,
    )
    formats = "short", "score", "signed", "count", "percent", "rate", "per_day", "exact", "p_value"
    environment.filters.update({name: getattr(formatting, name) for name in formats})
    return environment


def render(template: str, **values: object) -> str:
    """Render a template, and remove any control characters."""
    return formatting.printable(_environment().get_template(template).render(values))


def leaderboard_page(results: Results, explored: bool) -> str:
    """A data set's page. If `explored`, it links to the explore page beside it."""
    passed = results.passed
    return render(
        "leaderboard.html",
        results=results,
        dataset=results.dataset,
        run=results.run,
        passed=passed,
        columns=list(ranking_columns(results)),
        sliders=[_slider(each, results.run) for each in passed],
        explored=explored,
    )


def _slider(strategy: ScoredStrategy, run: RunRecord) -> dict[str, object]:
    """The data of slider.js. It starts at the stop that is the threshold for the page's goal."""
    curve, chosen = strategy.curves.slider, strategy.goals.get(run.goal)
    if chosen:  # with no threshold, the fewest alerts are the nearest to it
        wanted = curve.threshold[-1] if chosen.threshold is None else chosen.threshold
        losses = [abs(each - wanted) for each in curve.threshold]
    else:  # results of release 0.1 name no threshold, so take the least cost or the best F1
        losses = [
            -tp / (tp + fp + curve.positives) if run.cost_fp is None else run.cost_fp * fp + missed
            for tp, fp, missed in zip(curve.tp, curve.fp, curve.missed, strict=True)
        ]
    return vars(curve) | {"scale": strategy.scale or "score", "start": losses.index(min(losses))}


def notebook_view(results: Results, breaches: Sequence[str]) -> str:
    """The answer, the ranking and any unmet gates, as HTML with no style or script."""
    return render("notebook.html", results=results, breaches=breaches)
