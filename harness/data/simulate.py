"""A small simulated card log, for trying the harness: python -m harness.data.simulate log.csv"""

import sys

import numpy as np
import pandas as pd


def simulated_log(rows: int = 30_000, days: int = 90, seed: int = 0) -> pd.DataFrame:
    """Payments in time order, with two kinds of fraud that only history features reveal.

    A skimmed terminal defrauds most payments for four weeks. A stolen card pays five times its
    usual amount for a week.
    """
    rng = np.random.default_rng(seed)
    cards, terminals = rows // 60, rows // 100
    day = np.sort(rng.uniform(0, days, rows))
    card, terminal = rng.integers(cards, size=rows), rng.integers(terminals, size=rows)
    amount = rng.lognormal(3.5, 0.9, cards)[card] * rng.lognormal(0, 0.3, rows)

    def starts(count: int, share: float, length: int) -> np.ndarray:
        return np.where(rng.random(count) < share, rng.uniform(-length, days, count), np.inf)

    skimmed_from, stolen_from = starts(terminals, 0.1, 28)[terminal], starts(cards, 0.15, 7)[card]
    skimmed = (day >= skimmed_from) & (day < skimmed_from + 28) & (rng.random(rows) < 0.9)
    stolen = (day >= stolen_from) & (day < stolen_from + 7) & (rng.random(rows) < 0.6)
    return pd.DataFrame({
        "time": pd.Timestamp("2025-01-01") + pd.to_timedelta((day * 86_400).astype(int), "s"),
        "card": [f"C{number:05}" for number in card],
        "terminal": [f"T{number:04}" for number in terminal],
        "amount": np.where(stolen, 5 * amount, amount).round(2),
        "fraud": (skimmed | stolen).astype(int),
    })  # fmt: skip


if __name__ == "__main__":
    simulated_log().to_csv(sys.argv[1], index=False, mode="x")
