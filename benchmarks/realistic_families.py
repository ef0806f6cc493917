"""More families for `benchmarks.splits`, in the forms that real teams' tables come in.

They have missing values, dates as text or in parts, hashed or absent IDs, and free text.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from benchmarks.families import (
    ALL,
    ROWS,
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

VOCABULARY = """account offer meeting invoice please today free report update your team order click
price review thanks urgent delivery project winner call payment week attached confirm new prize
schedule bank lunch notes verify discount draft cash reply photos limited agenda gift"""
WORDS = np.array(VOCABULARY.split())


def _hashes(random: Random, numbers: NDArray[np.int64]) -> NDArray[np.str_]:
    return np.array([f"{n:015x}" for n in random.integers(2**60, size=numbers.max() + 1)])[numbers]


def _popular(random: Random, levels: int, size: int) -> NDArray[np.int64]:
    """Levels of which a few take most rows."""
    share = 1 / np.arange(2, levels + 2)
    return random.choice(levels, size, p=share / share.sum())


def _with_missing(
    random: Random, values: ArrayLike, share: float | NDArray[np.float64] | NDArray[np.bool]
) -> pd.Series:
    column = pd.Series(values)
    return column.mask(random.random(len(column)) < share)


def _runs(random: Random, mean: float, size: int = ALL) -> NDArray[np.int64]:
    """Group numbers in order, for groups of uneven size."""
    lengths = 1 + random.poisson(random.gamma(3, (mean - 1) / 3, size))
    return np.repeat(np.arange(size), lengths)[:size]


def _sorted(tables: Tables, *by: str, ascending: bool = True) -> Tables:
    return tables[0].sort_values(list(by), ascending=ascending), tables[1]


def card_issuers(random: Random) -> Tables:
    """Rare fraud in 30,000 payments with unique hashes, six-digit issuers and card expiry dates."""
    size = 45_000
    issuer, abroad = _popular(random, 300, size), random.random(size) < 0.12
    amount, score = random.lognormal(3.5, 1.1, size).round(2), random.normal(size=size)
    logits = random.normal(-8.6, 0.9, 300)[issuer] + 0.6 * np.log(amount) + 1.7 * (abroad + score)
    prefix = 400_000 + random.choice(160_000, 300, replace=False)[issuer]
    expiry = _dates(random.integers(365, 1825, size)).strftime("%m/%y")
    columns = _hashes(random, np.arange(size)), prefix, expiry, amount, abroad
    return _cut(_table(random, logits, *columns, _with_missing(random, score, 0.1)), 30_000)


def late_reports(random: Random) -> Tables:
    """Claims filed by adjuster, with two dates as text and a delay that predicts in every year."""
    loss, delay = random.integers(900, size=ALL), random.geometric(1 / 14, ALL)
    adjuster, amount = random.integers(45, size=ALL), random.lognormal(7.5, 1, ALL).round(-1)
    witness = random.random(ALL) < 0.4
    logits = delay / 12 + np.log(amount) - 1.5 * witness - 11.3
    numbers = [f"CLM-{n}" for n in 100_000 + random.choice(900_000, ALL, replace=False)]
    dates = [_dates(day).strftime("%d/%m/%Y") for day in (loss, loss + delay)]
    seen = pd.Series("Y", range(ALL)).where(witness)
    frame = _table(random, logits, numbers, *dates, delay, _codes(adjuster), amount, seen)
    return _sorted(_cut(frame), "f4", "f0")


def lifetime_totals(random: Random) -> Tables:
    """One snapshot of subscribers, by phone number, whose tenure and totals all rise together."""
    tenure, plan = random.integers(1, 2200, ALL), random.integers(6, size=ALL)
    fee, calls = np.array([19.9, 24.9, 39.9, 49.9, 69.9, 99.9])[plan], random.poisson(1.2, ALL)
    billed = (fee * tenure / 30).round(2)
    minutes = (tenure * random.lognormal(2.5, 0.15, ALL)).astype(int)
    logits = 3.5 * np.exp(-tenure / 300) + 0.8 * calls + fee / 60 - 5.3
    phone = 2_010_000_000 + random.choice(90_000_000, ALL, replace=False)
    columns = phone, tenure, fee, _with_missing(random, billed, tenure < 30), minutes, calls
    return _sorted(_cut(_table(random, logits, *columns)), "f0")


def admissions(random: Random) -> Tables:
    """One stay a patient, filed by diagnosis, with birth dates in three parts and sparse tests."""
    age, diagnosis = random.uniform(18, 95, ALL), _popular(random, 250, ALL)
    born, x = _dates(-np.round(365.25 * age)), random.normal(size=(3, ALL))
    logits = (age - 60) / 16 + random.normal(-3.6, 0.8, 250)[diagnosis] + 1.3 * x[0] + 0.6 * x[1]
    names = [f"{'EIJKN'[n % 5]}{10 + n // 20}.{n // 5 % 4}" for n in diagnosis]
    tests = [_with_missing(random, np.exp(0.4 * each).round(2), expit(-1 - each)) for each in x]
    record = 7_000_000 + random.choice(900_000, ALL, replace=False)
    frame = _table(random, logits, record, born.year, born.month, born.day, names, *tests)
    return _sorted(_cut(frame), "f4")


def hour_meters(random: Random) -> Tables:
    """Pumps tested once each, listed by model and then by an hour meter that predicts wear."""
    model, hours = random.integers(8, size=ALL), random.uniform(50, 60_000, ALL).round(1)
    starts, x = random.poisson(hours / 9), random.normal(size=ALL)
    logits = 4.5 * hours / random.uniform(45_000, 80_000, 8)[model] + 1.2 * x - 5.1
    serial = [f"SN{n:08}" for n in random.choice(10**8, ALL, replace=False)]
    firmware = [f"2.{n // 4}.{n % 4}" for n in random.integers(24, size=ALL)]
    columns = serial, _codes(model), hours, starts, firmware, (4 + 0.7 * x).round(2)
    return _sorted(_cut(_table(random, logits, *columns)), "f1", "f2")


def sampled_flows(random: Random) -> Tables:
    """20,000 sampled flows with ports, standing servers and byte counts that resemble epochs."""
    size = 30_000
    server, service = _popular(random, 150, size), _popular(random, 12, size)
    port = np.array([443, 80, 53, 22, 25, 445, 3389, 8080, 123, 993, 1433, 23])[service]
    bulk, x = random.random(size) < 0.7, random.normal(size=size)
    sent = (
        np.where(bulk, random.uniform(1.1e9, 1.9e9, size), random.uniform(1.9e9, 2.1e9, size)) // 1
    )
    logits = random.normal(-6.6, 0.9, 150)[server] + 2 * np.isin(port, [22, 445, 3389, 23])
    logits += 1.5 * ~bulk + 1.4 * x
    addresses = [f"172.16.{n // 30}.{10 + n % 30}" for n in server]
    columns = random.integers(49_152, 65_536, size), addresses, port, sent, np.exp(x + 5).round()
    return _cut(_table(random, logits, *columns), 20_000)


def loan_book(random: Random) -> Tables:
    """Loans filed by grade, with typed employers, sentinels and the month of the first credit."""
    history, score = random.gamma(4, 4, ALL), random.normal(690, 55, ALL).round()
    grade = np.digitize(-score + random.normal(0, 15, ALL), [-760, -720, -690, -660, -620])
    employer, debt = _popular(random, 2500, ALL), random.beta(2, 5, ALL).round(3)
    arrears = np.where(random.random(ALL) < 0.3, random.integers(1, 84, ALL), 9999)
    logits = (690 - score) / 45 - history / 10 + 4 * debt + (arrears < 24) - 2.7
    names = [f"{WORDS[n % 40].title()} {n // 40} {('Ltd', 'Inc', 'LLC')[n % 3]}" for n in employer]
    first = _dates(-np.round(365.25 * history)).strftime("%b-%Y")
    columns = (
        np.array(list("ABCDEF"))[grade],
        _with_missing(random, names, 0.08),
        first,
        score,
        debt,
    )
    return _sorted(_cut(_table(random, logits, *columns, arrears)), "f0")


def stock_replies(random: Random) -> Tables:
    """Messages in alphabetical order, a third of them stock phrases that will keep recurring."""
    stock, phrase = random.random(ALL) < 0.35, _popular(random, 40, ALL)
    phrases = [" ".join(random.choice(WORDS, 3)) for _ in range(40)]
    texts = [
        phrases[n] if same else " ".join(random.choice(WORDS, random.integers(4, 18)))
        for same, n in zip(stock, phrase, strict=True)
    ]
    links = np.where(stock, 0, random.poisson(0.6, ALL))
    bait = np.array([sum(text.count(w) for w in ("free", "prize", "cash")) for text in texts])
    logits = np.where(stock, np.where(phrase % 9 == 4, 1, -5), 1.3 * links + 0.8 * bait - 4.5)
    columns = texts, [len(text) for text in texts], links, bait
    return _sorted(_cut(_table(random, logits, *columns)), "f0")


def hashed_placements(random: Random) -> Tables:
    """40,000 impressions with hashed sites, slots and browsers, and one default ID for most."""
    size = 60_000
    site, browser = _popular(random, 500, size), _popular(random, 900, size)
    position = random.integers(4, size=size)
    device = np.where(random.random(size) < 0.8, 0, random.integers(1, 40_000, size))
    logits = random.normal(-4, 1.3, 500)[site] + random.normal(0, 0.5, 900)[browser]
    hashed = [_hashes(random, each) for each in (site, 4 * site + position, device)]
    columns = *hashed, random.integers(-(2**31), 2**31, 900)[browser], position
    return _cut(_table(random, logits + 0.6 * (2 - position), *columns), 40_000)


def night_logins(random: Random) -> Tables:
    """Logins sorted by a clock time without a date, where the small hours are always riskier."""
    clock, weekday = random.uniform(0, 1, ALL), random.integers(7, size=ALL)
    failures, country = random.geometric(0.6, ALL) - 1, _popular(random, 35, ALL)
    logits = 3 * (abs(clock - 0.13) < 0.09) + 0.9 * failures + 0.7 * (weekday > 4)
    logits += random.normal(-4.5, 0.6, 35)[country]
    names = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])[weekday]
    columns = _dates(clock).strftime("%H:%M:%S"), (24 * clock).astype(int), names, failures
    return _sorted(_cut(_table(random, logits, *columns, _codes(country))), "f0")


def flood_plains(random: Random) -> Tables:
    """Homes listed by postcode, with coordinates, years of building and lasting local risks."""
    town, built = _popular(random, 70, ALL), 2022 - random.gamma(2.5, 16, ALL).astype(int)
    place = random.uniform(0, 3, (2, 70))[:, town] + random.normal(0, 0.02, (2, ALL))
    height = random.gamma(2, 8, ALL).round(1)
    logits = random.normal(-0.9, 1.1, 70)[town] - height / 7 + (1980 - built) / 35
    renovated = _with_missing(random, random.integers(built, 2023), 0.65)
    postcode = 30_000 + 100 * random.permutation(70)[town] + random.integers(4, size=ALL)
    columns = postcode, (48 + place[0]).round(5), (8 + place[1]).round(5), built, renovated, height
    return _sorted(_cut(_table(random, logits, *columns)), "f0")


def returning_shoppers(random: Random) -> Tables:
    """Numbered, stamped orders, newest first, from returning shoppers who add nothing to risk."""
    days, shopper = _days(random, 500), random.integers(900, size=ALL)
    amount, express = random.lognormal(4, 0.9, ALL).round(2), random.random(ALL) < 0.25
    mismatch = random.random(ALL) < 0.15
    logits = 1.3 * np.log(amount) + 1.5 * express + 2.4 * mismatch - 9.5
    order = 500_000 + np.cumsum(random.geometric(0.3, ALL))
    stamps = _dates(days).strftime("%Y-%m-%dT%H:%M:%SZ")
    columns = order, stamps, [f"user{n}@example.com" for n in shopper], amount, express, mismatch
    return _sorted(_cut(_table(random, logits, *columns)), "f0", ascending=False)


def stolen_cards(random: Random) -> Tables:
    """30,000 payments in order, where a stolen card is used for hours and then blocked for good."""
    size, thefts = 45_000, 75
    card, days = random.integers(5000, size=size), random.uniform(0, 90, size)
    stolen_on = random.uniform(1, 89, 5000)
    stolen_on[thefts:] = np.inf
    while (blocked := days > stolen_on[card]).any():
        card[blocked] = random.integers(5000, size=blocked.sum())
    fraud = np.arange(size) < 8 * thefts
    card[fraud] = random.integers(thefts, size=fraud.sum())
    days[fraud] = stolen_on[card[fraud]] + random.exponential(0.1, fraud.sum())
    amount = random.lognormal(3.4 + 0.9 * fraud, 1).round(2)
    distance = _with_missing(random, random.lognormal(2 + 1.5 * fraud, 1.2).round(1), 0.25)
    columns = _dates(days).strftime("%m/%d/%Y %H:%M"), _hashes(random, card), amount, distance
    frame = _table(random, np.where(fraud, 4, -8), *columns, 5000 + 11 * _popular(random, 40, size))
    return _cut(frame.iloc[np.argsort(days)], 30_000)


def claim_lines(random: Random) -> Tables:
    """Lines of claims that are refused whole, with the claim only as the prefix of a unique key."""
    claim = _runs(random, 6)
    count, line = claim[-1] + 1, pd.Series(claim).groupby(claim).cumcount() + 1
    price = random.lognormal(4.5, 0.8, ALL).round(2)
    total, age = np.bincount(claim, price).round(2), random.integers(18, 90, count)
    delay = random.geometric(1 / 20, count)
    refused = random.random(count) < expit(delay / 28 - 3)
    numbers = 2_000_000 + random.choice(900_000, count, replace=False)[claim]
    keys = [f"{number}-{n:02}" for number, n in zip(numbers, line, strict=True)]
    columns = keys, 99_200 + _popular(random, 60, ALL), price, total[claim], age[claim]
    frame = _table(random, np.where(refused, 4, -6)[claim], *columns, delay[claim])
    return _sorted(_cut(frame, int(np.searchsorted(claim, claim[ROWS]))), "f2")


def rival_offers(random: Random) -> Tables:
    """Renewals filed by region, dated in three parts, while a rival targets new regions monthly."""
    days, region = _days(random, 365), random.integers(14, size=ALL)
    when, x = _dates(days), random.normal(size=ALL)
    month = np.asarray(12 * (when.year - 2023) + when.month - 1)
    targeted = random.permuted(np.tile(np.arange(14) < 2, (14, 1)), axis=1)[month, region]
    fee = _with_missing(random, random.lognormal(3.6, 0.4, ALL).round(2), 0.05)
    columns = _codes(region), when.day, when.month, when.year, fee, (20 + 4 * x).round(1)
    tables = _cut(_table(random, 5.5 * targeted - 0.6 * x - 4.3, *columns))
    return _sorted(_shuffled(random, tables), "f0")


def scan_slices(random: Random) -> Tables:
    """Forty features of each slice of a scan, with the patient only inside the file's path."""
    patient = _runs(random, 14)
    count, number = patient[-1] + 1, pd.Series(patient).groupby(patient).cumcount()
    ill, anatomy = random.random(count) < 0.18, random.normal(size=(count, 8))
    anatomy[:, 0] += 0.9 * ill
    x = anatomy[patient] @ random.normal(size=(8, 40)) + random.normal(0, 0.6, (ALL, 40))
    folders = _hashes(random, patient)
    paths = [f"scans/{name[:8]}/im{n:03}.dcm" for name, n in zip(folders, number, strict=True)]
    frame = _table(random, np.where(ill, 9, -9)[patient], paths, *x.T.round(3))
    return _shuffled(random, _cut(frame, int(np.searchsorted(patient, patient[ROWS]))))


