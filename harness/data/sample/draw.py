"""Draw the bundled sample: python -m harness.data.sample.draw FULL_CARD_DATA"""

import sys

from harness.arrays import stratified_sample
from harness.options import Options
from harness.read.sources import CARD_FRAUDS, SAMPLE_FILE, load_dataset

ROWS = 20_000

if __name__ == "__main__":
    full = load_dataset(sys.argv[1], Options())
    rows = stratified_sample(full.y, (ROWS - CARD_FRAUDS, CARD_FRAUDS), seed=0)
    # float32 keeps seven digits of the principal components, and halves the file.
    narrow = {name: "float32" for name in full.X.columns if name.startswith("V")}
    sample = full.X.assign(Class=full.y).iloc[rows].astype(narrow)
    sample.to_parquet(SAMPLE_FILE, index=False, compression="zstd", use_dictionary=False)
