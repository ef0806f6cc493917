"""Families for `benchmarks.splits --unseen`, written without sight of the rule that they test."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.everyday_families import _cut_between, _steps, _times
from benchmarks.families import Family, Random, Tables, _codes, _cut, _dates, _shuffled, _table
from benchmarks.realistic_families import _hashes, _popular, _runs, _sorted, _with_missing


def birth_register(random: Random) -> Tables:
    """5,500 single births in order, numbered anew each year, with due dates and weeks as text."""
    size = 11_500
    days, early = _times(random, 1000, 5500, 6000) // 1, random.gamma(1.6, 9, size).round() - 10
    when, growth, surgery = _dates(days), random.normal(size=size), random.random(size) < 0.27
    number, term = _steps(np.asarray(when.year, np.int64)) + 1, (280 - early).astype(int)
    columns = (
        [f"{year}/{n:04}" for year, n in zip(when.year, number, strict=True)],
        when.strftime("%Y-%m-%d"),
        _dates(days + early).strftime("%Y-%m-%d"),
        [f"{n // 7}+{n % 7}" for n in term],
        np.maximum(3500 - 25 * early + 400 * growth, 500).round(-1),
        random.normal(30, 5, size).clip(16, 47).astype(int),
        random.poisson(0.9, size),
        np.where(surgery, "CS", "SVD"),
    )
    return _cut(_table(random, early / 5 - 1.2 * growth + 0.8 * surgery - 5.5, *columns), 5500)


def customs_entries(random: Random) -> Tables:
    """13,000 sampled declarations by port and number, with tariff codes and the day's rate."""
    size = 23_000
    days, port = _times(random, 400, 13_000, 10_000).astype(int), _popular(random, 9, size)
    goods, origin = _popular(random, 110, size), _popular(random, 28, size)
    mass, cheap = random.lognormal(6, 1.3, size), random.normal(size=size)
    price = random.lognormal(2, 0.3, 110)[goods] * np.exp(-0.6 * cheap)
    serial = pd.Series(random.geometric(0.02, size)).groupby(port).cumsum()
    logits = random.normal(-6.2, 0.7, 110)[goods] + random.normal(0, 0.6, 28)[origin] + 3.2 * cheap
    columns = (
        (21 + port) * 10_000_000 + serial,
        _dates(days).strftime("%Y%m%d").astype(int),
        random.integers(10_000_000, 97_000_000, 110)[goods],
        _codes(origin),
        mass.round(1),
        (mass * price).round(2),
        price.round(3),
        random.choice([0, 2.5, 6, 12], 110)[goods],
        (1.08 * np.exp(np.cumsum(random.normal(0, 0.004, 441)))).round(4)[days],
    )
    return _sorted(_cut(_table(random, logits, *columns), 13_000), "f0")


def pipe_inventory(random: Random) -> Tables:
    """8,000 sampled mains by street and distance, whose bursts follow only age, make and bore."""
    size = 16_000
    street, laid = _popular(random, 350, size), random.integers(1905, 2020, size)
    make = np.digitize(laid + random.normal(0, 8, size), [1950, 1972, 1992])
    bore, length = random.choice([80, 100, 150, 200, 300], size), random.lognormal(4, 0.9, size)
    logits = (1960 - laid) / 40 + np.array([0.8, 1, -0.4, -0.8])[make] - bore / 110
    columns = (
        _codes(street),
        random.uniform(0, 3000, size).round(),
        np.where(random.random(size) < 0.08, 1900, laid),
        np.array(["CI", "AC", "DI", "PE"])[make],
        bore,
        length.round(1),
        random.normal(55, 9, 350).round()[street],
        (random.uniform(420_000, 440_000, 350)[street] + random.normal(0, 300, size)).round(),
        (random.uniform(280_000, 300_000, 350)[street] + random.normal(0, 300, size)).round(),
    )
    frame = _table(random, logits + 1.3 * np.log(length) - 7.8, *columns)
    return _sorted(_cut(frame, 8000), "f0", "f1")


def student_intake(random: Random) -> Tables:
    """2,400 students by a number that starts with the entry year, with facts of their course."""
    size = 5400
    year, course = random.integers(2014, 2023, size), _popular(random, 22, size)
    able, owing = random.normal(size=size), random.random(size) < 0.13
    passed = random.binomial(8, expit(1 + 1.2 * able))
    columns = (
        100_000 * year + random.choice(100_000, size, replace=False),
        [f"{n}/{(n + 1) % 100}" for n in year],
        9000 + 37 * course,
        random.integers(40, 260, 22)[course],
        random.normal(130, 12, 22).round(1)[course],
        year - 17 - random.geometric(0.45, size),
        passed,
        np.where(passed > 0, random.normal(13 + able, 0.8).round(2), 0),
        owing.astype(int),
    )
    logits = random.normal(-2.6, 0.4, 22)[course] - 1.6 * able + 1.5 * owing
    return _sorted(_cut(_table(random, logits, *columns), 2400), "f0")


