"""Generators of tables whose next rows are known, for `benchmarks.splits`.

A generator takes a NumPy random generator and returns two frames with the same columns: the table
that a user has, and the rows that come next. The 0/1 label is `Class`. No other name says what
its column is. `INDEPENDENT` lists the families whose rows are independent draws, and `DEPENDENT`
those that shuffled folds would flatter.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

Random = np.random.Generator
Tables = tuple[pd.DataFrame, pd.DataFrame]
Family = Callable[[Random], Tables]
ROWS, NEXT = 4000, 2000
ALL = ROWS + NEXT
START = pd.Timestamp("2023-01-01")


def _table(random: Random, logits: ArrayLike, *columns: ArrayLike) -> pd.DataFrame:
    frame = pd.DataFrame({f"f{number}": column for number, column in enumerate(columns)})
    return frame.assign(Class=(random.random(len(frame)) < expit(logits)).astype(int))


def _cut(frame: pd.DataFrame, rows: int = ROWS) -> Tables:
    return frame[:rows], frame[rows:]


def _shuffled(random: Random, tables: Tables) -> Tables:
    return tables[0].sample(frac=1, random_state=random), tables[1]


def _codes(numbers: NDArray[np.int64]) -> list[str]:
    return [f"K{number:05}" for number in numbers]


def _dates(days: ArrayLike) -> pd.DatetimeIndex:
    return START + pd.to_timedelta(np.round(np.multiply(days, 86_400)), "s")


def _days(random: Random, span: float) -> NDArray[np.float64]:
    """Times in order. The next rows take a tenth of the span, as a model is refitted by then."""
    return np.sort(np.r_[random.uniform(0, span, ROWS), random.uniform(span, 1.1 * span, NEXT)])


def durations(random: Random) -> Tables:
    """A duration that decides the label, against a limit for each service."""
    took, service = random.gamma(4, 10, ALL).round(1), random.integers(20, size=ALL)
    logits = (took - random.uniform(50, 120, 20)[service]) / 5
    return _cut(_table(random, logits, took, _codes(service), random.normal(size=ALL)))


def counts(random: Random) -> Tables:
    """A whole number with many values, the high ones all positive."""
    late = np.where(random.random(ALL) < 0.15, random.integers(1, 180, ALL), 0)
    logits = np.maximum((late - 90) / 8, -5)
    return _cut(_table(random, logits, late, random.poisson(40, ALL), random.normal(size=ALL)))


def birth_dates(random: Random) -> Tables:
    """Age predicts the label, and is given as a date."""
    age, x = random.uniform(18, 85, ALL), random.normal(size=ALL)
    return _cut(_table(random, (age - 85) / 9 + x, _dates(-np.round(365.25 * age)), x))


def sorted_by_measurement(random: Random) -> Tables:
    """The file is sorted by its best feature."""
    x = random.normal(size=(3, ALL))
    table, later = _cut(_table(random, 2 * x[0] + x[1] - 4, *x))
    return table.sort_values("f0"), later


def sorted_by_label(random: Random) -> Tables:
    """The positives come first."""
    x = random.normal(size=(4, ALL))
    table, later = _cut(_table(random, 1.5 * x[0] * x[1] - x[2] - 3.5, *x))
    return table.sort_values("Class", ascending=False), later


def merchants(random: Random) -> Tables:
    """A category of many levels, each with a lasting risk."""
    shop, x = random.integers(120, size=ALL), random.normal(size=ALL)
    return _cut(_table(random, random.normal(-3.2, 1.3, 120)[shop] + x, _codes(shop), x))


def nested_categories(random: Random) -> Tables:
    """Teams within departments, each with a lasting risk."""
    team, x = random.integers(160, size=ALL), random.normal(size=ALL)
    risk = random.normal(-3, 0.9, 160)[team] + random.normal(0, 0.9, 40)[team // 4]
    return _cut(_table(random, risk + x, _codes(team), _codes(team // 4), x))


def steady_log(random: Random) -> Tables:
    """Dated rows in order, with nothing that changes."""
    x, shop = random.normal(size=(2, ALL)), random.integers(60, size=ALL)
    logits = 1.5 * x[0] + random.normal(-3.4, 0.8, 60)[shop]
    return _cut(_table(random, logits, _dates(_days(random, 200)), _codes(shop), *x))


def few_levels(random: Random) -> Tables:
    """Rows that are often equal by chance."""
    a, b, c = random.integers(4, size=(3, ALL))
    return _cut(_table(random, a * (b > 1) - 3.5, _codes(a), _codes(b), c))


def drift(random: Random) -> Tables:
    """The positives lie somewhere else each month."""
    days, x = _days(random, 360), random.normal(size=(5, ALL))
    direction = random.normal(size=(5, 14))[:, (days // 30).astype(int)]
    logits = 2.5 * (x * direction).sum(0) / np.linalg.norm(direction, axis=0) + x[0] - 4.5
    return _cut(_table(random, logits, _dates(days), *x))


def campaigns(random: Random) -> Tables:
    """Epoch seconds, and terminals that are compromised for three weeks. The file is shuffled."""
    days, terminal = _days(random, 300), random.integers(50, size=ALL)
    since, x = days - random.uniform(0, 330, 50)[terminal], random.normal(size=ALL)
    logits = np.where((since > 0) & (since < 21), 1.5, -4.5) + x
    seconds = np.round(1.6e9 + 86_400 * days)
    return _shuffled(random, _cut(_table(random, logits, seconds, _codes(terminal), x)))


def counter(random: Random) -> Tables:
    """Hours from 0, and waves of positives that each have an amount of their own."""
    days, amount, x = _days(random, 100), random.uniform(0, 100, ALL), random.normal(size=ALL)
    wave = abs(amount - random.uniform(5, 95, 23)[(days // 5).astype(int)]) < 5
    return _cut(_table(random, np.where(wave, 1.5, -4.5) + x, (24 * days) // 1, amount, x))


def panel(random: Random) -> Tables:
    """Monthly snapshots of customers, whose label looks months ahead. New customers come next."""
    who, month = np.divmod(np.arange(ALL), 10)
    x = random.normal(size=(3, ALL // 10))[:, who] + random.normal(0, 0.1, (3, ALL))
    leaves = np.where(random.random(ALL // 10) < 0.2, random.integers(3, 14, ALL // 10), 99)[who]
    logits = np.where(leaves - month <= 6, 9, -9)
    return _cut(_table(random, logits, _codes(who), 202_201 + month, *x))


def devices(random: Random) -> Tables:
    """A numeric ID, and measurements that identify each device. New devices come next."""
    device = np.arange(ALL) // 15
    x = random.normal(size=(4, ALL // 15))
    logits = np.where(random.random(ALL // 15) < expit(x[0] - 2.4), 1.2, -5)[device]
    noisy = x[:, device] + random.normal(0, 0.05, (4, ALL))
    ids = random.choice(900_000, ALL // 15, replace=False)[device]
    return _shuffled(random, _cut(_table(random, logits, ids, *noisy), 3990))


def resubmissions(random: Random) -> Tables:
    """Each case is sent three times, with a slightly different amount and no ID."""
    x = random.normal(size=(5, ALL // 3)).round(2)
    cases = _table(random, x[0] - 2.5, *x)
    frame = cases.loc[cases.index.repeat(3)].reset_index(drop=True)
    frame["f1"] += random.normal(0, 0.002, ALL)
    return _shuffled(random, _cut(frame, 3999))


def visits(random: Random) -> Tables:
    """A patient's few visits share a risk. New patients come next."""
    patient, x = np.sort(random.integers(ALL // 3, size=ALL)), random.normal(size=(2, ALL))
    logits = random.normal(-4, 3, ALL // 3)[patient] + x[0]
    return _shuffled(random, _cut(_table(random, logits, _codes(patient), *x)))


def early_outbreak(random: Random) -> Tables:
    """Most positives come from one short period, so the date gives them away."""
    days, x = _days(random, 200), random.normal(size=(2, ALL))
    logits = np.where((days > 20) & (days < 32), 2.5, -3.5) + x[0]
    return _shuffled(random, _cut(_table(random, logits, _dates(days), *x)))


def price_list(random: Random) -> Tables:
    """Numbered orders. A few products sell most, and each has one price and a lasting risk."""
    share = 1 / np.arange(3, 203)
    product, x = random.choice(200, ALL, p=share / share.sum()), random.normal(size=ALL)
    price = random.integers(199, 30_000, 200)[product]
    logits = random.normal(-3.3, 1.2, 200)[product] + 0.8 * x
    x[random.random(ALL) < 0.2] = np.nan
    return _cut(_table(random, logits, 10_000 + product, price, random.poisson(1, ALL), x))


def vehicle_ages(random: Random) -> Tables:
    """Inspections in no order. The date of first registration, mileage and postcode predict."""
    age, area = random.gamma(3, 3, ALL), random.integers(90, size=ALL)
    mileage = (age * random.lognormal(9, 0.4, ALL)).round(-2).astype(int)
    logits = 0.2 * age + mileage / 150_000 + random.normal(-5.5, 0.7, 90)[area]
    registered = _dates(-np.round(365.25 * age)).strftime("%Y%m%d").astype(int)
    return _cut(_table(random, logits, registered, mileage, 2000 + 7 * area))


def sensor_windows(random: Random) -> Tables:
    """One machine's moving averages, in order and with no time column. A fault lasts a while."""
    noise = random.normal(size=(6, ALL + 39))
    x = np.array([np.convolve(each, np.ones(40) / 40**0.5, "valid") for each in noise])
    faulty = np.repeat(random.random(ALL // 20) < 0.1, 20)
    return _cut(_table(random, np.where(faulty, 3, -6), *x[:5], x[5] + 0.7 * faulty))


def production_lots(random: Random) -> Tables:
    """Parts made in lots of uneven size, in a plant's shuffled export. New lots come next."""
    lot = np.repeat(np.arange(ALL), random.geometric(1 / 35, ALL))[:ALL]
    settings, x = random.normal(size=(2, lot[-1] + 1)).round(2), random.normal(size=ALL)
    logits = random.normal(-4, 2.2, lot[-1] + 1)[lot] + 0.7 * x
    names = _codes(random.permutation(lot[-1] + 1)[lot])
    tables = _cut(_table(random, logits, names, _codes(lot % 3), *settings[:, lot], x))
    return _shuffled(random, tables)


def sign_up_rings(random: Random) -> Tables:
    """Newest first, by day. A ring signs up for a few days from one network, and never returns."""
    days, network = _days(random, 240), random.integers(1500, size=ALL)
    x, ring = random.normal(size=(3, ALL)), (days // 4).astype(int)
    member = random.random(ALL) < 0.06
    network[member] = 1500 + ring[member]
    x[:2, member] = random.normal(size=(2, 67))[:, ring[member]] + 0.1 * x[:2, member]
    logits = np.where(member, 3, x[2] - 4.5)
    addresses = [f"10.{n // 250}.{n % 250}.0" for n in random.permutation(1567)[network]]
    table, later = _cut(_table(random, logits, _dates(days // 1), addresses, *x))
    return table[::-1], later


INDEPENDENT: list[Family] = [
    *(durations, counts, birth_dates, sorted_by_measurement, sorted_by_label),
    *(merchants, nested_categories, steady_log, few_levels, price_list, vehicle_ages),
]
DEPENDENT: list[Family] = [
    *(drift, campaigns, counter, panel, devices, resubmissions, visits, early_outbreak),
    *(sensor_windows, production_lots, sign_up_rings),
]
