"""A JUnit report, with one suite per data set and one case per selected strategy."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from harness.report.privacy import scrub
from harness.score.gates import Breach
from harness.score.row import Json

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(runs: list[tuple[Json, list[Breach]]], selected: set[str]) -> bytes:
    root = Element("testsuites", name="imbalance-harness")
    for results, breaches in runs:
        name = results["dataset"]["name"]
        suite = SubElement(root, "testsuite", name=name, errors="0")
        for row in (row for row in results["strategies"] if row["name"] in selected):
            seconds = f"{row.get('seconds', 0) * len(row['folds']):.3f}"
            case = SubElement(suite, "testcase", classname=name, name=row["name"], time=seconds)
            gates = "; ".join(breach.text for breach in breaches if breach.strategy == row["name"])
            if gates:
                SubElement(case, "failure", message=gates, type="gate")
            elif row["error"]:
                tag = "skipped" if row["status"] == "skipped" else "failure"
                reason = SubElement(
                    case, tag, message=scrub(row["error"], True), type=row["status"]
                )
                reason.text = scrub(row["traceback"], True)
        for count, path in (
            ("tests", "testcase"),
            ("failures", "*/failure"),
            ("skipped", "*/skipped"),
        ):
            suite.set(count, str(len(suite.findall(path))))
    return NOT_XML.sub("?", tostring(root, encoding="unicode")).encode()
