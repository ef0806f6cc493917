"""What a worker keeps from one task to the next, and how it carries one out."""

import gc
import importlib
from contextlib import suppress
from typing import TypeVar

import pandas as pd

from harness.arrays import Ints
from harness.plugins.importer import Importer
from harness.plugins.loading import PluginContext, running_plugin
from harness.plugins.tracebacks import failure_from
from harness.run.tasks import Reply, SetUp, Task, TrainSplit
from harness.steps.training import FoldTrainer

Value = TypeVar("Value")


class WorkerState:
    """The table of features, and the stages of the last split that was trained on."""

    def __init__(self) -> None:
        self.table = pd.DataFrame()
        self._last: tuple[tuple[str, int], FoldTrainer] | None = None

    def set_up(self, wanted: SetUp) -> None:
        if wanted.table is not None:
            self._last = None
            self.table = wanted.table.frame
        if wanted.preload:
            with suppress(Exception):  # the fit will meet the same error, and report it
                preload(wanted.preload)

    def training(self, train_split: TrainSplit, test: Ints | None, seed: int) -> FoldTrainer:
        """The split's training, with its fitted stages if it was also the last one."""
        if self._last is None or self._last[0] != (train_split.key, seed):
            self._last = None
            gc.collect(1)
            training = FoldTrainer(
                self.table, train_split.rows, train_split.y.astype(int), test, seed
            )
            self._last = (train_split.key, seed), training
        return self._last[1]

    def carry_out(self, task: Task[Value], debug: bool = False) -> Reply[Value]:
        """The reply to a task, whatever the plugin raises."""
        context = PluginContext(task.locator, Importer(task.locator.bundle))
        try:
            with running_plugin(context):
                value = task.run(context, self)
        except BaseException as error:
            if debug and (
                isinstance(error, KeyboardInterrupt) or type(error).__name__ == "BdbQuit"
            ):
                raise KeyboardInterrupt from None
            failure = failure_from(error, task.place)
            if debug:
                import pdb

                print(failure.detail)
                pdb.post_mortem(error.__traceback__)
            return Reply(failure, context.reads(), context.needs_restart, _missing_module(error))
        return Reply(value, context.reads(), context.needs_restart)


def _missing_module(error: BaseException | None) -> str | None:
    while error is not None and not isinstance(error, ImportError):
        error = error.__cause__
    if error is None or isinstance(error, ModuleNotFoundError):
        return None if error is None else error.name
    # `from package import module` says only in its message which module it was.
    return ".".join([str(error.name), *str(error).split("'")[1:2]])


def preload(*modules: str) -> None:
    """Import with the collector off: what a library builds as it loads is never garbage."""
    gc.disable()
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
