"""Memory limits on the size of a file and of a table."""

import psutil

from harness import machine
from harness.errors import UsageError

BYTES_PER_CELL = 45  # the table, a prepared fold, its over-sampled copy and a model's own
MEMORY_PER_FILE_BYTE = 5


def _memory() -> int:
    """The machine's memory, or what `ulimit -v` leaves if that is less."""
    total = machine.total_memory()
    if not hasattr(psutil, "RLIMIT_AS"):  # Windows and macOS enforce none
        return total
    process = psutil.Process()
    cap, _ = process.rlimit(psutil.RLIMIT_AS)
    return total if cap < 0 else max(0, min(total, cap - process.memory_info().vms))


def max_bytes() -> int:
    """The largest that a file may be once it is unpacked."""
    return _memory() // MEMORY_PER_FILE_BYTE


def check_bytes(size: int) -> None:
    """Refuse a file that unpacks to more than the limit."""
    if size > max_bytes():
        raise UsageError(
            f"Unpacked, it is over {machine.gigabytes(max_bytes())}, the limit for this machine's "
            "memory. Use fewer rows, Parquet or a larger machine."
        )


def check_cells(rows: int, columns: int) -> None:
    """Refuse a table that a run could not hold."""
    most = _memory() // BYTES_PER_CELL
    if rows * columns > most:
        raise UsageError(
            f"{rows:,} rows of {columns:,} columns are over {most:,} cells, the limit for this "
            "machine's memory. Use fewer rows or columns, or a larger machine."
        )
