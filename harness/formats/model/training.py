"""The summary of a model's training rows, for `check`, `--reasons` and the checks of a history."""

from dataclasses import dataclass

from harness.data.schema import ColumnSchema, Kind


@dataclass(frozen=True)
class Histogram:
    """The distribution of one column. Its bins come from cells, so they are never published.

    Attributes:
        shares: The share of the rows in each bin. The last bin holds the missing values.
        edges: For numbers, flags and dates, the upper edge of each bin but the highest.
        means: For those, the mean of each bin. For text, its typical length.
        levels: For a category, the level of each bin. One more bin holds all other levels.
    """

    kind: Kind
    shares: list[float]
    edges: list[float]
    means: list[float]
    levels: list[str]


@dataclass(frozen=True)
class BloomFilter:
    """A set of hashes as `bits`, in base 64. It holds only those that `step` divides.

    Many values share each bit, so it tells what share of a batch was in the set, and holds no cell.
    """

    bits: str
    step: int


@dataclass(frozen=True)
class TrainingPeriod:
    """The time `column`, the `first` and `last` training times, and the `label_delay`.

    `longest_pause` is the longest time between two rows. All are in seconds for dates, and
    otherwise in the column's units.
    """

    column: str
    schema: ColumnSchema
    first: float
    last: float
    label_delay: float
    longest_pause: float


@dataclass(frozen=True)
class TrainingSummary:
    """What a model's file keeps about its training rows.

    Attributes:
        inputs: The distribution of each column that the pipeline takes.
        scores: That of the out-of-fold scores; for a log's unmapped model, the last fold's.
        rows: The training rows, to recognise them.
        duplicate_rate: The share of them that equal another, as so many new rows will too.
        ids: For each entity column, its IDs, to recognise a history of the same entities.
        weight: The column of `--weight`, and `group` that of the split by group.
    """

    prevalence: float
    inputs: dict[str, Histogram]
    scores: Histogram
    rows: BloomFilter
    duplicate_rate: float
    ids: dict[str, BloomFilter]
    period: TrainingPeriod | None
    weight: str | None
    group: str | None