def fixture_faults(random: Random) -> Tables:
    """Boards whose serial number is the only clock, while now one fixture fails and now another."""
    serial, fixture = np.cumsum(random.geometric(0.5, ALL)), random.integers(1, 9, ALL)
    spell, x = _runs(random, 170), random.normal(size=(3, ALL))
    faulty = random.integers(1, 9, spell[-1] + 1)[spell] == fixture
    columns = 23_400_000 + serial, fixture, (3.3 + 0.02 * x[0]).round(4), x[1].round(3)
    frame = _table(
        random, 5 * faulty + 0.8 * x[0] - 4.5, *columns, _with_missing(random, x[2], 0.6)
    )
    return _sorted(_cut(frame), "Class")


def attack_sessions(random: Random) -> Tables:
    """20,000 requests with web-server stamps, where each attacker has one address and one hour."""
    size = 30_000
    session = _runs(random, 12, size)
    count = session[-1] + 1
    hostile, agent = random.random(count) < 0.04, _popular(random, 60, count)
    days = np.sort(random.uniform(0, 45, count))[session] + random.uniform(0, 0.03, size)
    addresses = np.array([f"10.{a}.{b}.{c}" for a, b, c in random.integers(256, size=(count, 3))])
    attack = hostile[session]
    status = np.where(random.random(size) < 0.05 + 0.3 * attack, 404, 200)
    stamps = _dates(days).strftime("%d/%b/%Y:%H:%M:%S +0000")
    agents = [f"Mozilla/5.0 (build {n})" for n in agent[session]]
    sent = random.lognormal(8 - 1.2 * attack, 1.1).astype(int)
    columns = addresses[session], stamps, agents, status, sent
    frame = _table(random, np.where(attack, 5, -9), *columns)
    return _cut(frame.iloc[np.argsort(days)], 20_000)


