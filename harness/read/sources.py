"""Where data comes from: a path, the bundled sample, the card data's download, or memory."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.data.dataset import Dataset
from harness.data.frames import as_frame
from harness.data.notes import Note
from harness.errors import UsageError
from harness.locations import PACKAGE
from harness.options import ReadOptions
from harness.read.formats.files import from_frame, read_table
from harness.read.table import RawTable, check_cells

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
HANDBOOK_COLUMNS = {"TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT"}
HANDBOOK_CREDIT = (
    "These columns are those of the simulated transactions published with Le Borgne, Siblini, "
    "Lebichot and Bontempi (2022), Reproducible Machine Learning for Credit Card Fraud Detection: "
    "Practical Handbook."
)
EXTENSIONS = r"(\.(csv|tsv|tab|txt|data?|arff|parquet|pq|xls[xmb]?|ods|gz|zip))+$"


@dataclass(frozen=True)
class DataSource:
    """A raw table with the data set's default name and its `Dataset.origin`."""

    table: RawTable
    name: str = "data"
    origin: str | None = None


def open_source(given: object, y: object, reading: ReadOptions) -> DataSource:
    """Read the raw table of a path or known name, of a DataFrame, or of features and `y`."""
    if not isinstance(given, str):
        table = from_frame(as_frame(given))
        check_cells(*table.frame.shape)
        return DataSource(table if y is None else _with_labels(table, y))
    if y is not None:
        raise UsageError("y goes with an array or a DataFrame. Name strategies by keyword.")
    path = Path(os.path.expanduser(given))
    known = given in (SAMPLE, CARD) and not path.is_file()
    if known:
        path = SAMPLE_FILE if given == SAMPLE else fetch_card_data()
    is_folder = os.path.isdir(path)  # unlike `Path.is_dir`, it never raises
    name = re.sub(EXTENSIONS, "", path.resolve().name if is_folder else path.name, flags=re.I)
    return DataSource(
        read_table(path, reading), name or "data", given if known else str(path.resolve())
    )


def source_notes(dataset: Dataset) -> Iterator[Note]:
    """Credit for the known data sets, and a warning on the sample's fraud rate."""
    if dataset.origin in (SAMPLE, str(SAMPLE_FILE)):
        text = (
            "This is a sample of the card data whose fraud rate is "
            f"{CARD_ROWS / dataset.shape[0]:.0f} times the real one, so precision is higher here "
            f"than on the whole. Run the whole with: python -m harness --all --data {CARD}"
        )
        yield Note("sample", text, "warning")
    if list(dataset.X.columns) == CARD_COLUMNS and dataset.y.sum() == CARD_FRAUDS:
        yield Note("credit", CARD_CREDIT)
    if dataset.target == "TX_FRAUD" and set(dataset.schema.columns) >= HANDBOOK_COLUMNS:
        yield Note("credit", HANDBOOK_CREDIT)


@contextmanager
def errors_prefixed(name: object) -> Iterator[None]:
    """Put the file's name before any error about its contents, if the data is from a file."""
    if not isinstance(name, str):
        yield
        return
    if "://" in name:
        raise UsageError("Data is read from files, not addresses. Download it first.")
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None


def _with_labels(table: RawTable, y: object) -> RawTable:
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
    return RawTable(frame, target=name)


def fetch_card_data() -> Path:
    """The whole card data, downloaded at the first use and checked against its hash."""
    import pooch

    folder = os.environ.get("HARNESS_DATA_DIR") or pooch.os_cache("imbalance-harness")
    url = os.environ.get("HARNESS_CREDITCARD_URL", CARD_URL)
    kept = Path(folder, "creditcard.csv")
    if kept.is_file():  # pooch would replace a file that differs
        if pooch.file_hash(str(kept)) != CARD_SHA256:
            raise UsageError(
                f"{kept} is not the published card data, and is left as it is. Pass its path to "
                "--data to use it, or move it away to download the original."
            )
        return kept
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
