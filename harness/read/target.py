"""Find the target column, and encode its labels as 0 and 1."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats, Ints
from harness.errors import UsageError, join_names
from harness.read.infer.texts import BOOLEAN_WORDS, MISSING, MISSING_NUMBER, TextCells, clean
from harness.read.table import RawTable

TARGET_NAME = re.compile(
    r"class|classlabel|target|label|y|outcome|"
    r"(is|has)?(fraud|fraudulent|churn|churned|anomaly|default|defaulted|(machine)?failure)"
    r"(flag|label)?"
)
PEEK_ROWS = 2000
MAX_LABEL_VARIANTS = 20


@dataclass(frozen=True)
class Labels:
    """An encoded target. `y` is 1 for the positive label, among the `labelled` rows."""

    y: Ints
    labelled: Bools
    positive: str
    negatives: tuple[str, ...]


def find_target(table: RawTable, wanted: str | None) -> str:
    """The column that is `wanted`, that the file names, or that has a conventional name."""
    if wanted is not None:
        return table.column(wanted, "--target")
    if table.target is not None:
        return table.target
    frame = table.frame
    named = [c for c in frame.columns if TARGET_NAME.fullmatch(re.sub(r"[\W_]", "", c.casefold()))]
    fitting = named if len(named) == 1 else [c for c in named if _is_binary(frame[c])]
    if len(fitting) == 1:
        return fitting[0]
    choices = join_names((repr(c) for c in frame.columns if _is_binary(frame[c])), 30)
    hint = f"The columns with two values are {choices}." if choices else "No column has two values."
    raise UsageError(f"Name the column to predict with --target. {hint}")


def read_labels(cells: pd.Series, wanted: str | None, unit: str) -> Labels:
    """Encode a target. The positive label is `wanted`, or else the rarer of two."""
    codes, classes = _encode_classes(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    found = join_names(f"{text!r} ({count:,})" for text, count in zip(classes, counts, strict=True))
    if len(classes) < 2:
        raise UsageError(f"The target {cells.name!r} needs two classes but has {found or 'none'}.")
    keys = list(_keys(classes))
    key = None if wanted is None else _keys(pd.Series([clean(wanted)], dtype="str")).iloc[0]
    strays = _stray_labels(counts)
    if strays and key not in [keys[stray] for stray in strays]:
        lines = join_names(cells.index[np.isin(codes, strays)], 10)
        raise UsageError(
            f"The target {cells.name!r} has two classes, but {unit} {lines} holds neither: "
            f"{join_names((repr(classes.iloc[stray]) for stray in strays), 5)}. Fix the label, or "
            f"remove the {unit} if it is a total or a note."
        )
    if wanted is not None:
        if key not in keys:
            raise UsageError(f"--positive: {cells.name!r} has no label {wanted!r}, only {found}.")
        positive = keys.index(key)
    elif len(classes) > 2:
        lines = join_names(cells.index[codes == counts.argmin()], 3)
        raise UsageError(
            f"The target {cells.name!r} has {len(classes):,} labels: {found}. The rarest is in "
            f"{unit} {lines}. If all are real classes, name the one to find with --positive. "
            "--target names another column."
        )
    elif counts[0] == counts[1]:
        positive = max(
            (0, 1), key=lambda n: (BOOLEAN_WORDS.get(keys[n], "fraud" in keys[n]), keys[n])
        )
    else:
        positive = int(counts.argmin())
    labelled = codes >= 0
    y = (codes[labelled] == positive).astype(np.int64)
    return Labels(y, labelled, classes.iloc[positive], tuple(classes.drop(positive)))


def encode_known_labels(
    cells: pd.Series, positive: str, negatives: Sequence[str], unit: str = "line"
) -> Floats:
    """Encode new rows of a target whose labels are known, as 1, 0, or NaN for no label.

    Where training had one negative label, any other is refused. Otherwise it is a negative too.
    """
    texts = TextCells(cells)
    keys = _keys(texts.distinct)
    known = _keys(pd.Series([positive, *negatives], dtype="str"))
    meanings = {key: float(number == 0) for number, key in enumerate(known)}
    answers = BOOLEAN_WORDS | {"1": 1, "0": 0}
    by_answer = {answers.get(key): meaning for key, meaning in meanings.items()}
    if None not in by_answer and len(by_answer) == len(meanings):  # true, yes and 1 are one label
        meanings = {k: by_answer[a] for k, a in answers.items() if a in by_answer} | meanings
    labels = keys.map(meanings).to_numpy(float, copy=True)
    other = np.isnan(labels) & ~keys.isin(MISSING_NUMBER).to_numpy()
    if len(negatives) == 1 and other.any():
        raise UsageError(
            f"The target {cells.name!r} is {positive!r} or {negatives[0]!r}, but {unit} "
            f"{join_names(cells.index[other[texts.codes]], 5)} holds neither: "
            f"{join_names(map(repr, texts.distinct[other]), 5)}."
        )
    labels[other] = 0
    return labels[texts.codes]


def _stray_labels(counts: Ints) -> list[int]:
    """Labels that occur once or twice beside two real classes, as corrupt cells and totals do."""
    order = np.argsort(-counts, kind="stable")
    others = counts[order[2:]]
    few = others.sum() <= min(max(3, 0.01 * counts.sum()), counts[order[1]] / 3)
    return order[2:].tolist() if few and (others <= 2).all() else []


def _is_binary(cells: pd.Series) -> bool:
    try:
        if cells.iloc[:PEEK_ROWS].nunique() > MAX_LABEL_VARIANTS:
            return False
        return len(_encode_classes(cells)[1]) == 2
    except (UsageError, TypeError):  # lists or records
        return False


def _keys(texts: "pd.Series[str]") -> "pd.Series[str]":
    """One key for labels that differ only in case or a last full stop, or as 1 does from 1.0."""
    words = texts.str.casefold().str.replace(r"([a-z])\.$", r"\1", regex=True)
    return words.str.replace(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", regex=True)


def _encode_classes(cells: pd.Series) -> tuple[Ints, "pd.Series[str]"]:
    """Each row's class, or -1 for none, and each class as it is first written."""
    found = TextCells(cells)
    codes, texts = found.codes, found.distinct
    keys = _keys(texts)
    absent = keys.isin(MISSING)
    # These may be a class of their own, but never a third one.
    for doubtful in (["na", "-", "."], ["none"]):
        others = keys[~absent & ~keys.isin(doubtful)].nunique()
        if others == 2 or (others > 2 and "na" in doubtful):
            absent |= keys.isin(doubtful)
    classes, _ = pd.factorize(keys.mask(absent))
    return classes[codes], texts[~absent & ~keys.duplicated()].reset_index(drop=True)
