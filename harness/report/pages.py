"""Render results as self-contained HTML."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from harness import __version__
from harness.formats.results import FORMAT, GENERATOR, MAIN_METRICS, Results
from harness.formats.results.convert import to_plain
from harness.locations import TEMPLATES
from harness.report import curve_charts, formatting, run_charts
from harness.report.charts import FOLLOWED, Axis, Whisker
from harness.report.heat_map import heat_map
from harness.report.ranking_table import columns_of, effect
from harness.report.tables import printable
from harness.score.verdict import goal_words


class _Compiled(FileSystemBytecodeCache):
    """Compiling the templates takes twice as long as rendering a page, so it is done once."""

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
        environment.bytecode_cache = _Compiled(pattern=f"{GENERATOR}-{__version__}-%s.cache")
    environment.globals.update(
        FOLLOWED=FOLLOWED,
        FORMAT=FORMAT,
        MAIN_METRICS=MAIN_METRICS,
        Axis=Axis,
        Whisker=Whisker,
        curve_charts=curve_charts,
        run_charts=run_charts,
        heat_map=heat_map,
        effect=effect,
        goal_words=goal_words,
    )
    spellings = "short", "score", "signed", "count", "percent", "exact"
    environment.filters.update({name: getattr(formatting, name) for name in spellings})
    return environment


def render(template: str, **values: object) -> str:
    """A template's text, with no control character in it."""
    return printable(_environment().get_template(template).render(values))


def leaderboard_page(results: Results, explored: bool) -> str:
    """A data set's page. If `explored`, it links to the explore page beside it."""
    passed = results.passed
    return render(
        "leaderboard.html",
        results=results,
        dataset=results.dataset,
        run=results.run,
        passed=passed,
        columns=columns_of(results),
        sliders=[to_plain(row.curves.slider) | {"scale": row.scale or "score"} for row in passed],
        explored=explored,
    )


def notebook_view(results: Results, breaches: Sequence[str]) -> str:
    """The verdict and the ranking, with no style or script of their own."""
    return render("notebook.html", results=results, breaches=breaches)