def expense_ledger(random: Random) -> Tables:
    """10,500 expenses as posted, in daily batches with a running total, each audited alone."""
    size = 24_500
    days, kind = np.sort(random.integers(840, size=size)), _popular(random, 14, size)
    over, bare = random.normal(size=size), random.random(size) < 0.09
    amount = (random.lognormal(4, 0.4, 14)[kind] * np.exp(0.7 * over)).round(2)
    whole = random.random(size) < 0.06
    amount = np.where(whole, 10 * np.ceil(amount / 10), amount)
    columns = (
        [f"B{7200 + n}" for n in days],
        _steps(days) + 1,
        _dates(days).strftime("%d-%b-%y"),
        6100 + 10 * kind,
        amount,
        np.cumsum(amount).round(2),
        np.bincount(days, amount).round(2)[days],
        pd.Series("attached", range(size)).mask(bare),
        random.geometric(0.1, size),
    )
    return _cut(_table(random, 2.8 * over + 5 * bare + 0.8 * whole - 7.8, *columns), 10_500)


def phishing_links(random: Random) -> Tables:
    """3,600 links to distinct domains, two lists pasted together, with a saved row index."""
    size = 7200
    bad = random.random(size) < 0.18
    age = random.lognormal(7.3 - 1.5 * bad, 1.1).clip(1, 10_000).round()
    depth, secure = random.poisson(1 + 0.9 * bad), random.random(size) < 0.9 - 0.25 * bad
    links = [
        f"http{'s' * int(s)}://{name[: random.integers(8, 16)]}.example{'/page' * n}"
        for s, name, n in zip(secure, _hashes(random, np.arange(size)), depth, strict=True)
    ]
    columns = (
        links,
        [len(link) for link in links],
        depth,
        secure.astype(int),
        _with_missing(random, _dates(-age).strftime("%Y-%m-%d"), 0.1 + 0.1 * bad),
        np.where(random.random(size) < 0.4 + 0.3 * bad, -1, random.integers(1, 10**6, size)),
        _codes(_popular(random, 60, size)),
    )
    frame = _table(random, np.where(bad, 9, -9), *columns)
    frame["f7"] = random.choice(200_000, size, replace=False)
    return _sorted(_cut(frame[[*(f"f{n}" for n in range(8)), "Class"]], 3600), "Class", "f7")


def lagged_bills(random: Random) -> Tables:
    """Meters' last six bills, slid on a month a row, with the meter dropped. New meters follow."""
    meter = _runs(random, 14, 15_000)
    count, step = meter[-1] + 1, _steps(meter)
    tampered, months = random.random(count) < 0.09, step.max() + 6
    usual = random.lognormal(5.8 - 0.7 * tampered, 0.6)
    used = usual[:, None] * random.lognormal(0, 0.06 + 0.02 * tampered[:, None], (count, months))
    columns = (
        (random.integers(12, size=count)[meter] + step) % 12 + 1,
        *(used[meter, step + lag].round(1) for lag in range(6)),
        random.choice([3.45, 4.6, 5.75, 6.9, 10.35], count)[meter],
        random.integers(1975, 2021, count)[meter],
        _codes(random.integers(12, size=count)[meter]),
    )
    frame = _table(random, np.where(tampered, 4, -7)[meter], *columns)
    return _shuffled(random, _cut_between(frame, meter, 7000))


def mule_transfers(random: Random) -> Tables:
    """12,000 transfers, newest first, where a mule is paid, pays on, and closes within days."""
    size, mules = 20_000, 130
    days, flagged = random.uniform(0, 300, size), random.random(size) < 0.055
    mule, inward = random.integers(mules, size=size), random.random(size) < 0.7
    days = np.where(flagged, random.uniform(0, 297, mules)[mule] + days / 100, days)
    payer, payee = random.integers(5000, size=size), _popular(random, 5000, size)
    payer = np.where(flagged & ~inward, 5000 + mule, payer)
    payee = np.where(flagged & inward, 5000 + mule, payee)
    numbers = 10_000_000 + random.choice(89_000_000, 5000 + mules, replace=False)
    accounts = np.array([f"GB{n % 97:02}BANK{n}" for n in numbers])
    columns = (
        _dates(days).strftime("%Y-%m-%d %H:%M:%S"),
        accounts[payer],
        accounts[payee],
        random.lognormal(4.5 + 1.3 * flagged, 1.1).round(2),
        np.where(random.random(size) < 0.4 + 0.4 * flagged, "FPS", "BACS"),
        random.lognormal(7 - 0.5 * flagged, 1.2).round(2),
    )
    frame = _table(random, np.where(flagged, 4, -7), *columns).sort_values("f0")
    return _sorted(_cut(frame, 12_000), "f0", ascending=False)


