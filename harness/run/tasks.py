"""The tasks that a worker can be given. It holds the features, and is sent only training labels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.plugins.bundle import Source
from harness.plugins.spec import Spec
from harness.run.calls import Task

if TYPE_CHECKING:
    from harness.arrays import Floats, Ints
    from harness.data.splits import SplitRules
    from harness.plugins.loading import Visit
    from harness.run.bench import Bench
    from harness.run.sketch import Sketch
    from harness.run.store import Outcome


@dataclass(frozen=True)
class Describe(Task[list[Spec]]):
    """Load a `file`, or a class whose source is `text`, and say what it defines."""

    file: str
    seed: int
    text: str = ""

    def run(self, visit: "Visit", bench: "Bench") -> list[Spec]:
        from harness.plugins.describe import describe

        return describe(visit, self.file, self.seed, self.text, self.place)


@dataclass(frozen=True)
class Lesson:
    """Training rows with their labels. `key` is the same for equal rows and test rows."""

    key: str
    rows: "Ints"
    y: "Ints"
    rules: "SplitRules"
    weights: "Floats | None" = None


@dataclass(frozen=True)
class Fit(Task["Outcome"]):
    """Fit on the lesson and answer for the `test` rows, also with each column shuffled if asked."""

    spec: Spec
    seed: int
    lesson: Lesson
    test: "Ints"
    permute: bool = False

    def run(self, visit: "Visit", bench: "Bench") -> "Outcome":
        from harness.run.fitting import fit_and_answer

        return fit_and_answer(self, visit, bench)


@dataclass(frozen=True)
class FitLeaky(Task["Outcome"]):
    """The mistake that the harness exists to prevent: resample every row, and only then split."""

    spec: Spec
    seed: int
    lesson: Lesson
    folds: int
    fold: int

    def run(self, visit: "Visit", bench: "Bench") -> "Outcome":
        from harness.run.fitting import fit_leaky

        return fit_leaky(self, visit, bench)


@dataclass(frozen=True)
class Packed:
    """A fitted pipeline, the modules and `columns` that it needs, and what else it `reads`."""

    pickled: bytes
    sources: dict[str, Source]
    columns: list[str]
    reads: list[str]


@dataclass(frozen=True)
class FitToKeep(Task[Packed]):
    """Fit on the lesson, for export."""

    spec: Spec
    seed: int
    lesson: Lesson

    def run(self, visit: "Visit", bench: "Bench") -> Packed:
        from harness.run.fitting import fit_to_keep

        return fit_to_keep(self, visit, bench)


@dataclass(frozen=True)
class Draw(Task["Sketch"]):
    """Fit on `points` in a plane, and label a grid over the `box`."""

    spec: Spec
    seed: int
    points: "Floats"
    y: "Ints"
    box: "Floats"

    def run(self, visit: "Visit", bench: "Bench") -> "Sketch":
        from harness.run.fitting import draw

        return draw(self, visit)
