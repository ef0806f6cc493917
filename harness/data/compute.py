"""Where the slow parts of splitting run. A session sends them to a worker and caches the result."""

from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

Computation = Callable[..., NDArray[Any]]


class Compute(Protocol):
    """Something that calls a module-level function whose result depends on its arguments alone.

    The arguments are arrays of numbers, plain numbers or None.
    """

    def __call__(self, function: Computation, /, *arguments: object) -> NDArray[Any]: ...


def compute_here(function: Computation, /, *arguments: object) -> NDArray[Any]:
    """Call the function in this process."""
    return function(*arguments)
