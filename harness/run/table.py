"""The features, held once however many workers use them."""

import mmap
import os
import pickle
import tempfile
from contextlib import suppress
from typing import IO, Any

import pandas as pd

MAPPED_FROM_BYTES = 50_000_000
ALIGNMENT = 64

Spans = list[tuple[int, int]]


class SharedTable:
    """A frame that is sent to a worker once. Once it is `mapped`, only its file's name is sent."""

    def __init__(self, digest: str, frame: pd.DataFrame) -> None:
        self.digest, self.frame = digest, frame
        self._file: IO[bytes] | None = None
        self._place: tuple[str, bytes, Spans] | None = None

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return 8 * self.frame.size

    def map(self) -> None:
        """Move a large frame to a temporary file, which every process on this machine can map."""
        if self._file is not None or self.size < MAPPED_FROM_BYTES:
            return
        buffers: list[pickle.PickleBuffer] = []
        shape, spans = pickle.dumps(self.frame, 5, buffer_callback=buffers.append), []
        # A file with no name vanishes even if the run is killed. Linux can still open it.
        descriptors = f"/proc/{os.getpid()}/fd"
        nameless = os.path.isdir(descriptors)
        with suppress(OSError, ValueError):  # if it cannot be mapped, each worker gets a copy
            file = (tempfile.TemporaryFile if nameless else tempfile.NamedTemporaryFile)()
            for buffer in buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                spans.append((file.tell(), file.write(buffer.raw())))
            file.flush()
            path = f"{descriptors}/{file.fileno()}" if nameless else file.name
            self.frame = _mapped_frame(path, shape, spans, mmap.ACCESS_COPY)
            self._file, self._place = file, (path, shape, spans)

    def close(self) -> None:
        """Let the file go. The frame stays valid."""
        if self._file is not None:
            self._file.close()
        self._file = self._place = None

    def __reduce__(self) -> tuple[Any, ...]:
        if self._place is None:
            return SharedTable, (self.digest, self.frame)
        return _reopened, (self.digest, *self._place)


def _reopened(digest: str, path: str, shape: bytes, spans: Spans) -> SharedTable:
    return SharedTable(digest, _mapped_frame(path, shape, spans, mmap.ACCESS_READ))


def _mapped_frame(path: str, shape: bytes, spans: Spans, access: int) -> pd.DataFrame:
    # Windows shares a temporary file only with those who open it as one.
    handle = os.open(path, os.O_RDONLY | getattr(os, "O_TEMPORARY", 0))
    try:
        whole = memoryview(mmap.mmap(handle, 0, access=access))
    finally:
        os.close(handle)
    frame: pd.DataFrame = pickle.loads(shape, buffers=[whole[at : at + n] for at, n in spans])
    return frame
