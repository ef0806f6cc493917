"""Checks that fail a CI run: `--require` and `--compare`."""

import operator
import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError, nearest
from harness.options import METRICS, Options
from harness.run.jobs import Plan
from harness.score.metrics import Counts
from harness.score.results import folds_digest, read_results
from harness.score.row import Json

RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
KNOWN = [*METRICS, *Counts(0, 0, 0, 0).others()]


@dataclass(frozen=True)
class Breach:
    strategy: str
    text: str


class Gates:
    """Made before any fit, so that a wrong gate costs no time."""

    def __init__(self, options: Options, plan: Plan, selected: set[str]) -> None:
        self._tolerance, self._selected = options.tolerance, selected
        self._requirements = [_parse(text) for text in options.require]
        self._old = {} if options.compare is None else _baseline(Path(options.compare), plan)
        if options.compare is not None and not selected & self._old.keys():
            raise UsageError(f"{options.compare} has a score for none of the selected strategies.")

    def breaches(self, results: Json) -> list[Breach]:
        chosen = [row for row in results["strategies"] if row["name"] in self._selected]
        return [Breach(row["name"], text) for row in chosen for text in self._check(row)]

    def _check(self, row: Json) -> list[str]:
        now, old = row["metrics"], self._old.get(row["name"], {})
        if row["status"] != "passed":
            skipped = row["status"] == "skipped" and (self._requirements or old)
            return ["it was skipped, so its gates cannot be checked"] if skipped else []
        unmet = [
            f"{metric} is {now[metric]:.4f}, not {relation} {bound:g}"
            for metric, relation, bound in self._requirements
            if not RELATIONS[relation](now[metric], bound)
        ]
        return unmet + [
            f"{metric} fell from {old[metric]:.4f} to {now[metric]:.4f}, which is more than the "
            f"tolerance of {self._tolerance:g}"
            for metric in METRICS
            if old and old[metric] - now[metric] > self._tolerance + 1e-12
        ]


def _parse(text: str) -> tuple[str, str, float]:
    match = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*(-?\d*\.?\d+)\s*", text)
    if not match:
        raise UsageError(f"--require takes a test such as 'recall>=0.8', in quotes, not {text!r}.")
    if match[1] not in KNOWN:
        raise UsageError(f"--require: there is no metric {match[1]!r}. {nearest(match[1], KNOWN)}")
    return match[1], match[2], float(match[3])


def _baseline(path: Path, plan: Plan) -> dict[str, dict[str, float]]:
    old = read_results(path)
    if old["dataset"]["sha256"] != plan.dataset.digest:
        raise UsageError(f"--compare: {path} comes from other data than {plan.dataset.name}.")
    if old["run"]["folds_sha256"] != folds_digest(plan):
        raise UsageError(
            f"--compare: {path} comes from other folds. It ran: {old['run']['command']}"
        )
    return {row["name"]: row["metrics"] for row in old["strategies"] if row["status"] == "passed"}
