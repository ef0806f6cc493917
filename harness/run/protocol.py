"""The messages between the parent process and its workers."""

from harness.run.tasks import Executor, Task

__all__ = ["Executor", "Task"]
