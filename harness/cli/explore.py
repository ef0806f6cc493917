"""Write the explore page of each data set."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.description import Failure, StrategyDescription
from harness.errors import Exit
from harness.options import Options, TerminalOptions
from harness.plugins.spec import StrategySpec
from harness.run.tasks import FitInPlane
from harness.session import Session

if TYPE_CHECKING:
    from harness.arrays import Floats, Ints
    from harness.run.tasks import DecisionRegions

DRAWN_BY_DEFAULT = "core or control"


def main(options: Options, strategy: list[str]) -> int:
    """Describe each data set, with the strategies that are named or selected."""
    chosen = strategy or options.k is not None or options.m is not None
    options = replace(options, all=False, lf=False, m=options.m if chosen else DRAWN_BY_DEFAULT)
    with Session(strategy, options) as session:
        from threadpoolctl import threadpool_limits

        from harness.report.explore.page import page_values, plane
        from harness.report.explore.profile import profile
        from harness.report.site import Site
        from harness.report.terminal import Terminal, note, say

        site = Site(options.out)
        for dataset in session.datasets():
            site.check(dataset, ("explore.html",))
            Terminal(options.only(TerminalOptions)).dataset(dataset)
            found = profile(dataset, options.seed)
            points, y, box = plane(found, options.seed)
            specs = session.collection.selected
            drawing = session.pool.meanwhile(partial(_sketches, session, specs, points, y, box))
            with threadpool_limits(1):  # t-SNE's threads would only fight the worker for cores
                values = page_values(dataset, found, options.seed, box, drawing.result)
            page = site.write_exploration(dataset, values)
            for text in site.notes:
                note(text)
            say(f"Explore: {page}")
    return Exit.OK


def _sketches(
    session: Session, specs: list[StrategySpec], points: "Floats", y: "Ints", box: "Floats"
) -> "list[tuple[StrategyDescription, DecisionRegions | Failure]]":
    from harness.run.jobs import timed_call

    def draw(spec: StrategySpec) -> "DecisionRegions | Failure":
        task = FitInPlane(spec.locator, spec.place, spec, session.fitting.seed, points, y, box)
        return session.pool.first.run(timed_call(task, spec, session.fitting)).value

    return [(spec.about, spec.failure or draw(spec)) for spec in specs]
