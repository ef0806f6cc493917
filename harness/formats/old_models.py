"""Open the pipelines that earlier releases pickled."""

import io
import pickle
from typing import Any

MOVED = {"harness.data.columns": "harness.data.schema"}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(MOVED.get(module, module), name)


def load_pipeline(pickled: bytes) -> Any:
    return _Unpickler(io.BytesIO(pickled)).load()
