"""Run a command in a scratch folder, and measure it together with all its processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness import machine

POLL_SECONDS = 0.2
ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak: int
    output: str


class Bench:
    """A scratch folder. Each measurement is printed as a row of a Markdown table."""

    def __init__(self, title: str) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="harness-bench-")
        self.folder = Path(self._scratch.name)
        print(
            f"\n## {title}\n",
            "| What | Wall (s) | CPU (s) | Peak (GB) |",
            "| --- " * 4 + "|",
            sep="\n",
        )

    def harness(self, label: str, *words: object) -> Cost:
        return self.run(label, sys.executable, "-m", "harness", *words)

    def python(self, label: str, *words: object) -> Cost:
        return self.run(label, sys.executable, *words)

    def run(
        self,
        label: str,
        *command: object,
        codes: Collection[int] = (0,),
        home: Path = ROOT,
        inside: str = "",
    ) -> Cost:
        """`home` is the checkout that `harness` is imported from. Mapped files count once."""
        cpu: dict[int, float] = {}
        peak = 0
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            start, spent = time.perf_counter(), _children_seconds()
            child = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder / inside,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONPATH": str(home)},
            )
            root = psutil.Process(child.pid)
            while child.returncode is None:
                memory = mapped = 0
                with suppress(psutil.Error):
                    for process in [root, *root.children(recursive=True)]:
                        cpu[process.pid] = sum(process.cpu_times()[:2])
                        memory += (own := machine.private_memory(process))
                        mapped = max(mapped, process.memory_info().rss - own)
                peak = max(peak, memory + mapped)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(POLL_SECONDS)
            wall = time.perf_counter() - start
            log.seek(0)
            # Polling misses a process's last moments, and the system misses those not waited for.
            cost = Cost(wall, max(sum(cpu.values()), _children_seconds() - spent), peak, log.read())
        if child.returncode not in codes:
            raise SystemExit(f"{label} exited with {child.returncode}:\n{cost.output[-3000:]}")
        if label:
            figures = f"{cost.wall:.1f} | {cost.cpu:.1f} | {cost.peak / 1e9:.2f}"
            print(f"| {label} | {figures} |", flush=True)
        return cost


def _children_seconds() -> float:
    return os.times().children_user + os.times().children_system


def report(label: str, value: str) -> None:
    print(f"| **{label}** | {value} | | |", flush=True)
