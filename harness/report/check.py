"""The result of `check`, with its verdict, its terminal text and its page."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import Comparison
from harness.formats.results.thresholds import Interval
from harness.report.charts import Axis, Chart, Series, line_and_dots
from harness.report.formatting import NO_VALUE, p_value, percent, printable, score, signed
from harness.report.site import Site
from harness.score.inference import ALPHA

TITLES = {
    "recall": "Recall",
    "precision": "Precision",
    "false_positive_rate": "False positive rate",
    "alert_rate": "Alert rate",
}
MODERATE_PSI, LARGE_PSI = 0.1, 0.25  # the usual rule of thumb
FALSE_POSITIVE_SLACK = 1.25  # with many negatives, a rise too small to matter would be significant
PRINTED_COLUMNS = 5


@dataclass(frozen=True)
class Figure:
    """An estimate, with its 95% confidence interval if that is known."""

    value: float
    interval: Interval | None


@dataclass(frozen=True)
class Promise:
    """A rate at the saved threshold. It is `broken` if it is clearly worse than was promised."""

    name: str
    promised: Figure | None
    delivered: Figure | None
    broken: bool

    @property
    def title(self) -> str:
        """The rate's heading."""
        return TITLES[self.name]

    def text(self, value: float) -> str:
        """A value of this rate, as text."""
        return percent(value, 2) if self.name.endswith("_rate") else score(value)

    def describe(self, figure: Figure | None) -> str:
        """A figure of this rate with its confidence interval, as text."""
        if figure is None:
            return NO_VALUE
        ends = " to ".join(map(self.text, figure.interval or ()))
        return self.text(figure.value) + f" ({ends})" * bool(ends)


@dataclass(frozen=True)
class CalibrationBin:
    """Some rows' mean served probability, and the share of them that were positive."""

    probability: float
    observed: Figure


@dataclass(frozen=True)
class CheckedModel:
    """One model's results on the new rows.

    Attributes:
        metrics: The metrics of a run. Those of counts are at the saved threshold.
        unmet: What `--require` found wrong.
        overall: The calibration of all the rows, and `calibration` that by rising probability.
        score_drift: The population stability index (PSI) of the score. `drift` has each input's,
            the largest first.
        vs_first: The paired test against the first model, with Holm's adjustment of `p`.
    """

    name: str
    strategy: str
    threshold: float | None
    alerts: int
    promises: list[Promise]
    metrics: dict[str, Figure]
    unmet: list[str]
    overall: CalibrationBin | None
    calibration: list[CalibrationBin]
    score_drift: float | None
    drift: dict[str, float]
    notes: list[str]
    vs_first: Comparison | None = None

    @property
    def failures(self) -> list[str]:
        """Its broken promises and unmet gates."""
        broken = [
            f"{each.title.lower()} is {each.describe(each.delivered)}, where "
            f"{each.describe(each.promised)} was promised"
            for each in self.promises
            if each.broken
        ]
        return [*broken, *self.unmet]

    @property
    def calibration_text(self) -> str:
        """A sentence on its mean probability."""
        if self.overall is None:
            return "It serves no probability."
        mean, observed = self.overall.probability, self.overall.observed
        low, high = (percent(end, 2) for end in observed.interval or ())
        return (
            f"The mean probability is {percent(mean, 2)}, and {percent(observed.value, 2)} "
            f"({low} to {high}) of the rows are positive."
        )

    @property
    def calibration_chart(self) -> Chart | None:
        """The observed rate of positives against the served probability."""
        if not self.calibration:
            return None
        points = [(each.probability, each.observed.value) for each in self.calibration]
        spans = [
            [(each.probability, end) for end in each.observed.interval or ()]
            for each in self.calibration
        ]
        top = min(1.0, 1.05 * max(max(point) for span in spans for point in span))
        return Chart(
            "Calibration of the served probability",
            x=Axis("Mean probability", 0, top),
            y=Axis("Share of positives", 0, top),
            series=[
                Series("chance", [[(0, 0), (top, top)]], "grey", "perfectly calibrated"),
                Series("span", spans),
                *line_and_dots(points, label="observed"),
            ],
            note="with 95% confidence intervals",
        )


def drift_level(index: float) -> str:
    """The usual word for a population stability index."""
    return "stable" if index < MODERATE_PSI else "moderate" if index < LARGE_PSI else "large"


