"""Five more families for `benchmarks.splits --unseen`, in the form of `benchmarks.families`.

They were written without sight of the rule that chooses the split, after its constants were set.
The rule has since been mended for two of them, so a new run is not blind.
"""

import numpy as np

from benchmarks.families import (
    ALL,
    Family,
    Random,
    Tables,
    _codes,
    _cut,
    _dates,
    _days,
    _shuffled,
    _table,
)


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


INDEPENDENT: list[Family] = [price_list, vehicle_ages]
DEPENDENT: list[Family] = [sensor_windows, production_lots, sign_up_rings]
