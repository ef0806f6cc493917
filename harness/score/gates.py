"""Checks that fail a CI run: `--require` and `--compare`."""

import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.formats.results import MAIN_METRICS, Results, read_results
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.options import GateOptions
from harness.score.metrics import registry, resolve

RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
REQUIREMENT = re.compile(r"\s*(\w+)\s*([<>]=?)\s*(-?\d*\.?\d+(?:[eE][+-]?\d+)?)\s*")
# The options that change what a metric means.
DEFINED_BY = {
    "top_k": ("top_k",),
    "recall_at_fpr": ("max_fpr",),
    "cost": ("cost_fp", "cost_fn"),
    "account_precision": ("top_k", "account"),
}


@dataclass(frozen=True)
class Breach:
    """A gate that a strategy did not meet."""

    strategy: str
    text: str


class Gates:
    """Made before any fit, so that a wrong gate or `--rank-by` costs no time.

    Args:
        selected: The names of the strategies to check.
        sha256: The hash of the data, which the accepted results must share.
        folds_sha256: The same for the folds.
    """

    def __init__(
        self, settings: GateOptions, selected: Collection[str], sha256: str, folds_sha256: str
    ) -> None:
        self._settings, self._selected = settings, selected
        self._metrics = registry(settings)
        self._rank_by = resolve(settings.rank_by, self._metrics, "--rank-by")
        self._requirements = [self._parse(text) for text in settings.require]
        self._old: dict[str, dict[str, float]] = {}
        if settings.compare is not None:
            self._old = self._accepted(Path(settings.compare), sha256, folds_sha256)

    def breaches(self, results: Results) -> list[Breach]:
        chosen = [row for row in results.strategies if row.name in self._selected]
        return [Breach(row.name, text) for row in chosen for text in self._check(row)]

    def _check(self, row: ScoredStrategy | UnscoredStrategy) -> list[str]:
        old, tolerance = self._old.get(row.name), self._settings.tolerance
        if isinstance(row, UnscoredStrategy):
            skipped = row.status == "skipped" and (self._requirements or old)
            return ["it was skipped, so its gates cannot be checked"] if skipped else []
        now = row.metrics
        unmet = [
            f"{metric} is {now[metric]:.4f}, not {relation} {bound:g}"
            for metric, relation, bound in self._requirements
            if not RELATIONS[relation](now[metric], bound)
        ]
        for metric, was in (old or {}).items():
            higher = self._metrics[metric].record.higher_is_better
            if (was - now[metric]) * (1 if higher else -1) > tolerance + 1e-12 * max(1, abs(was)):
                unmet.append(
                    f"{metric} {'fell' if higher else 'rose'} from {was:.4f} to {now[metric]:.4f}, "
                    f"which is more than the tolerance of {tolerance:g}"
                )
        return unmet

    def _parse(self, text: str) -> tuple[str, str, float]:
        match = REQUIREMENT.fullmatch(text)
        if not match:
            raise UsageError(
                f"--require takes a test such as 'recall>=0.8', in quotes, not {text!r}."
            )
        return resolve(match[1], self._metrics, "--require"), match[2], float(match[3])

    def _accepted(self, path: Path, sha256: str, folds_sha256: str) -> dict[str, dict[str, float]]:
        old, metric = read_results(path), self._rank_by
        ran = f"It ran: {old.run.command}"
        if old.dataset.sha256 != sha256:
            raise UsageError(f"--compare: {path} comes from other data. {ran}")
        if old.run.folds_sha256 != folds_sha256:
            raise UsageError(f"--compare: {path} comes from other folds. {ran}")
        rows = [row for row in old.passed if row.name in self._selected]
        if not rows:
            raise UsageError(f"{path} has a score for none of the selected strategies.")
        options = DEFINED_BY.get(metric, ())
        alike = all(getattr(old.run, name) == getattr(self._settings, name) for name in options)
        if not alike or any(metric not in row.metrics for row in rows):
            raise UsageError(f"--compare: {path} has no {metric} under these options. {ran}")
        return {row.name: {n: row.metrics[n] for n in (*MAIN_METRICS, metric)} for row in rows}
