"""Render documents as self-contained HTML."""

from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.formats.old_results import TITLES_0_1
from harness.formats.results import MAIN_METRICS
from harness.formats.results_json import Json
from harness.locations import TEMPLATES
from harness.report import charts
from harness.score.ranks import mean_ranks

SIGNATURE = '<meta name="generator" content="imbalance-harness">'
METRICS = {name: TITLES_0_1[name] for name in MAIN_METRICS}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(METRICS=METRICS, charts=charts, in_words=str)
    environment.filters.update(
        score="{:.3f}".format,
        signed=lambda value: f"{value:+.3f}".replace("-", "\u2212"),
        count="{:,.0f}".format,
        short=lambda value: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}",
        percent="{:.2%}".format,
    )
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _passed(results: Json) -> list[Json]:
    return [row for row in results["strategies"] if row["status"] == "passed"]


def leaderboard_page(results: Json, explored: bool) -> str:
    passed = _passed(results)
    sliders = [{**row["curves"]["slider"], "total": row["confusion"]} for row in passed]
    return render("leaderboard.html", **results, passed=passed, sliders=sliders, explored=explored)


def front_page(boards: dict[str, Json], explored: set[str]) -> str:
    """`boards` maps a folder to its results. The `explored` folders have an explore page."""
    newest = sorted(boards.items(), key=lambda item: item[1]["created"], reverse=True)
    metric = newest[0][1]["run"]["rank_by"] if newest else "average_precision"
    scores = {
        folder: {row["name"]: row["metrics"][metric] for row in _passed(results)}
        for folder, results in newest
    }
    return render(
        "front.html", boards=newest, explored=explored, metric=metric, overall=mean_ranks(scores)
    )
