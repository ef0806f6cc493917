"""The inside of a worker: take calls, make them, and answer with a value or a `Failure`."""

import faulthandler
import gc
import importlib
import os
import pickle
import signal
from typing import Any

from harness.plugins.spec import settings_restored
from harness.plugins.tracebacks import failure_from


def execute(function: str, arguments: tuple[Any, ...], debug: bool = False) -> Any:
    module, _, name = function.partition(":")
    target = getattr(importlib.import_module(module), name)
    try:
        with settings_restored():
            return target(*arguments)
    except BaseException as error:
        if debug and (isinstance(error, KeyboardInterrupt) or type(error).__name__ == "BdbQuit"):
            raise KeyboardInterrupt from None
        failure = failure_from(error)
        if debug:
            import pdb

            print(failure.traceback)
            pdb.post_mortem(error.__traceback__)
        return failure


def preload(*modules: str) -> None:
    """Import with the collector off: what a library builds as it loads is never garbage."""
    gc.disable()
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def main() -> None:
    # The pipes move aside, so that nothing a plugin prints or reads can touch them.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable(all_threads=False)
    preload("harness.plugins.describe", "harness.run.tasks")
    while calls.peek(1):
        pickle.dump(execute(*pickle.load(calls)), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    main()
