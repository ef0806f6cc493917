"""Which column is the target, and which of its labels is the positive one."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Flags
from harness.errors import UsageError, listing
from harness.read.columns import TRUTHS, distinct_texts
from harness.read.numbers import MISSING, tidy
from harness.read.table import Table

CONVENTIONAL = re.compile(
    r"class|classlabel|target|label|y|outcome|"
    r"(is|has)?(fraud|fraudulent|churn|churned|anomaly|default|defaulted|(machine)?failure)"
    r"(flag|label)?"
)
GLANCE = 2000


@dataclass(frozen=True)
class Labels:
    """`y` is 1 for the positive label, among the rows that are `labelled`."""

    y: Any
    labelled: Flags
    positive: str


def find_target(table: Table, wanted: str | None) -> str:
    if wanted is not None:
        return table.column(wanted, "--target")
    if table.target is not None:
        return table.target
    frame = table.frame
    named = [c for c in frame.columns if CONVENTIONAL.fullmatch(re.sub(r"[\W_]", "", c.casefold()))]
    fitting = named if len(named) == 1 else [c for c in named if _two_valued(frame[c])]
    if len(fitting) == 1:
        return fitting[0]
    choices = listing((repr(c) for c in frame.columns if _two_valued(frame[c])), 30)
    hint = f"The columns with two values are {choices}." if choices else "No column has two values."
    raise UsageError(f"Name the column to predict with --target. {hint}")


def read_labels(cells: "pd.Series[Any]", wanted: str | None) -> Labels:
    codes, spellings = _classes(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    found = listing(f"{text!r} ({count:,})" for text, count in zip(spellings, counts, strict=True))
    if len(spellings) < 2:
        raise UsageError(f"The target {cells.name!r} needs two classes but has {found or 'none'}.")
    keys = list(_keys(spellings))
    if wanted is not None:
        key = _keys(tidy(pd.Series([wanted], dtype="str"))).iloc[0]
        if key not in keys:
            raise UsageError(f"--positive: {cells.name!r} has no label {wanted!r}, only {found}.")
        positive = keys.index(key)
    elif len(spellings) > 2:
        raise UsageError(
            f"The target {cells.name!r} has {len(spellings):,} labels: {found}. Name the one to "
            "find with --positive, or another column with --target."
        )
    elif counts[0] == counts[1]:
        positive = max((0, 1), key=lambda n: (TRUTHS.get(keys[n], "fraud" in keys[n]), keys[n]))
    else:
        positive = int(counts.argmin())
    labelled = codes >= 0
    return Labels(
        (codes[labelled] == positive).astype(np.int64), labelled, spellings.iloc[positive]
    )


def _two_valued(cells: "pd.Series[Any]") -> bool:
    try:
        return len(_classes(cells.iloc[:GLANCE])[1]) <= 2 and len(_classes(cells)[1]) == 2
    except UsageError:
        return False


def _keys(texts: "pd.Series[str]") -> "pd.Series[str]":
    """One key for labels that differ only in case, or as 1 differs from 1.0."""
    return texts.str.casefold().str.replace(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", regex=True)


def _classes(cells: "pd.Series[Any]") -> tuple[Any, "pd.Series[str]"]:
    """Each row's class, or -1 for none, and each class as it is first spelt."""
    codes, texts = distinct_texts(cells)
    keys = _keys(texts)
    absent = keys.isin(MISSING)
    # These may be a class of their own, but never a third one.
    for doubtful in (["na", "-", "."], ["none"]):
        others = keys[~absent & ~keys.isin(doubtful)].nunique()
        if others == 2 or (others > 2 and "na" in doubtful):
            absent |= keys.isin(doubtful)
    classes, _ = pd.factorize(keys.mask(absent))
    return classes[codes], texts[~absent & ~keys.duplicated()].reset_index(drop=True)
