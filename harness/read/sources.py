"""Where data comes from: a path, the bundled sample, the card data's download, or memory."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.checks import check_data
from harness.data.dataset import Dataset, build_dataset
from harness.data.notes import Note
from harness.errors import UsageError
from harness.locations import PACKAGE
from harness.options import Options
from harness.read.files import from_frame, read_table
from harness.read.settings import Reading
from harness.read.table import Table

SAMPLE = "creditcard-sample"
SAMPLE_FILE = PACKAGE / "data" / "sample" / f"{SAMPLE}.parquet"
CARD = "creditcard"
CARD_URL = "https://storage.googleapis.com/download.tensorflow.org/data/creditcard.csv"
CARD_SHA256 = "76274b691b16a6c49d3f159c883398e03ccd6d1ee12d9d8ee38f4b4b98551a89"
CARD_ROWS, CARD_FRAUDS = 284_807, 492
CARD_COLUMNS = ["Time", *(f"V{number}" for number in range(1, 29)), "Amount"]
CARD_CREDIT = (
    "The card data was collected and labelled by Worldline and the Machine Learning Group of ULB "
    "(Dal Pozzolo, Caelen, Johnson and Bontempi, 2015). Licence: ODbL 1.0, contents DbCL 1.0."
)
EXTENSIONS = r"(\.(csv|tsv|tab|txt|data?|arff|parquet|pq|xls[xmb]?|ods|gz|zip))+$"


def load_dataset(source: Any, options: Options, y: Any = None) -> Dataset:
    """A checked data set from a path or known name, a DataFrame, or features and `y`."""
    if source is None or isinstance(source, str | os.PathLike):
        if y is not None:
            raise UsageError("y goes with an array or a DataFrame. Name strategies by keyword.")
        dataset = _from_file(SAMPLE if source is None else os.fspath(source), options)
    else:
        table = from_frame(as_frame(source))
        if y is not None:
            table, options = _with_labels(table, y), replace(options, target=None)
        dataset = build_dataset(table, options.name or "data", None, options)
    dataset.notes.extend(check_data(dataset, options))
    if list(dataset.X.columns) == CARD_COLUMNS and dataset.y.sum() == CARD_FRAUDS:
        dataset.notes.append(Note("credit", CARD_CREDIT))
    return dataset


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    values = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    if values.ndim != 2:
        raise UsageError(f"The features must be a table, but their shape is {values.shape}.")
    return pd.DataFrame(values, copy=False).add_prefix("x").infer_objects()


@contextmanager
def about_file(name: str) -> Iterator[None]:
    """Put the file's name before any error about its contents."""
    if "://" in name:
        raise UsageError("Data is read from files, not addresses. Download it first.")
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None


def _from_file(given: str, options: Options) -> Dataset:
    path = Path(given).expanduser()
    known = given in (SAMPLE, CARD) and not path.is_file()
    if known:
        path = SAMPLE_FILE if given == SAMPLE else fetch_card_data()
    name = options.name or re.sub(EXTENSIONS, "", path.name, flags=re.IGNORECASE) or "data"
    with about_file(given):
        table = read_table(path, options.only(Reading))
        dataset = build_dataset(table, name, given if known else str(path.resolve()), options)
    if path == SAMPLE_FILE:
        times = CARD_ROWS / len(dataset.y)
        text = (
            f"This is a sample of the card data whose fraud rate is {times:.0f} "
            "times the real one, so precision is higher here than on the whole. Run the whole "
            f"with: python -m harness --all --data {CARD}"
        )
        dataset.notes.insert(0, Note("sample", text, "warning"))
    return dataset


def _with_labels(table: Table, y: Any) -> Table:
    labels = np.asarray(y)
    if labels.shape not in ((len(table.frame),), (len(table.frame), 1)):
        raise UsageError(f"X has {len(table.frame):,} rows, but y has the shape {labels.shape}.")
    name = str(getattr(y, "name", None) or "y")
    frame = table.frame.copy(deep=False)
    if name in frame and np.array_equal(frame[name].to_numpy(), labels.ravel()):
        del frame[name]  # the target was left among the features
    while name in frame:
        name += "_"
    frame[name] = labels.ravel()
    return Table(frame, target=name)


def fetch_card_data() -> Path:
    """The whole card data, downloaded at the first use and checked against its hash."""
    import pooch

    folder = os.environ.get("HARNESS_DATA_DIR") or pooch.os_cache("imbalance-harness")
    url = os.environ.get("HARNESS_CREDITCARD_URL", CARD_URL)
    pooch.get_logger().setLevel("WARNING")
    try:
        found = pooch.retrieve(
            url, f"sha256:{CARD_SHA256}", "creditcard.csv", folder, progressbar=os.isatty(2)
        )
    except (OSError, ValueError) as error:
        cause = "did not match its SHA-256" if "SHA256" in str(error) else "failed"
        raise UsageError(
            f"The download of the card data {cause}. Get creditcard.csv from "
            "https://www.kaggle.com/datasets/mlg-ulb/creditcardfraud and pass its path to --data."
        ) from None
    return Path(found)