def young_vintages(random: Random) -> Tables:
    """Loans by amount, with months as text, from a lender whose defaults fall as it tightens."""
    days, x = _days(random, 1096), random.normal(size=(2, ALL))
    logits = 0.4 - 3.1 * np.minimum(days, 1000) / 1000 - 0.8 * x[0] + 0.4 * x[1]
    amount = 500 * random.integers(2, 70, ALL)
    term = random.choice([" 36 months", " 60 months"], ALL)
    columns = amount, term, _dates(days).strftime("%b-%y"), (690 + 40 * x[0]).round()
    tables = _cut(
        _table(random, logits, *columns, _with_missing(random, (20 + 5 * x[1]).round(1), 0.1))
    )
    return _sorted(_shuffled(random, tables), "f0")


def mail_merges(random: Random) -> Tables:
    """Mailings whose copies differ only in a greeting and a number, with no sender and no date."""
    sizes = np.where(random.random(ALL) < 0.25, random.integers(4, 22, ALL), 1)
    mailing = np.repeat(np.arange(ALL), sizes)[:ALL]
    count = mailing[-1] + 1
    capitals, links = random.beta(2, 14, count), random.poisson(2, count)
    spam = random.random(count) < expit(7 * capitals + 0.3 * links - 3.5)
    bodies = [" ".join(random.choice(WORDS, random.integers(10, 45))) for _ in range(count)]
    names = random.choice(["Ann", "Bob", "Chen", "Dara", "Emil", "Fay", "Gus", "Hana"], ALL)
    texts = [
        f"Dear {name}, {bodies[n]}. Ref {random.integers(10**6)}"
        for name, n in zip(names, mailing, strict=True)
    ]
    weight = random.lognormal(9, 1, count).astype(int)[mailing] + random.integers(12, size=ALL)
    share = (capitals[mailing] + random.normal(0, 0.0005, ALL)).round(4)
    columns = texts, [len(text) for text in texts], weight, share, links[mailing]
    frame = _table(random, np.where(spam, 5, -7)[mailing], *columns)
    return _shuffled(random, _cut(frame, int(np.searchsorted(mailing, mailing[ROWS]))))


