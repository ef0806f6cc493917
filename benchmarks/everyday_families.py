"""More families for `benchmarks.splits`, of many sizes and prevalences."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from benchmarks.families import Family, Random, Tables, _codes, _cut, _dates, _table
from benchmarks.realistic_families import _hashes, _popular, _runs, _sorted, _with_missing


def _times(random: Random, span: float, rows: int, later: int) -> NDArray[np.float64]:
    """Days in order: `rows` within the span, and `later` in the tenth of a span that follows."""
    return np.sort(np.r_[random.uniform(0, span, rows), random.uniform(span, 1.1 * span, later)])


def _steps(group: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each row's place within its group, for groups in order."""
    return np.arange(len(group)) - np.searchsorted(group, group)


def _cut_between(frame: pd.DataFrame, group: NDArray[np.int64], rows: int) -> Tables:
    return _cut(frame, int(np.searchsorted(group, group[rows])))


def staff_roster(random: Random) -> Tables:
    """1,500 employees by surname, with birth and hire dates, and staff numbers given on hiring."""
    size = 4500
    tenure = random.gamma(2, 3.5, size)
    age, level = 20 + tenure + random.gamma(2, 4, size), random.integers(1, 6, size)
    overtime, mood = random.random(size) < 0.28, random.integers(1, 5, size)
    logits = 1.2 - tenure / 8 - (age - 35) / 25 + 2 * overtime - 0.9 * mood - 0.3 * level
    syllables = random.choice(["an", "ber", "co", "dal", "er", "kin", "mo", "son", "ti"], (size, 3))
    columns = (
        ["".join(each).title() for each in syllables],
        1001 + np.argsort(np.argsort(-tenure)),
        _dates(-np.round(365.25 * age)).strftime("%m/%d/%Y"),
        _dates(-np.round(365.25 * tenure)).strftime("%m/%d/%Y"),
        (24_000 * 1.3**level * random.lognormal(0.01 * tenure, 0.1)).round(-2),
        np.where(overtime, "Yes", "No"),
    )
    return _sorted(_cut(_table(random, logits, *columns, level, mood), 1500), "f0")


def lapsed_donors(random: Random) -> Tables:
    """One appeal to 12,000 donors, latest gift first, with dates of the first and the last gift."""
    size = 18_000
    recency, gifts = random.geometric(1 / 420, size), random.geometric(0.2, size)
    first = recency + random.gamma(gifts - 1, 150).round()
    usual = random.choice([5, 10, 15, 20, 25, 50, 100], size)
    logits = 1.4 * np.log(gifts) - 0.8 * np.log(recency + 20) - usual / 60 - 0.4
    columns = (
        300_000 + random.choice(600_000, size, replace=False),
        _dates(-first).strftime("%Y-%m-%d"),
        _dates(-recency).strftime("%Y-%m-%d"),
        gifts,
        usual * gifts,
        _codes(_popular(random, 48, size)),
    )
    return _sorted(_cut(_table(random, logits, *columns), 12_000), "f2", ascending=False)


def triage_desk(random: Random) -> Tables:
    """9,000 numbered emergency visits as they arrived, with rostered nurses and steady risks."""
    size = 13_000
    days, ill = _times(random, 180, 9000, 4000), random.normal(size=size)
    age, ambulance = random.integers(16, 96, size), random.random(size) < expit(ill - 1.5)
    nurse = random.integers(24, size=600)[(3 * days).astype(int)]
    pressures = zip(
        random.normal(126 - 10 * ill, 12).astype(int), random.integers(55, 95, size), strict=True
    )
    columns = (
        [f"ED{230_000 + n}" for n in range(size)],
        _dates(days).strftime("%Y-%m-%d %H:%M"),
        _codes(nurse),
        age,
        random.normal(84 + 12 * ill, 8).round(),
        [f"{high}/{low}" for high, low in pressures],
        _with_missing(random, np.minimum(random.normal(96 - 2 * ill, 1.3).round(), 100), 0.07),
        ambulance,
    )
    return _cut(_table(random, 1.8 * ill + (age - 55) / 25 - 4.3, *columns), 9000)


