"""Hash an estimator's classes and parameters for the caches, using no `repr` and no file path."""

import hashlib
import io
import pickle
import sys
from dataclasses import dataclass
from functools import reduce
from types import CodeType, FunctionType, ModuleType

from harness.locations import is_library


@dataclass(frozen=True)
class Fingerprint:
    """A hash of an object, and how much of it that covers. Equal objects have one `digest`.

    Attributes:
        packages: The libraries that the object is made from.
        library_only: Whether it is free of the user's own code, which the digest mostly only names.
        lossless: Whether the digest and the source of that code together leave nothing out.
    """

    digest: str
    packages: frozenset[str]
    library_only: bool
    lossless: bool


class _HashingPickler(pickle.Pickler):
    """A pickler that writes library code by name, and lambdas and closures by their bytecode."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # without a memo, equal objects hash alike whether or not they are shared
        self.packages: set[str] = set()
        self.library_only = self.lossless = True
        self._seen_functions: list[object] = []

    def persistent_id(self, item: object) -> object:
        if isinstance(item, ModuleType):
            self.library_only = False
            return item.__name__
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names]
        if not isinstance(item, type | FunctionType):
            # Keras pickles its losses and optimizers with the date, so their settings stand in.
            if type(item).__module__.startswith("keras.") and hasattr(item, "get_config"):
                return None if getattr(item, "weights", None) else [type(item), item.get_config()]
            return None
        name = item.__module__ or "__main__"
        module = sys.modules.get(name)
        path = getattr(module, "__file__", None)
        if name in sys.builtin_module_names or (name != "__main__" and path and is_library(path)):
            self.packages.add(name.partition(".")[0])
            if name.startswith("harness."):
                self.packages.update(getattr(item, "requires", ()))
            if "<" not in item.__qualname__:
                return f"{name}:{item.__qualname__}"
        self.library_only = False
        parts = item.__qualname__.split(".")
        found: object = reduce(lambda owner, part: getattr(owner, part, None), parts, module)
        importable = found is item
        if isinstance(item, FunctionType) and not importable and item not in self._seen_functions:
            self._seen_functions.append(item)  # a closure may hold itself
            captured = [cell.cell_contents for cell in item.__closure__ or ()]
            return [name, item.__code__, captured, item.__defaults__, item.__kwdefaults__]
        self.lossless &= importable or isinstance(item, FunctionType)
        return f"{name}:{item.__qualname__}"


def fingerprint(item: object) -> Fingerprint:
    """The fingerprint of an unfitted estimator, or of any other object."""
    buffer = io.BytesIO()
    pickler = _HashingPickler(buffer)
    try:
        pickler.dump(item)
    except Exception:  # a parameter may be any object, with any way to refuse pickling
        pickler.library_only = pickler.lossless = False
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    return Fingerprint(digest, frozenset(pickler.packages), pickler.library_only, pickler.lossless)