@dataclass(frozen=True, repr=False)
class CheckReport:
    """The result of checking exported models on newly labelled rows.

    Attributes:
        name: The rows' folder in the site. `origin` and `digest` tell them from others so named.
        rows: The number of rows that were scored, and `period` their first and last day.
        rank_by: Which of the `metrics` compares the models.
        models: Each model's results. The first is the one in use.
        notes: Which rows were left out, and why.
        out: The site's folder.
    """

    name: str
    origin: str | None
    digest: str
    rows: int
    positives: int
    prevalence: float
    period: tuple[str, str] | None
    rank_by: str
    metrics: dict[str, MetricRecord]
    models: list[CheckedModel]
    notes: list[str]
    out: str

    @property
    def ok(self) -> bool:
        """Whether every model kept its promise and passed every gate."""
        return not any(self.failures.values())

    @property
    def failures(self) -> dict[str, list[str]]:
        """Each model's broken promises and unmet gates."""
        return {model.name: model.failures for model in self.models}

    @property
    def table(self) -> pd.DataFrame:
        """The first model's promised and delivered rates, with the latter's confidence interval."""
        rows = {
            each.name: (
                each.promised and each.promised.value,
                each.delivered and each.delivered.value,
                *((each.delivered and each.delivered.interval) or (None, None)),
                each.broken,
            )
            for each in self.models[0].promises
        }
        names = ["promised", "delivered", "low", "high", "broken"]
        return pd.DataFrame(list(rows.values()), index=list(rows), columns=names)

    @property
    def drift(self) -> "pd.Series[float]":
        """The population stability index of each of the first model's inputs, the largest first."""
        return pd.Series(self.models[0].drift, dtype=float, name="psi")

    @property
    def verdict(self) -> list[str]:
        """The sentences that open the page."""
        sentences = [
            f"{model.name} fails: {'; '.join(model.failures)}."
            if model.failures
            else f"{model.name} passes: it does not do clearly worse than it promised."
            for model in self.models
        ]
        return [*self._choice(), *sentences]

    def _choice(self) -> list[str]:
        """Which of several models to use. The first stays unless another is clearly better."""
        first, metric = self.models[0].name, self.metrics[self.rank_by]
        sign = 1 if metric.higher_is_better else -1
        tests = [(model.name, model.vs_first) for model in self.models if model.vs_first]
        if not tests:
            return []
        better = [(name, t) for name, t in tests if t.p < ALPHA and sign * t.difference > 0]
        sound = [(name, t) for name, t in better if not self.failures[name]]
        name, test = max(sound or better or tests, key=lambda each: sign * each[1].difference)
        low, high = map(signed, test.interval)
        figures = (
            f"{signed(test.difference)} in {metric.words}, 95% confidence interval {low} to "
            f"{high}, {p_value(test.p)}"
        )
        if test.p >= ALPHA:
            return [f"Keep {first}: its difference from {name} is undecided ({figures})."]
        if sign * test.difference > 0 and self.failures[name] and not self.failures[first]:
            return [f"Keep {first}: {name} ranks the rows better ({figures}), but it fails."]
        if sign * test.difference > 0:
            return [f"Switch to {name}: it is clearly better than {first} ({figures})."]
        return [f"Keep {first}: {name} is clearly behind it ({figures})."]

    def text(self, brief: bool = False) -> str:
        """The report for a terminal. If `brief`, it has only the warnings and the verdict."""
        period = f", from {self.period[0]} to {self.period[1]}" if self.period else ""
        lines = [f"{self.name}: {self.rows:,} rows with {self.positives:,} positives{period}"]
        lines += [f"note: {text}" for text in self.notes]
        for model in self.models:
            lines += [] if brief else ["", *self._lines(model)]
            lines += [f"warning: {model.name}: {text}" for text in model.notes]
        return printable("\n".join([*lines, "", *self.verdict]))

    def _lines(self, model: CheckedModel) -> list[str]:
        cells = [("", "Promised", "Delivered")]
        cells += [
            (p.title, p.describe(p.promised), p.describe(p.delivered)) for p in model.promises
        ]
        ranked = model.metrics[self.rank_by]
        ends = " to ".join(map(score, ranked.interval or ()))
        cells.append((self.metrics[self.rank_by].title, "", f"{score(ranked.value)} ({ends})"))
        left, middle = (max(len(row[n]) for row in cells) for n in (0, 1))
        lines = [f"{a:{left}}  {b:{middle}}  {c}" for a, b, c in cells]
        lines.append(model.calibration_text)
        if model.score_drift is not None:
            largest = list(model.drift.items())[:PRINTED_COLUMNS]
            moved = [f"{name} {index:.2f}" for name, index in largest if index >= MODERATE_PSI]
            inputs = ", ".join(moved) or "every input is stable"
            lines.append(
                f"Drift (PSI): the score {model.score_drift:.2f} "
                f"({drift_level(model.score_drift)}); {inputs}."
            )
        return [f"{model.name}: {model.alerts:,} alerts", *(f"  {line}" for line in lines)]

    def write_site(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the report as a page of the site, and return the page's path."""
        values = {"report": self, "drift_level": drift_level, "slack": FALSE_POSITIVE_SLACK}
        return Site(out or self.out).write_check_page(self, values)

    def __repr__(self) -> str:
        return self.text()
