"""Tell free text, in any script, from identifiers, names, codes and repeated categories."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from harness.data.schema import MOST_LEVELS
from harness.read.infer.texts import MISSING, TextCells

SAMPLE_TEXTS = 500
MAX_CHARACTERS = 1000  # of each text in the sample
MIN_WORDS = 3  # in a phrase
MAX_NAME_WORDS = 4
# Scripts that put no space between words, each with about a word's length of its characters.
UNSPACED_WORD = (
    r"\p{Han}{1,2}|[\p{Hiragana}\p{Katakana}\x{30fc}]{1,3}"
    r"|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,6}"
)
# Letters between spaces or punctuation. A hash, a code or an e-mail address is no word.
WORD = r"^[\pP\pS]*(?P<word>\pL[\pL\pM\pP\p{Cf}]*?)[\pP\pS]*$"


def is_free_text(texts: TextCells) -> bool:
    """Whether the cells are varied phrases that have words in common."""
    present = np.flatnonzero(~texts.subset(MISSING))
    counts = texts.counts[present]
    if len(present) <= MOST_LEVELS:
        return False
    if len(present) < 0.2 * counts.sum() and (counts == 1).sum() < 0.05 * counts.sum():
        return False  # the values repeat, so new rows will have the same ones
    sample = present[:: math.ceil(len(present) / SAMPLE_TEXTS)]
    words = _words(pc.utf8_slice_codeunits(texts.original.take(sample), 0, MAX_CHARACTERS))
    if np.mean([_is_phrase(each) for each in words]) < 0.3:
        return False
    # A key that is written in groups of letters shares none of them with another.
    uses = Counter(word.casefold() for each in words for word in set(each))
    return sum(count for count in uses.values() if count > 1) >= 0.1 * uses.total()


def _words(texts: pa.Array) -> list[list[str]]:
    """The words of each of Arrow's `texts`."""
    tokens = pc.utf8_split_whitespace(pc.replace_substring_regex(texts, UNSPACED_WORD, r" \0 "))
    found = pc.extract_regex(tokens.flatten(), WORD)
    words: list[list[str]] = [[] for _ in range(len(tokens))]
    owners = pc.list_parent_indices(tokens).to_pylist()
    for owner, match in zip(owners, found.to_pylist(), strict=True):
        if match and "@" not in match["word"]:
            words[owner].append(match["word"])
    return words


def _is_phrase(words: list[str]) -> bool:
    """Whether the words are more than the name of a person, a firm or a street."""
    capitalised = sum(word[0].isupper() and not word.isupper() for word in words)
    is_name = len(words) <= MAX_NAME_WORDS and capitalised >= 2
    return len(words) >= MIN_WORDS and not is_name


def as_free_text(texts: TextCells) -> ExtensionArray:
    """The cells as pandas' "string" dtype, with "" for a missing value."""
    distinct = pc.if_else(texts.subset(MISSING), "", texts.original)
    return pd.array(distinct.take(texts.codes), dtype="string")
