"""What a pipeline does, in words for the page and in figures for the forecast."""

from typing import Any, Literal

from imblearn.over_sampling.base import BaseOverSampler
from imblearn.under_sampling import RandomUnderSampler
from imblearn.under_sampling.base import BaseUnderSampler
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from harness.description import Component
from harness.plugins.parameters import ParameterFormatter
from harness.plugins.spec import Workload
from harness.steps.columns import ColumnSelector
from harness.steps.estimators import walk
from harness.steps.fingerprint import fingerprint
from harness.steps.prepare import DefaultPreparation
from harness.steps.search import search_in, untuned
from harness.steps.training import step_places


def _bare(step: Any) -> Any:
    """The user's part, out of the harness's wrapper."""
    return getattr(step, step.wraps) if hasattr(step, "wraps") else step


def _is_sampler(part: Any) -> bool:
    return hasattr(part, "fit_resample") and not isinstance(part, Pipeline | type)


def leading_samplers(pipeline: Any) -> list[Any]:
    """The samplers that all training rows pass through, also in the model's own pipeline."""
    places, _ = step_places(untuned(pipeline))
    return [_bare(steps[number][1]) for steps, number in places if _is_sampler(steps[number][1])]


def step_texts(pipeline: Any, formatter: ParameterFormatter) -> tuple[str, ...]:
    """Each step, in order."""
    plain, texts = untuned(pipeline), []
    if plain.validation:
        texts.append(f"hold out {formatter.text(plain.validation)} of the rows for early stopping")
    for name, step in plain.steps:
        if isinstance(step, ColumnSelector):
            chosen = "all the columns" if step.wanted is None else formatter.text(step.wanted)
            texts.append(f"take {chosen}" + ", typed but not prepared" * step.raw)
        elif isinstance(step, DefaultPreparation):
            texts += [
                "impute and encode",
                *[formatter.text(step.scaler)] * (step.scaler is not None),
            ]
        elif name != "array":
            flipped = ", with outliers as positives" * (name == "model" and step is not _bare(step))
            texts.append(formatter.text(_bare(step)) + flipped)
    if plain.weight:
        texts.append(f"weighted by {formatter.text(plain.weight)}")
    if search := search_in(pipeline):
        choices = ParameterGrid(search.grid)
        over = formatter.text(search.grid)
        if isinstance(search.grid, list) and len(search.grid) == len(choices) > 1:
            over = f"{len(choices)} choices of {', '.join(sorted({k for c in choices for k in c}))}"
        texts.append(f"searched by {formatter.text(search.scoring)} over {over}")
    return tuple(texts)


def sampler_part(pipeline: Any, formatter: ParameterFormatter) -> Component:
    """All the resampling that a row does, wherever it stands."""
    *head, model = (step for _, step in untuned(pipeline).steps)
    inner = [p for p in walk(model) if _is_sampler(p) or _samples_inside(p)]
    samplers = [*(_bare(step) for step in head if _is_sampler(step)), *inner]
    if not samplers:
        return Component()
    label = " + ".join(dict.fromkeys(type(each).__name__ for each in samplers))
    return Component(label, " + ".join(map(formatter.text, samplers)), fingerprint(samplers).digest)


def _samples_inside(part: Any) -> bool:
    return type(part).__module__.startswith("imblearn.ensemble")


def model_part(pipeline: Any, formatter: ParameterFormatter) -> Component:
    """Everything but the resampling. A row with this key and no sampler is the control."""
    plain, search = untuned(pipeline), search_in(pipeline)
    model = _bare(plain[-1])
    while isinstance(model, Pipeline):
        model = model[-1]
    key = [_without_samplers(plain), plain.weight, plain.validation]
    if search:
        kept = (
            {k: v for k, v in c.items() if "sampler" not in k} for c in ParameterGrid(search.grid)
        )
        key += [sorted({fingerprint(choice).digest for choice in kept}), search.scoring]
    others = [
        formatter.text(s.scaler)
        for _, s in plain.steps
        if isinstance(s, DefaultPreparation) and s.scaler
    ]
    others += [f"{formatter.text(s.wanted)}" for _, s in plain.steps if getattr(s, "wanted", None)]
    text = formatter.text(model) + f" after {' '.join(others)}" * bool(others)
    return Component(type(model).__name__ + ", tuned" * bool(search), text, fingerprint(key).digest)


def _without_samplers(part: Any) -> Any:
    if isinstance(part, Pipeline):
        steps = [_without_samplers(step) for _, step in part.steps if not _is_sampler(step)]
        return [each for step in steps for each in (step if isinstance(step, list) else [step])]
    if not any(isinstance(each, Pipeline) for each in walk(part)):
        return part
    if isinstance(part, list | tuple):
        return tuple(map(_without_samplers, part))
    parameters = part if isinstance(part, dict) else part.get_params(deep=False)
    return type(part), {key: _without_samplers(value) for key, value in parameters.items()}


def workload(pipeline: Any) -> Workload:
    """What the cost forecast needs to know."""
    samplers, search = leading_samplers(pipeline), search_in(pipeline)
    resizes: Literal["up", "down"] | None = None
    if any(isinstance(each, BaseOverSampler) or hasattr(each, "smote") for each in samplers):
        resizes = "up"
    elif any(isinstance(each, BaseUnderSampler) for each in samplers):
        resizes = "down"
    parts = (p for p in walk(untuned(pipeline)[-1]) if not isinstance(p, Pipeline | type))
    models = tuple(
        tuple(cls.__name__ for cls in type(part).__mro__)
        for part in parts
        if hasattr(part, "predict")
    )
    blind = bool(samplers) and isinstance(samplers[0], RandomUnderSampler)
    return Workload(models, resizes, blind, len(ParameterGrid(search.grid)) if search else 0)
