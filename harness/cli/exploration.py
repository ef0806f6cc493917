"""The command that writes the explore page."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.description import Failure, StrategyDescription
from harness.errors import Exit
from harness.options import Options, TerminalOptions
from harness.plugins.spec import StrategySpec
from harness.session import Session

if TYPE_CHECKING:
    from harness.arrays import Floats, Ints
    from harness.run.tasks import DecisionRegions

EXPLORED_MARKS = "core or control"


def explore(options: Options, strategy: list[str]) -> int:
    """Write the explore page of each data set, with the named or selected strategies."""
    chosen = strategy or options.k is not None or options.m is not None
    options = replace(options, all=False, lf=False, m=options.m if chosen else EXPLORED_MARKS)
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
            drawing = session.pool.submit(
                partial(_decision_regions, session, specs, points, y, box)
            )
            with threadpool_limits(1):  # t-SNE's threads would only fight the worker for cores
                values = page_values(dataset, found, options.seed, box, drawing.result)
            page = site.write_explore_page(dataset, values)
            for text in site.notes:
                note(text)
            say(f"Explore: {page}")
    return Exit.OK


def _decision_regions(
    session: Session, specs: list[StrategySpec], points: "Floats", y: "Ints", box: "Floats"
) -> "list[tuple[StrategyDescription, DecisionRegions | Failure]]":
    from harness.run.tasks import FitDecisionRegions

    def draw(spec: StrategySpec) -> "DecisionRegions | Failure":
        task = FitDecisionRegions(spec, session.fitting.seed, points, y, box)
        return session.pool.first.run(task.configured(session.fitting)).value

    return [(spec.description, spec.failure or draw(spec)) for spec in specs]
