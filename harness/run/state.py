"""The data in a worker: the features, held once however many workers use them, and a split."""

import gc
import mmap
import os
import pickle
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.splits import SplitRules
from harness.steps.history import HistoryFeatures, Log

if TYPE_CHECKING:
    from harness.steps.training import FoldTrainer, ReusePolicy

MAPPED_FROM_BYTES = 50_000_000
ALIGNMENT = 64

BufferSpans = list[tuple[int, int]]  # the offset and the length of each array in the file


class SharedTable:
    """The features, as they are sent to workers. After `memory_map`, only a file name is sent."""

    def __init__(self, digest: str, frame: pd.DataFrame) -> None:
        self.digest, self.frame = digest, frame
        self._file: IO[bytes] | None = None
        self._mapping: tuple[str, bytes, BufferSpans] | None = None

    @property
    def nbytes(self) -> int:
        """About how many bytes it holds."""
        return 8 * self.frame.size

    def memory_map(self) -> None:
        """Move a large frame to a temporary file, which every process on this machine can map."""
        if self._file is not None or self.nbytes < MAPPED_FROM_BYTES:
            return
        buffers: list[pickle.PickleBuffer] = []
        header, spans = pickle.dumps(self.frame, 5, buffer_callback=buffers.append), []
        # A file with no name vanishes even if the run is killed. Linux can still open it.
        descriptors = f"/proc/{os.getpid()}/fd"
        anonymous = os.path.isdir(descriptors)
        with suppress(OSError, ValueError):  # if it cannot be mapped, each worker gets a copy
            file = (tempfile.TemporaryFile if anonymous else tempfile.NamedTemporaryFile)()
            for buffer in buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                spans.append((file.tell(), file.write(buffer.raw())))
            file.flush()
            path = f"{descriptors}/{file.fileno()}" if anonymous else file.name
            self.frame = _mapped_frame(path, header, spans, mmap.ACCESS_COPY)
            self._file, self._mapping = file, (path, header, spans)

    def close(self) -> None:
        """Delete the temporary file. The frame stays valid."""
        if self._file is not None:
            self._file.close()
        self._file = self._mapping = None

    def __reduce__(self) -> tuple[object, ...]:
        if self._mapping is None:
            return SharedTable, (self.digest, self.frame)
        return _reopened, (self.digest, *self._mapping)


def _reopened(digest: str, path: str, header: bytes, spans: BufferSpans) -> SharedTable:
    return SharedTable(digest, _mapped_frame(path, header, spans, mmap.ACCESS_READ))


def _mapped_frame(path: str, header: bytes, spans: BufferSpans, access: int) -> pd.DataFrame:
    # Windows shares a temporary file only with those who open it as one.
    handle = os.open(path, os.O_RDONLY | getattr(os, "O_TEMPORARY", 0))
    try:
        whole = memoryview(mmap.mmap(handle, 0, access=access))
    finally:
        os.close(handle)
    frame: pd.DataFrame = pickle.loads(header, buffers=[whole[at : at + n] for at, n in spans])
    return frame


@dataclass(frozen=True)
class TrainSplit:
    """The training rows of one split, with their labels and sample weights.

    A worker holds the features of all rows, but these are the only labels that it is sent.

    Attributes:
        key: It is equal for splits with the same training and test rows.
        rules: What an inner split of these rows must respect.
        log: What `history_features` needs, for a strategy that has them.
    """

    key: str
    rows: Ints
    y: Ints
    rules: SplitRules
    weights: Floats | None = None
    log: Log | None = None


class WorkerState:
    """What a worker keeps between tasks: the features, and the fitted steps of the last split.

    `X` is the data set's `table`, with the `own_features` of the current task's strategy.
    """

    def __init__(self) -> None:
        self.set_table(SharedTable("", pd.DataFrame()))

    def set_table(self, table: SharedTable) -> None:
        """Use these features from now on."""
        self.table = self.X = table.frame
        self.own_features: pd.DataFrame | None = None
        self._histories: dict[str, tuple[pd.DataFrame, dict[str, str]]] = {}
        self._last: tuple[tuple[str, int], FoldTrainer] | None = None

    def set_history(
        self, history: HistoryFeatures | None, key: str, log: Log | None, reuse: "ReusePolicy"
    ) -> None:
        """Give `X` the history features of the strategy with this key, which are computed once."""
        own = None
        if history is not None:
            key += log.digest if log else ""
            if key not in self._histories:
                self._histories[key] = history.checked(self.table, log), reuse.inputs_read()
            own, inputs = self._histories[key]
            reuse.record_inputs(inputs)
        if own is not self.own_features:
            self.own_features, self._last = own, None
            self.X = self.table if own is None else pd.concat([self.table, own], axis=1)

    def trainer(self, split: TrainSplit, test: Ints | None, seed: int) -> "FoldTrainer":
        """The trainer for a split. Consecutive tasks on one split share its fitted steps."""
        from harness.steps.training import FoldTrainer

        if self._last is None or self._last[0] != (split.key, seed):
            self._last = None
            gc.collect(1)
            trainer = FoldTrainer(self.X, split.rows, split.y.astype(int), test, seed)
            self._last = (split.key, seed), trainer
        return self._last[1]
