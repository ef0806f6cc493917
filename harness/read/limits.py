"""The largest data that this machine can hold through a run."""

from harness import machine
from harness.errors import UsageError

BYTES_PER_CELL = 80  # the table, a prepared fold, its over-sampled copy and a model's own
UNPACKED_SHARE = 5


def most_bytes() -> int:
    return machine.total_memory() // UNPACKED_SHARE


def check_bytes(size: int) -> None:
    if size > most_bytes():
        raise UsageError(
            f"Unpacked, it is over {machine.gigabytes(most_bytes())}, the limit for this machine's "
            "memory. Use fewer rows, Parquet or a larger machine."
        )


def check_cells(rows: int, columns: int) -> None:
    most = machine.total_memory() // BYTES_PER_CELL
    if rows * columns > most:
        raise UsageError(
            f"{rows:,} rows of {columns:,} columns are over {most:,} cells, the limit for this "
            "machine's memory. Use fewer rows or columns, or a larger machine."
        )
