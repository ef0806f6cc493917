"""What may be published of a data set."""

from harness.data.dataset import Dataset
from harness.formats.results.run import DatasetRecord, NoteRecord


def describe_dataset(dataset: Dataset) -> DatasetRecord:
    """What may be published of a data set."""
    return DatasetRecord(
        name=dataset.name,
        rows=len(dataset.y),
        positives=int(dataset.y.sum()),
        target=dataset.target,
        positive=dataset.positive,
        features=list(dataset.X.columns),
        sha256=dataset.digest,
        notes=[NoteRecord(note.check, note.level, note.text) for note in dataset.notes],
    )
