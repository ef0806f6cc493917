"""A JUnit report, with one suite per data set and one case per selected strategy."""

import re
from collections.abc import Collection, Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from harness.formats.results import GENERATOR, Results
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.report.tables import printable
from harness.score.gates import Breach

# How every release has begun its report. No other tool's report is ever replaced.
SIGNATURE = f'<testsuites name="{GENERATOR}"'.encode()
NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
TOTALS = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}


def junit_xml(runs: Iterable[tuple[Results, Sequence[Breach]]], selected: Collection[str]) -> bytes:
    """The report for each data set's results and unmet gates."""
    root = Element("testsuites", name=GENERATOR)
    for results, breaches in runs:
        suite = SubElement(root, "testsuite", name=results.dataset.name, errors="0")
        for row in (row for row in results.strategies if row.name in selected):
            _add_case(suite, row, [each.text for each in breaches if each.strategy == row.name])
        for total, path in TOTALS.items():
            suite.set(total, str(len(suite.findall(path))))
    return NOT_XML.sub("?", printable(tostring(root, encoding="unicode"))).encode()


def _add_case(suite: Element, row: ScoredStrategy | UnscoredStrategy, unmet: list[str]) -> None:
    """A reason is given twice, as some CI services show the message and others only the text."""
    seconds = f"{row.seconds * len(row.folds) if isinstance(row, ScoredStrategy) else 0:.3f}"
    case = SubElement(
        suite, "testcase", classname=suite.attrib["name"], name=row.name, time=seconds
    )
    if unmet:
        SubElement(case, "failure", message="; ".join(unmet), type="gate").text = "\n".join(unmet)
    elif isinstance(row, UnscoredStrategy):
        tag = "skipped" if row.status == "skipped" else "failure"
        SubElement(case, tag, message=row.error, type=row.status).text = row.traceback or row.error