def temporary_reviewers(random: Random) -> Tables:
    """Numbered identity checks, refused by temps who stay a few weeks and differ in strictness."""
    size = 15_000
    desk, x = random.integers(8, size=size), random.normal(size=(2, size))
    stint = np.cumsum(random.random((8, size)) < 1 / 900, axis=1)[desk, np.arange(size)]
    temp = np.unique(1000 * desk + stint, return_inverse=True)[1]
    count = temp.max() + 1
    strict = np.where(random.random(count) < 0.17, 0.2, random.normal(-4, 0.5, count))
    columns = (
        880_000 + np.cumsum(random.geometric(0.4, size)),
        [f"ext.{name[:5]}" for name in _hashes(random, temp)],
        random.choice(["passport", "licence", "id_card", "permit"], size, p=[0.4, 0.3, 0.2, 0.1]),
        _codes(_popular(random, 25, size)),
        expit(2 - x[0]).round(3),
        (100 * expit(1 - x[1])).round(),
        random.geometric(0.7, size),
    )
    return _cut(_table(random, strict[temp] + 0.9 * x[0] + 0.5 * x[1], *columns), 6500)


def payer_rules(random: Random) -> Tables:
    """14,500 bills by payer and amount, as each payer refuses another service every quarter."""
    size = 22_000
    days = np.sort(np.r_[random.uniform(0, 365, 14_500), random.uniform(365, 1096, 7500)])
    payer, service = random.integers(5, size=size), random.integers(10, size=size)
    when, late = _dates(days // 1), random.geometric(1 / 15, size)
    quarter = np.asarray(4 * (when.year - 2023) + when.quarter - 1)
    refused = random.integers(10, size=(5, 12))[payer, quarter] == service
    columns = (
        _codes(payer),
        70_010 + 911 * service,
        [f"{day.month}/{day.day}/{day.year}" for day in when],
        (random.lognormal(5.5, 0.6, 10)[service] * random.lognormal(0, 0.3, size)).round(2),
        late,
        random.integers(18, 90, size),
        random.choice([11, 21, 22, 23], size),
    )
    frame = _table(random, 5.5 * refused + late / 18 - 5, *columns)
    return _sorted(_cut(frame, 14_500), "f0", "f3")


def block_bookings(random: Random) -> Tables:
    """Hotel rooms by arrival, with no booking number, where a party's equal rows cancel as one."""
    size = 9000
    rooms = np.where(random.random(size) < 0.12, random.integers(4, 20, size), 1)
    party = np.repeat(np.arange(size), rooms)[:size]
    lead, asks = random.gamma(1.3, 60, size).astype(int), random.poisson(0.6, size)
    arrival = _dates(random.integers(365, size=size))[party]
    gone = random.random(size) < expit(lead / 110 - 0.7 * asks - 2.3)
    double = random.random(size) < 0.75
    columns = (
        arrival.dayofyear,
        arrival.strftime("%B"),
        lead[party],
        random.geometric(0.35, size)[party],
        1 + double,
        (random.lognormal(4.5, 0.3, size)[party] + 15 * double).round(2),
        _with_missing(random, _popular(random, 40, size) + 1, 0.15).to_numpy()[party],
        asks[party],
    )
    frame = _table(random, np.where(gone, 3, -5)[party], *columns)
    return _sorted(_cut_between(frame, party, 3000), "f0")


def herd_lactations(random: Random) -> Tables:
    """Milk tests by ear tags that run in blocks, in herds infected or not. New herds come next."""
    size = 12_500
    herd, x = _runs(random, 50, size), random.normal(size=(2, size))
    count = herd[-1] + 1
    infected, farm = random.random(count) < 0.25, random.normal(size=(3, count))[:, herd]
    first = 1000 * random.choice(np.arange(100_000, 900_000), count, replace=False)
    columns = (
        first[herd] + 2 * _steps(herd) + random.integers(2, size=size),
        random.geometric(0.35, size),
        random.integers(5, 330, size),
        (29 + 3 * farm[0] - 4 * x[0]).round(1),
        random.normal(4.1 + 0.2 * farm[1], 0.4).round(2),
        np.exp(4.5 + x[1]).round(),
        np.exp(5.2 + 0.3 * farm[2]).round(),
    )
    logits = np.where(infected, -0.7, -5.5)[herd] + 0.7 * x[0] + 0.9 * x[1]
    return _sorted(_cut_between(_table(random, logits, *columns), herd, 4800), "f0")


INDEPENDENT: list[Family] = [
    *(birth_register, customs_entries, pipe_inventory),
    *(student_intake, expense_ledger, phishing_links),
]
DEPENDENT: list[Family] = [
    *(lagged_bills, mule_transfers, temporary_reviewers),
    *(payer_rules, block_bookings, herd_lactations),
]
