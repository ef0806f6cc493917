"""Rough seconds for one fit, scaled from the card data, to order the work and to warn early."""

from harness.plugins.spec import Spec

CARD_FOLD = 455_000  # rows after SMOTE
CARD_TEST = 57_000
CARD_WIDTH = 30
QUADRATIC = {"FastSVC": 14.0, "SVC": 1000.0}
NEIGHBOURS = {"FastKNN": 6.0, "KNeighborsClassifier": 60.0}
LINEAR = {"LogisticRegression": 1.0, "KerasMLP": 3.0, "DecisionTreeClassifier": 8.0}
OTHER = 12.0


def grows_fast(spec: Spec) -> bool:
    return spec.model.label in QUADRATIC or spec.model.label in NEIGHBOURS


def estimate(spec: Spec, rows: int, positives: int, test_rows: int, width: int) -> float:
    sampled = {"up": 2 * (rows - positives), "down": 2 * positives, None: rows}[spec.resizes]
    size, model = sampled / CARD_FOLD, spec.model.label
    if model in QUADRATIC:
        seconds = QUADRATIC[model] * size**2
    elif model in NEIGHBOURS:
        seconds = NEIGHBOURS[model] * size * test_rows / CARD_TEST
    else:
        seconds = LINEAR.get(model, OTHER) * size
    passes = 8 if spec.tuned else 1
    return (seconds + passes * 0.5 * rows / CARD_FOLD) * (width + CARD_WIDTH) / (2 * CARD_WIDTH)
