"""Load strategies and describe them. This runs a plugin's code, so it runs in a worker."""

import ast
import hashlib
import importlib.util
import inspect
import re
import sys
from dataclasses import replace
from typing import Any

from imblearn.over_sampling.base import BaseOverSampler
from imblearn.under_sampling.base import BaseUnderSampler

from harness.description import Failure, Part
from harness.fingerprint import fingerprint
from harness.plugins.bundle import Bundle, importable
from harness.plugins.spec import Ref, Spec, classes_in, strategy_class
from harness.plugins.tracebacks import failure_from
from harness.steps.prepare import Prepare
from harness.steps.resample import Resample
from harness.steps.search import Search, untuned
from harness.strategy import Strategy, kebab_case

KERAS = {"keras", "scikeras", "tensorflow"}
PIP_NAMES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn", "cv2": "opencv-python"}


def describe_file(bundle: Bundle, file: str, seed: int) -> list[Spec]:
    with importable(bundle, by_value=False):
        try:
            classes = classes_in(bundle)
        except ModuleNotFoundError as error:
            if specs := _awaiting(bundle, file, error):
                return specs
            raise
        nodes = _class_nodes(bundle)
        text = importlib.util.decode_source(bundle.sources[bundle.main].code)
        return [
            _describe(cls, Ref(bundle, place), file, _source(cls, nodes, text), seed)
            for place, cls in enumerate(classes)
        ]


def describe_class(ref: Ref, source: str, seed: int) -> list[Spec]:
    with strategy_class(ref) as cls:
        return [_describe(cls, ref, "(in memory)", source, seed)]


def _describe(cls: type[Strategy], ref: Ref, file: str, source: str, seed: int) -> Spec:
    doc = inspect.cleandoc(cls.__doc__ or "")
    spec = Spec(kebab_case(cls.__name__), file, cls.__name__, ref, doc=doc, source=source)
    try:
        if not isinstance(cls.name, str) or not cls.name.strip() or not cls.name.isprintable():
            raise TypeError(f"name must be one line of text, not {cls.name!r}.")
        spec = replace(spec, name=cls.name, marks=_words(cls.marks))
        if cls.timeout is not None and not float(cls.timeout) > 0:
            raise TypeError(f"timeout must be a number of seconds above 0, not {cls.timeout!r}.")
        if skip := _unmet(_words(cls.requires)):
            return replace(spec, failure=skip)
        pipeline = cls(seed).pipeline()
        whole = fingerprint(pipeline)
        if skip := _unmet(tuple(sorted(whole.packages))):
            return replace(spec, failure=skip)
        named = {*_words(cls.requires), *(ref.bundle.libraries if ref.bundle else ())}
        named = {name.partition(".")[0] for name in named}
        code = ref.bundle.digest if ref.bundle else ""
        if not ref.bundle and not whole.complete:
            code = hashlib.sha256(ref.pickled).hexdigest()
        return replace(
            _with_parts(spec, pipeline),
            timeout=cls.timeout and float(cls.timeout),
            key=f"{code}:{ref.place}:{cls.__name__}:{whole.digest}",
            storable=ref.bundle is not None or whole.complete,
            own_keras=bool(named & KERAS) or not (ref.bundle or whole.complete),
            packages=whole.packages | named,
        )
    except (Exception, SystemExit) as error:
        return replace(spec, failure=failure_from(error))


def _with_parts(spec: Spec, pipeline: Any) -> Spec:
    search = pipeline[-1] if isinstance(pipeline[-1], Search) else None
    *head, model = untuned(pipeline).named_steps.values()
    samplers = [
        step.sampler if isinstance(step, Resample) else step
        for step in head
        if hasattr(step, "fit_resample")
    ]
    scalers = [
        step.scaler for step in head if isinstance(step, Prepare) and step.scaler is not None
    ]
    steps = ["impute and encode", *map(_text, [*scalers, *samplers, model])]
    others = [step for step in head if not hasattr(step, "fit_resample")]
    label, text = type(model).__name__, f"{_text(model)} after {' '.join(map(_text, scalers))}"
    if search:
        steps.append(f"searched by {_text(search.scoring)} over {_text(search.grid)}")
        others.append((search.grid, search.scoring))
        label += ", tuned"
    resizes: Any = None
    if any(isinstance(each, BaseOverSampler) or hasattr(each, "smote") for each in samplers):
        resizes = "up"
    elif any(isinstance(each, BaseUnderSampler) for each in samplers):
        resizes = "down"
    sampler = Part(
        " + ".join(type(each).__name__ for each in samplers),
        " + ".join(map(_text, samplers)),
        fingerprint(samplers).digest if samplers else "",
    )
    return replace(
        spec,
        steps=tuple(steps),
        sampler=sampler,
        model=Part(label, text, fingerprint([others, model]).digest),
        resizes=resizes,
        tuned=search is not None,
    )


def _text(part: Any) -> str:
    text = re.sub(r" at 0x[0-9a-f]+", "", " ".join(repr(part).split()))
    return re.sub(r", random_state=\d+|random_state=\d+(, )?", "", text)[:600]


def _words(value: Any) -> tuple[str, ...]:
    words = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(word, str) for word in words):
        raise TypeError(f"marks and requires hold text, not {value!r}.")
    return words


def _unmet(modules: tuple[str, ...]) -> Failure | None:
    for module in modules:
        top = module.partition(".")[0]
        if top not in sys.modules and importlib.util.find_spec(top) is None:
            return Failure("skipped", f"needs {module}: pip install {PIP_NAMES.get(top, top)}")
    return None


def _class_nodes(bundle: Bundle) -> dict[str, ast.ClassDef]:
    tree = ast.parse(bundle.sources[bundle.main].code)
    return {node.name: node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


def _source(cls: type, nodes: dict[str, ast.ClassDef], text: str) -> str:
    """The class as written, after those of its bases that are in the same file."""
    own = [base for base in reversed(cls.__mro__) if base.__module__ == cls.__module__]
    written = [nodes[base.__name__] for base in own if base.__name__ in nodes]
    lines = text.split("\n")
    return "\n\n\n".join("\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in written)


def _awaiting(bundle: Bundle, file: str, error: ModuleNotFoundError) -> list[Spec]:
    """Skips for a file that cannot load without a module that one of its classes `requires`."""
    missing = (error.name or "").partition(".")[0]
    stated: dict[str, dict[str, Any]] = {}
    for name, node in _class_nodes(bundle).items():
        bases = [ast.unparse(base).rpartition(".")[2] for base in node.bases]
        if "Strategy" not in bases and not stated.keys() & set(bases):
            continue
        values = {k: v for base in bases for k, v in stated.get(base, {}).items() if k != "name"}
        for line in node.body:
            if isinstance(line, ast.Assign):
                try:
                    values[ast.unparse(line.targets[0])] = ast.literal_eval(line.value)
                except ValueError:
                    values[ast.unparse(line.targets[0])] = ()
        stated[name] = values
    required = {w.partition(".")[0] for v in stated.values() for w in _words(v.get("requires", ()))}
    skip = _unmet((missing,)) if missing in required else None
    return [
        Spec(
            str(v.get("name") or kebab_case(name)),
            file,
            name,
            failure=skip,
            marks=_words(v.get("marks", ())),
        )
        for name, v in stated.items()
        if skip and "model" in v
    ]
