"""The command that writes the explore page."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import Exit
from harness.options import Options, TerminalOptions
from harness.session import Session

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

EXPLORED_MARKS = "core or control"


def explore(options: Options, strategy: list[str]) -> int:
    """Write the explore page of each data set, with the named or selected strategies."""
    chosen = strategy or options.k is not None or options.m is not None
    options = replace(options, all=False, lf=False, m=options.m if chosen else EXPLORED_MARKS)
    with Session(strategy, options) as session:
        from threadpoolctl import threadpool_limits

        from harness.report.explore.page import page_values, plane
        from harness.report.explore.profile import profile
        from harness.report.site import EXPLORE_FILES, Site
        from harness.report.terminal import Terminal, note, say

        site = Site(options.out)

        def write_page(dataset: "Dataset") -> Path:
            site.check(dataset, EXPLORE_FILES)
            Terminal(options.only(TerminalOptions)).dataset(dataset)
            found = profile(dataset, options.seed)
            points, y, box = plane(found, options.seed)
            specs = session.collection.selected
            drawing = session.pool.submit(partial(session.decision_regions, specs, points, y, box))
            with threadpool_limits(1):  # t-SNE's threads would only fight the worker for cores
                values = page_values(dataset, found, options.seed, box, drawing.result)
            return site.write_explore_page(dataset, values)

        for _, page in session.for_each(write_page):
            for text in site.notes:
                note(text)
            say(f"Explore: {page}")
        if len(session.options.data) > 1:
            site.write_skipped(session.skipped, "explored")
    return Exit.USAGE if session.skipped else Exit.OK