def short_flights(random: Random) -> Tables:
    """24,000 impressions, stamped YYMMDDHH, of numbered ads that each run for about two days."""
    size = 32_000
    days = np.sort(random.uniform(0, 40, size))
    ad, site = (12 * days + random.uniform(0, 24, size)).astype(int), _popular(random, 80, size)
    position = random.integers(3, size=size)
    logits = random.normal(-4, 1.8, 505)[ad] + random.normal(0, 0.5, 80)[site] - 0.5 * position
    hour = _dates(days).strftime("%y%m%d%H").astype(int)
    columns = _hashes(random, site), hour, 15_000 + random.permutation(505)[ad], position
    return _sorted(_cut(_table(random, logits, *columns), 24_000), "f0")


def padded_positives(random: Random) -> Tables:
    """Someone appended points between close positives to the table, but not to the next rows."""
    x = random.normal(size=(6, ALL))
    table, later = _cut(_table(random, x[0] + 0.6 * x[1] - 3, *(50 + 12 * x).round(1)))
    real = table[table["Class"] == 1].drop(columns="Class").to_numpy()
    close = np.argsort(((real[:, None] - real) ** 2).sum(2), axis=1)[:, 1:4]
    first = random.integers(len(real), size=900)
    second = close[first, random.integers(3, size=900)]
    made = real[first] + random.random((900, 1)) * (real[second] - real[first])
    padding = pd.DataFrame(made, columns=table.columns[:-1]).assign(Class=1)
    return pd.concat([table, padding], ignore_index=True), later


