"""Quality gates, which fail a CI run: `--require` and `--compare`."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.formats.results import MAIN_METRICS, Results, read_results
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.options import GateOptions
from harness.score.metrics import lookup, resolve, run_metrics

RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
REQUIREMENT = re.compile(r"\s*(\w+)\s*([<>]=?)\s*(-?\d*\.?\d+(?:[eE][+-]?\d+)?)\s*")


@dataclass(frozen=True)
class GateFailure:
    """A gate that a strategy did not meet."""

    strategy: str
    text: str


class Gates:
    """A run's quality gates. They are built before any fit, so that a wrong one costs no time.

    Args:
        selected: The names of the strategies to check.
        sha256: The hash of the data, which the results to compare with must share.
        folds_sha256: The same for the folds.
    """

    def __init__(
        self, options: GateOptions, selected: Collection[str], sha256: str, folds_sha256: str
    ) -> None:
        self._options, self._selected = options, selected
        self._metrics = run_metrics(options)
        self._requirements = [self._parse(text) for text in options.require]
        self._baseline: dict[str, dict[str, float]] = {}
        self._baseline_weights: str | None = None
        if options.compare is not None:
            self._baseline = self._read_baseline(Path(options.compare), sha256, folds_sha256)

    def breaches(self, results: Results) -> list[GateFailure]:
        """Every gate that a selected strategy does not meet."""
        selected = [each for each in results.strategies if each.name in self._selected]
        if self._baseline and self._baseline_weights != results.run.weights_sha256:
            other = "its scores cannot be compared, as the values of --weight have changed"
            return [GateFailure(each.name, other) for each in selected]
        return [GateFailure(each.name, text) for each in selected for text in self._check(each)]

    def unmet(self, metrics: Mapping[str, float]) -> list[str]:
        """A sentence for each `--require` that these metrics do not meet."""
        return [
            f"{metric} is {metrics[metric]:.4f}, not {relation} {bound:g}"
            for metric, relation, bound in self._requirements
            if not RELATIONS[relation](metrics[metric], bound)
        ]

    def _check(self, strategy: ScoredStrategy | UnscoredStrategy) -> list[str]:
        baseline, tolerance = self._baseline.get(strategy.name, {}), self._options.tolerance
        if isinstance(strategy, UnscoredStrategy):
            skipped = strategy.status == "skipped" and (self._requirements or baseline)
            return ["it was skipped, so its gates cannot be checked"] if skipped else []
        now = strategy.metrics
        unmet = self.unmet(now)
        for metric, was in baseline.items():
            higher = self._metrics[metric].higher_is_better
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
        metric = resolve(match[1], self._metrics, self._options, "--require")
        return metric.name, match[2], float(match[3])

    def _read_baseline(
        self, path: Path, sha256: str, folds_sha256: str
    ) -> dict[str, dict[str, float]]:
        """The earlier metrics of each selected strategy, if they are comparable with this run's."""
        old, metric = read_results(path), lookup(self._options.rank_by)
        ran = f"It ran: {old.run.command}"
        if old.dataset.sha256 != sha256:
            raise UsageError(f"--compare: {path} comes from other data. {ran}")
        if old.run.folds_sha256 != folds_sha256:
            raise UsageError(f"--compare: {path} comes from other folds. {ran}")
        if (old.run.weight is None) != (self._options.weight is None):
            raise UsageError(f"--compare: only one of this run and {path} has --weight. {ran}")
        self._baseline_weights = old.run.weights_sha256
        selected = [each for each in old.passed if each.name in self._selected]
        if not selected:
            raise UsageError(f"{path} has a score for none of the selected strategies.")
        same = all(old.run.option(k) == v for k, v in metric.keywords(self._options).items())
        if not same or any(metric.name not in each.metrics for each in selected):
            raise UsageError(f"--compare: {path} has no {metric.name} under these options. {ran}")
        return {s.name: {n: s.metrics[n] for n in (*MAIN_METRICS, metric.name)} for s in selected}
