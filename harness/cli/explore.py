"""Write the explore page of each data set."""

from dataclasses import replace
from typing import Any

from harness.description import Description
from harness.errors import Exit
from harness.options import Options
from harness.plugins.spec import Spec
from harness.session import Session

DRAWN_BY_DEFAULT = "core or control"


def main(options: Options, strategy: list[str]) -> int:
    chosen = strategy or options.k is not None or options.m is not None
    options = replace(options, all=False, lf=False, m=options.m if chosen else DRAWN_BY_DEFAULT)
    with Session(strategy, options) as session:
        from threadpoolctl import threadpool_limits

        from harness.report.explore.page import page_values, plane
        from harness.report.explore.profile import profile
        from harness.report.site import Site
        from harness.report.terminal import Terminal, TerminalSettings, say

        site = Site(options.out)
        for dataset in session.datasets():
            site.check(dataset, ("explore.html",))
            Terminal(options.only(TerminalSettings)).dataset(dataset)
            found = profile(dataset, options.seed)
            points, y, box = plane(found, options.seed)
            specs = session.collection().selected
            drawing = session.pool.meanwhile(_sketches, session, specs, (points, y, box))
            with threadpool_limits(1):  # t-SNE's threads would only fight the worker for cores
                values = page_values(dataset, found, options.seed, box, drawing.result)
            say(f"Explore: {site.write_exploration(dataset, values)}")
    return Exit.OK


def _sketches(
    session: Session, specs: list[Spec], plane: tuple[Any, ...]
) -> list[tuple[Description, Any]]:
    from harness.run.jobs import timed_call

    def draw(spec: Spec) -> Any:
        arguments = spec, session.options.seed, *plane
        call = timed_call("harness.run.sketch:sketch", arguments, spec, session.options, None)
        return session.pool.first.run(call)

    return [
        (Description(spec.name, sampler=spec.sampler), spec.failure or draw(spec))
        for spec in specs
    ]
