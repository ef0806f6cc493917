"""Hints from a column's name: whether it suggests an ID, a date or a quantity."""

import re

ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "idx", "index", "key", "unnamed", "rowid"}
# An index or a key may be a measure too, such as a price index or a song's pitch.
SURE_ID_WORDS = {"id", "uid", "uuid", "guid"}
SERIAL_WORDS = {"row", "no", "nr", "num", "number", "serial", "seq"}
ENTITY_NUMBER = re.compile(
    r"(account|acct|agent|card|cc|client|cust|customer|device|employee|item|member|merchant|order"
    r"|patient|policy|product|seller|session|shop|store|supplier|terminal|transaction|user|vendor)"
    r"_?(id|idx|key|no|nr|nbr|num|number)$"
)
CODE_WORDS = {
    *("code", "cd", "mcc", "zip", "zipcode", "postcode", "postal", "plz", "sic", "naics", "fips"),
    *("iin", "sku", "type", "category", "region", "branch", "department", "dept", "country"),
}
DATE_WORDS = {"date", "datetime", "day", "dob", "timestamp", "birthdate", "birthday"}
BIRTH_WORDS = {"dob", "birth", "born", "birthdate", "birthday", "dateofbirth"}
TIME_WORDS = {
    *("time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "step", "second", "seconds"),
    *("sec", "minute", "minutes", "hour", "hours", "day", "days", "week", "month", "year"),
}
MEASURE_WORDS = TIME_WORDS | {
    *("age", "amount", "amt", "price", "balance", "cost", "income", "cents", "duration"),
}
QUANTITY_WORDS = MEASURE_WORDS | {
    *("n", "count", "cnt", "total", "sum", "mean", "avg", "max", "min", "size", "length", "bytes"),
    *("pop", "population", "salary", "limit", "fee", "value", "score", "weight", "qty", "quantity"),
    *("spend", "spent", "sales", "revenue", "volume", "steps", "views", "visits"),
}


def words(name: str) -> list[str]:
    """The words of a name such as `customerID` or `TX_AMOUNT`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def suggests_id(name: str) -> bool:
    """True for names like `merchant_id` or `card_no`. `month_id` is a time, whose order matters."""
    parts = words(name)
    if not parts or TIME_WORDS.intersection(parts):
        return False
    if parts[-1] in SURE_ID_WORDS and (len(parts) > 1 or not name[-1].isdigit()):
        return True
    if ENTITY_NUMBER.fullmatch("_".join(parts[-2:])) or ENTITY_NUMBER.fullmatch(parts[-1]):
        return True
    # id_02 is one of a numbered series of features, and id_age is an age.
    return parts[0] in SURE_ID_WORDS and not name[-1].isdigit() and not QUANTITY_WORDS & {*parts}


def suggests_date(name: str) -> bool:
    """True for names like `open_date` or `day`, but not `spend_per_day` or `paid_to_date`."""
    parts = words(name)
    if not DATE_WORDS.intersection(parts) or {"per", "since"}.intersection(parts):
        return False
    if parts[-2:] == ["to", "date"] and len(parts) > 2:
        return False
    if DATE_WORDS.intersection(parts) != {"day"}:
        return True
    return not (QUANTITY_WORDS - TIME_WORDS).intersection(parts)


def suggests_birth_date(name: str) -> bool:
    """True for names like `dob` or `birth_date`."""
    return bool(BIRTH_WORDS.intersection(words(name)))