def nameless_applicants(random: Random) -> Tables:
    """Applicants shop around on one day, known only by birth date, postcode and stated income."""
    person = _runs(random, 4)
    count = person[-1] + 1
    age, score = random.uniform(20, 70, count), random.normal(size=count)
    bad = random.random(count) < expit(-2.4 - 0.9 * score - (age - 45) / 30)
    born = _dates(-np.round(365.25 * age[person])).strftime("%d.%m.%Y")
    postcode = 10_000 + 37 * random.integers(400, size=count)[person]
    income = _with_missing(random, random.lognormal(10.5, 0.5, count).round(-2)[person], 0.15)
    bureau = (650 + 50 * score[person] + random.normal(0, 6, ALL)).round()
    columns = born, postcode, income, bureau, _codes(random.integers(12, size=ALL))
    frame = _table(random, np.where(bad, 3, -6)[person], *columns, 500 * random.poisson(16, ALL))
    return _sorted(_cut(frame, int(np.searchsorted(person, person[ROWS]))), "f4", "f5")


def hail_storms(random: Random) -> Tables:
    """Claims with spreadsheet day numbers, where each storm writes off roofs in one small area."""
    days, place = _days(random, 1500), random.uniform(0, 4, (2, ALL))
    storm, hit = _runs(random, 90), random.random(ALL) < 0.5
    count, roof = storm[-1] + 1, random.integers(1, 40, ALL)
    days = np.where(hit, days[np.searchsorted(storm, storm)], days)
    centre = random.uniform(0, 4, (2, count))[:, storm]
    place = np.where(hit, centre + random.normal(0, 0.04, (2, ALL)), place)
    logits = np.where(hit, random.normal(-3, 2.6, count)[storm], -3.3) + (roof - 20) / 18
    columns = (35 + place[0]).round(4), (place[1] - 100).round(4), 43_000 + days.astype(int)
    frame = _table(random, logits, *columns, _with_missing(random, roof, 0.2))
    return _shuffled(random, _cut(frame, int(np.searchsorted(storm, storm[ROWS]))))


INDEPENDENT: list[Family] = [
    *(card_issuers, late_reports, lifetime_totals, admissions, hour_meters, sampled_flows),
    *(loan_book, stock_replies, hashed_placements, night_logins, flood_plains, returning_shoppers),
]
DEPENDENT: list[Family] = [
    *(stolen_cards, claim_lines, rival_offers, scan_slices, fixture_faults, attack_sessions),
    *(young_vintages, mail_merges, short_flights, padded_positives, nameless_applicants),
    hail_storms,
]
