"""More families for `benchmarks.splits`, with false clocks and IDs, or well hidden true ones."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.families import (
    ALL,
    ROWS,
    Family,
    Random,
    Tables,
    _codes,
    _cut,
    _shuffled,
    _table,
)
from benchmarks.realistic_families import _hashes, _popular, _runs, _sorted, _with_missing


def gene_variants(random: Random) -> Tables:
    """Variants of one fixed gene panel, sorted by a position that climbs in bursts like a clock."""
    gene, effect = _popular(random, 60, ALL), random.choice(3, ALL, p=[0.35, 0.55, 0.1])
    chromosome, start = random.integers(1, 23, 60), random.integers(10**6, 2 * 10**8, 60)
    offset, conserved = random.integers(40_000, size=ALL), random.normal(size=ALL)
    domain = abs(offset - random.integers(40_000, size=60)[gene]) < 5000
    logits = random.normal(-4.4, 0.8, 60)[gene] + 1.3 * effect + 1.3 * conserved + domain
    columns = (
        [f"chr{n}" for n in chromosome[gene]],
        start[gene] + offset,
        _with_missing(random, [f"rs{n}" for n in random.choice(10**9, ALL, replace=False)], 0.3),
        np.array(["synonymous", "missense", "nonsense"])[effect],
        conserved.round(3),
    )
    return _sorted(_cut(_table(random, logits, *columns)), "f0", "f1")


def ranked_leads(random: Random) -> Tables:
    """Sales leads listed by their rank in a fixed market, which looks like a counter with gaps."""
    rank, x = 1 + random.choice(9000, ALL, replace=False), random.normal(size=ALL)
    share = (100 * np.log1p(rank / 50) / np.log1p(180)).round(3)
    staff = np.ceil(40_000 / rank**0.7 * random.lognormal(0, 0.6, ALL))
    demo, sector = random.random(ALL) < 0.15, _popular(random, 25, ALL)
    logits = 4.4 - 0.95 * np.log(rank + 20) + 1.8 * demo + x
    sites = [f"{name[:9]}.example" for name in _hashes(random, np.arange(ALL))]
    columns = rank, sites, share, _with_missing(random, staff, 0.2), 5110 + 13 * sector, demo
    return _sorted(_cut(_table(random, logits, *columns, random.poisson(np.exp(1.5 + x)))), "f0")


def weighted_survey(random: Random) -> Tables:
    """One answer sheet a person, filed by a sampling weight that everyone in a stratum shares."""
    region, band, sex = (random.integers(n, size=ALL) for n in (16, 6, 2))
    weight = random.lognormal(7.5, 0.3, (16, 6, 2)).round(4)[region, band, sex]
    mood = random.normal(size=ALL)
    answers = np.clip((3 + mood + random.normal(0, 0.8, (7, ALL))).round(), 1, 5).astype(int)
    answers[random.random((7, ALL)) < 0.03] = -9
    took = [f"00:{s // 60:02}:{s % 60:02}" for s in random.integers(180, 1500, ALL)]
    school = 2020 - 9 * band - random.integers(9, size=ALL)
    logits = random.normal(-4.2, 0.4, 16)[region] + 0.4 * band - 1.7 * mood
    columns = weight, 100 * (region + 1) + 10 * band + sex, school, took
    return _sorted(_cut(_table(random, logits, *columns, *answers)), "f0")


def standing_lanes(random: Random) -> Tables:
    """Parcels between standing depots, by a barcode whose prefix is the depot they leave from."""
    origin, target = _popular(random, 30, ALL), _popular(random, 30, ALL)
    place, slot = random.uniform(0, 900, (2, 30)), random.integers(6, 22, ALL)
    distance = (12 + np.hypot(*(place[:, origin] - place[:, target]))).round(2)
    depots, kilos = 1000 + random.choice(9000, 30, replace=False), random.lognormal(1, 0.9, ALL)
    barcode = depots[origin] * 10**9 + random.choice(10**9, ALL, replace=False)
    logits = random.normal(-5.6, 0.8, 30)[origin] + random.normal(0, 0.6, 30)[target]
    logits += distance / 350 + 2 * (slot > 17) + 0.9 * np.log(kilos)
    lanes = [f"D{a}-D{b}" for a, b in zip(depots[origin], depots[target], strict=True)]
    columns = barcode, lanes, depots[target], distance, 100 * slot + 30, kilos.round(2)
    return _sorted(_cut(_table(random, logits, *columns)), "f0")


def double_entries(random: Random) -> Tables:
    """Each audited transfer is booked twice, with opposite signs and the two accounts swapped."""
    count, entry = ALL // 2, np.arange(ALL)
    transfer, side = np.divmod(entry, 2)
    accounts = 40_000 + 10 * random.integers(80, size=(2, count))
    amount, manual = random.lognormal(7, 1.3, count).round(2), random.random(count) < 0.3
    wrong = random.random(count) < expit(0.6 * np.log(amount) + 1.3 * manual - 7.3)
    memos = [f"Transfer ref {name[:7]}" for name in _hashes(random, transfer)]
    columns = (
        accounts[side, transfer],
        accounts[1 - side, transfer],
        amount[transfer] * (1 - 2 * side),
        _with_missing(random, memos, 0.1),
        np.where(manual, "MAN", "AUTO")[transfer],
    )
    tables = _cut(_table(random, np.where(wrong, 9, -9)[transfer], *columns))
    return _sorted(tables, "f0", "f2")


def soil_cores(random: Random) -> Tables:
    """Cores along short transects, with grid coordinates but no site, and new sites come next."""
    site = _runs(random, 22)
    count, step = site[-1] + 1, pd.Series(site).groupby(site).cumcount().to_numpy()
    angle, x = random.uniform(0, 2 * np.pi, count)[site], random.normal(size=(2, ALL))
    place = random.uniform(0, 90_000, (2, count))[:, site]
    place += 15 * step * np.array([np.cos(angle), np.sin(angle)]) + random.normal(0, 3, (2, ALL))
    logits = random.normal(-3.6, 2.4, count)[site] + random.normal(0, 0.04, count)[site] * step
    columns = (
        (410_000 + place[0]).round().astype(int),
        (5_620_000 + place[1]).round().astype(int),
        random.choice([10, 30, 60], ALL),
        (6.5 - 0.6 * x[0]).round(1),
        _with_missing(random, np.exp(1 + 0.4 * x[1]).round(2), 0.15),
    )
    frame = _table(random, logits + 0.9 * x[0], *columns)
    return _shuffled(random, _cut(frame, int(np.searchsorted(site, site[ROWS]))))


def broken_builds(random: Random) -> Tables:
    """Test runs filed by suite, where versions are the only clock and suites break for a while."""
    build = np.sort(np.r_[random.integers(120, size=ROWS), random.integers(120, 150, ALL - ROWS)])
    suite, x = random.integers(12, size=ALL), random.normal(size=ALL)
    spell = build // 3
    regressed = random.permuted(np.tile(np.arange(5) == 0, (10, 1)), axis=1).ravel()
    touched = random.permuted(np.tile(np.arange(12) < 5, (50, 1)), axis=1)
    broken = regressed[spell] & touched[spell, suite]
    versions = [f"v{1 + n // 60}.{n // 5 % 12}.{n % 5}" for n in build]
    columns = (
        [f"tests/{name.lower()}" for name in _codes(suite)],
        versions,
        random.choice(["linux", "macos", "windows"], ALL),
        np.exp(4 + 0.5 * x).round(1),
        random.geometric(0.1, ALL),
    )
    tables = _cut(_table(random, 5 * broken + 0.6 * x - 4, *columns))
    return _sorted(_shuffled(random, tables), "f0")


def market_days(random: Random) -> Tables:
    """Shares that fall together, listed by ticker, with ISO weeks, weekdays and daily indices."""
    day, ticker = np.divmod(np.arange(ALL), 20)
    count, x = ALL // 20, random.normal(size=(2, ALL))
    when = pd.bdate_range("2022-03-01", periods=count)[day]
    fear = random.lognormal(3, 0.25, count).round(2)
    index = (4000 + np.cumsum(random.normal(0, 35, count))).round(2)
    logits = random.normal(-3.5, 2.3, count)[day] + random.normal(0, 0.3, 20)[ticker] + 0.8 * x[0]
    columns = (
        _codes(ticker),
        when.strftime("%G-W%V"),
        when.dayofweek + 1,
        fear[day],
        index[day],
        (0.02 * np.exp(0.3 * x[0])).round(4),
        np.exp(13 + x[1]).astype(int),
    )
    return _sorted(_cut(_table(random, logits, *columns)), "f0", "f1", "f2")


INDEPENDENT: list[Family] = [gene_variants, ranked_leads, weighted_survey, standing_lanes]
DEPENDENT: list[Family] = [double_entries, soil_cores, broken_builds, market_days]
