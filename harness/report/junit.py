"""A JUnit report, with one suite per data set and one case per strategy or checked model."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from harness.formats.results import GENERATOR, Results
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.report.formatting import printable
from harness.score.gates import GateFailure

# How every release has begun its report. No other tool's report is ever replaced.
SIGNATURE = f'<testsuites name="{GENERATOR}"'.encode()
NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
TOTALS = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}


def junit_xml(
    runs: Iterable[tuple[Results, Sequence[GateFailure]]],
    selected: Collection[str],
    skipped: Iterable[str] = (),
) -> bytes:
    """The report for each data set's results and unmet gates, and the data files `skipped`."""
    root = Element("testsuites", name=GENERATOR)
    for results, breaches in runs:
        suite = SubElement(root, "testsuite", name=results.dataset.name, errors="0")
        for strategy in (each for each in results.strategies if each.name in selected):
            _add_case(suite, strategy, [b.text for b in breaches if b.strategy == strategy.name])
    for name in (Path(path).name for path in skipped):
        suite = SubElement(root, "testsuite", name=name, errors="1")
        case = SubElement(suite, "testcase", classname=name, name="data", time="0.000")
        # The reason may quote cells.
        text = "The data set could not be run. The terminal's output has the reason."
        SubElement(case, "error", message=text).text = text
    return _with_totals(root)


def check_xml(name: str, failures: Mapping[str, Sequence[str]]) -> bytes:
    """The report of `check` on the data set `name`, from each model's failures."""
    root = Element("testsuites", name=GENERATOR)
    suite = SubElement(root, "testsuite", name=name, errors="0")
    for model, texts in failures.items():
        case = SubElement(suite, "testcase", classname=name, name=model, time="0.000")
        if texts:
            _add_failure(case, texts)
    return _with_totals(root)


def _add_failure(case: Element, texts: Sequence[str]) -> None:
    SubElement(case, "failure", message="; ".join(texts), type="gate").text = "\n".join(texts)


def _with_totals(root: Element) -> bytes:
    for suite in root:
        for total, path in TOTALS.items():
            suite.set(total, str(len(suite.findall(path))))
    return NOT_XML.sub("?", printable(tostring(root, encoding="unicode"))).encode()


def _add_case(
    suite: Element, strategy: ScoredStrategy | UnscoredStrategy, unmet: list[str]
) -> None:
    """A reason is given twice, as some CI services show the message and others only the text."""
    seconds = strategy.seconds * len(strategy.folds) if isinstance(strategy, ScoredStrategy) else 0
    case = SubElement(
        suite, "testcase", classname=suite.attrib["name"], name=strategy.name, time=f"{seconds:.3f}"
    )
    if unmet:
        _add_failure(case, unmet)
    elif isinstance(strategy, UnscoredStrategy):
        tag = "skipped" if strategy.status == "skipped" else "failure"
        element = SubElement(case, tag, message=strategy.error, type=strategy.status)
        element.text = strategy.traceback or strategy.error
