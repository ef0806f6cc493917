"""Encode free text in any script as two numbers, keeping none of its words."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression

from harness.arrays import Floats, Ints, chunks, stratified_sample

# Character n-grams need no spaces between words, and survive inflection and misspelling.
NGRAMS = HashingVectorizer(
    analyzer="char_wb", ngram_range=(2, 4), n_features=1 << 20, norm=None, alternate_sign=False
)
MAX_CHARACTERS = 1000  # of a cell; the rest counts only in its length
MAX_ROWS = (15_000, 5000)  # the negatives and positives that the text's model learns from
CHUNK_TEXTS = 1 << 13
PARTS = ("text_score", "text_length")


class TextEncoder:
    """An encoder of one column of text, as a score and the logarithm of its length.

    The score is the log-odds from a logistic regression on the TF-IDF of hashed character n-grams,
    less their mean. The training rows' scores are cross-fitted.
    """

    def __init__(self, name: Hashable) -> None:
        self.name = name

    def fit_transform(
        self, values: "pd.Series[Any]", y: Ints, folds: Sequence[tuple[Ints, Ints]], seed: int
    ) -> list[Floats]:
        """Fit on a column's training rows, and return their `PARTS`."""
        codes, texts = _distinct(values)
        sizes = np.minimum(np.bincount(y, minlength=2), MAX_ROWS)
        sample = stratified_sample(y, (sizes[0], sizes[1]), seed)
        counts = _ngram_counts(texts[codes[sample]])
        self.ngrams = np.flatnonzero(np.bincount(counts.indices, minlength=1) > 1)
        self.weights: Floats = np.zeros(len(self.ngrams))
        self.offset = 0.0
        scores = np.zeros(len(y))
        if len(self.ngrams) and sizes.all():
            counts = counts[:, self.ngrams]
            self.tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
            X = self.tfidf.transform(counts)
            self.weights, self.offset = _linear_model(X, y[sample], seed)
            for train, test in folds:
                known = np.isin(sample, train, kind="table")
                if len(np.unique(y[sample[known]])) == 2:
                    weights, offset = _linear_model(X[known], y[sample[known]], seed)
                    held = np.isin(sample, test)
                    scores[sample[held]] = X[held] @ weights - offset
                    rest = np.setdiff1d(test, sample)  # whose n-grams are not counted yet
                    wanted, positions = np.unique(codes[rest], return_inverse=True)
                    scores[rest] = (self._scores(texts[wanted], weights) - offset)[positions]
        return [scores, _log_lengths(texts)[codes]]

    def transform(self, values: "pd.Series[Any]") -> list[Floats]:
        """The `PARTS` of each row."""
        codes, texts = _distinct(values)
        scores = self._scores(texts, self.weights) - self.offset
        return [scores[codes], _log_lengths(texts)[codes]]

    def _scores(self, texts: Any, weights: Floats) -> Floats:
        scores = np.zeros(len(texts))
        for chunk in chunks(len(texts), CHUNK_TEXTS) if weights.any() else ():
            counts = _ngram_counts(texts[chunk])[:, self.ngrams]
            scores[chunk] = self.tfidf.transform(counts) @ weights
        return scores


def _distinct(values: "pd.Series[Any]") -> tuple[Ints, Any]:
    """Each row's position in an array of the distinct texts. A missing value is empty text."""
    codes, texts = pd.factorize(values.astype("string").fillna(""))
    return codes, texts.to_numpy(object)


def _log_lengths(texts: Any) -> Floats:
    lengths: Floats = np.log1p(np.fromiter(map(len, texts), float, len(texts)))
    return lengths


def _words(text: str) -> list[str]:
    return text[:MAX_CHARACTERS].split() or [""]


def _ngram_counts(texts: Any) -> sparse.csr_matrix:
    """What `NGRAMS` makes of the texts, but sooner, as each distinct word is cut up only once."""
    counter = CountVectorizer(analyzer=_words)
    words = counter.fit_transform(texts)
    counts = words @ NGRAMS.transform(counter.get_feature_names_out())
    counts.sort_indices()  # so that a row's sum does not depend on the other rows' words
    return counts


def _linear_model(X: sparse.csr_matrix, y: Ints, seed: int) -> tuple[Floats, float]:
    """The weights of a logistic regression, and the mean of the scores that they give."""
    model = LogisticRegression(C=3, solver="liblinear", dual=True, tol=0.1, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # a rough solution ranks as well
        weights: Floats = model.fit(X, y).coef_[0]
    return weights, float((X @ weights).mean())
