"""Find groups that no column names: in a unique key's prefix, a text's wording, a date's parts."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Ints
from harness.data.candidates import FEWEST_PERIODS, PEEK_ROWS
from harness.data.compute import Compute, compute_here
from harness.data.near_duplicates import connected_rows
from harness.data.schema import MOST_LEVELS, kind_of

# The last number of a key, from the separator before it: -01 in 20417-01, /im3.png in ann/im3.png.
LAST_PART = r"[-_/\\.:# ][^\d\-_/\\.:# ]*\d+\D*$"
# Scripts that put no spaces between words. Each of their characters counts as a word.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
FEWEST_WORDS = 6  # Shorter texts, such as "thank you", are equal without being related.
FIRST_WORDS = 60  # of a text, that are compared
# Texts are linked if all the min-hashes of any band agree. That links nine in ten of those that
# share 80% of their word pairs, and two in a million of those that share 5%.
BANDS, HASHES_PER_BAND = 6, 5
MOST_STRAYS = 3  # levels, such as "unknown", among periods
YEARS, MOST_YEARS = (1990, 2049), 15
PARTS = range(1, 54)  # of a year
MONTHS = [name.lower() for name in calendar.month_abbr]
# Labels that follow each other in time, and are not read as dates: FY24, v2.4.1, sprint 12.
PERIOD = "(?i)" + "|".join([
    r"FY ?(20)?\d\d([- ]?[QH][1-4])?|20\d\d[- ]?([QH][1-4]|W\d\d?)|[QH][1-4][- ]20\d\d",
    rf"({'|'.join(MONTHS[1:])})-\d\d",
    r"(v\d+(\.\d+){1,3}|\d+\.\d+\.\d+)([-+]\S+)?",
    r"(week|sprint|wave|release|build)[-_ ]?\d+",
])  # fmt: skip


@dataclass(frozen=True)
class ImpliedKey:
    """A way to group rows by what some `columns` imply, with a `name` in words."""

    name: str
    kind: Literal["prefix", "wording", "period", "year and part"]
    columns: tuple[str, ...]

    def codes(self, frame: pd.DataFrame, compute: Compute) -> Ints:
        """Each row's group, or -1 if it has none."""
        values = frame[self.columns[0]]
        if self.kind == "wording":
            return _similar_texts(values, compute)
        if self.kind == "year and part":
            parts = _part_numbers(frame[self.columns[1]])
            years = values.where(values > 1900)
            return pd.factorize(53 * years + parts.where(parts.isin(PARTS)))[0]
        levels = values.cat.categories
        if self.kind == "period":
            is_period = [bool(re.fullmatch(PERIOD, str(level))) for level in levels]
            keys = levels.astype("str").str.replace("[-_]", " ", regex=True).where(is_period)
        else:
            keys = _prefixes(levels)
        return np.append(pd.factorize(keys.str.lower())[0], -1)[values.cat.codes]


def find_implied_keys(frame: pd.DataFrame) -> Iterator[ImpliedKey]:
    """The prefix of each unique key that has one, and the wording of each text."""
    for name, values in frame.items():
        if kind_of(values) == "text":
            yield ImpliedKey(f"the wording of {name}", "wording", (str(name),))
        elif kind_of(values) == "category" and len(keys := values.cat.categories) > len(frame) / 2:
            peeked = keys[:: max(1, len(keys) // PEEK_ROWS)]
            if (shared := _prefixes(peeked)).nunique() >= MOST_LEVELS and any(shared != peeked):
                yield ImpliedKey(f"the prefix of {name}", "prefix", (str(name),))


def _prefixes(keys: pd.Index) -> pd.Index:
    return keys.astype("str").str.replace(LAST_PART, "", regex=True)


def _similar_texts(texts: pd.Series, compute: Compute) -> Ints:
    """An ID for each text, shared by those of much the same words. All numbers are alike."""
    plain = pc.replace_substring_regex(pc.utf8_lower(pa.array(texts.fillna(""))), r"\d+", "0")
    plain = pc.replace_substring_regex(plain, UNSPACED, r" \0 ", max_replacements=FIRST_WORDS)
    words = pc.list_slice(pc.utf8_split_whitespace(plain, max_splits=FIRST_WORDS), 0, FIRST_WORDS)
    codes = pd.factorize(pc.list_flatten(words).to_pandas())[0]
    lengths = np.asarray(pc.list_value_length(words))
    return np.where(lengths >= FEWEST_WORDS, compute(link_texts, codes, lengths), -1)


def link_texts(words: Ints, lengths: Ints) -> Ints:
    """Link texts, given as the codes of their words end to end, by MinHash on pairs of words.

    No length is 0, as a blank text is one empty word.
    """
    starts, previous = np.cumsum(lengths) - lengths, np.roll(words, 1) + 1
    previous[starts] = 0
    pairs, links = pd.util.hash_array((previous << 32) + words + 1), []
    factors = np.random.default_rng(0).integers(2**63, size=(BANDS, HASHES_PER_BAND), dtype="u8")
    for band in 2 * factors + 1:
        least = [np.minimum.reduceat(pairs * each, starts) for each in band]
        codes = pd.factorize(np.sum(least, axis=0))[0]
        links.append([np.arange(len(codes)), np.unique(codes, return_index=True)[1][codes]])
    return connected_rows(np.hstack(links), len(lengths))


def are_periods(levels: pd.Index) -> bool:
    """Whether these are labels such as FY24 or v2.4.1, of which new rows will have new ones."""
    if not FEWEST_PERIODS <= len(levels) <= 53 * MOST_YEARS:
        return False
    strays = (level for level in levels if not re.fullmatch(PERIOD, str(level)))
    return len([*islice(strays, MOST_STRAYS + 1)]) <= min(MOST_STRAYS, len(levels) // 5)


def find_periods(frame: pd.DataFrame) -> Iterator[ImpliedKey]:
    """Each column of periods, and each year beside its part."""
    for name, values in frame.select_dtypes("category").items():
        if are_periods(values.cat.categories):
            yield ImpliedKey(f"a period of {name}", "period", (str(name),))
    for first, second in pairwise(frame):
        for year, part in ((first, second), (second, first)):
            if _holds_years(frame[year]) and _holds_parts_of_a_year(frame[part]):
                key = ImpliedKey(f"{year} and {part}", "year and part", (str(year), str(part)))
                if key.codes(frame, compute_here).max() + 1 >= FEWEST_PERIODS:
                    yield key


def _holds_years(values: pd.Series) -> bool:
    """Whether these are recent years, and not so many as the years of people's births are."""
    first = values.iloc[int(values.notna().argmax())]
    if kind_of(values) != "number" or not YEARS[0] <= first <= YEARS[1]:
        return False
    return bool(values.max() - values.min() < MOST_YEARS and not (values % 1 > 0).any())


def _holds_parts_of_a_year(values: pd.Series) -> bool:
    """Whether the column holds the numbers of quarters, months or weeks, or the months' names."""
    if kind_of(values) == "category" and len(values.cat.categories) <= 12:
        values = _part_numbers(values)
    if kind_of(values) != "number" or 12 < values.max() < 52:
        return False
    return bool(values.dropna().isin(PARTS).all())


def _part_numbers(values: pd.Series) -> pd.Series:
    """The numbers as they are, or each month's number for its name and 0 for any other level."""
    if kind_of(values) != "category":
        return values
    short = {name: str(name)[:3].lower() for name in values.cat.categories}
    numbers = {name: MONTHS.index(each) if each in MONTHS else 0 for name, each in short.items()}
    return values.map(numbers).astype(float)
