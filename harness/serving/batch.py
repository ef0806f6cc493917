"""The tasks of `predict` and `check`. In a worker, a model's prints stay out of the output."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.files import check_overwritable
from harness.options import Options
from harness.run.protocol import Task

if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.report.check import CheckReport
    from harness.run.state import WorkerState

CSV_SIGNATURE = b"row,score,alert"


@dataclass(frozen=True)
class Batch:
    """A file's predictions as CSV or Parquet bytes, with their counts and any warnings."""

    content: bytes
    rows: int
    alerts: int
    report: list[str]


@dataclass(frozen=True)
class ScoreFile(Task[Batch | UsageError]):
    """A task that scores `file` with `model`, passing `arguments` to `Model.predict`.

    `output` is the file that the caller will write, if any. It is only checked here.
    """

    model: str
    file: str
    output: str | None
    arguments: dict[str, Any]
    watched = False

    def run(self, context: "PluginContext", state: "WorkerState") -> Batch | UsageError:
        try:
            return self._score()
        except UsageError as error:
            return error

    def _score(self) -> Batch:
        from harness.report.scores import as_parquet, check_parquet
        from harness.report.tables import escape_formula
        from harness.serving.model import Model

        parquet = (self.output or "").endswith(".parquet")
        if self.output is not None and parquet:
            check_parquet(Path(self.output), "--output")
        elif self.output is not None:
            check_overwritable(Path(self.output), CSV_SIGNATURE, "--output")
        model = Model(self.model)
        predictions = model.predict(self.file, **self.arguments)
        report = [*model.notes, *predictions.attrs.pop("report")]
        if self.output is not None and Path(self.output).is_file():
            _check_no_column_is_lost(Path(self.output), parquet, list(predictions.columns))
        if parquet:
            content = as_parquet(predictions)
        else:
            # A spreadsheet must not take text for a formula.
            safe = predictions.rename(columns=escape_formula)
            for name, values in safe.select_dtypes(exclude="number").items():
                safe[name] = values.astype(object).map(escape_formula)
            content = safe.to_csv(index=False, lineterminator="\n").encode()
        return Batch(content, len(predictions), int(predictions["alert"].sum()), report)


@dataclass(frozen=True)
class CheckFile(Task["CheckReport | UsageError"]):
    """A task that checks the `models` on the options' one `data` file."""

    models: list[str]
    options: Options
    watched = False

    def run(self, context: "PluginContext", state: "WorkerState") -> "CheckReport | UsageError":
        from harness.serving.check import check_models
        from harness.serving.model import Model

        options = self.options
        try:
            models = [Model(path) for path in self.models]
            return check_models(models, options.data[0], options.history, options)
        except UsageError as error:
            return error


def _check_no_column_is_lost(path: Path, parquet: bool, names: list[str]) -> None:
    """Refuse to overwrite earlier output that gained a column, such as an analyst's notes."""
    import pandas as pd
    import pyarrow.parquet as pq

    from harness.report.tables import escape_formula

    if parquet:
        old = pq.read_schema(path).names
    else:
        old = pd.read_csv(path, nrows=0, encoding_errors="replace").columns
    written = {*names, *map(escape_formula, names), "probability"}
    if lost := [name for name in old if name not in written]:
        raise UsageError(
            f"{path} has the column {lost[0]!r}, which would be lost. Move the file, or choose "
            "another place with --output."
        )
