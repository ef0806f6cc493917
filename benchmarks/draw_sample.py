"""Draw the bundled sample: python -m benchmarks.draw_sample FULL_CARD_DATA"""

import sys

import harness
from harness.arrays import stratified_sample
from harness.read.sources import CARD_FRAUDS, SAMPLE_FILE

ROWS = 20_000

if __name__ == "__main__":
    full = harness.load(sys.argv[1])
    rows = stratified_sample(full.y, (ROWS - CARD_FRAUDS, CARD_FRAUDS), seed=0)
    # float32 keeps seven digits of the principal components, and halves the file.
    narrow = {name: "float32" for name in full.X.columns if name.startswith("V")}
    sample = full.X.assign(Class=full.y).iloc[rows].astype(narrow)
    sample.to_parquet(SAMPLE_FILE, index=False, compression="zstd", use_dictionary=False)