def stacked_clinics(random: Random) -> Tables:
    """Five standing clinics' screenings stacked, each with its own row numbers and lab units."""
    size = 6500
    clinic = random.choice(5, size, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    x, age = random.normal(size=(2, size)), random.integers(25, 80, size)
    logits = np.array([-3.4, -2.6, -3.1, -2.1, -3])[clinic] + 1.5 * x[0] + 0.7 * x[1]
    glucose = np.where(clinic % 2, (5.6 + 0.8 * x[0]).round(1), (101 + 14 * x[0]).round())
    mass = _with_missing(random, (27 + 4 * x[1]).round(1), np.where(clinic == 2, 1, 0.04))
    columns = np.zeros(size, int), _codes(clinic), age, glucose, mass, random.poisson(1.5, size)
    table, later = _cut(_table(random, logits + (age - 50) / 25, *columns), 2500)
    table, later = (each.assign(f0=each.groupby("f1").cumcount() + 1) for each in (table, later))
    return _sorted((table, later), "f1", "f0")


def dummy_policies(random: Random) -> Tables:
    """16,000 motor policies as banded, one-hot columns, so that many rows are equal by chance."""
    size = 24_000
    band, car, area = (_popular(random, levels, size) for levels in (6, 7, 5))
    exposure = np.where(random.random(size) < 0.65, 12, random.integers(1, 12, size)) / 12
    earlier = random.poisson(0.3, size)
    logits = np.array([-4, -4.3, -3.6, -3, -2.4, -1.6])[band] + random.normal(0, 0.6, 7)[car]
    logits += 0.2 * area + 1.1 * earlier + np.log(exposure) - 0.4
    dummies = [(each == n).astype(int) for each in (band, car, area) for n in range(each.max() + 1)]
    return _cut(_table(random, logits, exposure.round(3), earlier, *dummies), 16_000)


def scanned_binaries(random: Random) -> Tables:
    """7,000 files drawn from one archive, by hash, with link times that are often zero or fake."""
    size = 11_000
    bad, kind = random.random(size) < 0.09, random.random(size)
    linked = 1_670_000_000 - random.gamma(2, 5e7, size).astype(int)
    linked = np.where(kind < 0.04 + 0.1 * bad, 0, np.where(kind > 0.95, 708_992_537, linked))
    faked = random.random(size) < 0.02 + 0.2 * bad
    linked = np.where(faked, random.integers(2**32, size=size), linked)
    columns = (
        _hashes(random, np.arange(size)),
        linked,
        512 * np.ceil(random.lognormal(6 - 0.5 * bad, 1.4)).astype(int),
        np.minimum(random.normal(5.9 + 0.9 * bad, 0.7), 7.999).round(3),
        random.negative_binomial(2, np.where(bad, 0.05, 0.02)),
        random.choice([4_194_304, 268_435_456, 5_368_709_120], size),
        random.random(size) < np.where(bad, 0.1, 0.55),
    )
    return _sorted(_cut(_table(random, np.where(bad, 9, -9), *columns), 7000), "f0")


def company_filings(random: Random) -> Tables:
    """One filing each of 20,000 firms, by a register number that follows the founding date."""
    size = 32_000
    age, x = random.gamma(1.6, 9, size), random.normal(size=(3, size))
    sector, assets = _popular(random, 85, size), random.lognormal(13, 1.6, size)
    logits = random.normal(-6.2, 0.5, 85)[sector] + 1.6 * np.exp(-age / 5) + 1.6 * x[0] - 1.1 * x[1]
    columns = (
        2_000_000 + 29 * np.argsort(np.argsort(-age)) + random.integers(29, size=size),
        _dates(-np.round(365.25 * age)).strftime("%Y%m%d").astype(int),
        1100 + 97 * sector,
        assets.round(),
        (assets * expit(x[0])).round(),
        expit(x[0]).round(4),
        (0.04 + 0.08 * x[1]).round(4),
        _with_missing(random, np.exp(0.3 + 0.6 * x[2]).round(3), 0.12),
    )
    return _sorted(_cut(_table(random, logits, *columns), 20_000), "f0")


def negative_days(random: Random) -> Tables:
    """10,000 numbered applications whose dates are days before applying, with a huge sentinel."""
    size = 15_000
    born, x = random.integers(7500, 25_000, size), random.normal(size=(2, size))
    employed = ((born - 6500) * random.beta(1, 4, size)).astype(int)
    credit = 4500 * random.negative_binomial(3, 0.025, size) + 45_000
    logits = 0.9 * x[0] + 0.8 * x[1] - born / 9000 - employed / 3500 - 0.9
    columns = (
        100_002 + np.cumsum(random.geometric(0.85, size)),
        -born,
        np.where(born > 22_000, 365_243, -employed),
        -random.integers(6000, size=size),
        -(born * random.beta(2, 4, size)).round(),
        credit,
        (credit / random.choice([10, 20, 30], size)).round(1),
        expit(-x[0]).round(6),
        _with_missing(random, expit(-x[1]).round(6), 0.3),
    )
    return _cut(_table(random, logits, *columns), 10_000)


def sales_calls(random: Random) -> Tables:
    """4,500 calls listed by standing agent, longest first, with talk time as text and seconds."""
    size = 8000
    agent, talked = _popular(random, 40, size), random.lognormal(5.2, 0.85, size).astype(int)
    tries, known = random.geometric(0.4, size), random.random(size) < 0.12
    logits = 1.9 * np.log(talked + 1) - 0.2 * tries + 1.8 * known
    columns = (
        4100 + agent,
        talked,
        [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in talked],
        tries,
        np.where(known, random.integers(1, 28, size), 999),
        random.choice(["admin.", "blue-collar", "retired", "services", "unknown"], size),
        [f"${n:,.2f}" for n in random.lognormal(6.5, 1.4, size)],
    )
    frame = _table(random, logits + random.normal(-12.7, 0.5, 40)[agent], *columns)
    return _sorted(_cut(frame, 4500), "f0", "f1", ascending=False)


def wafer_probes(random: Random) -> Tables:
    """1,200 stamped wafers with 45 readings, some constant, some wandering to no effect."""
    size = 4200
    days, x = _times(random, 90, 1200, 3000), random.normal(size=(40, size))
    logits = 2 * x[0] + 1.3 * abs(x[1]) - 0.9 * x[2] - 5
    readings = (random.lognormal(3, 2, (40, 1)) * (1 + 0.03 * x)).round(5)
    room = 21 + np.sin(days / 9) + random.normal(0, 0.2, size)
    damp = 45 + 3 * np.cos(2 * np.pi * days) + random.normal(0, 1, size)
    columns = (
        _dates(days).strftime("%d/%m/%Y %H:%M:%S"),
        *readings[:30],
        *(_with_missing(random, each, 0.5) for each in readings[30:]),
        room.round(2),
        damp.round(1),
        *(np.full(size, value) for value in (0.0, 100.0, 0.0)),
    )
    return _cut(_table(random, logits, *columns), 1200)


def standing_debtors(random: Random) -> Tables:
    """3,000 invoices by account, from 70 standing buyers whose paying habits never change."""
    size = 6000
    days, buyer = _times(random, 730, 3000, 3000) // 1, random.integers(70, size=size)
    terms, amount = random.choice([14, 30, 60], 70)[buyer], random.lognormal(7, 0.9, size)
    disputed = random.random(size) < 0.14
    logits = random.normal(-2.7, 1.1, 70)[buyer] + 2.6 * disputed + 0.8 * (np.log(amount) - 7)
    columns = (
        [f"INV-{10_000 + n}" for n in range(size)],
        _codes(buyer),
        _dates(days).strftime("%d.%m.%Y"),
        _dates(days + terms).strftime("%d.%m.%Y"),
        5000 * random.integers(2, 40, 70)[buyer],
        amount.round(2),
        np.where(disputed, "X", "-"),
    )
    return _sorted(_cut(_table(random, logits, *columns), 3000), "f1", "f0")


def player_snapshot(random: Random) -> Tables:
    """14,000 players on a leaderboard, with install times in milliseconds and skewed counts."""
    size = 21_000
    age, keen = random.uniform(7, 700, size), random.normal(size=size)
    sessions = 1 + random.poisson(age**0.7 * np.exp(keen - 0.5))
    points, phone = (sessions * random.lognormal(6, 0.4, size)).astype(int), random.random(size)
    columns = (
        _hashes(random, np.arange(size)),
        (1.7e12 - 86_400_000 * age).astype(np.int64),
        sessions,
        points,
        np.sqrt(points / 150).astype(int),
        random.poisson(np.exp(keen)),
        np.where(phone < 0.35, "ios", "android"),
    )
    logits = 1.8 * keen + 1.1 * (phone < 0.35) - age / 600 - 5
    return _sorted(_cut(_table(random, logits, *columns), 14_000), "f3", ascending=False)


def turning_fraud(random: Random) -> Tables:
    """20,000 payments as principal components and seconds, while fraud slowly circles round."""
    size = 28_000
    days = np.sort(np.r_[random.uniform(0, 120, 20_000), random.uniform(120, 150, 8000)])
    fraud, x = random.random(size) < 0.025, random.normal(size=(10, size))
    turn = days / 15 + random.uniform(0, 2 * np.pi)
    x[:2] += 3.4 * fraud * np.array([np.cos(turn), np.sin(turn)])
    x[2] -= 0.7 * fraud
    columns = (86_400 * days).round(), *x.round(5), random.lognormal(3.3, 1.3, size).round(2)
    return _cut(_table(random, np.where(fraud, 9, -9), *columns), 20_000)


def fading_signal(random: Random) -> Tables:
    """6,000 sign-ups by e-mail, dated in words, as abusers gradually learn to look like others."""
    size = 10_000
    days, abuse = _times(random, 540, 6000, 4000), random.random(size) < 0.08
    tell = abuse * (0.2 + 0.8 * expit((370 - days) / 50))
    domains = np.array(["mail", "post", "inbox", "web", "net"])[_popular(random, 5, size)]
    names = _hashes(random, np.arange(size))
    columns = (
        [f"{name[:8]}@{domain}.example" for name, domain in zip(names, domains, strict=True)],
        _dates(days).strftime("%B %d, %Y"),
        random.lognormal(4 - 1.5 * tell, 0.6).round(1),
        random.poisson(45 * np.exp(-tell) * random.lognormal(0, 0.5, size)),
        random.random(size) < 0.06 + 0.5 * tell,
        random.poisson(0.4 + 0.5 * abuse),
    )
    return _sorted(_cut(_table(random, np.where(abuse, 9, -9), *columns), 6000), "f0")


def drive_fleet(random: Random) -> Tables:
    """Weekly health reports of one fleet of disks, marked for eight weeks before they fail."""
    count = 520
    week, disk = np.divmod(np.arange(48 * count), count)
    fails = random.geometric(1 / 130, count)
    alive = week < fails[disk]
    week, disk = week[alive], disk[alive]
    doomed, size = fails[disk] - week <= 8, len(disk)
    hours = random.integers(2000, 40_000, count)[disk] + 168 * week
    columns = (
        _dates(7 * week).strftime("%Y-%m-%d"),
        [f"Z{name[:7].upper()}" for name in _hashes(random, disk)],
        random.choice([4000, 8000, 12_000], count)[disk],
        hours,
        random.integers(3, 400, count)[disk] + week // 15,
        (random.normal(32, 4, count)[disk] + random.normal(0, 0.7, size)).round(),
        random.poisson(0.3 + 0.9 * doomed),
    )
    return _cut(_table(random, np.where(doomed, 9, -9), *columns), int((week < 32).sum()))


def ward_hours(random: Random) -> Tables:
    """Hourly charts of stays joined end to end, with no ID but an hour that starts again at one."""
    size = 18_000
    stay = _runs(random, 32, size)
    count, hour = stay[-1] + 1, _steps(stay)
    base, septic = random.normal(size=(3, count)), random.random(count) < 0.12
    marked = septic[stay] & (np.bincount(stay)[stay] - hour <= 16)
    x = base[:, stay] + random.normal(0, 0.35, (3, size)) + 0.6 * marked
    columns = (
        _with_missing(random, (84 + 13 * x[0]).round(), 0.1),
        _with_missing(random, (36.9 + 0.6 * x[1]).round(1), 0.6),
        _with_missing(random, (82 - 11 * x[2]).round(), 0.12),
        random.uniform(18, 90, count).round(2)[stay],
        random.integers(2, size=count)[stay],
        -random.exponential(40, count).round(2)[stay],
        hour + 1,
    )
    return _cut_between(_table(random, np.where(marked, 9, -9), *columns), stay, 12_000)


def overlapping_exports(random: Random) -> Tables:
    """Three pulls of support cases appended, most cases being in several with a later age."""
    size = 5400
    x, queue = random.normal(size=(2, size)), _popular(random, 14, size)
    columns = (
        _codes(queue),
        random.lognormal(4 + 0.6 * x[0], 0.4).round(1),
        random.poisson(np.exp(1 + 0.4 * x[1])),
        random.lognormal(6, 0.8, size).astype(int),
        random.lognormal(8, 1.2, size).round(2),
        random.integers(1, 120, size),
    )
    cases, later = _cut(_table(random, 0.9 * x[0] + 0.7 * x[1] - 2.8, *columns), 1400)
    pulls = [
        cases.assign(f5=cases["f5"] + 7 * n).sample(frac=0.8, random_state=random) for n in range(3)
    ]
    return pd.concat(pulls, ignore_index=True), later


def analogue_series(random: Random) -> Tables:
    """2,200 compounds as fingerprint bits, in series of close analogues. New series come next."""
    size = 5200
    series = _runs(random, 16, size)
    count = series[-1] + 1
    bits = (random.random((48, count)) < 0.25)[:, series] ^ (random.random((48, size)) < 0.03)
    mass = random.normal(380, 60, count)[series] + random.normal(0, 14, size)
    greasy = random.normal(3, 1, count)[series] + random.normal(0, 0.3, size)
    logits = random.normal(-4, 3, count)[series] + 0.8 * (greasy - 3) + bits[0]
    names = [f"CPD-{n:07}" for n in random.choice(10**7, size, replace=False)]
    frame = _table(random, logits, names, mass.round(2), greasy.round(2), *bits.astype(int))
    return _sorted(_cut_between(frame, series, 2200), "f0")


def cutting_inserts(random: Random) -> Tables:
    """Parts from four lathes in time order, with counts since a tool change. Some tools are bad."""
    size = 13_000
    days, lathe = _times(random, 60, 8000, 5000), random.integers(4, size=size)
    tool, used = np.zeros(size, int), np.zeros(size, int)
    for n in range(4):
        runs = _runs(random, 55, int((lathe == n).sum()))
        tool[lathe == n], used[lathe == n] = 4 * runs + n, _steps(runs)
    count, x = tool.max() + 1, random.normal(size=size)
    logits = np.where(random.random(count) < 0.12, 0.6, -5)[tool] + used / 120 + 0.7 * x
    columns = (
        _dates(days),
        [f"CNC-{n + 1}" for n in lathe],
        used + 1,
        random.normal(0, 0.05, count).round(3)[tool],
        (40 + 3 * x + used / 25).round(1),
        random.normal(1800, 12, size).round(),
    )
    return _cut(_table(random, logits, *columns), 8000)


def family_plans(random: Random) -> Tables:
    """Phone lines by age of user, whose whole account leaves at once. New accounts come next."""
    size = 9000
    account = _runs(random, 3.6, size)
    count, lines = account[-1] + 1, np.bincount(account)
    held, complaints = random.integers(30, 3000, count), random.poisson(0.7, count)
    leaves = random.random(count) < expit(0.7 * complaints - held / 1500 - 1.5)
    columns = (
        7_700_000_000 + random.choice(10**8, size, replace=False),
        50_000_000 + random.choice(10**7, count, replace=False)[account],
        _dates(-held[account]).strftime("%Y-%m-%d"),
        (28 * lines * random.lognormal(0, 0.2, count)).round(2)[account],
        complaints[account],
        random.integers(12, 80, size),
        random.lognormal(1.5, 1, size).round(2),
    )
    frame = _table(random, np.where(leaves, 3, -5)[account], *columns)
    return _sorted(_cut_between(frame, account, 5000), "f5")


def weekly_coupons(random: Random) -> Tables:
    """Shuffled mailings with a year and week, where each offer has a new code and its own pull."""
    size = 16_000
    week = np.r_[random.integers(70, size=11_000), random.integers(70, 90, 5000)]
    offer, x = 3 * week + random.integers(3, size=size), random.normal(size=size)
    when = _dates(7 * week + 1).isocalendar()
    columns = (
        when["year"].to_numpy(int),
        when["week"].to_numpy(int),
        [f"SAVE{name[:5].upper()}" for name in _hashes(random, offer)],
        random.choice([5, 10, 15, 20], 270)[offer],
        random.choice(["email", "sms", "push"], size),
        np.exp(4 + 0.7 * x).round(2),
        random.geometric(1 / 45, size),
    )
    logits = random.normal(-3.8, 1.9, 270)[offer] + 0.6 * x
    return _cut(_table(random, logits, *columns), 11_000)


def relisted_cars(random: Random) -> Tables:
    """1,100 adverts by price, where a car returns with a new number, a few miles and a discount."""
    size = 4100
    car = _runs(random, 3.5, size)
    count, again = car[-1] + 1, _steps(car)
    age, cheap = random.integers(1, 16, count), random.normal(size=count)
    miles = (age * random.lognormal(9.2, 0.35, count)).astype(int)[car] + 40 * again
    price = (32_000 * 0.88**age * np.exp(-0.2 * cheap))[car] * 0.98**again
    clocked = random.random(count) < expit(0.8 * cheap + age / 10 - 2.7)
    columns = (
        81_000_000 + random.choice(10**6, size, replace=False),
        _codes(_popular(random, 45, count)[car]),
        2023 - age[car],
        miles,
        price.round(-1),
        10_000 + 53 * random.integers(1500, size=count)[car],
        random.integers(3, 25, size),
    )
    frame = _table(random, np.where(clocked, 7, -7)[car], *columns)
    return _sorted(_cut_between(frame, car, 1100), "f4")


def empty_shelves(random: Random) -> Tables:
    """Weekly rows of the same items and stores, by item, where a supply gap lasts a few weeks."""
    week, rest = np.divmod(np.arange(75 * 240), 240)
    item, store = np.divmod(rest, 6)
    size, short = len(week), np.zeros((75, 40), bool)
    short[0] = random.random(40) < 0.09
    for n in range(1, 75):
        short[n] = random.random(40) < np.where(short[n - 1], 0.72, 0.028)
    demand, cover = random.lognormal(3, 0.6, 40), random.normal(size=size)
    columns = (
        4_006_000_000_000 + random.choice(10**8, 40, replace=False)[item],
        101 + store,
        _dates(7 * week).strftime("%m/%d/%y"),
        random.poisson(demand[item]),
        (9 * np.exp(0.4 * cover)).round(1),
        (random.integers(1, 20, 40) - 0.01)[item],
    )
    logits = np.where(short[week, item], 1.8, -4.6) - 0.7 * cover
    return _sorted(_cut(_table(random, logits, *columns), 60 * 240), "f0", "f1")


def captured_bursts(random: Random) -> Tables:
    """18,000 flows in capture order with no clock or address, and attacks that come in bursts."""
    size = 27_000
    spell = _runs(random, 70, size)
    count, x = spell[-1] + 1, random.normal(size=(5, size))
    attack = (random.random(count) < 0.09)[spell] & (random.random(size) < 0.6)
    tools = random.normal(size=(5, count)) + np.array([[-0.7], [0], [0.6], [0], [0]])
    x = np.where(attack, tools[:, spell] + 0.06 * x, x)
    columns = (
        np.exp(11 + 2 * x[0]).astype(int),
        np.ceil(np.exp(2 + x[1])).astype(int),
        np.exp(7 + 1.5 * x[2]).astype(int),
        np.exp(5 + 0.7 * x[3]).round(2),
        np.exp(8 + 1.5 * x[4]).round(1),
        random.choice([6, 17], size, p=[0.85, 0.15]),
    )
    return _cut_between(_table(random, np.where(attack, 9, -9), *columns), spell, 18_000)


INDEPENDENT: list[Family] = [
    *(staff_roster, lapsed_donors, triage_desk, stacked_clinics, dummy_policies, scanned_binaries),
    *(company_filings, negative_days, sales_calls, wafer_probes, standing_debtors, player_snapshot),
]
DEPENDENT: list[Family] = [
    *(turning_fraud, fading_signal, drive_fleet, ward_hours, overlapping_exports, analogue_series),
    *(cutting_inserts, family_plans, weekly_coupons, relisted_cars, empty_shelves, captured_bursts),
]
